//! The projection, flow and contact of [`Larynx`] as tensors, which burn differentiates. A row is a phase.

use std::ops::Range;

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use matrices::{Matrix, View, entries, product};
use voice::{LEAK_MM2, Larynx, Motion, Physics, Profiles, STATIONS, Setting, even_phases, waves};

use crate::PHASES;

/// The most that [`PHASES`] samples tell apart.
pub const HARMONICS: usize = (PHASES - 1) / 2;

pub struct Loss {
    /// From outputs to the state, its rate and its acceleration, through their Fourier series.
    derivatives: [Tensor<2>; 3],
    oscillators: [Tensor<2>; 2],
    sides: Vec<Side>,
    thrust: Tensor<2>,
    /// Each section's number.
    sections: Tensor<2>,
    /// 1 where the glottis was seen open.
    open: Tensor<2>,
    physics: Physics,
    pressure_kpa: f64,
    cell_mm: [f64; 2],
    force_unit: f64,
}

struct Side {
    modes: Range<usize>,
    rest: Tensor<2>,
    lateral: Tensor<2>,
    seen: Tensor<2>,
}

pub fn tensor(matrix: View, device: &Device) -> Tensor<2> {
    learning::matrix(entries(matrix.transpose()).map(|value| value as f32).collect(), matrix.ncols(), device)
}

impl Loss {
    /// `cycle` has a frame for each of the phases.
    pub fn new(larynx: &Larynx, setting: &Setting, cycle: &Profiles, device: &Device) -> Self {
        let table = |rows, columns, cell: &dyn Fn(usize, usize) -> f64| {
            tensor(Matrix::from_fn(rows, columns, cell).as_ref(), device)
        };
        let target = |phase: usize, station, side| cycle.frames[phase].target(station, side, larynx.sides.len());
        let side = |(side, modes): (usize, &Range<usize>)| Side {
            modes: modes.clone(),
            rest: tensor(larynx.wall(setting, side, Matrix::zeros(larynx.modes(), 1).as_ref()).transpose(), device),
            lateral: tensor(larynx.lateral.subrows(modes.start, modes.len()), device),
            seen: table(PHASES, STATIONS, &|phase, station| target(phase, station, side).unwrap_or(0.0)),
        };
        let (mut series, waves) = (
            Motion::series_of(Matrix::identity(PHASES, PHASES).as_ref(), HARMONICS),
            waves(HARMONICS, &even_phases(PHASES)),
        );
        let derivatives = [(); 3].map(|()| {
            let samples = product(series.as_ref(), waves.as_ref());
            series = Motion::rate_of(series.as_ref(), cycle.frequency_hz);
            tensor(samples.transpose(), device)
        });
        let oscillators = larynx.oscillators(setting);
        Self {
            derivatives,
            oscillators: [0, 1].map(|part| table(1, larynx.modes(), &|_, mode| oscillators[mode][part])),
            sides: larynx.sides.iter().enumerate().map(side).collect(),
            thrust: tensor(larynx.thrust.transpose(), device),
            sections: table(1, larynx.physics.sections, &|_, section| section as f64),
            open: table(PHASES, STATIONS, &|phase, station| f64::from(target(phase, station, 0).is_some())),
            physics: larynx.physics,
            pressure_kpa: setting.pressure_kpa,
            cell_mm: larynx.cell_mm,
            force_unit: cycle.force_unit(larynx),
        }
    }

    /// The mean squares, in mm², of the profiles' misses and of the equations' residuals.
    pub fn terms(&self, coefficients: Tensor<2>) -> [Tensor<1>; 2] {
        let [b, velocity, acceleration] = self.derivatives.clone().map(|matrix| matrix.matmul(coefficients.clone()));
        let wall = |side: &Side| {
            b.clone().narrow(1, side.modes.start, side.modes.len()).matmul(side.lateral.clone()) + side.rest.clone()
        };
        let walls: Vec<Tensor<2>> = self.sides.iter().map(wall).collect();
        let [stiffness, damping] = self.oscillators.clone();
        let imbalance = acceleration + velocity * damping + b * stiffness - self.forces(mean(&walls));
        [self.misses(walls), imbalance.square().sum() / (PHASES as f64 * self.force_unit.powi(2))]
    }

    fn grid(&self, points: Tensor<2>) -> Tensor<3> {
        points.reshape([PHASES, self.physics.sections, STATIONS])
    }

    fn misses(&self, walls: Vec<Tensor<2>>) -> Tensor<1> {
        let edges: Vec<Tensor<2>> =
            walls.into_iter().map(|wall| self.grid(wall).min_dim(1).reshape([PHASES, STATIONS])).collect();
        let unseen = relu(mean(&edges)) * (-self.open.clone() + 1.0);
        let square = |(edge, side): (Tensor<2>, &Side)| {
            ((edge - side.seen.clone()) * self.open.clone() + unseen.clone()).square()
        };
        mean(&Vec::from_iter(edges.into_iter().zip(&self.sides).map(square))).mean()
    }

    fn forces(&self, half_gaps: Tensor<2>) -> Tensor<2> {
        let ([dy, dz], open) = (self.cell_mm, relu(half_gaps.clone()));
        let areas = self.grid(open.clone()).sum_dim(2).reshape([PHASES, self.physics.sections]) * (2.0 * dz) + LEAK_MM2;
        let (least, throat) = areas.clone().min_dim_with_indices(1);
        let attached = (throat.float() - self.sections.clone()).clamp(0.0, 1.0);
        let pressures = (-(least / areas).square() + 1.0) * attached * self.pressure_kpa;
        let (depth, spring) = (open - half_gaps, self.physics.contact_kpa_per_mm * dy * dz);
        let pushes = depth.clone() * (depth.square() * (spring * self.physics.hardening_per_mm2) + spring);
        let contact = self.sides.iter().map(|side| pushes.clone().matmul(side.lateral.clone().transpose()));
        pressures.matmul(self.thrust.clone()) + Tensor::cat(contact.collect(), 1)
    }
}

/// Over the sides.
fn mean(sides: &[Tensor<2>]) -> Tensor<2> {
    match sides {
        [left, right] => (left.clone() + right.clone()) * 0.5,
        _ => sides[0].clone(),
    }
}
