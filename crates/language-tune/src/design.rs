//! What a tuned model is made of, and the files that hold it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use language::{Group, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Task};
use vlm::{Matrix, Token};

const DESIGN: &str = "adapter.json";
const WEIGHTS: &str = "adapter.safetensors";

#[derive(Clone, Serialize, Deserialize)]
pub struct Design {
    pub senses: Senses,
    pub shape: Shape,
    pub lora: Option<Lora>,
    /// The decoder's layers below those that are tuned.
    pub frozen_layers: usize,
    /// The tokens of its picture.
    pub view_tokens: usize,
    /// The tokens that it may write: those of the answers that it was tuned on. None is a digit.
    pub vocabulary: Vec<Token>,
    /// For each group of numbers, the usual range of each.
    pub ranges: BTreeMap<String, Vec<[f32; 2]>>,
}

/// What a model is told of a case.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Senses {
    pub stress: Stress,
    /// Of the facts only the diameter, and no picture.
    pub diameter_only: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stress {
    /// The paper's 42 MechTokens.
    #[default]
    Zones,
    /// Five statistics of the whole wall, and the two ratios.
    Global,
    /// 256 samples of the field.
    Raw,
    None,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// Cross-attention blocks, spread from before the first tuned layer to after the last.
    pub layers: u8,
    /// Of attention, in each block.
    pub heads: u8,
    /// A multiple of `heads`.
    pub width: u16,
    /// The pieces of the piecewise-linear projection of each number. With 1 it is linear, as in the paper.
    pub pieces: u8,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lora {
    /// Of each update.
    pub rank: u16,
    /// An update is scaled by this over `rank`.
    pub alpha: f32,
}

/// The outputs of a `language-align` or `language-tune` task.
pub struct Saved {
    pub design: Design,
    pub weights: BTreeMap<String, Matrix>,
    pub setting: Setting,
}

impl Stress {
    pub fn groups(self) -> &'static [Group] {
        match self {
            Self::Zones => &[Group::Zones, Group::Ratios],
            Self::Global => &[Group::Global, Group::Ratios],
            Self::Raw => &[Group::Raw],
            Self::None => &[],
        }
    }
}

impl Senses {
    pub fn has_stress(self) -> bool {
        self.stress != Stress::None
    }
}

impl Saved {
    pub fn write(&self, task: &dyn Task) -> Result<()> {
        task.write(DESIGN, serde_json::to_vec(&self.design)?)?;
        task.write(WEIGHTS, vlm::write_matrices(&self.weights)?)?;
        self.setting.write(task)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let design = serde_json::from_slice(&outputs.read(DESIGN)?).context(DESIGN)?;
        Ok(Self { design, weights: vlm::read_matrices(&outputs.read(WEIGHTS)?)?, setting: Setting::read(outputs)? })
    }
}
