//! Surrogates of aortic wall stress, evaluated on geometries that they have not seen, compared, and put to use.

mod attribution;
mod evaluate;
mod first_guess;
mod predict;
mod refinement;
mod summaries;
mod variants;

pub use attribution::Attribution;
pub use evaluate::Evaluate;
pub use first_guess::FirstGuess;
pub use predict::Predict;
pub use refinement::Refinement;
pub use summaries::Tabulate;
pub use variants::Variants;
