//! Designs of experiments. A design grows in declared batches, and a later batch never changes an
//! earlier one's points or splits.

mod samples;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use samples::Samples;

/// Swapping stops once no two columns correlate more than this.
const CORRELATION_GOAL: f64 = 0.005;

/// One column for each dimension, with values in [0, 1). `totals` are the sizes that the design
/// has had, rising. Each batch takes strata that the earlier ones left empty, so a design that
/// grows by whole multiples stays a Latin hypercube.
pub fn latin_hypercube(dimensions: usize, totals: &[usize], seed: u64) -> Vec<Vec<f64>> {
    let mut columns: Vec<Vec<f64>> = vec![vec![]; dimensions];
    for (batch, &total) in totals.iter().enumerate() {
        for dimension in 0..dimensions {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(((batch as u64) << 32) | dimension as u64);
            let (earlier, [column, ..]) = columns.split_at_mut(dimension) else { continue };
            let old = column.len();
            let mut taken = vec![false; total];
            column.iter().for_each(|value| taken[((value * total as f64) as usize).min(total - 1)] = true);
            let mut strata: Vec<usize> = (0..total).filter(|&stratum| !taken[stratum]).collect();
            strata.shuffle(&mut random);
            // Clear of the stratum's edges, which rounding could otherwise cross.
            column.extend(
                strata[..total - old]
                    .iter()
                    .map(|&stratum| (stratum as f64 + random.random_range(0.001..0.999)) / total as f64),
            );
            decorrelate(column, old, earlier, &mut random);
        }
    }
    columns
}

/// For each case, the index of its share. Within each batch, cases are dealt out in the order of
/// `strata`, each to the share that is furthest behind, so any range of it is split in proportion.
pub fn split(strata: &[f64], totals: &[usize], shares: &[f64]) -> Vec<usize> {
    let (mut parts, mut dealt) = (vec![0; strata.len()], vec![0.0; shares.len()]);
    let mut start = 0;
    for &total in totals {
        let mut order: Vec<usize> = (start..total).collect();
        order.sort_by(|&a, &b| strata[a].total_cmp(&strata[b]));
        for (count, case) in (start + 1..).zip(order) {
            let ahead = |part: usize| dealt[part] - shares[part] * count as f64;
            parts[case] = (0..shares.len()).min_by(|&a, &b| ahead(a).total_cmp(&ahead(b))).unwrap_or(0);
            dealt[parts[case]] += 1.0;
        }
        start = total;
    }
    parts
}

/// Twelve significant digits: short enough to read, and the same whichever maths library made it.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}

/// A standard normal number, by Box and Muller's method.
pub fn normal(random: &mut impl Rng) -> f64 {
    (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

/// Swaps values from `from` on, wherever that lowers the squared correlations with `others`.
fn decorrelate(column: &mut [f64], from: usize, others: &[Vec<f64>], random: &mut impl Rng) {
    if column.len() - from < 3 {
        return;
    }
    let norm_of = |values: &[f64]| dense::spread(values) * (values.len() as f64).sqrt();
    let (norm, spreads) = (norm_of(column), Vec::from_iter(others.iter().map(|other| norm_of(other))));
    let mut correlations: Vec<f64> = others.iter().map(|other| dense::correlation(column, other)).collect();
    for _ in 0..(50 * (column.len() - from)).min(200_000) {
        if correlations.iter().all(|rho| rho.abs() < CORRELATION_GOAL) {
            break;
        }
        let [i, j] = [(); 2].map(|()| random.random_range(from as u64..column.len() as u64) as usize);
        let step = (column[j] - column[i]) / norm;
        let changed = |index: usize, rho: f64| rho + step * (others[index][i] - others[index][j]) / spreads[index];
        let gain: f64 =
            correlations.iter().enumerate().map(|(index, &rho)| rho * rho - changed(index, rho).powi(2)).sum();
        if gain > 0.0 {
            correlations.iter_mut().enumerate().for_each(|(index, rho)| *rho = changed(index, *rho));
            column.swap(i, j);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn growth_keeps_old_points_and_splits_and_fills_every_stratum(size in 1..40_usize, factor in 2..4_usize, seed: u64) {
            let totals = [size, size * factor];
            let (small, grown) = (latin_hypercube(3, &totals[..1], seed), latin_hypercube(3, &totals, seed));
            for (small, grown) in small.iter().zip(&grown) {
                prop_assert_eq!(&small[..], &grown[..size]);
                let mut strata: Vec<usize> = grown.iter().map(|value| (value * totals[1] as f64) as usize).collect();
                strata.sort_unstable();
                prop_assert_eq!(strata, (0..totals[1]).collect::<Vec<_>>());
            }
            let shares = [0.7, 0.1, 0.2];
            prop_assert_eq!(&split(&small[0], &totals[..1], &shares)[..], &split(&grown[0], &totals, &shares)[..size]);
        }
    }

    #[test]
    fn every_tenth_of_the_strata_is_split_in_proportion() {
        let strata = latin_hypercube(1, &[1000], 3).remove(0);
        let mut counts = [[0; 3]; 10];
        for (value, part) in strata.iter().zip(split(&strata, &[1000], &[0.7, 0.1, 0.2])) {
            counts[(value * 10.0) as usize][part] += 1;
        }
        assert_eq!(counts, [[70, 10, 20]; 10]);
    }
}
