//! Follower pressure on 6-node triangles, [`LANES`] facets at a time.

use fearless_simd::Simd;

use crate::Real;
use crate::lanes::{LANES, Lanes, Packed, members};
use crate::shape::{SurfacePoint, surface_points};
use crate::tensor::{Matrix, Vector, add_scaled, cross};

pub struct Facets {
    pub count: usize,
    /// For each batch, each of its six nodes in each lane.
    pub nodes: Vec<[[u32; LANES]; 6]>,
    points: Vec<SurfacePoint>,
}

impl Facets {
    pub fn new(facets: &[[u32; 6]], numbers: &[u32]) -> Self {
        let count = facets.len();
        let nodes = (0..count.div_ceil(LANES)).map(|batch| {
            std::array::from_fn(|node| members(batch, count).map(|facet| numbers[facets[facet][node] as usize]))
        });
        Self { count, nodes: nodes.collect(), points: surface_points() }
    }

    /// The pressure's part of the residual, r_a = p ∫ N_a (x_r × x_s).
    #[inline(always)]
    pub fn forces<S: Simd>(
        &self,
        simd: S,
        batch: usize,
        positions: &[Vector<f64>],
        pressure: f64,
    ) -> [Vector<Packed>; 6] {
        let zero = Lanes::splat(simd, 0.0);
        let mut nodes = [[zero; 3]; 6];
        for (node, numbers) in nodes.iter_mut().zip(&self.nodes[batch]) {
            *node = Lanes::gather(simd, positions, numbers);
        }
        let mut forces = [[zero; 3]; 6];
        for point in &self.points {
            let [along_r, along_s] = tangents(&nodes, point);
            let area = cross(&along_r, &along_s);
            for (force, value) in forces.iter_mut().zip(point.values) {
                add_scaled(force, &area, zero.constant(pressure * point.weight * value));
            }
        }
        let mut packed = [[[0.0; LANES]; 3]; 6];
        for (out, force) in packed.as_flattened_mut().iter_mut().zip(forces.as_flattened()) {
            *out = force.packed();
        }
        packed
    }

    /// Hands `add` the symmetric part of each block of the load's stiffness, with its two nodes.
    /// The rest cancels between facets, except along a free edge of the surface.
    pub fn stiffness(&self, positions: &[Vector<f64>], pressure: f64, mut add: impl FnMut(u32, u32, Matrix<f64>)) {
        for facet in 0..self.count {
            let numbers = self.nodes[facet / LANES].map(|lanes| lanes[facet % LANES]);
            let nodes = numbers.map(|node| positions[node as usize]);
            let mut spins = [[[0.0; 3]; 6]; 6];
            for point in &self.points {
                let [along_r, along_s] = tangents(&nodes, point);
                let (n, dn) = (&point.values, &point.gradients);
                let weight = 0.5 * pressure * point.weight;
                for (a, row) in spins.iter_mut().enumerate() {
                    for (b, spin) in row[..a].iter_mut().enumerate() {
                        add_scaled(spin, &along_r, weight * (n[a] * dn[b][1] - n[b] * dn[a][1]));
                        add_scaled(spin, &along_s, weight * (n[b] * dn[a][0] - n[a] * dn[b][0]));
                    }
                }
            }
            for (a, row) in spins.iter().enumerate() {
                for (b, &[x, y, z]) in row[..a].iter().enumerate() {
                    add(numbers[a], numbers[b], [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]]);
                }
            }
        }
    }
}

#[inline(always)]
fn tangents<T: Real>(nodes: &[Vector<T>; 6], point: &SurfacePoint) -> [Vector<T>; 2] {
    let zero = nodes[0][0].constant(0.0);
    let mut tangents = [[zero; 3]; 2];
    for (node, gradient) in nodes.iter().zip(&point.gradients) {
        add_scaled(&mut tangents[0], node, zero.constant(gradient[0]));
        add_scaled(&mut tangents[1], node, zero.constant(gradient[1]));
    }
    tangents
}
