//! Vision-language models of the SmolVLM family (Idefics3), in burn.
//!
//! Activations are matrices with a row for each token. A [`Layer`] is written once, and is handed its
//! attention: over a [`Packing`] of whole sequences for training, or over a [`Forest`] of cached keys.

mod attention;
mod checkpoint;
mod config;
mod decoder;
mod forest;
mod generate;
mod linear;
mod prefixes;
mod quantized;
mod text;
mod vision;

pub use attention::Packing;
pub use checkpoint::{Checkpoint, Matrix, read_matrices, write_matrices};
pub use decoder::{Decoder, Head, Layer, Projection, Rotation, Update, root_mean_square};
pub use forest::Forest;
pub use generate::{Pretrained, generate, greatest};
pub use prefixes::Prefixes;
pub use text::{Text, Token};
pub use vision::Vision;

use burn::tensor::{Device, Int, Tensor, TensorData};

pub fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
    let count = values.len();
    Tensor::from_data(TensorData::new(values, [count]), device)
}
