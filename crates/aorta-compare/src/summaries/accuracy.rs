//! The main methods' errors: in all, by diameter, by zone, and on the bicuspid set.

use aorta::zone;
use statistics::{bootstrap_mean, standard_deviation};
use tables::{Schema, Type, Value};

use super::results::{Results, Sample, number, text};
use super::{CASES, MAE, METHOD, PEAK, PRESSURE, RELATIVE};
use crate::rows::row;

const DIAMETER_CLASSES: [(&str, f64, f64); 4] =
    [("under 45", 0.0, 45.0), ("45 to 55", 45.0, 55.0), ("55 to 65", 55.0, 65.0), ("65 and over", 65.0, f64::INFINITY)];

pub const STRESS: Schema = Schema {
    name: "stress",
    about: "Errors in von Mises stress against finite elements on the test split: means over cases, then over seeds. \
            Standard deviations are over seeds, and empty for one",
    columns: &[
        METHOD,
        PRESSURE,
        MAE,
        RELATIVE,
        PEAK,
        Type::Float64.column("r2", "1"),
        Type::Float64.column("mae_sd_kpa", "kPa"),
        Type::Float64.column("rel_mae_sd_percent", "%"),
        Type::Float64.column("peak_error_sd_percent", "%"),
        Type::Float64.column("r2_sd", "1"),
        Type::Int64.column("seeds", ""),
        CASES,
    ],
};

pub const DIAMETERS: Schema = Schema {
    name: "diameters",
    about: "Errors on the test split by diameter",
    columns: &[METHOD, PRESSURE, Type::Text.column("diameter_mm", "mm"), CASES, MAE, RELATIVE, PEAK],
};

pub const ZONES: Schema = Schema {
    name: "zones",
    about: "Errors on the test split by zone, each relative to that zone's mean stress. The last two overlap the other six",
    columns: &[METHOD, PRESSURE, Type::Text.column("zone", ""), MAE, RELATIVE],
};

pub const BICUSPID: Schema = Schema {
    name: "bicuspid",
    about: "Errors on shapes of a kind that training never saw, with the 95% bootstrap interval of the relative error over cases",
    columns: &[
        METHOD,
        PRESSURE,
        CASES,
        MAE,
        RELATIVE,
        Type::Float64.column("low_percent", "%"),
        Type::Float64.column("high_percent", "%"),
        PEAK,
    ],
};

pub const FIGURES: [&str; 3] = ["mae_kpa", "relative_mae_pct", "peak_error_pct"];

pub fn stress(results: &Results) -> Vec<Vec<Value>> {
    let rows = results.samples("main", "test").map(|(method, pressure, sample)| {
        let [a, b, c] = FIGURES.map(|figure| sample.by_seed(figure));
        let figures = [a, b, c, sample.r2()];
        let ([a, b, c, d], [e, f, g, h]) = (
            figures.each_ref().map(|seeds| dense::mean(seeds)),
            figures.each_ref().map(|seeds| standard_deviation(seeds)),
        );
        row![&*method.name, pressure, a, b, c, d, e, f, g, h, sample.0.len(), sample.cases()]
    });
    rows.collect()
}

pub fn diameters(results: &Results, pressure: f64) -> Vec<Vec<Value>> {
    let pairs = results.of_group("main").flat_map(|method| DIAMETER_CLASSES.map(|class| (method, class)));
    let rows = pairs.filter_map(|(method, (class, low, high))| {
        let sample =
            Sample::of(&method.errors, "test", pressure, |row| (low..high).contains(&number(row, "diameter_mm")))?;
        let [mae, relative, peak] = FIGURES.map(|figure| sample.mean(figure));
        Some(row![&*method.name, pressure, class, sample.cases(), mae, relative, peak])
    });
    rows.collect()
}

pub fn zones(results: &Results, pressure: f64) -> Vec<Vec<Value>> {
    let rows = results.of_group("main").flat_map(|method| zone::NAMES.map(|zone| (method, zone))).filter_map(
        |(method, zone)| {
            let sample = Sample::of(&method.zones, "test", pressure, |row| text(row, "zone") == zone)?;
            Some(row![&*method.name, pressure, zone, sample.mean(FIGURES[0]), sample.mean(FIGURES[1])])
        },
    );
    rows.collect()
}

pub fn bicuspid(results: &Results) -> Vec<Vec<Value>> {
    let rows = results.samples("main", "bicuspid").map(|(method, pressure, sample)| {
        let ([mae, relative, peak], [low, high]) =
            (FIGURES.map(|figure| sample.mean(figure)), bootstrap_mean(&sample.by_case(FIGURES[1]), 0));
        row![&*method.name, pressure, sample.cases(), mae, relative, low, high, peak]
    });
    rows.collect()
}
