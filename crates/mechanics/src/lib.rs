//! Quasi-static finite elements for soft tissue: quadratic tetrahedra, hyperelastic mixtures with
//! prestrain, and follower pressure. Any consistent units will do.

mod assembly;
mod cholesky;
mod element;
mod lanes;
mod material;
mod model;
mod newton;
mod ordering;
mod pace;
mod pattern;
mod predictor;
mod pressure;
mod real;
mod shape;
mod solver;
mod substitution;
pub mod tensor;
#[cfg(test)]
mod tests;
mod vectors;

pub use material::{Hgo, Volumetric};
pub use model::{Curve, Domain, Interpolation, Law, Model, Pressure, Solid, Timed};
pub use real::Real;
pub use shape::{Quadrature, TET10_EDGES, TET10_FACES, element_quality};
pub use solver::{Effort, SolveError, Solver, State};
