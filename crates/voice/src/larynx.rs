//! The modal equations b̈ + (α + β ω²) ḃ + ω² b = f(b) of a mirrored fold or a pair, and their forces f.

use std::f64::consts::TAU;
use std::ops::Range;

use anyhow::{Result, ensure};
use matrices::{Matrix, View, add_scaled, product};

use crate::channel::Wall;
use crate::{Fold, Physics, STATIONS, Setting};

/// Added to each section, so that ratios of areas exist when the glottis is shut.
pub const LEAK_MM2: f64 = 1e-4;

/// The modes of the left fold come first. A state is a column of modal coefficients.
pub struct Larynx {
    pub physics: Physics,
    /// Each side's modes.
    pub sides: Vec<Range<usize>>,
    /// For each point of the wall, a column with each mode's motion away from the midline.
    pub lateral: Matrix,
    /// For each section, a column with the modal forces of a unit pressure on it.
    pub thrust: Matrix,
    /// Of a point's cell, along the flow and along the fold.
    pub cell_mm: [f64; 2],
    pub mass_mg: f64,
    /// The flow separates at each section with odds of its area to the power of minus this. Infinity, the default,
    /// means at the narrowest; a finite value makes the forces continuous where that jumps.
    pub sharpness: f64,
    rest_mm: Vec<Vec<f64>>,
    /// ω², per ms².
    squares: Vec<f64>,
}

impl Larynx {
    /// With the first fold's physics.
    pub fn new(folds: &[Fold], setting: &Setting) -> Result<Self> {
        let paired = || folds.iter().zip(setting.sides.iter().map(|side| side.modes));
        let physics = folds[0].physics;
        ensure!(folds.iter().all(|fold| fold.physics == physics), "both folds must have the same `physics`");
        let walls: Vec<Wall> = paired().map(|(fold, modes)| Wall::new(fold, modes)).collect();
        let owners: Vec<(&Wall, usize)> =
            walls.iter().flat_map(|wall| (0..wall.thrust.nrows()).map(move |mode| (wall, mode))).collect();
        let stack = |part: fn(&Wall) -> &Matrix| {
            Matrix::from_fn(owners.len(), part(&walls[0]).ncols(), |row, at| part(owners[row].0)[(owners[row].1, at)])
        };
        let (count, left) = (folds.len() as f64, setting.sides[0].modes);
        let frequencies = paired().flat_map(|(fold, modes)| &fold.frequencies[..modes]);
        Ok(Self {
            physics,
            sides: [0..left, left..owners.len()][..folds.len()].to_vec(),
            lateral: stack(|wall| &wall.lateral),
            thrust: stack(|wall| &wall.thrust),
            cell_mm: [0, 1].map(|axis| walls.iter().map(|wall| wall.cell_mm[axis]).sum::<f64>() / count),
            mass_mg: folds.iter().flat_map(|fold| &fold.nodes).map(|node| node.mass_mg).sum(),
            sharpness: f64::INFINITY,
            squares: frequencies.map(|mode| (TAU * mode.frequency_hz / 1000.0).powi(2)).collect(),
            rest_mm: walls.into_iter().map(|wall| wall.rest_mm).collect(),
        })
    }

    pub fn modes(&self) -> usize {
        self.squares.len()
    }

    /// Each mode's stiffness, per ms², and damping, per ms.
    pub fn oscillators(&self, setting: &Setting) -> Vec<[f64; 2]> {
        let (alpha, beta) = (self.physics.alpha_per_s / 1000.0, self.physics.beta_s * 1000.0);
        let scales = setting.sides.iter().flat_map(|side| std::iter::repeat_n(side.stiffness, side.modes));
        scales.zip(&self.squares).map(|(scale, square)| [scale * square, alpha + beta * scale * square]).collect()
    }

    /// The distance of one side's points from the midline, in each state.
    pub fn wall(&self, setting: &Setting, side: usize, states: View) -> Matrix {
        let (Range { start, end }, [first, last]) = (self.sides[side].clone(), setting.sides[side].shift_mm);
        let mut wall =
            product(self.lateral.subrows(start, end - start).transpose(), states.subrows(start, end - start));
        let shifts: [f64; STATIONS] =
            std::array::from_fn(|k| first + (last - first) * (k as f64 + 0.5) / STATIONS as f64);
        for state in 0..states.ncols() {
            let points = wall.col_as_slice_mut(state);
            add_scaled(points, 1.0, &self.rest_mm[side]);
            points.chunks_exact_mut(STATIONS).for_each(|section| add_scaled(section, 1.0, &shifts));
        }
        wall
    }

    /// Half the distance between the folds at each point, in each state. It is negative in contact.
    pub fn half_gaps(&self, setting: &Setting, states: View) -> Matrix {
        let left = self.wall(setting, 0, states);
        if self.sides.len() == 1 { left } else { (left + self.wall(setting, 1, states)) * 0.5 }
    }

    pub fn areas_mm2(&self, half_gaps: &[f64]) -> Vec<f64> {
        let area = |section: &[f64]| 2.0 * self.cell_mm[1] * section.iter().map(|gap| gap.max(0.0)).sum::<f64>();
        half_gaps.chunks_exact(STATIONS).map(|section| area(section) + LEAK_MM2).collect()
    }

