//! One cycle of vibration, as a Fourier series for each mode.

use std::f64::consts::{SQRT_2, TAU};

use anyhow::{Context, Result};
use matrices::{Matrix, View, entries, product};
use records::{Record, Schema, record};
use stage::{Artifacts, Task};

#[derive(Clone)]
pub struct Motion {
    /// What made it.
    pub method: String,
    pub frequency_hz: f64,
    pub setting: Setting,
    /// A row for each mode, and a column for each of [`waves`].
    pub series: Matrix,
}

/// What the modes leave open.
#[derive(Clone)]
pub struct Setting {
    pub pressure_kpa: f64,
    /// One that is mirrored, or the left and the right.
    pub sides: Vec<Side>,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub modes: usize,
    /// Multiplies every modulus.
    pub stiffness: f64,
    /// How far the fold's rest lies from that of its mesh, away from the midline, at either end.
    pub shift_mm: [f64; 2],
}

record! {
    struct Parameters in "parameters" about "What a motion assumed or estimated, for each fold from the left" {
        method: String,
        frequency_hz: f64 => "Hz",
        pressure_kpa: f64 => "kPa",
        modes: usize,
        stiffness: f64 => "1",
        start_shift_mm: f64 => "mm",
        end_shift_mm: f64 => "mm",
    }
}

record! {
    struct Term in "series" about "Each mode's mean, then its factors of √2 cos and of √2 sin for each harmonic" {
        value: f64 => "mm mg^0.5",
    }
}

/// 1, √2 cos 2πt, √2 sin 2πt, √2 cos 4πt and so on, in a column for each phase t. They are orthonormal in the mean.
pub fn waves(harmonics: usize, phases: &[f64]) -> Matrix {
    Matrix::from_fn(2 * harmonics + 1, phases.len(), |term, at| {
        let angle = TAU * term.div_ceil(2) as f64 * phases[at];
        match term {
            0 => 1.0,
            _ if term % 2 == 1 => SQRT_2 * angle.cos(),
            _ => SQRT_2 * angle.sin(),
        }
    })
}

pub fn even_phases(count: usize) -> Vec<f64> {
    (0..count).map(|index| index as f64 / count as f64).collect()
}

impl Motion {
    pub const TABLES: [&Schema; 2] = [&Parameters::SCHEMA, &Term::SCHEMA];

    /// The series through rows of values at even phases.
    pub fn series_of(samples: View, harmonics: usize) -> Matrix {
        product(samples, waves(harmonics, &even_phases(samples.ncols())).transpose()) * (1.0 / samples.ncols() as f64)
    }

    /// The series of the derivative by time, per ms.
    pub fn rate_of(series: View, frequency_hz: f64) -> Matrix {
        Matrix::from_fn(series.nrows(), series.ncols(), |row, term| {
            let speed = TAU * frequency_hz / 1000.0 * term.div_ceil(2) as f64;
            match term {
                0 => 0.0,
                _ if term % 2 == 1 => speed * series[(row, term + 1)],
                _ => -speed * series[(row, term - 1)],
            }
        })
    }

    pub fn harmonics(&self) -> usize {
        self.series.ncols() / 2
    }

    /// The state at each phase.
    pub fn at(&self, phases: &[f64]) -> Matrix {
        product(self.series.as_ref(), waves(self.harmonics(), phases).as_ref())
    }

    pub fn rate(&self) -> Self {
        Self { series: Self::rate_of(self.series.as_ref(), self.frequency_hz), ..self.clone() }
    }

    pub(crate) fn write(&self, task: &dyn Task) -> Result<()> {
        let row = |&Side { modes, stiffness, shift_mm: [start_shift_mm, end_shift_mm] }: &Side| Parameters {
            method: self.method.clone(),
            frequency_hz: self.frequency_hz,
            pressure_kpa: self.setting.pressure_kpa,
            modes,
            stiffness,
            start_shift_mm,
            end_shift_mm,
        };
        Parameters::write(task, &Vec::from_iter(self.setting.sides.iter().map(row)))?;
        Term::write(task, &Vec::from_iter(entries(self.series.transpose()).map(|value| Term { value })))
    }

    pub(crate) fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let (rows, terms) = (Parameters::read(outputs)?, Term::read(outputs)?);
        let side = |row: &Parameters| Side {
            modes: row.modes,
            stiffness: row.stiffness,
            shift_mm: [row.start_shift_mm, row.end_shift_mm],
        };
        let (first, modes) = (rows.first().context("it holds no motion")?, rows.iter().map(|row| row.modes).sum());
        let width = terms.len() / modes;
        Ok(Self {
            method: first.method.clone(),
            frequency_hz: first.frequency_hz,
            setting: Setting { pressure_kpa: first.pressure_kpa, sides: rows.iter().map(side).collect() },
            series: Matrix::from_fn(modes, width, |mode, term| terms[mode * width + term].value),
        })
    }
}
