//! The paper's eight zones. Six sectors of 60° go around the wall, and two belts overlap them.

use std::f64::consts::TAU;

use crate::{Place, grid};

/// The sectors, from the outer curve anticlockwise about the flow, and then the belts.
pub const NAMES: [&str; 8] = [
    "greater_curvature",
    "anterior",
    "left_lateral",
    "lesser_curvature",
    "posterior",
    "right_lateral",
    "sinotubular_junction",
    "mid_ascending",
];

/// The share of the length, from the near end, that counts as the sinotubular junction.
pub const JUNCTION: f64 = 0.2;

/// `zone` is a place in [`NAMES`].
pub fn holds(zone: usize, place: Place) -> bool {
    match zone {
        6 => place.along < JUNCTION,
        7 => (0.35..0.65).contains(&place.along),
        sector => (place.around.rem_euclid(TAU) * 6.0 / TAU).round() as usize % 6 == sector,
    }
}

/// For each zone, its points of the grid whose places are `wanted`.
pub fn points(wanted: fn(Place) -> bool) -> [Vec<usize>; NAMES.len()] {
    let counts = |zone: usize, place: Place| holds(zone, place) && wanted(place);
    std::array::from_fn(|zone| (0..grid::POINTS).filter(|&point| counts(zone, grid::place(point))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_lies_in_one_sector_and_the_outer_curve_in_the_first() {
        for place in (0..grid::POINTS).map(grid::place) {
            assert_eq!((0..6).filter(|&zone| holds(zone, place)).count(), 1);
        }
        assert!([-0.5, 0.5].iter().all(|&around| holds(0, Place { around, ..Place::default() })));
        assert!(holds(3, Place { around: TAU / 2.0, ..Place::default() }));
    }
}
