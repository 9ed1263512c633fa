//! Pages that hold all that they need: one for a run, one for an assessment, and one for a cohort.

mod assessment;
mod chart;
mod cohort;
mod findings;
mod page;
mod run;

pub use assessment::{Assessed, only};
pub use cohort::{Entry, cohort, cohort_table};
pub use findings::Finding;
pub use run::{counts, run};
