//! The ascending aorta as every branch of the study sees it: a wall, its tissue, and fields on one
//! reference grid. Lengths are in mm and stresses in kPa.

pub mod grid;
pub mod harmonics;
mod recovery;
mod shape;
mod standard;
mod tissue;
mod wall;
pub mod zone;

pub use recovery::{Samples, recover};
pub use shape::{Course, Shape};
pub use standard::{STANDARD_TABLES, Standard};
pub use tissue::{Reference, Tissue};
pub use wall::{Place, Wall};

pub const KPA_PER_MMHG: f64 = 0.133_322;

/// Laplace's law: the hoop stress p r / t of a thin tube.
pub fn laplace_kpa(pressure_mmhg: f64, radius_mm: f64, thickness_mm: f64) -> f64 {
    pressure_mmhg * KPA_PER_MMHG * radius_mm / thickness_mm
}

/// Checks a kind's parameter `pressures_mmhg`.
pub fn check_pressures(pressures: &[f64]) -> Result<(), stage::Invalid> {
    let rising = pressures.is_sorted_by(|a, b| a < b) && pressures.first().is_some_and(|&lowest| lowest > 0.0);
    stage::Invalid::unless(rising && pressures.len() <= 1000, "pressures_mmhg", "1 to 1000 rising pressures above 0")
}
