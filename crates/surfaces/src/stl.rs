//! STL, as text or binary.

use anyhow::{Context, Result, ensure};
use glam::Vec3;

use crate::{Surface, check_count, lines, point};

const HEADER: usize = 84;
/// A normal, three corners, and two bytes that some programs use for colour.
const FACET: usize = 50;

pub fn read(bytes: &[u8], surface: &mut Surface) -> Result<()> {
    // A binary header may start with `solid` too, but its count always holds a zero byte.
    let start = &bytes[..bytes.len().min(HEADER)];
    if !start.contains(&0) && String::from_utf8_lossy(start).to_lowercase().contains("solid") {
        return read_text(&String::from_utf8_lossy(bytes), surface);
    }
    let (header, facets) = bytes.split_first_chunk::<HEADER>().context("it is cut short within its header")?;
    let (count, facets) = (u32::from_le_bytes(header.as_chunks().0[20]) as usize, facets.as_chunks::<FACET>().0);
    check_count(count.min(facets.len()))?;
    ensure!(count <= facets.len(), "it is cut short, or not STL: it holds {} of {count} triangles", facets.len());
    for facet in &facets[..count] {
        let numbers: [f32; 12] = std::array::from_fn(|index| f32::from_le_bytes(facet.as_chunks().0[index]));
        surface.points.extend(numbers[3..].chunks(3).map(|corner| Vec3::from_slice(corner).as_dvec3()));
        surface.add_face(&[3, 2, 1].map(|back| surface.points.len() as u32 - back))?;
    }
    Ok(())
}

fn read_text(text: &str, surface: &mut Surface) -> Result<()> {
    let (mut first, mut ended) = (0, false);
    for (number, line) in lines(text) {
        let mut words = line.split_whitespace();
        let Some(word) = words.next().map(str::to_ascii_lowercase) else { continue };
        ended = word == "endsolid" || ended && !["solid", "facet"].contains(&&*word);
        if word == "vertex" {
            surface.points.push(point(&mut words).with_context(|| format!("line {number}"))?);
        } else if word == "endloop" {
            surface.add_face(&Vec::from_iter(first..surface.points.len() as u32))?;
            first = surface.points.len() as u32;
        }
    }
    ensure!(ended, "it is cut short: there is no `endsolid`");
    Ok(())
}

/// Binary. `title` is cut to the header's 80 bytes.
pub fn write_stl(surface: &Surface, title: &str) -> Vec<u8> {
    let mut bytes = title.as_bytes().to_vec();
    bytes.resize(HEADER - 4, b' ');
    bytes.extend((surface.triangles.len() as u32).to_le_bytes());
    for triangle in &surface.triangles {
        let vectors = [surface.area(triangle).normalize_or_zero()].into_iter().chain(surface.corners(triangle));
        bytes.extend(vectors.flat_map(|vector| vector.as_vec3().to_array()).flat_map(f32::to_le_bytes).chain([0, 0]));
    }
    bytes
}