    /// Q = A_min sqrt(2 P / ρ)
    pub fn flow_ml_per_s(&self, setting: &Setting, areas: &[f64]) -> f64 {
        (areas[narrowest(areas)] - LEAK_MM2) * (2e3 * setting.pressure_kpa / self.physics.air_kg_per_m3).sqrt()
    }

    /// P (1 - (A_min / A)²) on each section before the flow separates, and nothing after.
    pub fn pressures_kpa(&self, setting: &Setting, areas: &[f64]) -> Vec<f64> {
        let (least, mut attached) = (areas[narrowest(areas)], 1.0);
        let pressure = |(area, odds): (&f64, f64)| {
            attached -= odds;
            setting.pressure_kpa * attached * (1.0 - (least / area).powi(2))
        };
        areas.iter().zip(self.separation(areas)).map(pressure).collect()
    }

    /// The contact pressure at a half gap, and its derivative by that.
    pub fn contact_kpa(&self, half_gap: f64) -> [f64; 2] {
        let (depth, Physics { contact_kpa_per_mm: k, hardening_per_mm2: a, .. }) = (-half_gap, self.physics);
        if depth > 0.0 {
            [k * depth * (1.0 + a * depth * depth), -k * (1.0 + 3.0 * a * depth * depth)]
        } else {
            [0.0; 2]
        }
    }

    /// f, of flow and contact, in each state.
    pub fn forces(&self, setting: &Setting, states: View) -> Matrix {
        let (gaps, mut forces) = (self.half_gaps(setting, states), Matrix::zeros(self.modes(), states.ncols()));
        for state in 0..states.ncols() {
            let (gaps, force) = (gaps.col_as_slice(state), forces.col_as_slice_mut(state));
            for (section, pressure) in self.pressures_kpa(setting, &self.areas_mm2(gaps)).into_iter().enumerate() {
                add_scaled(force, pressure, self.thrust.col_as_slice(section));
            }
            for (point, &gap) in gaps.iter().enumerate().filter(|(_, gap)| **gap < 0.0) {
                let push = self.contact_kpa(gap)[0] * self.cell_mm[0] * self.cell_mm[1];
                add_scaled(force, push, self.lateral.col_as_slice(point));
            }
        }
        forces
    }

    /// ∂f/∂b in the state that has these half gaps. The sharpness must be finite.
    pub fn force_slopes(&self, setting: &Setting, gaps: &[f64]) -> Matrix {
        let (areas, modes, share) = (self.areas_mm2(gaps), self.modes(), 1.0 / self.sides.len() as f64);
        // ∂ ln A / ∂b for each section.
        let mut growth = Matrix::zeros(modes, areas.len());
        for point in (0..gaps.len()).filter(|&point| gaps[point] > 0.0) {
            let factor = 2.0 * self.cell_mm[1] * share / areas[point / STATIONS];
            add_scaled(growth.col_as_slice_mut(point / STATIONS), factor, self.lateral.col_as_slice(point));
        }
        let (odds, throat) = (self.separation(&areas), narrowest(&areas));
        let mean = product(growth.as_ref(), matrices::column(&odds));
        let (mut attached, mut attached_slope) = (1.0, vec![0.0; modes]);
        let mut pressures = Matrix::zeros(modes, areas.len());
        for section in 0..areas.len() {
            let (own, ratio) = (growth.col_as_slice(section), (areas[throat] / areas[section]).powi(2));
            attached -= odds[section];
            add_scaled(&mut attached_slope, self.sharpness * odds[section], own);
            add_scaled(&mut attached_slope, -self.sharpness * odds[section], mean.col_as_slice(0));
            let (slope, suction) = (pressures.col_as_slice_mut(section), 2.0 * setting.pressure_kpa * attached * ratio);
            add_scaled(slope, setting.pressure_kpa * (1.0 - ratio), &attached_slope);
            add_scaled(slope, suction, own);
            add_scaled(slope, -suction, growth.col_as_slice(throat));
        }
        let touching: Vec<usize> = (0..gaps.len()).filter(|&point| gaps[point] < 0.0).collect();
        let root =
            |&point: &usize| (-self.contact_kpa(gaps[point])[1] * self.cell_mm[0] * self.cell_mm[1] * share).sqrt();
        let roots: Vec<f64> = touching.iter().map(root).collect();
        let springs = Matrix::from_fn(modes, roots.len(), |mode, at| roots[at] * self.lateral[(mode, touching[at])]);
        product(self.thrust.as_ref(), pressures.transpose()) - product(springs.as_ref(), springs.transpose())
    }

    /// The chance that the flow separates at each section.
    fn separation(&self, areas: &[f64]) -> Vec<f64> {
        let least = areas[narrowest(areas)];
        let odds: Vec<f64> = areas.iter().map(|area| (least / area).powf(self.sharpness)).collect();
        let total: f64 = odds.iter().sum();
        odds.iter().map(|odds| odds / total).collect()
    }
}

fn narrowest(areas: &[f64]) -> usize {
    (0..areas.len()).min_by(|&a, &b| areas[a].total_cmp(&areas[b])).unwrap_or(0)
}
