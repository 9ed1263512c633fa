//! Shape functions and quadrature of the 10-node tetrahedron and the 6-node triangle.

use crate::Real;
use crate::tensor::{Matrix, Vector, add_scaled, determinant};

/// The corners that each mid-edge node, 4 to 9, lies between.
pub const TET10_EDGES: [[usize; 2]; 6] = [[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]];

/// The four faces as 6-node triangles whose normals point out of the element.
pub const TET10_FACES: [[usize; 6]; 4] =
    [[0, 1, 3, 4, 8, 7], [1, 2, 3, 5, 9, 8], [2, 0, 3, 6, 7, 9], [2, 1, 0, 5, 4, 6]];

/// The integration rule of a tetrahedron.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quadrature {
    FourPoint,
    EightPoint,
}

pub struct VolumePoint {
    pub weight: f64,
    /// Each shape function's gradient in the element's own coordinates.
    pub gradients: [Vector<f64>; 10],
}

pub struct SurfacePoint {
    pub weight: f64,
    pub values: [f64; 6],
    pub gradients: [[f64; 2]; 6],
}

impl Quadrature {
    pub(crate) fn points(self) -> Vec<VolumePoint> {
        // Each orbit is four points: one barycentric coordinate differs from the other three.
        let orbits: &[(f64, f64)] = match self {
            Self::FourPoint => &[(0.585_410_196_624_968_5, 0.25)],
            Self::EightPoint => &[(0.015_835_909_9, 0.138_527_967), (0.679_143_178, 0.111_472_033)],
        };
        let orbit = |&(odd, weight): &(f64, f64)| {
            (0..4).map(move |corner| {
                let mut at = [(1.0 - odd) / 3.0; 4];
                at[corner] = odd;
                VolumePoint { weight: weight / 6.0, gradients: tet10_gradients(at) }
            })
        };
        orbits.iter().flat_map(orbit).collect()
    }
}

/// The smallest Jacobian of an element over its largest, taken at its ten nodes. It is 1 for
/// straight edges, and not positive for an element that is folded or inside out.
pub fn element_quality(nodes: &[Vector<f64>; 10]) -> f64 {
    let corners = (0..4).map(|corner| [corner; 2]);
    let (mut least, mut most) = (f64::INFINITY, 0.0_f64);
    for [a, b] in corners.chain(TET10_EDGES) {
        let mut at = [0.0; 4];
        at[a] += 0.5;
        at[b] += 0.5;
        let volume = determinant(&jacobian(nodes, &tet10_gradients(at)));
        least = least.min(volume);
        most = most.max(volume.abs());
    }
    if most > 0.0 { least / most } else { 0.0 }
}

/// ∂x/∂ξ
#[inline(always)]
pub fn jacobian<T: Real>(nodes: &[Vector<T>; 10], gradients: &[Vector<f64>; 10]) -> Matrix<T> {
    let zero = nodes[0][0].constant(0.0);
    let mut jacobian = [[zero; 3]; 3];
    for (node, g) in nodes.iter().zip(gradients) {
        let gradient = [zero.constant(g[0]), zero.constant(g[1]), zero.constant(g[2])];
        for (row, &x) in jacobian.iter_mut().zip(node) {
            add_scaled(row, &gradient, x);
        }
    }
    jacobian
}

/// The seven-point rule, exact to degree five.
pub fn surface_points() -> Vec<SurfacePoint> {
    let root = 15.0_f64.sqrt();
    let orbit = |sign: f64| {
        let even = (6.0 + sign * root) / 21.0;
        (0..3).map(move |corner| {
            let mut at = [even; 3];
            at[corner] = 1.0 - 2.0 * even;
            (at, (155.0 + sign * root) / 2400.0)
        })
    };
    let points = [([1.0 / 3.0; 3], 9.0 / 80.0)].into_iter().chain(orbit(1.0)).chain(orbit(-1.0));
    points
        .map(|(at, weight)| {
            let (values, gradients) = quadratic(&at, &[[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]]);
            SurfacePoint { weight, values, gradients }
        })
        .collect()
}

fn tet10_gradients(at: [f64; 4]) -> [Vector<f64>; 10] {
    quadratic(&at, &[[-1.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).1
}

/// Quadratic shape functions on a simplex, from barycentric coordinates `l` and their gradients:
/// l (2l − 1) at a corner and 4 lₐ l_b on an edge.
fn quadratic<const NODES: usize, const D: usize>(l: &[f64], dl: &[[f64; D]]) -> ([f64; NODES], [[f64; D]; NODES]) {
    let (mut values, mut gradients) = ([0.0; NODES], [[0.0; D]; NODES]);
    for (corner, &x) in l.iter().enumerate() {
        values[corner] = x * (2.0 * x - 1.0);
        add_scaled(&mut gradients[corner], &dl[corner], 4.0 * x - 1.0);
    }
    for (node, [a, b]) in (l.len()..NODES).zip(TET10_EDGES) {
        values[node] = 4.0 * l[a] * l[b];
        add_scaled(&mut gradients[node], &dl[a], 4.0 * l[b]);
        add_scaled(&mut gradients[node], &dl[b], 4.0 * l[a]);
    }
    (values, gradients)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quality_falls_as_an_edge_bends_and_is_negative_once_it_folds() {
        let corners = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let bent = |offset: f64| {
            let mut nodes = [[0.0; 3]; 10];
            nodes[..4].copy_from_slice(&corners);
            for (node, [a, b]) in nodes[4..].iter_mut().zip(TET10_EDGES) {
                *node = std::array::from_fn(|i| (corners[a][i] + corners[b][i]) / 2.0);
            }
            nodes[4][1] += offset;
            element_quality(&nodes)
        };
        assert_eq!(bent(0.0), 1.0);
        assert!((bent(0.1) - 0.6).abs() < 1e-12);
        assert!(bent(0.3) < 0.0);
    }
}
