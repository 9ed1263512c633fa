//! What a camera above the folds sees: the edges of the glottis.

use anyhow::{Context, Result};
use matrices::View;
use records::{Record, Schema, record};
use stage::{Artifacts, Task};

use crate::{Larynx, Motion, STATIONS, Setting};

pub struct Profiles {
    /// As found in the frames.
    pub frequency_hz: f64,
    pub mm_per_pixel: f64,
    pub frames: Vec<Frame>,
}

#[derive(Clone)]
pub struct Frame {
    pub time_ms: f64,
    /// At each station, how far the left and the right edge lie from the midline, each towards its own side.
    /// Where the glottis is shut both are 0.
    pub edges_mm: [[f64; 2]; STATIONS],
}

/// How far a model's edge lies from the one that was seen.
pub struct Miss {
    pub mm: f64,
    /// For each side, the point of its wall that makes its edge, and the derivative by that point's x.
    pub slopes: [(usize, f64); 2],
}

record! {
    struct Timing in "timing" about "The frequency found in the frames, and their scale" {
        frequency_hz: f64 => "Hz",
        frames: usize,
        mm_per_pixel: f64 => "mm",
    }
}

record! {
    struct Edge in "edges" about "Each edge's distance from the midline, towards its own side" {
        time_ms: f64 => "ms",
        station: usize,
        left_mm: f64 => "mm",
        right_mm: f64 => "mm",
    }
}

impl Frame {
    /// The mean over the stations.
    pub fn width_mm(&self) -> f64 {
        self.edges_mm.as_flattened().iter().sum::<f64>() / STATIONS as f64
    }

    /// What a model of so many sides is to match, unless the glottis is shut there.
    pub fn target(&self, station: usize, side: usize, sides: usize) -> Option<f64> {
        let edges @ [left, right] = self.edges_mm[station];
        (left + right > 0.0).then(|| if sides == 1 { (left + right) / 2.0 } else { edges[side] })
    }
}

impl Larynx {
    /// For each state and station, the point of the left and of the right wall that reaches furthest, with its x.
    pub fn silhouettes(&self, setting: &Setting, states: View) -> Vec<[[(usize, f64); 2]; STATIONS]> {
        let walls: Vec<_> = (0..self.sides.len()).map(|side| self.wall(setting, side, states)).collect();
        let edge = |state: usize, station: usize, side: usize| {
            let points = walls[side].col_as_slice(state).iter().copied().enumerate().skip(station).step_by(STATIONS);
            points.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        };
        let frame = |state| std::array::from_fn(|station| [0, walls.len() - 1].map(|side| edge(state, station, side)));
        (0..states.ncols()).map(frame).collect()
    }
}

impl Profiles {
    pub const TABLES: [&Schema; 2] = [&Timing::SCHEMA, &Edge::SCHEMA];

    /// Of each frame, in cycles.
    pub fn phases(&self) -> Vec<f64> {
        self.frames.iter().map(|frame| frame.time_ms * self.frequency_hz / 1000.0).collect()
    }

    /// For each frame, station and side, given a state for each frame. A shut glottis says only that there is no gap.
    pub fn misses(&self, larynx: &Larynx, setting: &Setting, states: View) -> Vec<Miss> {
        let (sides, mut misses) = (larynx.sides.len(), vec![]);
        for (frame, silhouette) in self.frames.iter().zip(larynx.silhouettes(setting, states)) {
            for (station, edges) in silhouette.into_iter().enumerate() {
                let half_gap = (edges[0].1 + edges[1].1) / 2.0;
                misses.extend((0..sides).map(|side| {
                    let (mm, slopes) = match frame.target(station, side, sides) {
                        Some(seen) => (edges[side].1 - seen, [0, 1].map(|other| f64::from(other == side))),
                        None if half_gap > 0.0 => (half_gap, [1.0 / sides as f64; 2]),
                        None => (0.0, [0.0; 2]),
                    };
                    Miss { mm, slopes: [0, 1].map(|side| (edges[side].0, slopes[side])) }
                }));
            }
        }
        misses
    }

    /// The root mean square of the misses of a motion.
    pub fn error_px(&self, larynx: &Larynx, motion: &Motion) -> f64 {
        let misses = self.misses(larynx, &motion.setting, motion.at(&self.phases()).as_ref());
        dense::mean(&Vec::from_iter(misses.iter().map(|miss| miss.mm * miss.mm))).sqrt() / self.mm_per_pixel
    }

    /// The modal force that moves the whole fold by 1 mm at this frequency: the unit of the equations' residuals.
    pub fn force_unit(&self, larynx: &Larynx) -> f64 {
        (std::f64::consts::TAU * self.frequency_hz / 1000.0).powi(2) * larynx.mass_mg.sqrt()
    }

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        let &Self { frequency_hz, mm_per_pixel, .. } = self;
        Timing::write(task, &[Timing { frequency_hz, frames: self.frames.len(), mm_per_pixel }])?;
        let edges = self.frames.iter().flat_map(|&Frame { time_ms, edges_mm }| {
            let edge =
                move |(station, [left_mm, right_mm]): (usize, [f64; 2])| Edge { time_ms, station, left_mm, right_mm };
            edges_mm.into_iter().enumerate().map(edge)
        });
        Edge::write(task, &Vec::from_iter(edges))
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let Timing { frequency_hz, mm_per_pixel, .. } = Timing::read(outputs)?.pop().context("it holds no profiles")?;
        let frame = |edges: &[Edge; STATIONS]| Frame {
            time_ms: edges[0].time_ms,
            edges_mm: edges.each_ref().map(|edge| [edge.left_mm, edge.right_mm]),
        };
        Ok(Self { frequency_hz, mm_per_pixel, frames: Edge::read(outputs)?.as_chunks().0.iter().map(frame).collect() })
    }
}
