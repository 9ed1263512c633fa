//! One person's aorta: the list of patients, what is measured, and its stress beside a guideline's finding.

mod assess;
mod facts;
mod findings;
mod held;
mod measure;
mod patients;
mod solve;

pub use assess::Assess;
pub use facts::Facts;
pub use findings::{Assessment, Scenario, SurrogateError, ZoneStress};
pub use measure::{Corner, Face, Measure, Measurement, Station, lumen_stl};
pub use patients::{Patient, Patients};
