//! Finds the lumen, the outer surface and the two cut ends of a tube of solid elements.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use glam::DVec3;
use mesh::Mesh;
use surfaces::{SMOOTH_COSINE, patches};

pub struct Tube {
    pub lumen: Vec<[u32; 3]>,
    /// The nodes of the outer surface.
    pub outer: BTreeSet<u32>,
    /// The lumen's nodes on each end, the lower one in z first.
    pub rims: [BTreeSet<u32>; 2],
}

impl Tube {
    pub fn of(mesh: &Mesh) -> Result<Self> {
        let position = |node: u32| DVec3::from(mesh.positions[node as usize]);
        let area = |&[a, b, c]: &[u32; 3]| (position(b) - position(a)).cross(position(c) - position(a)) / 2.0;
        let mut patches = patches(&boundary(mesh), |a, b| {
            area(a).normalize_or_zero().dot(area(b).normalize_or_zero()) > SMOOTH_COSINE
        });
        let size = |patch: &Vec<[u32; 3]>| patch.iter().map(|face| area(face).length()).sum::<f64>();
        patches.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let [first, second, ends @ ..] = &patches[..] else {
            bail!("it is not an open tube: its surface has no cut ends")
        };
        ensure!(
            ends.len() == 2,
            "it is not a tube with two cut ends: its surface has {} smooth parts, not 4",
            patches.len()
        );

        let nodes = |patch: &[[u32; 3]]| patch.as_flattened().iter().copied().collect::<BTreeSet<u32>>();
        let centre =
            |nodes: &BTreeSet<u32>| nodes.iter().map(|&node| position(node)).sum::<DVec3>() / nodes.len() as f64;
        // The lumen's normals point inwards, so the volume that it encloses counts as negative.
        let middle = centre(&nodes(first));
        let volume =
            |patch: &[[u32; 3]]| patch.iter().map(|face| area(face).dot(position(face[0]) - middle)).sum::<f64>();
        let (lumen, outer) = if volume(first) < volume(second) { (first, second) } else { (second, first) };
        let mut rims = [0, 1].map(|end| &nodes(&ends[end]) & &nodes(lumen));
        ensure!(
            volume(lumen) < 0.0
                && volume(outer) > 0.0
                && rims.iter().all(|rim| rim.len() >= 6)
                && rims[0].is_disjoint(&rims[1]),
            "it is not a hollow tube"
        );
        rims.sort_by(|a, b| centre(a).z.total_cmp(&centre(b).z));
        Ok(Self { lumen: lumen.clone(), outer: nodes(outer), rims })
    }
}

/// The faces that belong to one element only, as triangles of their corners.
fn boundary(mesh: &Mesh) -> Vec<[u32; 3]> {
    let mut faces: BTreeMap<Vec<u32>, Vec<u32>> = BTreeMap::new();
    for block in &mesh.blocks {
        for (element, face) in
            block.elements().flat_map(|element| block.shape.faces().iter().map(move |face| (element, face)))
        {
            let corners: Vec<u32> = face.iter().map(|&corner| element[corner]).collect();
            let mut key = corners.clone();
            key.sort_unstable();
            if faces.remove(&key).is_none() {
                faces.insert(key, corners);
            }
        }
    }
    faces
        .values()
        .flat_map(|corners| (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]))
        .collect()
}
