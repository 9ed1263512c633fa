//! A rough path down the middle of a vessel's trunk, past its branches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};
use glam::DVec3;

use crate::lumen::Lumen;
use crate::volume::Volume;

/// What is narrower than this share of the widest part is no trunk.
const NARROWEST: f32 = 0.2;
/// A path whose radius falls faster than this has left the middle, and is heading for the wall.
const STEEPEST_TAPER: f64 = 0.55;

/// One that fits in the lumen.
#[derive(Clone, Copy)]
pub struct Ball {
    pub centre: DVec3,
    pub radius: f64,
}

/// It has at least one ball.
pub struct Trunk(pub Vec<Ball>);

impl Trunk {
    pub fn of(lumen: &Lumen) -> Result<Self> {
        let volume = Volume::of(lumen);
        let widest = (0..volume.radii.len()).max_by(|&a, &b| volume.radii[a].total_cmp(&volume.radii[b])).unwrap_or(0);
        ensure!(volume.radii[widest] >= 3.0, "it is not a vessel: it is flat or thin, and encloses no lumen");
        let least = NARROWEST * volume.radii[widest];
        let path = bulkiest_path(&volume, bulkiest_path(&volume, widest, least)[0], least);
        let ball = |voxel: usize| Ball {
            centre: volume.position(voxel),
            radius: f64::from(volume.radii[voxel]) * volume.step,
        };
        let mut balls: Vec<Ball> = path.into_iter().map(ball).collect();
        for _ in 0..2 {
            let strays = |ball: &Ball, from: &Ball| {
                from.radius - ball.radius > STEEPEST_TAPER * ball.centre.distance(from.centre) + volume.step / 4.0
            };
            while balls.split_last().is_some_and(|(last, rest)| rest.iter().any(|other| strays(last, other))) {
                balls.pop();
            }
            balls.reverse();
        }
        Ok(Self(balls))
    }

    pub fn widest(&self) -> f64 {
        self.0.iter().map(|ball| ball.radius).fold(0.0, f64::max)
    }

    pub fn scale(&mut self, by: f64) {
        self.0.iter_mut().for_each(|ball| *ball = Ball { centre: ball.centre * by, radius: ball.radius * by });
    }
}

/// Of the paths from `start` that keep furthest from the wall, by Dijkstra's method, the one along which the
/// cube of the radius sums to most. Its far end comes first.
fn bulkiest_path(Volume { radii, strides, .. }: &Volume, start: usize, least: f32) -> Vec<usize> {
    let moves: Vec<(isize, f32)> = (0..27)
        .map(|code| [code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1])
        .map(|by: [isize; 3]| {
            (
                (0..3).map(|axis| by[axis] * strides[axis] as isize).sum(),
                (by.map(isize::abs).iter().sum::<isize>() as f32).sqrt(),
            )
        })
        .collect();
    // For each voxel that is reached: the cost, the bulk, and the voxel before it.
    let mut reached = vec![(f32::MAX, 0.0_f32, 0_u32); radii.len()];
    reached[start].0 = 0.0;
    // Costs are not negative, so their bits sort as they do.
    let (mut queue, mut end) = (BinaryHeap::from([Reverse((0, start as u32))]), start);
    while let Some(Reverse((bits, voxel))) = queue.pop() {
        let (cost, bulk, _) = reached[voxel as usize];
        if cost.to_bits() != bits {
            continue;
        }
        if bulk > reached[end].1 {
            end = voxel as usize;
        }
        for &(by, length) in &moves {
            let next = (voxel as usize).wrapping_add_signed(by);
            let cube = radii[next].powi(3);
            if radii[next] >= least && cost + length / cube < reached[next].0 {
                reached[next] = (cost + length / cube, bulk + length * cube, voxel);
                queue.push(Reverse((reached[next].0.to_bits(), next as u32)));
            }
        }
    }
    std::iter::successors(Some(end), |&voxel| (voxel != start).then(|| reached[voxel].2 as usize)).collect()
}
