//! Networks in burn, and a training loop whose result depends on neither the clock nor interruptions.
//!
//! A physics loss needs derivatives by position and then by the weights, and burn differentiates only
//! once. So a [`Network`] carries the first kind forward as a jet and has a backward pass of its own,
//! and the loss on its outputs is differentiated on a [`Tape`].

mod adam;
pub mod checkpoint;
mod device;
mod dual;
mod network;
mod swish;
mod tape;
mod training;
mod weights;

use burn::tensor::{Device, Tensor, TensorData};

pub use adam::Adam;
pub use device::{DEVICES, cpu, device, is_cpu};
pub use dual::{Dual, Root};
pub use network::{Architecture, Inputs, Network};
pub use swish::PAIRS;
pub use tape::{Tape, Variable};
pub use training::{Balance, Lesson, Schedule, Tally, Trainer};
pub use weights::{Gradient, Layout, Slot, Weights};

/// `values` holds one row after another.
pub fn matrix(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), device)
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().expect("a tensor of floats can be read")
}
