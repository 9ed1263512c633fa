//! Reconstruction as least squares over a Fourier series for each mode, and over what else is unknown.
//!
//! The residuals, all in mm, are the misses of the profiles; the harmonics of b̈ + (α + β ω²) ḃ + ω² b - f(b); and a
//! weak pull of each unknown towards its assumed value.

use matrices::{Matrix, View, entries, product};
use voice::{Larynx, Motion, Profiles, STATIONS, Setting, even_phases, waves};

/// Forces have kinks, so they are sampled this many times for each harmonic.
const OVERSAMPLING: usize = 8;
const PULL: f64 = 0.002;
/// For the derivatives by the unknowns.
const STEP: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub larynx: &'a Larynx,
    pub profiles: &'a Profiles,
    pub assumed: &'a Setting,
    pub unknowns: &'a [Unknown],
    pub harmonics: usize,
    /// Of the equations' mean square, beside that of the misses.
    pub weight: f64,
}

/// Each is varied from its assumed value: a shift by mm, and the others by their logarithm.
#[derive(Clone, Copy)]
pub enum Unknown {
    Pressure,
    Stiffness { side: usize },
    Shift { side: usize, end: usize },
}

impl Problem<'_> {
    /// A point holds the series by columns, as mm over the whole mass, and then the unknowns.
    pub fn point(&self, series: View, unknowns: &[f64]) -> Vec<f64> {
        entries(series).map(|term| term / self.unit()).chain(unknowns.iter().copied()).collect()
    }

    pub fn setting(&self, unknowns: &[f64]) -> Setting {
        let mut setting = self.assumed.clone();
        for (unknown, change) in self.unknowns.iter().zip(unknowns) {
            match *unknown {
                Unknown::Pressure => setting.pressure_kpa *= change.exp(),
                Unknown::Stiffness { side } => setting.sides[side].stiffness *= change.exp(),
                Unknown::Shift { side, end } => setting.sides[side].shift_mm[end] += change,
            }
        }
        setting
    }

    pub fn motion(&self, point: &[f64]) -> Motion {
        let (terms, unknowns) = point.split_at(self.terms());
        let series = View::from_column_major_slice(terms, self.larynx.modes(), 2 * self.harmonics + 1) * self.unit();
        Motion {
            method: "best".into(),
            frequency_hz: self.profiles.frequency_hz,
            setting: self.setting(unknowns),
            series,
        }
    }

    /// The mean squares of the misses and of the equations.
    pub fn losses(&self, point: &[f64]) -> [f64; 2] {
        self.parts(point).map(|part| dense::dot(&part, &part))
    }

    pub fn residuals(&self, point: &[f64]) -> Vec<f64> {
        let ([misses, equations], root) = (self.parts(point), self.weight.sqrt());
        let pulls = point[self.terms()..].iter().map(|change| PULL * change);
        equations.into_iter().map(|residual| root * residual).chain(misses).chain(pulls).collect()
    }

    pub fn jacobian(&self, point: &[f64]) -> Matrix {
        let (motion, residuals) = (self.motion(point), self.residuals(point));
        let mut jacobian = Matrix::zeros(residuals.len(), point.len());
        self.equation_slopes(&motion, &mut jacobian);
        self.miss_slopes(&motion, &mut jacobian);
        for unknown in self.terms()..point.len() {
            let mut moved = point.to_vec();
            moved[unknown] += STEP;
            let slopes = jacobian.col_as_slice_mut(unknown);
            matrices::add_scaled(slopes, 1.0 / STEP, &self.residuals(&moved));
            matrices::add_scaled(slopes, -1.0 / STEP, &residuals);
        }
        jacobian
    }

    fn unit(&self) -> f64 {
        self.larynx.mass_mg.sqrt()
    }

    fn terms(&self) -> usize {
        self.larynx.modes() * (2 * self.harmonics + 1)
    }

    fn samples(&self) -> Vec<f64> {
        even_phases(OVERSAMPLING * self.harmonics)
    }

    fn parts(&self, point: &[f64]) -> [Vec<f64>; 2] {
        let (motion, Self { larynx, profiles, .. }) = (self.motion(point), self);
        let misses = profiles.misses(larynx, &motion.setting, motion.at(&profiles.phases()).as_ref());
        let (root, unit) = ((misses.len() as f64).sqrt(), profiles.force_unit(larynx));
        let forces = larynx.forces(&motion.setting, motion.at(&self.samples()).as_ref());
        let imbalance = self.response(&motion) - Motion::series_of(forces.as_ref(), self.harmonics);
        [
            misses.iter().map(|miss| miss.mm / root).collect(),
            entries(imbalance.as_ref()).map(|force| force / unit).collect(),
        ]
    }

    /// The series of b̈ + (α + β ω²) ḃ + ω² b.
    fn response(&self, motion: &Motion) -> Matrix {
        let (oscillators, velocity) = (self.larynx.oscillators(&motion.setting), motion.rate());
        let acceleration = velocity.rate();
        Matrix::from_fn(motion.series.nrows(), motion.series.ncols(), |mode, term| {
            let ([k, c], at) = (oscillators[mode], (mode, term));
            acceleration.series[at] + c * velocity.series[at] + k * motion.series[at]
        })
    }

    fn equation_slopes(&self, motion: &Motion, jacobian: &mut Matrix) {
        let (samples, modes, width) = (self.samples(), self.larynx.modes(), motion.series.ncols());
        let (gaps, mut slopes) = (self.larynx.half_gaps(&motion.setting, motion.at(&samples).as_ref()), vec![]);
        for sample in 0..samples.len() {
            slopes.extend(entries(self.larynx.force_slopes(&motion.setting, gaps.col_as_slice(sample)).as_ref()));
        }
        // The mean over the cycle of ∂f/∂b times each pair of waves.
        let waves = waves(self.harmonics, &samples);
        let pairs = Matrix::from_fn(samples.len(), width * width, |at, pair| {
            waves[(pair % width, at)] * waves[(pair / width, at)] / samples.len() as f64
        });
        let blocks = product(View::from_column_major_slice(&slopes, modes * modes, samples.len()), pairs.as_ref());
        let scale = self.weight.sqrt() * self.unit() / self.profiles.force_unit(self.larynx);
        for term in 0..width {
            // The modes do not couple on the left, so one response gives this term's column for them all.
            let series = Matrix::from_fn(modes, width, |_, other| f64::from(other == term));
            let response = self.response(&Motion { series, ..motion.clone() });
            for mode in 0..modes {
                let column = jacobian.col_as_slice_mut(term * modes + mode);
                for (row, part) in column.chunks_exact_mut(modes).take(width).enumerate() {
                    matrices::add_scaled(part, -scale, &blocks.col_as_slice(term * width + row)[mode * modes..]);
                    part[mode] += scale * response[(mode, row)];
                }
            }
        }
    }

    fn miss_slopes(&self, motion: &Motion, jacobian: &mut Matrix) {
        let (Self { larynx, profiles, .. }, phases) = (self, self.profiles.phases());
        let misses = profiles.misses(larynx, &motion.setting, motion.at(&phases).as_ref());
        let (waves, scale) = (waves(self.harmonics, &phases), self.unit() / (misses.len() as f64).sqrt());
        for (side, modes) in larynx.sides.iter().enumerate() {
            for mode in modes.clone() {
                let slopes = misses.iter().map(|miss| miss.slopes[side]);
                let slopes: Vec<f64> = slopes.map(|(point, slope)| slope * larynx.lateral[(mode, point)]).collect();
                for term in 0..waves.nrows() {
                    let rows = &mut jacobian.col_as_slice_mut(term * larynx.modes() + mode)[self.terms()..];
                    let frames = rows
                        .chunks_mut(STATIONS * larynx.sides.len())
                        .zip(slopes.chunks(STATIONS * larynx.sides.len()));
                    for (frame, (rows, slopes)) in frames.enumerate() {
                        matrices::add_scaled(rows, scale * waves[(term, frame)], slopes);
                    }
                }
            }
        }
    }
}
