//! The flow, the pressure and the contact over one cycle.

use matrices::Matrix;
use records::record;
use voice::{Larynx, Motion, STATIONS, even_phases};

/// Of a cycle; a multiple of the frames of an animation.
pub const SAMPLES: usize = 520;
/// The glottis is the sections that are this near to the narrowest, at rest.
const GLOTTIS_MM: f64 = 0.25;

record! {
    pub struct Instant in "flow" about "One cycle. The glottal pressure is the mean over the medial face" {
        phase: f64 => "1",
        time_ms: f64 => "ms",
        flow_ml_per_s: f64 => "mL/s",
        area_mm2: f64 => "mm^2",
        glottal_pressure_kpa: f64 => "kPa",
        contact_area_mm2: f64 => "mm^2",
        contact_pressure_kpa: f64 => "kPa",
    }
}

pub struct Airflow {
    pub instants: Vec<Instant>,
    /// For each instant, on each section.
    pub pressures_kpa: Vec<Vec<f64>>,
}

impl Airflow {
    pub fn of(larynx: &Larynx, motion: &Motion) -> Self {
        let (setting, phases) = (&motion.setting, even_phases(SAMPLES));
        let rest = larynx.half_gaps(setting, Matrix::zeros(larynx.modes(), 1).as_ref());
        let rest: Vec<f64> = rest.col_as_slice(0).chunks(STATIONS).map(dense::mean).collect();
        let (widest, gaps) =
            (dense::quantile(&rest, 0.0) + GLOTTIS_MM, larynx.half_gaps(setting, motion.at(&phases).as_ref()));
        let instant = |(sample, &phase): (usize, &f64)| {
            let (gaps, [dy, dz]) = (gaps.col_as_slice(sample), larynx.cell_mm);
            let areas = larynx.areas_mm2(gaps);
            let pressures = larynx.pressures_kpa(setting, &areas);
            let glottal: Vec<f64> =
                pressures.iter().zip(&rest).filter(|(_, gap)| **gap <= widest).map(|(p, _)| *p).collect();
            let instant = Instant {
                phase,
                time_ms: 1000.0 * phase / motion.frequency_hz,
                flow_ml_per_s: larynx.flow_ml_per_s(setting, &areas),
                area_mm2: dense::quantile(&areas, 0.0) - voice::LEAK_MM2,
                glottal_pressure_kpa: dense::mean(&glottal),
                contact_area_mm2: gaps.iter().filter(|&&gap| gap < 0.0).count() as f64 * dy * dz,
                contact_pressure_kpa: larynx.contact_kpa(gaps.iter().copied().fold(0.0, f64::min))[0],
            };
            (instant, pressures)
        };
        let (instants, pressures_kpa) = phases.iter().enumerate().map(instant).unzip();
        Self { instants, pressures_kpa }
    }

    pub fn series(&self, of: fn(&Instant) -> f64) -> Vec<f64> {
        self.instants.iter().map(of).collect()
    }

    pub fn flows(&self) -> Vec<f64> {
        self.series(|instant| instant.flow_ml_per_s)
    }
}
