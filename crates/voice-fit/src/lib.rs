//! Reconstruction of one cycle from profiles without a network: by least squares, or by simulation alone.

mod fit;
mod forward;
mod marquardt;
mod problem;
mod search;

pub use fit::Fit;
pub use forward::Forward;
pub use problem::{Problem, Unknown};
