//! The language model: a Llama decoder.

use std::ops::Range;

use anyhow::Result;
use burn::tensor::activation::silu;
use burn::tensor::{Device, Tensor};

use crate::checkpoint::Stored;
use crate::linear::Linear;
use crate::{Checkpoint, Token};

const ROOT: &str = "model.text_model";

/// Some consecutive layers of it.
pub struct Decoder {
    pub layers: Vec<Layer>,
    pub width: usize,
    pub head_width: usize,
    pub device: Device,
    embeddings: Stored,
    theta: f64,
}

pub struct Layer {
    norms: [Norm; 2],
    /// In the order of [`Projection::ALL`].
    linears: Vec<Linear>,
    /// The outputs and inputs of each.
    pub shapes: [[usize; 2]; 7],
}

#[derive(Clone, Copy)]
pub enum Projection {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
}

/// What to add to a projection's output, given its input.
pub type Update<'a> = &'a dyn Fn(Projection, &Tensor<2>) -> Option<Tensor<2>>;

/// From the last layer's states to logits.
pub struct Head {
    norm: Norm,
    linear: Linear,
}

/// Rotary embeddings for some rows.
pub struct Rotation {
    cos: Tensor<2>,
    sin: Tensor<2>,
    /// Takes the halves (a, b) of a head to (−b, a).
    quarter_turn: Tensor<2>,
}

struct Norm {
    weight: Tensor<2>,
    epsilon: f32,
}

impl Projection {
    pub const ALL: [Self; 7] = [Self::Query, Self::Key, Self::Value, Self::Output, Self::Gate, Self::Up, Self::Down];

    pub fn name(self) -> &'static str {
        match self {
            Self::Query => "self_attn.q_proj",
            Self::Key => "self_attn.k_proj",
            Self::Value => "self_attn.v_proj",
            Self::Output => "self_attn.o_proj",
            Self::Gate => "mlp.gate_proj",
            Self::Up => "mlp.up_proj",
            Self::Down => "mlp.down_proj",
        }
    }
}

impl Decoder {
    pub fn load(checkpoint: &Checkpoint, layers: Range<usize>) -> Result<Self> {
        let config = &checkpoint.config.text_config;
        let (width, inner, head_width) = (config.hidden_size, config.intermediate_size, config.head_width());
        let [queries, keys] = [config.num_attention_heads, config.key_heads()].map(|heads| heads * head_width);
        let shapes = [
            [queries, width],
            [keys, width],
            [keys, width],
            [width, queries],
            [inner, width],
            [inner, width],
            [width, inner],
        ];
        let layer = |index: usize| {
            let name = |part: &str| format!("{ROOT}.layers.{index}.{part}");
            let norm = |part: &str| Norm::load(checkpoint, &name(part));
            let linear = |part: Projection| checkpoint.linear(&name(part.name()), shapes[part as usize]);
            let linears = Projection::ALL.into_iter().map(linear).collect::<Result<_>>()?;
            Ok(Layer { norms: [norm("input_layernorm")?, norm("post_attention_layernorm")?], linears, shapes })
        };
        Ok(Self {
            layers: layers.map(layer).collect::<Result<_>>()?,
            width,
            head_width,
            device: checkpoint.device.clone(),
            embeddings: checkpoint.get(&format!("{ROOT}.embed_tokens.weight"), [config.vocab_size, width])?.clone(),
            theta: config.theta(),
        })
    }

    /// From now on, a few rows at a time pass weights of 8 bits. That is for decoding, and cannot be differentiated.
    pub fn quantize(&mut self) {
        self.layers.iter_mut().flat_map(|layer| &mut layer.linears).for_each(Linear::quantize);
    }

    pub fn vocabulary_size(&self) -> usize {
        self.embeddings.shape[0]
    }

    pub fn embedding(&self, token: Token) -> Vec<f32> {
        self.embeddings.take([token as usize]).floats()
    }

