//! Vocal folds in modal coordinates, with the flow between them and their contact.
//!
//! Lengths are in mm, times in ms and masses in mg, so pressures are in kPa, speeds in m/s and flows in mL/s.
//! x is the distance from the midline, y runs with the flow, and z along the fold.

mod channel;
mod fold;
mod larynx;
mod motion;
mod parameters;
mod profiles;
mod scene;
mod simulation;

pub use channel::{STATIONS, likely_loads};
pub use fold::{Eigenfrequency, Fold, Node, Physics, Triangle};
pub use larynx::{LEAK_MM2, Larynx};
pub use motion::{Motion, Setting, Side, even_phases, waves};
pub use parameters::{Bounded, Model, Number, declare, resolve};
pub use profiles::{Frame, Miss, Profiles};
pub use scene::{Folds, Scene};
pub use simulation::{Simulation, simulate};

records::record! {
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Progress in "curve" about "Both terms of the loss, before their weights, as a reconstruction went on" {
        step: usize,
        data_loss: f64 => "mm^2",
        equation_loss: f64 => "mm^2",
    }
}
