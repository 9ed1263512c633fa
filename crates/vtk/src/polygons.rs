//! Surfaces.

use anyhow::{Context, Result};

use crate::piece::Piece;

pub struct Polygons {
    pub points: Vec<[f64; 3]>,
    /// The corners of each face. A strip gives one face for each of its triangles.
    pub faces: Vec<Vec<u32>>,
}

pub fn read_polygons(bytes: &[u8]) -> Result<Polygons> {
    Piece::read(bytes, ("PolyData", "VTK's polygonal data"), |piece| {
        let (points, mut faces) = (piece.points()?, vec![]);
        for section in ["Polys", "Strips"].into_iter().filter(|section| piece.arrays(section).next().is_some()) {
            let (connectivity, mut start) = (piece.connectivity(section, points.len())?, 0);
            for end in piece.named(section, "offsets")? {
                let corners = connectivity.get(start..end as usize).context("a face's offset is out of order")?;
                match section {
                    "Polys" => faces.push(corners.to_vec()),
                    _ => faces.extend(corners.windows(3).map(<[u32]>::to_vec)),
                }
                start = end as usize;
            }
        }
        Ok(Polygons { points, faces })
    })
}
