//! The moving surface, for an animation.

use std::collections::BTreeSet;

use anyhow::Result;
use records::{Record, Schema, record};
use stage::Task;
use voice::Scene;

use crate::field::{FRAMES, at_nodes};

pub const TABLES: [&Schema; 3] = [&Vertex::SCHEMA, &Face::SCHEMA, &Moved::SCHEMA];

record! {
    struct Vertex in "vertices" about "The surface at rest. x is the distance from the midline on either side, and y runs with the flow" {
        side: usize,
        x: f32 => "mm",
        y: f32 => "mm",
        z: f32 => "mm",
    }
}

record! {
    struct Face in "faces" about "Triangles, by rows of `vertices` from 0, anticlockwise from outside" {
        a: usize,
        b: usize,
        c: usize,
    }
}

record! {
    struct Moved in "displacement" about "Each vertex in each frame of one cycle, and the truth if that is known" {
        frame: usize,
        vertex: usize,
        ux: f32 => "mm",
        uy: f32 => "mm",
        uz: f32 => "mm",
        true_ux: Option<f32> => "mm",
        true_uy: Option<f32> => "mm",
        true_uz: Option<f32> => "mm",
    }
}

pub fn write(task: &dyn Task, Scene { folds, motion, .. }: &Scene, truth: Option<&Scene>) -> Result<()> {
    let (mut owners, mut vertices, mut faces) = (vec![], vec![], vec![]);
    for (side, fold) in folds.iter().enumerate() {
        let nodes = Vec::from_iter(BTreeSet::from_iter(fold.triangles.iter().flat_map(|triangle| triangle.corners())));
        for triangle in &fold.triangles {
            let [a, b, c] =
                triangle.corners().map(|node| vertices.len() + nodes.partition_point(|&other| other < node));
            faces.push(Face { a, b, c });
        }
        let ([start, end], [first, last]) = (fold.extent(2), motion.setting.sides[side].shift_mm);
        for node in nodes {
            let [x, y, z] = fold.nodes[node].position();
            let [x, y, z] = [x + first + (last - first) * (z - start) / (end - start), y, z].map(|value| value as f32);
            vertices.push(Vertex { side, x, y, z });
            owners.push((side, node));
        }
    }
    let (found, truth) = (at_nodes(folds, motion), truth.map(|truth| at_nodes(&truth.folds, &truth.motion)));
    let moved = |index: usize| {
        let (frame, vertex) = (index / owners.len(), index % owners.len());
        let (side, node) = owners[vertex];
        let at = |sides: &[matrices::Matrix], axis: usize| sides[side][(3 * node + axis, frame)] as f32;
        let [ux, uy, uz] = [0, 1, 2].map(|axis| at(&found, axis));
        let [true_ux, true_uy, true_uz] = [0, 1, 2].map(|axis| Some(at(truth.as_ref()?, axis)));
        Moved { frame, vertex, ux, uy, uz, true_ux, true_uy, true_uz }
    };
    Vertex::write(task, &vertices)?;
    Face::write(task, &faces)?;
    Moved::write(task, &Vec::from_iter((0..FRAMES * owners.len()).map(moved)))
}
