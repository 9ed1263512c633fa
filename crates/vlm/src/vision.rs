//! The image encoder (SigLIP), and the connector that turns its patches into embeddings for the decoder.

use anyhow::{Result, ensure};
use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use burn::tensor::module::layer_norm;

use crate::Checkpoint;
use crate::attention::attend;
use crate::checkpoint::Stored;
use crate::linear::Linear;

const ROOT: &str = "model.vision_model";

pub struct Vision {
    patches: Affine,
    positions: Stored,
    blocks: Vec<Block>,
    last: Norm,
    connector: Linear,
    patch: usize,
    /// Patches along a side of the largest image, and along a side of one token.
    grid: usize,
    merged: usize,
    head_width: usize,
}

struct Block {
    norms: [Norm; 2],
    /// Queries, keys, values and the output.
    attention: [Affine; 4],
    perceptron: [Affine; 2],
}

struct Affine(Linear, Tensor<2>);

struct Norm([Tensor<2>; 2], f64);

impl Vision {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let (config, merged) = (&checkpoint.config.vision_config, checkpoint.config.scale_factor);
        let (width, inner, patch) = (config.hidden_size, config.intermediate_size, config.patch_size);
        let row = |name: &str, part: &str, width: usize| checkpoint.row(&format!("{ROOT}.{name}.{part}"), width);
        let affine = |name: &str, shape: [usize; 2]| {
            anyhow::Ok(Affine(checkpoint.linear(&format!("{ROOT}.{name}"), shape)?, row(name, "bias", shape[0])?))
        };
        let norm = |name: &str| {
            anyhow::Ok(Norm([row(name, "weight", width)?, row(name, "bias", width)?], config.layer_norm_eps))
        };
        let block = |index: usize| {
            let name = |part: &str| format!("encoder.layers.{index}.{part}");
            let square = |part: &str| affine(&name(&format!("self_attn.{part}_proj")), [width; 2]);
            Ok(Block {
                norms: [norm(&name("layer_norm1"))?, norm(&name("layer_norm2"))?],
                attention: [square("q")?, square("k")?, square("v")?, square("out")?],
                perceptron: [affine(&name("mlp.fc1"), [inner, width])?, affine(&name("mlp.fc2"), [width, inner])?],
            })
        };
        let (grid, outputs) = (config.image_size / patch, checkpoint.config.text_config.hidden_size);
        Ok(Self {
            patches: affine("embeddings.patch_embedding", [width, 3 * patch * patch])?,
            positions: checkpoint
                .get(&format!("{ROOT}.embeddings.position_embedding.weight"), [grid * grid, width])?
                .clone(),
            blocks: (0..config.num_hidden_layers).map(block).collect::<Result<_>>()?,
            last: norm("post_layernorm")?,
            connector: checkpoint
                .linear("model.connector.modality_projection.proj", [outputs, width * merged * merged])?,
            patch,
            grid,
            merged,
            head_width: width / config.num_attention_heads,
        })
    }

    /// The side, in pixels, of an image that gives `tokens` by `tokens` tokens.
    pub fn side(&self, tokens: usize) -> Result<usize> {
        let most = self.grid / self.merged;
        ensure!((1..=most).contains(&tokens), "this model takes images of 1 to {most} tokens a side, not {tokens}");
        Ok(tokens * self.merged * self.patch)
    }

    /// A row for each token of a square grey image, whose side is one of [`Self::side`].
    pub fn encode(&self, grey: &[u8]) -> Tensor<2> {
        let (side, patch, device) = (grey.len().isqrt(), self.patch, self.patches.1.device());
        let (count, merged) = (side / patch, self.merged);
        let cells = |count: usize| (0..count).flat_map(move |row| (0..count).map(move |column| (row, column)));
        let pixels = |(row, column): (usize, usize)| {
            let at = |(y, x)| f32::from(grey[(row * patch + y) * side + column * patch + x]) / 127.5 - 1.0;
            cells(patch).map(at).collect::<Vec<f32>>().repeat(3)
        };
        let x =
            self.patches.apply(learning::matrix(cells(count).flat_map(pixels).collect(), 3 * patch * patch, &device));
        // A smaller image takes the positions that are as far across the largest.
        let places = cells(count).map(|(row, column)| row * self.grid / count * self.grid + column * self.grid / count);
        let width = x.dims()[1];
        let x = x + learning::matrix(self.positions.take(places).floats(), width, &device);
        let x = self.last.apply(self.blocks.iter().fold(x, |x, block| block.apply(x, self.head_width)));
        let tokens = count / merged;
        let squares = x.reshape([tokens, merged, tokens, merged * width]).swap_dims(1, 2);
        self.connector.apply(squares.reshape([tokens * tokens, merged * merged * width]))
    }
}

impl Block {
    fn apply(&self, x: Tensor<2>, head_width: usize) -> Tensor<2> {
        let ([queries, keys, values, output], h) = (&self.attention, self.norms[0].apply(x.clone()));
        let mixed = attend([queries, keys, values].map(|part| part.apply(h.clone()).unsqueeze()), head_width, None);
        let x = x + output.apply(mixed.flatten(0, 1));
        // GELU's tanh form, as z σ(2 √(2/π) (z + 0.044715 z³)).
        let z = self.perceptron[0].apply(self.norms[1].apply(x.clone()));
        let gate = sigmoid((z.clone() * z.clone() * 0.071_354_82 + 1.595_769_1) * z.clone());
        x + self.perceptron[1].apply(z * gate)
    }
}

impl Affine {
    fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        self.0.apply(x) + self.1.clone()
    }
}

impl Norm {
    fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        let [weight, bias] = self.0.clone().map(|row| row.flatten(0, 1));
        layer_norm(x, weight, Some(bias), self.1)
    }
}
