//! The paper's reconstruction: a recurrent network, trained on one recording by its profiles and the equations of motion.

mod cycle;
mod loss;
mod network;
mod optimiser;
mod train;

pub use cycle::PHASES;
pub use loss::Loss;
pub use network::Network;
pub use train::Train;
