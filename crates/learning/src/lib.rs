//! Networks in burn, and a training loop whose result depends on neither the clock nor interruptions.

mod network;
mod training;
mod variable;

use anyhow::{Result, anyhow};
use burn::tensor::{Device, Tensor, TensorData};

pub use network::Network;
pub use training::{Lesson, Schedule, train};
pub use variable::{Tape, Variable};

/// One thread of the CPU, so that tasks share cores and sums keep their order.
pub fn device() -> Device {
    Device::flex()
}

/// `values` holds one row after another.
pub fn matrix(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), device)
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    tensor.try_into_vec_as().map_err(|error| anyhow!("cannot read a tensor: {error:?}"))
}
