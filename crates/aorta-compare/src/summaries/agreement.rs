//! How methods agree, case by case, with each other, with the reference, and with their own estimates.

use records::record;

use super::results::{MAE, Method, RELATIVE, Results};

record! {
    pub struct Wilcoxon in "wilcoxon" about "Two-sided signed-rank tests on each test case's MAE, averaged over seeds. A negative difference favours `method`. Holm's adjustment is for all these tests. They do not cover the luck of a seed" {
        method: String,
        against: String,
        pressure_mmhg: f64 => "mmHg",
        cases: usize,
        median_difference_kpa: f64 => "kPa",
        statistic: f64,
        p: f64 => "1",
        p_holm: f64 => "1",
    }
}

record! {
    pub struct BlandAltman in "bland_altman" about "Predicted less reference peak stress on the test split, averaged over seeds: the mean, and 1.96 standard deviations to each side" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        cases: usize,
        bias_kpa: f64 => "kPa",
        lower_kpa: Option<f64> => "kPa",
        upper_kpa: Option<f64> => "kPa",
    }
}

record! {
    pub struct Estimate in "estimate" about "The best model's own estimate of each case's relative error, against the true one, and how often it says that a case is outside its training range" {
        split: String,
        pressure_mmhg: f64 => "mmHg",
        cases: usize,
        rel_mae_percent: f64 => "%",
        estimated_percent: f64 => "%",
        rank_correlation: f64 => "1",
        within_twice_percent: f64 => "%",
        outside_percent: f64 => "%",
    }
}

/// `best` and `pinn` against each other main method, and each ablation against what it is like.
pub fn wilcoxon(results: &Results, pressure_mmhg: f64) -> Vec<Wilcoxon> {
    let leaders = ["best", "pinn"];
    let mut pairs: Vec<(&Method, &Method)> = vec![];
    for (place, leader) in leaders.iter().enumerate().filter_map(|(place, name)| Some((place, results.find(name)?))) {
        let others = results.of_group("main").filter(|other| !leaders[..=place].contains(&&*other.name));
        pairs.extend(others.map(|other| (leader, other)));
    }
    pairs.extend(results.of_group("ablation").filter_map(|ablation| Some((ablation, results.find(&ablation.like)?))));
    let test = |(method, other): (&Method, &Method)| {
        let [ours, theirs] = [method, other].map(|method| Some(method.sample("test", pressure_mmhg)?.by_case(MAE)));
        let differences: Vec<f64> = ours?.iter().zip(theirs?).map(|(ours, theirs)| ours - theirs).collect();
        let (statistic, p) = statistics::wilcoxon(&differences);
        Some(Wilcoxon {
            method: method.name.clone(),
            against: other.name.clone(),
            pressure_mmhg,
            cases: differences.len(),
            median_difference_kpa: dense::quantile(&differences, 0.5),
            statistic,
            p,
            p_holm: p,
        })
    };
    let rows: Vec<Wilcoxon> = pairs.into_iter().filter_map(test).collect();
    let adjusted = statistics::holm(&Vec::from_iter(rows.iter().map(|row| row.p)));
    rows.into_iter().zip(adjusted).map(|(row, p_holm)| Wilcoxon { p_holm, ..row }).collect()
}

pub fn bland_altman(results: &Results) -> Vec<BlandAltman> {
    let rows = results.samples("main", "test").map(|(method, pressure_mmhg, sample)| {
        let (bias_kpa, limits) = statistics::bland_altman(&sample.by_case(|e| e.peak_kpa - e.reference_peak_kpa));
        let [lower_kpa, upper_kpa] = [0, 1].map(|side| Some(limits?[side]));
        BlandAltman {
            method: method.name.clone(),
            pressure_mmhg,
            cases: sample.cases(),
            bias_kpa,
            lower_kpa,
            upper_kpa,
        }
    });
    rows.collect()
}

pub fn estimate(results: &Results) -> Vec<Estimate> {
    let samples = ["test", "bicuspid"]
        .into_iter()
        .flat_map(|split| results.samples("main", split).map(move |found| (split, found)));
    let rows = samples.filter(|(_, (method, ..))| method.name == "best").map(|(split, (_, pressure_mmhg, sample))| {
        let (found, estimated) =
            (sample.by_case(RELATIVE), sample.by_case(|e| e.estimated_error_pct.unwrap_or(f64::NAN)));
        let share = |count: usize| 100.0 * count as f64 / sample.cases() as f64;
        let covered = found.iter().zip(&estimated).filter(|(found, estimated)| **found <= 2.0 * **estimated);
        let outside = sample.0[0].iter().filter(|error| error.outside.as_ref().is_some_and(|names| !names.is_empty()));
        Estimate {
            split: split.into(),
            pressure_mmhg,
            cases: sample.cases(),
            rel_mae_percent: dense::mean(&found),
            estimated_percent: dense::mean(&estimated),
            rank_correlation: statistics::rank_correlation(&found, &estimated),
            within_twice_percent: share(covered.count()),
            outside_percent: share(outside.count()),
        }
    });
    rows.collect()
}
