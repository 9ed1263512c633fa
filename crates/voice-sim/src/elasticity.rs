//! Stiffness and consistent mass of linear tetrahedra, in tissue that is transversely isotropic about z.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use glam::{DMat3, DVec3};
use matrices::Entry;
use mesh::{Block, Mesh};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

type Square = [[f64; 3]; 3];

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tissue {
    /// Young's modulus across the fold.
    pub transverse_kpa: f64,
    /// Young's modulus along it.
    pub longitudinal_kpa: f64,
    /// In the planes that hold the fold's axis.
    pub shear_kpa: f64,
    /// Within a cross-section.
    pub poisson: f64,
    /// The narrowing across the fold for a stretch along it.
    pub longitudinal_poisson: f64,
    /// Of this tissue.
    pub density_kg_per_m3: f64,
}

/// Lower triangles, over the nodes that can move.
pub struct Matrices {
    /// Those nodes, each with three unknowns.
    pub free: Vec<usize>,
    pub stiffness: Vec<Entry>,
    pub mass: Vec<Entry>,
}

impl Tissue {
    /// Whether every strain takes energy.
    pub fn is_stable(&self) -> bool {
        let Self { transverse_kpa: across, longitudinal_kpa: along, poisson, .. } = *self;
        [across, along, self.shear_kpa, self.density_kg_per_m3, 1.0 + poisson].iter().all(|&value| value > 0.0)
            && 1.0 - poisson > 2.0 * self.longitudinal_poisson.powi(2) * across / along
    }

    /// The normal stresses for the normal strains, and the shear modulus for each pair of axes.
    fn moduli(&self) -> [Square; 2] {
        let (p, z, g) = (1.0 / self.transverse_kpa, 1.0 / self.longitudinal_kpa, self.shear_kpa);
        let (pp, pz) = (-self.poisson * p, -self.longitudinal_poisson * z);
        let plane = self.transverse_kpa / (2.0 + 2.0 * self.poisson);
        let compliance = DMat3::from_cols_array_2d(&[[p, pp, pz], [pp, p, pz], [pz, pz, z]]);
        [compliance.inverse().to_cols_array_2d(), [[0.0, plane, g], [plane, 0.0, g], [g, g, 0.0]]]
    }
}

impl Matrices {
    /// Blocks that are not solid are fixed.
    pub fn assemble(mesh: &Mesh, tissues: &BTreeMap<String, Tissue>) -> Result<Self> {
        let (solids, held): (Vec<_>, Vec<_>) = mesh.blocks.iter().partition(|block| block.shape.dimension() == 3);
        let mut moves = vec![false; mesh.positions.len()];
        for (blocks, state) in [(&solids, true), (&held, false)] {
            blocks.iter().flat_map(|block| &block.nodes).for_each(|&node| moves[node as usize] = state);
        }
        let free: Vec<usize> = (0..moves.len()).filter(|&node| moves[node]).collect();
        // For each pair of nodes, its block of the stiffness and its mass.
        let mut pairs: BTreeMap<(usize, usize), (Square, f64)> = BTreeMap::new();
        for block in solids {
            let tissue = tissue_of(block, tissues)?;
            let [normal, shear] = tissue.moduli();
            for (nodes, id) in block.nodes.as_chunks::<4>().0.iter().zip(&block.ids) {
                let [origin, a, b, c] = nodes.map(|node| DVec3::from(mesh.positions[node as usize]));
                let edges = DMat3::from_cols(a - origin, b - origin, c - origin);
                let volume = edges.determinant().abs() / 6.0;
                ensure!(volume > 0.0, "element {id} has no volume");
                let DMat3 { x_axis: a, y_axis: b, z_axis: c } = edges.inverse().transpose();
                let placed = nodes.iter().zip([-a - b - c, a, b, c]);
                let corners: Vec<(usize, DVec3)> = placed
                    .filter_map(|(&node, slope)| Some((free.binary_search(&(node as usize)).ok()?, slope)))
                    .collect();
                for &(row, g) in &corners {
                    for &(column, h) in corners.iter().filter(|(column, _)| *column <= row) {
                        let (stiffness, mass) = pairs.entry((column, row)).or_default();
                        *mass += tissue.density_kg_per_m3 / 1000.0 * volume / if row == column { 10.0 } else { 20.0 };
                        for (i, j) in (0..3).flat_map(|i| (0..3).map(move |j| (i, j))) {
                            let sheared =
                                if i == j { DVec3::from(shear[i]).dot(g * h) } else { shear[i][j] * g[j] * h[i] };
                            stiffness[i][j] += volume * (normal[i][j] * g[i] * h[j] + sheared);
                        }
                    }
                }
            }
        }
        let mut matrices = Self { free, stiffness: vec![], mass: vec![] };
        for ((column, row), (stiffness, mass)) in pairs {
            for (i, values) in stiffness.into_iter().enumerate() {
                let entries = values.into_iter().enumerate().map(|(j, value)| (3 * row + i, 3 * column + j, value));
                matrices.stiffness.extend(entries.filter(|(row, column, _)| row >= column));
                matrices.mass.push((3 * row + i, 3 * column + i, mass));
            }
        }
        Ok(matrices)
    }
}

pub fn tissue_of(block: &Block, tissues: &BTreeMap<String, Tissue>) -> Result<Tissue> {
    let place = tables::find_name(tissues.keys().map(String::as_str), &block.name);
    let found = place.and_then(|place| tissues.values().nth(place));
    found.copied().with_context(|| format!("the mesh has the volume `{}`, which `tissues` lacks", block.name))
}
