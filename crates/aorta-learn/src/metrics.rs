//! Errors in von Mises stress, for one case at one pressure.

use aorta::{Wall, grid, laplace_kpa};
use dense::mean;

#[derive(Debug, PartialEq)]
pub struct Errors {
    pub mae_kpa: f64,
    /// The mean error over the mean reference stress.
    pub relative_mae_pct: f64,
    /// Of the highest stress clear of the clamps.
    pub peak_error_pct: f64,
    pub mean_squared_error: f64,
    pub mean_kpa: f64,
    pub mean_square: f64,
}

/// Both hold a value for each point of the grid.
pub fn errors(reference: &[f64], predicted: &[f64]) -> Errors {
    let each = |term: fn(f64, f64) -> f64| {
        mean(&reference.iter().zip(predicted).map(|(&a, &b)| term(a, b)).collect::<Vec<_>>())
    };
    let (mae_kpa, mean_kpa) = (each(|a, b| (a - b).abs()), mean(reference));
    Errors {
        mae_kpa,
        relative_mae_pct: relative_mae_pct(reference, predicted),
        peak_error_pct: 100.0 * (grid::peak(predicted) / grid::peak(reference) - 1.0).abs(),
        mean_squared_error: each(|a, b| (a - b).powi(2)),
        mean_kpa,
        mean_square: each(|a, _| a * a),
    }
}

pub fn relative_mae_pct(reference: &[f64], predicted: &[f64]) -> f64 {
    100.0 * reference.iter().zip(predicted).map(|(a, b)| (a - b).abs()).sum::<f64>() / reference.iter().sum::<f64>()
}

/// The mean distance between two fields' displacements, over the mean size of the first's.
pub fn displacement_error_pct(reference: &[grid::Values], predicted: &[grid::Values]) -> f64 {
    let moved = |values: &grid::Values| glam::Vec3::from_slice(values).as_dvec3();
    let missed: f64 = reference.iter().zip(predicted).map(|(a, b)| moved(a).distance(moved(b))).sum();
    100.0 * missed / reference.iter().map(|values| moved(values).length()).sum::<f64>()
}

pub fn von_mises(field: &[grid::Values]) -> Vec<f64> {
    field.iter().map(grid::von_mises).collect()
}

/// Laplace's law for a closed tube with each station's mean radius: p r / t around, half that along.
pub fn laplace(wall: &Wall, pressure_mmhg: f64) -> Vec<f64> {
    let hoop = |point: usize| laplace_kpa(pressure_mmhg, wall.radius(grid::place(point).along), wall.thickness_mm);
    (0..grid::POINTS).map(hoop).map(|hoop| mesh::von_mises(&[hoop, hoop / 2.0, 0.0, 0.0, 0.0, 0.0])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_leaves_out_the_clamps_and_the_mean_does_not() {
        let (reference, mut predicted) = (vec![100.0; grid::POINTS], vec![100.0; grid::POINTS]);
        (predicted[0], predicted[grid::POINTS / 2]) = (100.0 + 6134.0, 110.0);
        let found = errors(&reference, &predicted);
        assert_eq!((found.mae_kpa, found.relative_mae_pct), (1.0, 1.0));
        assert!((found.peak_error_pct - 10.0).abs() < 1e-9);
    }
}
