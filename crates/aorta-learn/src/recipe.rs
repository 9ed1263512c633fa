//! The settings of a surrogate and its training.

use anyhow::Result;
use learning::{Balance, Schedule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stage::{Invalid, Upstream};

use crate::form::{self, TERMS};

/// Trains a surrogate on the cases of the `train` split. It resumes if it is stopped or killed.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Recipe {
    /// An `aorta-standardize` stage. It must be given.
    pub fields: Option<Upstream>,
    /// An `aorta-import` stage, all of whose cases join the training.
    pub imported: Option<Upstream>,
    /// With `for_each` on an `aorta-variants` stage, `"settings"`: the column whose settings override these.
    pub variant: Option<String>,
    /// The kind of surrogate.
    pub method: Method,
    /// Of the optimiser.
    pub steps: u32,
    /// Of the hidden layers. For `unet` the channels of its first level, and for `pca` its components.
    pub width: u16,
    /// Hidden layers. For `unet`, levels.
    pub depth: u8,
    /// At its highest, between a short warm-up and a cosine decay.
    pub learning_rate: f64,
    /// AdamW's.
    pub weight_decay: f64,
    /// In each step: columns of the grid, single points for `displacement`, and whole fields for `unet`. For `pca`, fields in all.
    pub data_points: u16,
    /// Places in each step at which the equations are tested.
    pub collocation_points: u16,
    pub weights: Weights,
    /// For `displacement`.
    pub paper: Paper,
    /// Pressures that training leaves out.
    pub held_out_mmhg: Vec<f64>,
    /// Of the first weights and the batches.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// A PINN that gives displacement and stress, from the local shape of the wall.
    Mixed,
    /// The paper's PINN, which gives displacement alone.
    Displacement,
    /// With the loss of `mixed`, so it is physics-informed unless those weights are 0.
    DeepOnet,
    Unet,
    /// Kernel regression of the principal components of von Mises stress.
    Pca,
}

/// The weight of each term. That of the data on stress, where there is one, is 1.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Weights {
    /// The data on displacement.
    pub displacement: f64,
    /// The divergence of stress inside the wall.
    pub equilibrium: f64,
    /// Pressure on the lumen, and none on the outer surface.
    pub traction: f64,
    /// Stress against HGO's for the predicted displacement, and the change in volume. For `displacement`, (J − 1)².
    pub material: f64,
}

/// The defaults are the paper's.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Paper {
    /// From strain to stress.
    pub law: Law,
    /// σ of the random Fourier features of the position. At 0 there are none.
    pub fourier_scale: f64,
    /// Hidden layers, counted from 1, that take the inputs again.
    pub skips: Vec<u8>,
    /// Whether the terms' weights are scaled by the sizes of their gradients.
    pub adaptive: bool,
    /// The share of collocation points that go to the sinotubular junction, beyond its due.
    pub junction_share: f64,
    /// Whether the network is told the lumen's harmonics.
    pub harmonics: bool,
    /// Whether it is told the wall's thickness and material, which the paper's is not.
    pub tissue: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Law {
    Hgo,
    /// Isotropic, with small strains.
    Linear,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            fields: None,
            imported: None,
            variant: None,
            method: Method::Mixed,
            steps: 40_000,
            width: 128,
            depth: 4,
            learning_rate: 0.003,
            weight_decay: 0.0,
            data_points: 384,
            collocation_points: 96,
            weights: Weights::default(),
            paper: Paper::default(),
            held_out_mmhg: vec![],
            seed: 0,
        }
    }
}

impl Default for Weights {
    fn default() -> Self {
        Self { displacement: 0.15, equilibrium: 0.002, traction: 0.01, material: 0.003 }
    }
}

impl Default for Paper {
    fn default() -> Self {
        let (law, skips) = (Law::Hgo, vec![4, 6]);
        Self { law, fourier_scale: 2.0, skips, adaptive: true, junction_share: 0.0, harmonics: true, tissue: false }
    }
}

