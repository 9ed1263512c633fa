//! Surrogates of aortic wall stress, and their evaluation on geometries that they have not seen.

mod cases;
mod evaluate;
mod features;
mod loss;
mod metrics;
mod physics;
mod pinn;
mod train;

pub use evaluate::Evaluate;
pub use train::Train;
