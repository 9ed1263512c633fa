//! The reference grid on which every case's fields are given.

use std::f64::consts::TAU;

use crate::Place;

pub const AROUND: usize = 64;
pub const ALONG: usize = 32;
pub const THROUGH: usize = 3;
/// Lines of points through the wall.
pub const COLUMNS: usize = AROUND * ALONG;
pub const POINTS: usize = COLUMNS * THROUGH;

/// Displacement in the hoop, axial and radial directions, then Cauchy stress in that frame.
pub type Values = [f32; 9];

/// Points are numbered through the wall first, then around, then along. Stations lie at the
/// middles of equal parts of the length, so none lies in a clamp.
pub fn place(point: usize) -> Place {
    let (column, layer) = (point / THROUGH, point % THROUGH);
    Place {
        around: (column % AROUND) as f64 * TAU / AROUND as f64,
        along: ((column / AROUND) as f64 + 0.5) / ALONG as f64,
        through: layer as f64 / (THROUGH - 1) as f64,
    }
}

/// Peak stress leaves out 5% of the length at each clamp.
pub fn clear_of_clamps(place: Place) -> bool {
    (0.05..=0.95).contains(&place.along)
}

pub fn von_mises(&[_, _, _, stress @ ..]: &Values) -> f64 {
    mesh::von_mises(&stress.map(f64::from))
}

/// The highest of one value for each point, clear of the clamps.
pub fn peak(values: &[f64]) -> f64 {
    values
        .iter()
        .enumerate()
        .filter(|(point, _)| clear_of_clamps(place(*point)))
        .map(|(_, value)| *value)
        .fold(f64::MIN, f64::max)
}

/// A field between the grid's points, linearly.
pub fn interpolate(field: &[Values], place: Place) -> Values {
    let cell = |position: f64, last: usize| {
        let first = (position as usize).min(last - 1);
        [(first, 1.0 - (position - first as f64)), (first + 1, position - first as f64)]
    };
    let mut sum = [0.0; 9];
    for (station, a) in cell(place.along * ALONG as f64 - 0.5, ALONG - 1) {
        for (spoke, b) in cell(place.around.rem_euclid(TAU) * AROUND as f64 / TAU, AROUND) {
            for (layer, c) in cell(place.through * (THROUGH - 1) as f64, THROUGH - 1) {
                let values = field[(station * AROUND + spoke % AROUND) * THROUGH + layer];
                sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += (a * b * c) as f32 * value);
            }
        }
    }
    sum
}
