//! The tables of an assessment.

use anyhow::Result;
use aorta::{grid, zone};
use records::record;
use stage::Diverged;

use crate::Facts;

record! {
    pub struct Assessment in "assessment" about "The guideline's finding, and the highest von Mises stress clear of the clamps with its range over what is unknown" {
        diameter_mm: f64 => "mm",
        guideline: String,
        threshold_mm: f64 => "mm",
        by_diameter: bool,
        by_growth: bool,
        pressure_mmhg: f64 => "mmHg",
        peak_kpa: f64 => "kPa",
        peak_low_kpa: f64 => "kPa",
        peak_high_kpa: f64 => "kPa",
        peak_zone: String,
        mean_kpa: f64 => "kPa",
        of_strength_percent: f64 => "%",
        /// Scenarios that have no solution, and so are not in the range.
        unsolved: usize,
        surrogate_error_percent: Option<f64> => "%",
    }
}

record! {
    pub struct Scenario in "range" about "The peak stress at the patient's pressure, for thin and thick walls of soft and stiff tissue" {
        thickness_mm: f64 => "mm",
        mu_kpa: f64 => "kPa",
        k1_kpa: f64 => "kPa",
        k2: f64 => "1",
        kappa: f64 => "1",
        peak_kpa: Option<f64> => "kPa",
        /// Why there is none.
        note: String,
    }
}

record! {
    pub struct ZoneStress in "zones" about "Von Mises stress in each zone, clear of the clamps" {
        pressure_mmhg: f64 => "mmHg",
        zone: String,
        mean_kpa: f64 => "kPa",
        peak_kpa: f64 => "kPa",
    }
}

record! {
    pub struct SurrogateError in "surrogate" about "The surrogate against the finite elements. `outside` lists the traits in which the case lies outside its training" {
        pressure_mmhg: f64 => "mmHg",
        peak_kpa: f64 => "kPa",
        surrogate_peak_kpa: f64 => "kPa",
        peak_error_percent: f64 => "%",
        rel_mae_percent: f64 => "%",
        outside: String,
    }
}

impl Scenario {
    /// Only a divergence leaves it without a peak. Any other error ends the task.
    pub(crate) fn of((facts, peak): (&Facts, Result<f64>)) -> Result<Self> {
        let &Facts { thickness_mm, mu_kpa, k1_kpa, k2, kappa, .. } = facts;
        let (peak_kpa, note) = match peak {
            Ok(peak) => (Some(peak), String::new()),
            Err(error) => (None, error.downcast::<Diverged>()?.0),
        };
        Ok(Self { thickness_mm, mu_kpa, k1_kpa, k2, kappa, peak_kpa, note })
    }
}

impl ZoneStress {
    /// `stress` has a value for each point of the grid.
    pub(crate) fn all(pressure_mmhg: f64, stress: &[f64]) -> Vec<Self> {
        let of_zone = |(zone, points): (&str, Vec<usize>)| {
            let own: Vec<f64> = points.into_iter().map(|point| stress[point]).collect();
            let (mean_kpa, peak_kpa) = (dense::mean(&own), own.into_iter().fold(f64::MIN, f64::max));
            Self { pressure_mmhg, zone: zone.into(), mean_kpa, peak_kpa }
        };
        zone::NAMES.into_iter().zip(zone::points(grid::clear_of_clamps)).map(of_zone).collect()
    }
}
