//! The surface and the mass of a mesh of any solid elements, each taken by its corners.

use std::collections::BTreeMap;

use glam::DVec3;
use mesh::Mesh;
use voice::{Node, Triangle};

/// A tetrahedron between an element's centre and a triangle of one of its faces.
pub struct Piece<'a> {
    pub block: usize,
    corners: &'a [u32],
    face: Vec<u32>,
    /// Anticlockwise from outside.
    triangle: [u32; 3],
    volume: f64,
}

pub fn pieces(mesh: &Mesh) -> Vec<Piece<'_>> {
    let (at, mut pieces) = (|node: u32| DVec3::from(mesh.positions[node as usize]), vec![]);
    for (index, block) in mesh.blocks.iter().enumerate() {
        for element in block.elements() {
            let corners = &element[..block.shape.linear().nodes()];
            let centre = corners.iter().map(|&node| at(node)).sum::<DVec3>() / corners.len() as f64;
            for places in block.shape.faces() {
                let mut face: Vec<u32> = places.iter().map(|&place| corners[place]).collect();
                face.sort_unstable();
                for pair in places[1..].windows(2) {
                    let [a, b, c] = [places[0], pair[0], pair[1]].map(|place| corners[place]);
                    let volume = (at(b) - at(a)).cross(at(c) - at(a)).dot(at(a) - centre) / 6.0;
                    let triangle = if volume > 0.0 { [a, b, c] } else { [a, c, b] };
                    pieces.push(Piece { block: index, corners, face: face.clone(), triangle, volume: volume.abs() });
                }
            }
        }
    }
    pieces
}

/// The faces that one element alone has.
pub fn surface(pieces: &[Piece]) -> Vec<Triangle> {
    let mut counts: BTreeMap<&[u32], usize> = BTreeMap::new();
    pieces.iter().for_each(|piece| *counts.entry(&piece.face).or_default() += 1);
    let outer = pieces.iter().filter(|piece| counts[&piece.face[..]] == piece.face.len() - 2);
    outer.map(|piece| piece.triangle.map(|node| node as usize)).map(|[a, b, c]| Triangle { a, b, c }).collect()
}

/// `density` is that of a block, in mg/mm³.
pub fn nodes(mesh: &Mesh, pieces: &[Piece], density: impl Fn(usize) -> f64) -> Vec<Node> {
    let mut nodes: Vec<Node> = mesh.positions.iter().map(|&[x, y, z]| Node { x, y, z, mass_mg: 0.0 }).collect();
    for piece in pieces {
        let share = density(piece.block) * piece.volume / piece.corners.len() as f64;
        piece.corners.iter().for_each(|&node| nodes[node as usize].mass_mg += share);
    }
    nodes
}

/// ∫ |u|² dV, for a field that is linear in each piece.
pub fn square_integral(pieces: &[Piece], field: &[[f64; 3]]) -> f64 {
    let at = |node: &u32| DVec3::from(field[*node as usize]);
    let integral = |piece: &Piece| {
        let [a, b, c] = piece.triangle.each_ref().map(at);
        let values = [a, b, c, piece.corners.iter().map(at).sum::<DVec3>() / piece.corners.len() as f64];
        let squares: f64 = values.iter().map(|value| value.length_squared()).sum();
        piece.volume / 20.0 * (squares + values.iter().sum::<DVec3>().length_squared())
    };
    pieces.iter().map(integral).sum()
}
