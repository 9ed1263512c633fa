//! Tests, intervals and attributions.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const RESAMPLES: usize = 10_000;
/// The most differences for which Wilcoxon's distribution is counted out.
const EXACT_LIMIT: usize = 50;

/// With n − 1 in the denominator. None for fewer than two values.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    let mean = dense::mean(values);
    (values.len() > 1)
        .then(|| (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt())
}

/// From 1. Equal values share the mean of their ranks.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut before) = (vec![0.0; values.len()], 0.0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&place| ranks[place] = before + (tied.len() as f64 + 1.0) / 2.0);
        before += tied.len() as f64;
    }
    ranks
}

/// Spearman's rank correlation.
pub fn rank_correlation(a: &[f64], b: &[f64]) -> f64 {
    dense::correlation(&ranks(a), &ranks(b))
}

/// Wilcoxon's signed-rank test, two-sided, without the zero differences: the lesser rank sum, and p.
/// That is exact for up to 50 differences, and else normal, with ties allowed for and no continuity correction.
pub fn wilcoxon(differences: &[f64]) -> (f64, f64) {
    let differences: Vec<f64> = differences.iter().copied().filter(|difference| *difference != 0.0).collect();
    let ranks = ranks(&differences.iter().map(|difference| difference.abs()).collect::<Vec<_>>());
    let total: f64 = ranks.iter().sum();
    let positive: f64 =
        ranks.iter().zip(&differences).filter(|(_, difference)| **difference > 0.0).map(|(rank, _)| rank).sum();
    let lesser = positive.min(total - positive).abs();
    if ranks.len() > EXACT_LIMIT {
        let z = (total / 2.0 - lesser) / (dense::dot(&ranks, &ranks) / 4.0).sqrt();
        return (lesser, libm::erfc(z / std::f64::consts::SQRT_2));
    }
    // The chance of each sum of doubled ranks, which are whole, up to the one that was found.
    let mut chances = vec![0.0; (2.0 * lesser) as usize + 1];
    chances[0] = 1.0;
    for step in ranks.iter().map(|rank| (2.0 * rank) as usize) {
        for sum in (0..chances.len()).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(step).map_or(0.0, |rest| chances[rest])) / 2.0;
        }
    }
    (lesser, (2.0 * chances.iter().sum::<f64>()).min(1.0))
}

/// Holm's adjustment for making all these tests.
pub fn holm(p: &[f64]) -> Vec<f64> {
    let scaled = |own: &f64| own * p.iter().filter(|other| *other >= own).count() as f64;
    p.iter().map(|own| p.iter().filter(|other| *other <= own).map(scaled).fold(0.0, f64::max).min(1.0)).collect()
}

/// The mean difference, and the limits of 95% agreement.
pub fn bland_altman(differences: &[f64]) -> (f64, Option<[f64; 2]>) {
    let bias = dense::mean(differences);
    (bias, standard_deviation(differences).map(|spread| [bias - 1.96 * spread, bias + 1.96 * spread]))
}

/// The 95% percentile bootstrap interval of the mean.
pub fn bootstrap_mean(values: &[f64], seed: u64) -> [f64; 2] {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mean = |_| values.iter().filter_map(|_| values.choose(&mut random)).sum::<f64>() / values.len() as f64;
    let means: Vec<f64> = (0..RESAMPLES).map(mean).collect();
    [0.025, 0.975].map(|share| dense::quantile(&means, share))
}

/// Shapley values of `function` at `point`, against the mean over `background`. Each of `pairs` draws a
/// background row and an order of the inputs, and walks that order and its reverse.
pub fn shapley<E>(
    point: &[f64],
    background: &[Vec<f64>],
    pairs: usize,
    random: &mut impl Rng,
    mut function: impl FnMut(&[f64]) -> Result<f64, E>,
) -> Result<Vec<f64>, E> {
    let (mut values, mut order): (Vec<f64>, Vec<usize>) = (vec![0.0; point.len()], (0..point.len()).collect());
    for _ in 0..pairs {
        let Some(start) = background.choose(random) else { break };
        order.shuffle(random);
        for _ in 0..2 {
            let (mut at, mut before) = (start.clone(), function(start)?);
            for &input in &order {
                at[input] = point[input];
                let after = function(&at)?;
                values[input] += (after - std::mem::replace(&mut before, after)) / (2 * pairs) as f64;
            }
            order.reverse();
        }
    }
    Ok(values)
}

/// Expected values are SciPy 1.18's, for the same numbers.
#[cfg(test)]
mod tests {
    use super::*;

    /// sin(i²) + shift, for i from 1.
    fn wave(count: usize, shift: f64) -> Vec<f64> {
        (1..=count).map(|index| ((index * index) as f64).sin() + shift).collect()
    }

    fn rounded(values: Vec<f64>) -> Vec<f64> {
        values.into_iter().map(|value| (4.0 * value).round()).collect()
    }

    #[test]
    fn wilcoxon_gives_scipy_s_values() {
        for (differences, statistic, p) in [
            (wave(8, 0.5), 11.0, 3.82812500000e-01),
            (wave(30, 0.3), 191.0, 4.04494503513e-01),
            (wave(50, -0.1), 415.0, 3.12616567635e-02),
            (wave(249, 0.2), 10495.0, 8.41674905663e-06),
            (wave(249, 2.0), 0.0, 1.34918058181e-42),
            (rounded(wave(12, 0.4)), 13.0, 2.81250000000e-01),
            (rounded(wave(120, 0.15)), 2058.0, 9.22668855942e-03),
        ] {
            let found = wilcoxon(&differences);
            assert!(found.0 == statistic && (found.1 / p - 1.0).abs() < 1e-9, "{found:?} against {statistic} and {p}");
        }
        assert_eq!(wilcoxon(&[0.0; 3]), (0.0, 1.0));
    }

    #[test]
    fn spreads_correlations_and_intervals_give_scipy_s_values() {
        let (values, near) =
            (wave(30, 0.3), |a: f64, b: f64, within: f64| assert!((a - b).abs() < within, "{a} against {b}"));
        near(standard_deviation(&values).unwrap(), 7.24754595063e-01, 1e-10);
        near(bland_altman(&values).1.unwrap()[0], -1.25404947751e+00, 1e-10);
        near(rank_correlation(&rounded(values.clone()), &wave(31, 0.0)[1..]), -2.34466185471e-01, 1e-10);
        // From 400,000 resamples, so ours differ by their own noise.
        near(bootstrap_mean(&values, 1)[0], -0.0842, 0.01);
        near(bootstrap_mean(&values, 1)[1], 0.4256, 0.01);
    }

    #[test]
    fn holm_scales_each_p_by_the_tests_that_are_left_and_keeps_their_order() {
        assert_eq!(holm(&[0.25, 0.03125, 0.3125, 0.75]), [0.75, 0.125, 0.75, 0.75]);
    }

    /// An interaction is shared equally by its factors, and an input that is not used gets nothing.
    #[test]
    fn shapley_values_of_a_polynomial_are_its_known_ones() {
        let function = |x: &[f64]| Ok::<_, ()>(2.0 * x[0] + x[0] * x[1] + x[0] * x[1] * x[2]);
        let found =
            shapley(&[1.0, 2.0, 3.0, 4.0], &[vec![0.0; 4]], 4000, &mut ChaCha8Rng::seed_from_u64(1), function).unwrap();
        assert!(found.iter().zip([5.0, 3.0, 2.0, 0.0]).all(|(a, b)| (a - b).abs() < 0.06), "{found:?}");
    }
}