    pub fn rotation(&self, positions: &[usize]) -> Rotation {
        let (d, half) = (self.head_width, self.head_width / 2);
        let rates: Vec<f64> = (0..d).map(|index| self.theta.powf(-((index % half) as f64) / half as f64)).collect();
        let table = |wave: fn(f64) -> f64| {
            let rows = positions.iter().flat_map(|&at| rates.iter().map(move |rate| wave(at as f64 * rate) as f32));
            learning::matrix(rows.collect(), d, &self.device)
        };
        let turn = |cell: usize| f32::from(cell % d == cell / d + half) - f32::from(cell % d + half == cell / d);
        let quarter_turn = learning::matrix((0..d * d).map(turn).collect(), d, &self.device);
        Rotation { cos: table(f64::cos), sin: table(f64::sin), quarter_turn }
    }
}

impl Layer {
    /// `attend` gets the queries, keys and values of these rows.
    pub fn forward(
        &self,
        x: Tensor<2>,
        rotation: &Rotation,
        update: Update,
        attend: impl FnOnce([Tensor<2>; 3]) -> Tensor<2>,
    ) -> Tensor<2> {
        let project = |part: Projection, x: &Tensor<2>| {
            update(part, x).into_iter().fold(self.linears[part as usize].apply(x.clone()), |sum, change| sum + change)
        };
        let h = self.norms[0].apply(x.clone());
        let [queries, keys] = [Projection::Query, Projection::Key].map(|part| rotation.apply(project(part, &h)));
        let x = x + project(Projection::Output, &attend([queries, keys, project(Projection::Value, &h)]));
        let h = self.norms[1].apply(x.clone());
        x + project(Projection::Down, &(silu(project(Projection::Gate, &h)) * project(Projection::Up, &h)))
    }
}

impl Head {
    /// For the tokens `only`, in their order, or else for the whole vocabulary.
    pub fn load(checkpoint: &Checkpoint, only: Option<&[Token]>) -> Result<Self> {
        let config = &checkpoint.config.text_config;
        let tied = format!("{ROOT}.embed_tokens.weight");
        let name = if checkpoint.has("lm_head.weight") { "lm_head.weight" } else { &tied };
        let all = checkpoint.get(name, [config.vocab_size, config.hidden_size])?;
        let rows = only.map_or_else(|| all.clone(), |tokens| all.take(tokens.iter().map(|&token| token as usize)));
        let linear = Linear::new(&rows, &checkpoint.device);
        Ok(Self { norm: Norm::load(checkpoint, &format!("{ROOT}.norm"))?, linear })
    }

    pub fn quantize(&mut self) {
        self.linear.quantize();
    }

    pub fn logits(&self, states: Tensor<2>) -> Tensor<2> {
        self.linear.apply(self.norm.apply(states))
    }
}

impl Rotation {
    fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        let ([rows, width], d) = (x.dims(), self.cos.dims()[1]);
        let turned = x.clone().reshape([rows * width / d, d]).matmul(self.quarter_turn.clone());
        let scaled = |x: Tensor<2>, by: &Tensor<2>| x.reshape([rows, width / d, d]) * by.clone().reshape([rows, 1, d]);
        (scaled(x, &self.cos) + scaled(turned, &self.sin)).reshape([rows, width])
    }
}

impl Norm {
    fn load(checkpoint: &Checkpoint, name: &str) -> Result<Self> {
        let config = &checkpoint.config.text_config;
        Ok(Self {
            weight: checkpoint.row(&format!("{name}.weight"), config.hidden_size)?,
            epsilon: config.rms_norm_eps,
        })
    }

    fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        x.clone() * root_mean_square(x, self.epsilon).recip() * self.weight.clone()
    }
}

/// Of each row, as a column.
pub fn root_mean_square(x: Tensor<2>, epsilon: f32) -> Tensor<2> {
    ((x.clone() * x).mean_dim(1) + epsilon).sqrt()
}
