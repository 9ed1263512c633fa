//! When guidelines advise surgery on an ascending aorta without symptoms.
//!
//! Only the risk factors in [`Patient`] count. The guidelines know others, such as a family history
//! of dissection, which can lower a threshold further. Where an edition gives a range, this is its top.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Edition {
    #[serde(rename = "accf-aha-2010")]
    AccfAha2010,
    #[serde(rename = "esc-2014")]
    Esc2014,
    #[serde(rename = "acc-aha-2022")]
    AccAha2022,
    #[serde(rename = "esc-2024")]
    Esc2024,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Patient {
    pub diameter_mm: f64,
    pub growth_mm_per_year: f64,
    pub marfan: bool,
    pub bicuspid: bool,
    pub hypertension: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    /// The diameter from which surgery is advised for this patient.
    pub threshold_mm: f64,
    pub by_diameter: bool,
    /// Whether growth calls for surgery at any diameter.
    pub by_growth: bool,
}

impl Edition {
    pub const ALL: [Self; 4] = [Self::AccfAha2010, Self::Esc2014, Self::AccAha2022, Self::Esc2024];

    pub fn name(self) -> &'static str {
        match self {
            Self::AccfAha2010 => "ACCF/AHA 2010",
            Self::Esc2014 => "ESC 2014",
            Self::AccAha2022 => "ACC/AHA 2022",
            Self::Esc2024 => "ESC 2024",
        }
    }

    pub fn finding(self, patient: &Patient) -> Finding {
        let &Patient { diameter_mm, growth_mm_per_year: growth, marfan, bicuspid, hypertension } = patient;
        // Whether growth is a risk factor, whether the valve then lowers the threshold, and whether growth alone decides.
        let (growing, valve, by_growth) = match self {
            Self::AccfAha2010 => (false, true, growth > 5.0),
            Self::Esc2014 => (growth > 3.0, growth > 3.0 || hypertension, false),
            Self::AccAha2022 => (growth >= 3.0, growth >= 3.0, growth >= 5.0),
            Self::Esc2024 => (growth >= 3.0, growth >= 3.0, false),
        };
        let threshold_mm = match () {
            () if marfan && growing => 45.0,
            () if marfan || (bicuspid && valve) => 50.0,
            () => 55.0,
        };
        Finding { threshold_mm, by_diameter: diameter_mm >= threshold_mm, by_growth }
    }
}

impl Finding {
    pub fn surgery(self) -> bool {
        self.by_diameter || self.by_growth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_edition_has_its_thresholds() {
        let check = |patient: Patient, thresholds: [f64; 4]| {
            assert_eq!(Edition::ALL.map(|edition| edition.finding(&patient).threshold_mm), thresholds, "{patient:?}");
        };
        let plain = Patient::default();
        check(Patient { hypertension: true, growth_mm_per_year: 4.0, ..plain }, [55.0; 4]);
        check(Patient { marfan: true, hypertension: true, ..plain }, [50.0; 4]);
        check(Patient { marfan: true, growth_mm_per_year: 3.5, ..plain }, [50.0, 45.0, 45.0, 45.0]);
        check(Patient { bicuspid: true, ..plain }, [50.0, 55.0, 55.0, 55.0]);
        check(Patient { bicuspid: true, hypertension: true, ..plain }, [50.0, 50.0, 55.0, 55.0]);
        check(Patient { bicuspid: true, growth_mm_per_year: 3.0, ..plain }, [50.0, 55.0, 50.0, 50.0]);
    }

    #[test]
    fn surgery_starts_at_the_threshold_or_with_fast_growth() {
        let surgery = |diameter_mm, growth_mm_per_year| {
            let patient = Patient { diameter_mm, growth_mm_per_year, ..Patient::default() };
            Edition::ALL.map(|edition| edition.finding(&patient).surgery())
        };
        assert_eq!([surgery(54.9, 0.0), surgery(55.0, 0.0)], [[false; 4], [true; 4]]);
        assert_eq!([surgery(40.0, 5.0), surgery(40.0, 5.1)], [[false, false, true, false], [true, false, true, false]]);
    }
}
