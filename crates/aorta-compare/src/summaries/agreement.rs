//! How methods agree, case by case, with each other, with the reference, and with their own estimates.

use tables::{Schema, Type, Value};

use super::results::{Method, Results, text};
use super::{CASES, METHOD, PRESSURE, RELATIVE};
use crate::rows::row;

pub const WILCOXON: Schema = Schema {
    name: "wilcoxon",
    about: "Two-sided signed-rank tests on each test case's MAE, averaged over seeds. A negative difference favours `method`. \
            Holm's adjustment is for all these tests. They do not cover the luck of a seed",
    columns: &[
        METHOD,
        Type::Text.column("against", ""),
        PRESSURE,
        CASES,
        Type::Float64.column("median_difference_kpa", "kPa"),
        Type::Float64.column("statistic", ""),
        Type::Float64.column("p", "1"),
        Type::Float64.column("p_holm", "1"),
    ],
};

pub const BLAND_ALTMAN: Schema = Schema {
    name: "bland_altman",
    about: "Predicted less reference peak stress on the test split, averaged over seeds: the mean, and 1.96 standard deviations to each side",
    columns: &[
        METHOD,
        PRESSURE,
        CASES,
        Type::Float64.column("bias_kpa", "kPa"),
        Type::Float64.column("lower_kpa", "kPa"),
        Type::Float64.column("upper_kpa", "kPa"),
    ],
};

pub const ESTIMATE: Schema = Schema {
    name: "estimate",
    about: "The best model's own estimate of each case's relative error, against the true one, and how often it says that a case is outside its training range",
    columns: &[
        Type::Text.column("split", ""),
        PRESSURE,
        CASES,
        RELATIVE,
        Type::Float64.column("estimated_percent", "%"),
        Type::Float64.column("rank_correlation", "1"),
        Type::Float64.column("within_twice_percent", "%"),
        Type::Float64.column("outside_percent", "%"),
    ],
};

/// `best` and `pinn` against each other main method, and each ablation against what it is like.
pub fn wilcoxon(results: &Results, pressure: f64) -> Vec<Vec<Value>> {
    let leaders = ["best", "pinn"];
    let mut pairs: Vec<(&Method, &Method)> = vec![];
    for (place, leader) in leaders.iter().enumerate().filter_map(|(place, name)| Some((place, results.find(name)?))) {
        pairs.extend(
            results
                .of_group("main")
                .filter(|other| !leaders[..=place].contains(&&*other.name))
                .map(|other| (leader, other)),
        );
    }
    pairs.extend(results.of_group("ablation").filter_map(|ablation| Some((ablation, results.find(&ablation.like)?))));
    let test = |(method, other): (&Method, &Method)| {
        let [ours, theirs] = [method, other].map(|method| Some(method.sample("test", pressure)?.by_case("mae_kpa")));
        let differences: Vec<f64> = ours?.iter().zip(theirs?).map(|(ours, theirs)| ours - theirs).collect();
        let ((statistic, p), median) = (statistics::wilcoxon(&differences), dense::quantile(&differences, 0.5));
        Some((row![&*method.name, &*other.name, pressure, differences.len(), median, statistic, p], p))
    };
    let (rows, p): (Vec<_>, Vec<_>) = pairs.into_iter().filter_map(test).unzip();
    rows.into_iter().zip(statistics::holm(&p)).map(|(row, adjusted)| [row, row![adjusted]].concat()).collect()
}

pub fn bland_altman(results: &Results) -> Vec<Vec<Value>> {
    let rows = results.samples("main", "test").map(|(method, pressure, sample)| {
        let differences =
            sample.by_case("peak_kpa").into_iter().zip(sample.by_case("reference_peak_kpa")).map(|(a, b)| a - b);
        let (bias, limits) = statistics::bland_altman(&differences.collect::<Vec<_>>());
        row![
            &*method.name,
            pressure,
            sample.cases(),
            bias,
            limits.map(|limits| limits[0]),
            limits.map(|limits| limits[1])
        ]
    });
    rows.collect()
}

pub fn estimate(results: &Results) -> Vec<Vec<Value>> {
    let samples = ["test", "bicuspid"]
        .into_iter()
        .flat_map(|split| results.samples("main", split).map(move |found| (split, found)));
    let rows = samples.filter(|(_, (method, ..))| method.name == "best").map(|(split, (_, pressure, sample))| {
        let [found, estimated] = ["relative_mae_pct", "estimated_error_pct"].map(|column| sample.by_case(column));
        let share = |count: usize| 100.0 * count as f64 / sample.cases() as f64;
        let covered = found.iter().zip(&estimated).filter(|(found, estimated)| **found <= 2.0 * **estimated).count();
        let outside = sample.0[0].iter().filter(|row| !text(row, "outside").is_empty()).count();
        let correlation = statistics::rank_correlation(&found, &estimated);
        row![
            split,
            pressure,
            sample.cases(),
            dense::mean(&found),
            dense::mean(&estimated),
            correlation,
            share(covered),
            share(outside)
        ]
    });
    rows.collect()
}
