//! The main methods' errors: in all, by diameter, by zone, and on the bicuspid set.

use aorta::zone;
use records::record;
use statistics::{bootstrap_mean, standard_deviation};

use super::results::{MAE, PEAK, RELATIVE, Results};

const DIAMETER_CLASSES: [(&str, f64, f64); 4] =
    [("under 45", 0.0, 45.0), ("45 to 55", 45.0, 55.0), ("55 to 65", 55.0, 65.0), ("65 and over", 65.0, f64::INFINITY)];

record! {
    pub struct Stress in "stress" about "Errors in von Mises stress against finite elements on the test split: means over cases, then over seeds. Standard deviations are over seeds, and empty for one" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        peak_error_percent: f64 => "%",
        r2: f64 => "1",
        mae_sd_kpa: Option<f64> => "kPa",
        rel_mae_sd_percent: Option<f64> => "%",
        peak_error_sd_percent: Option<f64> => "%",
        r2_sd: Option<f64> => "1",
        seeds: usize,
        cases: usize,
    }
}

record! {
    pub struct ByDiameter in "diameters" about "Errors on the test split by diameter" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        diameter_mm: String => "mm",
        cases: usize,
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        peak_error_percent: f64 => "%",
    }
}

record! {
    pub struct ByZone in "zones" about "Errors on the test split by zone, each relative to that zone's mean stress. The last two overlap the other six" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        zone: String,
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
    }
}

record! {
    pub struct Bicuspid in "bicuspid" about "Errors on shapes of a kind that training never saw, with the 95% bootstrap interval of the relative error over cases" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        cases: usize,
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        low_percent: f64 => "%",
        high_percent: f64 => "%",
        peak_error_percent: f64 => "%",
    }
}

pub fn stress(results: &Results) -> Vec<Stress> {
    let rows = results.samples("main", "test").map(|(method, pressure_mmhg, sample)| {
        let ([mae_kpa, rel_mae_percent, peak_error_percent], r2) = (sample.means(), sample.r2());
        let spread = |figure| standard_deviation(&sample.by_seed(figure));
        Stress {
            method: method.name.clone(),
            pressure_mmhg,
            mae_kpa,
            rel_mae_percent,
            peak_error_percent,
            r2: dense::mean(&r2),
            mae_sd_kpa: spread(MAE),
            rel_mae_sd_percent: spread(RELATIVE),
            peak_error_sd_percent: spread(PEAK),
            r2_sd: standard_deviation(&r2),
            seeds: sample.0.len(),
            cases: sample.cases(),
        }
    });
    rows.collect()
}

pub fn diameters(results: &Results, pressure_mmhg: f64) -> Vec<ByDiameter> {
    let pairs = results.of_group("main").flat_map(|method| DIAMETER_CLASSES.map(|class| (method, class)));
    let rows = pairs.filter_map(|(method, (class, low, high))| {
        let sample = method.sample_by_diameter("test", pressure_mmhg, |diameter| (low..high).contains(&diameter))?;
        let ([mae_kpa, rel_mae_percent, peak_error_percent], cases) = (sample.means(), sample.cases());
        let (method, diameter_mm) = (method.name.clone(), class.to_owned());
        Some(ByDiameter { method, pressure_mmhg, diameter_mm, cases, mae_kpa, rel_mae_percent, peak_error_percent })
    });
    rows.collect()
}

pub fn zones(results: &Results, pressure_mmhg: f64) -> Vec<ByZone> {
    let pairs = results.of_group("main").flat_map(|method| zone::NAMES.map(|zone| (method, zone)));
    let rows = pairs.filter_map(|(method, zone)| {
        let [mae_kpa, rel_mae_percent] = method.in_zone(zone, pressure_mmhg)?;
        Some(ByZone { method: method.name.clone(), pressure_mmhg, zone: zone.into(), mae_kpa, rel_mae_percent })
    });
    rows.collect()
}

pub fn bicuspid(results: &Results) -> Vec<Bicuspid> {
    let rows = results.samples("main", "bicuspid").map(|(method, pressure_mmhg, sample)| {
        let ([mae_kpa, rel_mae_percent, peak_error_percent], cases) = (sample.means(), sample.cases());
        let ([low_percent, high_percent], method) = (bootstrap_mean(&sample.by_case(RELATIVE), 0), method.name.clone());
        Bicuspid {
            method,
            pressure_mmhg,
            cases,
            mae_kpa,
            rel_mae_percent,
            low_percent,
            high_percent,
            peak_error_percent,
        }
    });
    rows.collect()
}