impl Recipe {
    /// With these settings in place of its own. Tables are merged.
    pub fn with(&self, settings: &Value) -> Result<Self> {
        let mut all = serde_json::to_value(self)?;
        merge(&mut all, settings);
        Ok(serde_json::from_value(all)?)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let Weights { displacement, equilibrium, traction, material } = self.weights;
        let (weights, deepest) =
            ([displacement, equilibrium, traction, material], if self.method == Method::Unet { 6 } else { 64 });
        Invalid::unless((1..=10_000_000).contains(&self.steps), "steps", "from 1 to 10000000")?;
        Invalid::unless((1..=4096).contains(&self.width), "width", "from 1 to 4096")?;
        Invalid::unless((1..=deepest).contains(&self.depth), "depth", &format!("from 1 to {deepest}"))?;
        Invalid::unless(self.learning_rate > 0.0, "learning_rate", "above 0")?;
        Invalid::unless(self.weight_decay >= 0.0, "weight_decay", "0 or more")?;
        Invalid::unless(self.data_points > 0, "data_points", "above 0")?;
        Invalid::unless(
            self.method != Method::Pca || self.data_points <= 10_000,
            "data_points",
            "at most 10000 for `pca`",
        )?;
        Invalid::unless(self.method != Method::Unet || self.data_points <= 64, "data_points", "at most 64 for `unet`")?;
        Invalid::unless(self.collocation_points >= 4, "collocation_points", "4 or more")?;
        Invalid::unless(weights.iter().all(|&weight| weight >= 0.0), "weights", "0 or more")?;
        Invalid::unless(self.paper.fourier_scale >= 0.0, "paper.fourier_scale", "0 or more")?;
        Invalid::unless((0.0..=1.0).contains(&self.paper.junction_share), "paper.junction_share", "from 0 to 1")
    }

    /// Roughly the multiplications in one step.
    pub fn work(&self) -> f64 {
        let (data, collocation) = (f64::from(self.data_points), f64::from(self.collocation_points));
        let rows = match self.method {
            Method::Mixed | Method::DeepOnet => data + 3.0 * collocation,
            Method::Displacement => data + 12.0 * collocation,
            Method::Unet => data * 1e6,
            Method::Pca => 0.0,
        };
        3.0 * rows * f64::from(self.width).powi(2) * f64::from(self.depth)
    }

    /// Into how many parts a batch is cut, so that several cores can share it.
    pub fn shards(&self) -> usize {
        ((self.work() / 1.5e9) as usize).next_power_of_two().min(16)
    }

    pub fn schedule(&self) -> Schedule {
        let Weights { displacement, equilibrium, traction, material } = self.weights;
        let (paper, mut emphasis) = (self.method == Method::Displacement, vec![0.0; TERMS.len()]);
        emphasis[form::STRESS] = if paper { 0.0 } else { 1.0 };
        emphasis[form::DISPLACEMENT] = displacement;
        // Held harder, the clamps make strains that the fibres' exponential cannot bear.
        emphasis[form::CLAMPS] = if paper { displacement.max(traction) / 100.0 } else { displacement / 8.0 };
        emphasis[form::EQUILIBRIUM] = equilibrium;
        emphasis[form::TRACTION] = traction;
        emphasis[form::MATERIAL] = material;
        emphasis[form::ESTIMATE] = if self.method == Method::Mixed { 2e-4 } else { 0.0 };
        let anchor =
            [form::DISPLACEMENT, form::EQUILIBRIUM, form::TRACTION].into_iter().find(|&term| emphasis[term] > 0.0);
        Schedule {
            steps: self.steps,
            learning_rate: self.learning_rate,
            weight_decay: self.weight_decay,
            seed: self.seed,
            emphasis: emphasis.into_iter().map(|weight| weight as f32).collect(),
            balance: anchor.filter(|_| paper && self.paper.adaptive).map(|anchor| Balance {
                anchor,
                terms: &[form::EQUILIBRIUM, form::TRACTION, form::MATERIAL],
                interval: 100,
            }),
        }
    }
}

pub fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter().for_each(|(name, value)| merge(into.entry(name).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}
