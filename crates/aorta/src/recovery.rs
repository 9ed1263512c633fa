//! Smooth fields from values scattered through a wall, by moving least squares.

use std::f64::consts::TAU;

use anyhow::{Result, bail};
use dense::{Normal, dot};

use crate::{Place, Wall, grid};

/// Quadratic in the wall's surface, and linear through it with a slope that varies along it.
const TERMS: usize = 8;

pub struct Samples {
    pub places: Vec<Place>,
    /// For each place, the same number of values.
    pub values: Vec<f64>,
    /// How far from a point of the grid a sample still counts.
    pub reach_mm: f64,
}

/// For each point of the grid, as many values as each sample has.
pub fn recover(wall: &Wall, samples: &Samples) -> Result<Vec<f64>> {
    let width = samples.values.len() / samples.places.len().max(1);
    let (radius, length) = (wall.mean_radius(), wall.length());
    let mut order: Vec<usize> = (0..samples.places.len()).collect();
    order.sort_by(|&a, &b| {
        samples.places[a].around.rem_euclid(TAU).total_cmp(&samples.places[b].around.rem_euclid(TAU))
    });
    let mut recovered = vec![0.0; grid::POINTS * width];
    for (station, ring) in recovered.chunks_mut(grid::AROUND * grid::THROUGH * width).enumerate() {
        let first = station * grid::AROUND * grid::THROUGH;
        let fits = [1.0, 1.5, 2.5, 4.0].iter().any(|widening| {
            let reach = samples.reach_mm * widening;
            let along = grid::place(first).along;
            let band = order
                .iter()
                .map(|&sample| (sample, samples.places[sample]))
                .filter(|(_, place)| (place.along - along).abs() * length < reach);
            let band: Vec<(usize, Place)> = band.collect();
            ring.chunks_mut(grid::THROUGH * width).enumerate().all(|(column, out)| {
                let around = grid::place(first + column * grid::THROUGH).around;
                let near = band.iter().filter_map(|&(sample, place)| {
                    let (a, s, z) = (
                        place.turn_from(around) * radius / reach,
                        (place.along - along) * length / reach,
                        place.through - 0.5,
                    );
                    let inside = 1.0 - a * a - s * s;
                    (inside > 0.0).then_some((sample, inside * inside, [1.0, z, a, s, a * a, a * s, s * s, z * s]))
                });
                fit(&near.collect::<Vec<_>>(), &samples.values, out)
            })
        });
        if !fits {
            bail!(
                "there are too few values near {:.0}% of the length to fit a smooth field",
                100.0 * grid::place(first).along
            );
        }
    }
    Ok(recovered)
}

/// Fills one column of the grid from samples with their weights and terms. False if they are too
/// few or too lopsided, so that the fit would magnify their scatter.
fn fit(near: &[(usize, f64, [f64; TERMS])], values: &[f64], out: &mut [f64]) -> bool {
    let mut normal = Normal::new(TERMS);
    near.iter().for_each(|(_, weight, terms)| normal.add(terms, *weight));
    // The ridge settles the slope where every sample lies mid-wall, as with one layer of bricks.
    let Some(factor) = normal.factorise(1e-7).filter(|_| near.len() >= 2 * TERMS) else { return false };
    let mut duals = [[0.0; TERMS]; 2];
    (duals[0][0], duals[1][1]) = (1.0, 1.0);
    factor.solve(duals.as_flattened_mut());
    let width = out.len() / grid::THROUGH;
    let (mut middle, mut slope, mut gain) = (vec![0.0; width], vec![0.0; width], 0.0);
    for (sample, weight, terms) in near {
        let [share, tilt] = duals.map(|dual| weight * dot(&dual, terms));
        gain += share * share;
        for ((middle, slope), value) in middle.iter_mut().zip(&mut slope).zip(&values[sample * width..]) {
            *middle += share * value;
            *slope += tilt * value;
        }
    }
    for (layer, out) in out.chunks_mut(width).enumerate() {
        let z = grid::place(layer).through - 0.5;
        out.iter_mut().zip(middle.iter().zip(&slope)).for_each(|(out, (middle, slope))| *out = middle + z * slope);
    }
    gain < 1.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::tests::{COURSE, LOPSIDED};

    #[test]
    fn a_smooth_field_comes_back_and_its_scatter_does_not() {
        let field =
            |place: Place| 100.0 + 10.0 * place.around.cos() + 30.0 * place.along.powi(2) - 20.0 * place.through;
        // An even, irregular spread: the additive recurrence of the plastic number's relatives.
        let spread = |index: u32, step: f64| (f64::from(index) * step).fract();
        let places: Vec<Place> = (0..2400)
            .map(|i| Place {
                around: TAU * spread(i, 0.819_172_5),
                along: spread(i, 0.671_043_6),
                through: spread(i, 0.549_700_5),
            })
            .collect();
        let values = places
            .iter()
            .zip(0..)
            .flat_map(|(&place, i)| [field(place), field(place) + 10.0 * (spread(i * i, 0.618_034) - 0.5)])
            .collect();
        let recovered = recover(&LOPSIDED.wall(COURSE), &Samples { places, values, reach_mm: 12.0 }).unwrap();
        let errors = |which: usize| {
            (0..grid::POINTS)
                .map(|point| (recovered[2 * point + which] - field(grid::place(point))).abs())
                .collect::<Vec<_>>()
        };
        assert!(errors(0).iter().all(|&error| error < 0.05));
        assert!(dense::mean(&errors(1)) < 1.0, "the samples are 2.5 off on average");
    }
}
