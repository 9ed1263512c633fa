//! The lumen as 169 real spherical harmonics.
//!
//! A tube is not a sphere, so the function is the lumen's distance from the middle of its
//! cross-section, on a belt of the sphere: `around` is the longitude, and the cosine of the
//! colatitude runs from 0.9 at the near end to -0.9 at the far end.

use std::f64::consts::{PI, SQRT_2};
use std::sync::LazyLock;

use dense::{Cholesky, Normal, dot};

use crate::{Place, Wall, grid};

pub const DEGREE: usize = 12;
pub const COUNT: usize = (DEGREE + 1) * (DEGREE + 1);
const BELT: f64 = 0.9;

/// The harmonics at each column of the grid, and their factorised normal equations.
static FIT: LazyLock<(Vec<[f64; COUNT]>, Cholesky)> = LazyLock::new(|| {
    let basis: Vec<_> = (0..grid::COLUMNS).map(|column| harmonics(grid::place(column * grid::THROUGH))).collect();
    let mut normal = Normal::new(COUNT);
    basis.iter().for_each(|values| normal.add(values, 1.0));
    (basis, normal.factorise(1e-9).expect("a ridge makes normal equations positive definite"))
});

pub struct Encoding {
    /// In mm, by degree l and order m at l² + l + m.
    pub coefficients: [f64; COUNT],
    /// Of the radius that they give back, over the grid.
    pub rms_error_mm: f64,
}

pub fn encode(wall: &Wall) -> Encoding {
    let (basis, factor) = &*FIT;
    let radius = |place: Place| wall.point(place).distance(wall.centre(place.along));
    let radii: Vec<f64> = (0..grid::COLUMNS).map(|column| radius(grid::place(column * grid::THROUGH))).collect();
    let mut coefficients = [0.0; COUNT];
    for (values, radius) in basis.iter().zip(&radii) {
        coefficients.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * radius);
    }
    factor.solve(&mut coefficients);
    let squares: Vec<f64> =
        basis.iter().zip(&radii).map(|(values, radius)| (dot(values, &coefficients) - radius).powi(2)).collect();
    Encoding { coefficients, rms_error_mm: dense::mean(&squares).sqrt() }
}

fn harmonics(place: Place) -> [f64; COUNT] {
    on_sphere(BELT * (1.0 - 2.0 * place.along), place.around)
}

/// Orthonormal on the sphere, by the recurrences of the normalised Legendre functions.
fn on_sphere(x: f64, longitude: f64) -> [f64; COUNT] {
    let mut values = [0.0; COUNT];
    let mut diagonal = (4.0 * PI).sqrt().recip();
    for m in 0..=DEGREE {
        let order = m as f64;
        let (mut before, mut now) = (0.0, diagonal);
        let rise = |l: f64| ((4.0 * l * l - 1.0) / (l * l - order * order)).sqrt();
        let (sin, cos) = (order * longitude).sin_cos();
        for l in m..=DEGREE {
            values[l * l + l - m] = SQRT_2 * now * sin;
            values[l * l + l + m] = if m == 0 { now } else { SQRT_2 * now * cos };
            let fall = if l == m { 0.0 } else { before / rise(l as f64) };
            (before, now) = (now, rise(l as f64 + 1.0) * (x * now - fall));
        }
        diagonal *= ((2.0 * order + 3.0) / (2.0 * order + 2.0) * (1.0 - x * x)).sqrt();
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::tests::{COURSE, LOPSIDED};

    #[test]
    fn each_degree_obeys_the_addition_theorem() {
        let values = on_sphere(0.37, 1.9);
        for l in 0..=DEGREE {
            let degree = &values[l * l..(l + 1) * (l + 1)];
            assert!((dot(degree, degree) * 4.0 * PI / (2 * l + 1) as f64 - 1.0).abs() < 1e-12, "degree {l}");
        }
    }

    #[test]
    fn a_lopsided_lumen_comes_back_within_a_twentieth_of_a_millimetre() {
        let wall = LOPSIDED.wall(COURSE);
        let (encoding, off_grid) = (encode(&wall), Place { around: 1.234, along: 0.4, through: 0.0 });
        assert!(encoding.rms_error_mm < 0.05, "{}", encoding.rms_error_mm);
        assert!(
            (dot(&harmonics(off_grid), &encoding.coefficients) - wall.point(off_grid).distance(wall.centre(0.4))).abs()
                < 0.05
        );
    }
}
