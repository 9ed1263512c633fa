//! Smooth functions on a tube.

use anyhow::{Context, Result};
use aorta::Place;
use dense::{Normal, dot};
use glam::DVec3;

/// Products of a Fourier series around and of Chebyshev polynomials along, fitted to points.
pub struct Series {
    waves: usize,
    degree: usize,
    /// For x, then y, then z.
    coefficients: Vec<f64>,
}

impl Series {
    pub fn fit(waves: usize, degree: usize, points: impl Iterator<Item = (Place, DVec3)>) -> Result<Self> {
        let size = (2 * waves + 1) * (degree + 1);
        let (mut series, mut normal) = (Self { waves, degree, coefficients: vec![0.0; 3 * size] }, Normal::new(size));
        for (place, point) in points {
            let basis = series.basis(place);
            normal.add(&basis, 1.0);
            for (moments, x) in series.coefficients.chunks_mut(size).zip(point.to_array()) {
                moments.iter_mut().zip(&basis).for_each(|(moment, value)| *moment += value * x);
            }
        }
        normal.factorise(1e-12).context("no smooth tube fits its lumen")?.solve(&mut series.coefficients);
        Ok(series)
    }

    pub fn at(&self, place: Place) -> DVec3 {
        let basis = self.basis(place);
        DVec3::from([0, 1, 2].map(|axis| dot(&self.coefficients[axis * basis.len()..], &basis)))
    }

    fn basis(&self, place: Place) -> Vec<f64> {
        let x = 2.0 * place.along - 1.0;
        let along = std::iter::successors(Some((1.0, x)), |&(now, next)| Some((next, 2.0 * x * next - now)))
            .take(self.degree + 1);
        let around: Vec<f64> = [1.0]
            .into_iter()
            .chain((1..=self.waves).flat_map(|wave| <[f64; 2]>::from((wave as f64 * place.around).sin_cos())))
            .collect();
        along.flat_map(|(polynomial, _)| around.iter().map(move |wave| polynomial * wave)).collect()
    }
}
