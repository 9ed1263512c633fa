//! The decoder's last layers, with cross-attention to the case between them and LoRA within them.

use std::collections::BTreeMap;

use anyhow::Result;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use language::{Rubric, Scene};
use vlm::{Checkpoint, Decoder, Head, Packing, Projection, Update, root_mean_square};

use crate::{Design, Lora, memory};

pub type Named = BTreeMap<String, Tensor<2>>;

/// A matrix that is yet to be trained, and the bound of its first values.
pub struct Blank {
    pub name: String,
    pub rows: usize,
    pub columns: usize,
    pub bound: f32,
}

/// All of a tuned model above its frozen layers, but for the trained weights.
pub struct Top {
    pub design: Design,
    pub decoder: Decoder,
    /// For the design's vocabulary.
    pub head: Head,
    pub rubric: Rubric,
}

/// For each block, the keys and the values of each scene's tokens.
pub type Memory = Vec<[Tensor<3>; 2]>;

impl Blank {
    pub fn new(name: String, rows: usize, columns: usize, bound: f32) -> Self {
        Self { name, rows, columns, bound }
    }
}

impl Top {
    pub fn load(checkpoint: &Checkpoint, design: Design, rubric: Rubric) -> Result<Self> {
        let decoder = Decoder::load(checkpoint, design.frozen_layers..checkpoint.depth())?;
        Ok(Self { head: Head::load(checkpoint, Some(&design.vocabulary))?, decoder, design, rubric })
    }

    /// With their first values the model is the pretrained one, since each branch ends in zeros.
    pub fn blanks(&self) -> Vec<Blank> {
        let (outer, inner) = (self.decoder.width, usize::from(self.design.shape.width));
        let (mut all, spread) = (memory::blanks(&self.design, outer), |inputs: usize| (3.0 / inputs as f32).sqrt());
        for block in 0..self.design.shape.layers {
            let parts = [
                ("in", outer, inner),
                ("query", inner, inner),
                ("key", inner, inner),
                ("value", inner, inner),
                ("up", inner, 2 * inner),
                ("down", 2 * inner, inner),
                ("out", inner, outer),
            ];
            all.extend(parts.map(|(part, rows, columns)| {
                Blank::new(
                    format!("adapter.{block}.{part}"),
                    rows,
                    columns,
                    if part == "out" { 0.0 } else { spread(rows) },
                )
            }));
        }
        let Some(Lora { rank, .. }) = self.design.lora else { return all };
        for (index, layer) in self.decoder.layers.iter().enumerate() {
            for (projection, [outputs, inputs]) in Projection::ALL.into_iter().zip(layer.shapes) {
                let [a, b] = self.lora_names(index, projection);
                all.push(Blank::new(a, rank.into(), inputs, spread(3 * inputs)));
                all.push(Blank::new(b, outputs, rank.into(), 0.0));
            }
        }
        all
    }

    pub fn remember(&self, weights: &Named, scenes: &[&Scene]) -> Memory {
        let tokens = memory::embed(&self.design, weights, scenes, &self.rubric, &self.decoder.device);
        let (shape, rows) = (tokens.dims(), tokens.flatten::<2>(0, 1));
        let project = |block: u8, part: &str| rows.clone().matmul(weights[&format!("adapter.{block}.{part}")].clone());
        (0..self.design.shape.layers)
            .map(|block| ["key", "value"].map(|part| project(block, part).reshape(shape)))
            .collect()
    }

    /// From the frozen layers' states to the last layer's. `pass` takes rows through one of the decoder's layers.
    pub fn forward(
        &self,
        weights: &Named,
        (mut x, packing, memory): (Tensor<2>, &Packing, Memory),
        mut pass: impl FnMut(usize, Tensor<2>, Update) -> Tensor<2>,
    ) -> Tensor<2> {
        let (layers, blocks, mut passed) = (self.decoder.layers.len(), memory.len(), 0);
        for (block, memory) in memory.into_iter().enumerate() {
            let below = layers - ((blocks - 1 - block) * layers + (blocks - 1) / 2) / (blocks - 1).max(1);
            for layer in passed..below {
                x = pass(layer, x, &|projection, x| self.lora(weights, layer, projection, x));
            }
            (x, passed) = (self.block(weights, block, x, packing, memory), below);
        }
        x
    }

    /// The residual stream grows by orders of magnitude from layer to layer, so a block works relative to its size.
    fn block(
        &self,
        weights: &Named,
        block: usize,
        x: Tensor<2>,
        packing: &Packing,
        memory: [Tensor<3>; 2],
    ) -> Tensor<2> {
        let times = |x: Tensor<2>, part: &str| x.matmul(weights[&format!("adapter.{block}.{part}")].clone());
        let size = root_mean_square(x.clone(), 1e-6);
        let h = times(x.clone(), "in") / size.clone();
        let head_width = usize::from(self.design.shape.width / u16::from(self.design.shape.heads));
        let h = h.clone() + packing.cross(times(h, "query"), memory, head_width);
        let h = h.clone() + times(relu(times(h, "up")), "down");
        x + times(h * size, "out")
    }

    /// (α / r) x Aᵀ Bᵀ
    fn lora(&self, weights: &Named, layer: usize, projection: Projection, x: &Tensor<2>) -> Option<Tensor<2>> {
        let Lora { rank, alpha } = self.design.lora?;
        let [a, b] = self.lora_names(layer, projection).map(|name| weights[&name].clone().transpose());
        Some((x.clone().matmul(a) * (alpha / f32::from(rank))).matmul(b))
    }

    fn lora_names(&self, layer: usize, projection: Projection) -> [String; 2] {
        let layer = self.design.frozen_layers + layer;
        ["A", "B"].map(|part| format!("layers.{layer}.{}.lora_{part}.weight", projection.name()))
    }
}
