//! The voice study's folds, their modes and their true motion. These sit apart from the reconstructions, so that
//! editing one of those computes none of them again.

mod elasticity;
mod import;
mod meshing;
mod modes;
mod placement;
mod solid;
mod truth;

pub use elasticity::{Matrices, Tissue};
pub use import::Import;
pub use meshing::Meshing;
pub use modes::Modes;
pub use truth::Truth;
