//! The two stages of tuning.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use language::{Frozen, Pair, Scenes};
use learning::{Schedule, Trainer};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use vlm::Matrix;

use crate::design::Saved;
use crate::variants::Variant;
use crate::{Course, Lora, Senses, Shape};

record! {
    struct Step in "history" about "The cross-entropy of the answers' tokens, in one batch and on validation pairs" {
        step: usize,
        loss: f32 => "1",
        validation_loss: f32 => "1",
    }
}

record! {
    pub struct Extent in "extent" about "What it was tuned on, and how many weights were" {
        pairs: usize,
        epochs: f64,
        weights: usize,
    }
}

/// Stage one: trains the MechTokens' projection and the cross-attention adapter, on pairs that are not probes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Align {
    /// A `pretrained` stage.
    model: Upstream,
    /// A `language-pairs` stage.
    pairs: Upstream,
    /// A `language-freeze` stage.
    frozen: Upstream,
    /// Its sizes.
    adapter: Shape,
    /// It need not be whole.
    epochs: f64,
    optimiser: Optimiser,
}

/// Stage two, for each row of a `language-variants` stage: goes on from stage one, and adds LoRA.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tune {
    /// A `pretrained` stage.
    model: Upstream,
    /// A `language-pairs` stage.
    pairs: Upstream,
    /// A `language-freeze` stage.
    frozen: Upstream,
    /// A `language-align` stage.
    start: Upstream,
    /// On all seven matrices of each tuned layer.
    lora: Lora,
    optimiser: Optimiser,
}

/// AdamW, with a short warm-up and cosine decay. Batches are drawn at random, and an epoch is as many draws as there are pairs.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Optimiser {
    /// At its highest.
    learning_rate: f64,
    /// It draws the weights back to where this stage started.
    weight_decay: f64,
    /// Pairs in a step: 4, 8, 16 or a multiple of 32.
    batch: u16,
    /// Of the first weights and the batches.
    seed: u64,
}

impl Kind for Align {
    const NAME: &str = "language-align";
    const TABLES: &[&Schema] = &[&Step::SCHEMA, &Extent::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let Shape { layers, heads, width, pieces } = self.adapter;
        Invalid::unless(layers > 0 && heads > 0 && width > 0 && pieces > 0, "adapter", "above 0 in each size")?;
        Invalid::unless(width.is_multiple_of(heads.into()), "adapter.width", "a multiple of `heads`")?;
        Invalid::unless(self.epochs > 0.0, "epochs", "above 0")?;
        self.optimiser.needs([&self.model, &self.pairs, &self.frozen])
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let variant = Variant { epochs: self.epochs, without_probes: true, ..Variant::default() };
        self.optimiser.train(task, &variant, (self.adapter, None), &BTreeMap::new())
    }
}

impl Kind for Tune {
    const NAME: &str = "language-tune";
    const TABLES: &[&Schema] = Align::TABLES;

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.lora.rank > 0, "lora.rank", "above 0")?;
        let mut needs = self.optimiser.needs([&self.model, &self.pairs, &self.frozen])?;
        needs.inputs.push(self.start.input("start", Reads::One));
        needs.read_columns("for_each", ["settings"]);
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let start = Saved::read(task.input("start")?)?;
        self.optimiser.train(task, &Variant::of(task)?, (start.design.shape, Some(self.lora)), &start.weights)
    }
}

impl Optimiser {
    fn needs(&self, stages: [&Upstream; 3]) -> Result<Needs, Invalid> {
        let even = [4, 8, 16].contains(&self.batch) || (self.batch > 0 && self.batch.is_multiple_of(32));
        Invalid::unless(even, "optimiser.batch", "4, 8, 16 or a multiple of 32")?;
        Invalid::unless(self.learning_rate > 0.0, "optimiser.learning_rate", "above 0")?;
        let inputs =
            ["model", "pairs", "frozen"].into_iter().zip(stages).map(|(name, stage)| stage.input(name, Reads::One));
        Ok(Needs { inputs: inputs.collect(), memory_mb: 1800, ..Needs::default() })
    }

    fn train(
        &self,
        task: &dyn Task,
        variant: &Variant,
        (shape, lora): (Shape, Option<Lora>),
        start: &BTreeMap<String, Matrix>,
    ) -> Result<()> {
        let checkpoint = language::checkpoint(task.input("model")?, task.device())?;
        let (pairs, frozen) = (Scenes::<Pair>::read(task.input("pairs")?)?, Frozen::read(task.input("frozen")?)?);
        let wanted = |pair: &Pair| pair.split == "train" && !(variant.without_probes && pair.is_probe());
        let rows = (0..pairs.rows.len()).filter(|&row| wanted(&pairs.rows[row].0));
        let rows: Vec<usize> = rows.take(variant.pairs.map_or(usize::MAX, |count| count as usize)).collect();
        let senses = Senses { stress: variant.stress, diameter_only: variant.diameter_only };
        let course =
            Course::new(&checkpoint, (&pairs, &frozen, &rows), (senses, shape, lora), (start, self.batch.into()))?;

        let draws = variant.epochs * rows.len() as f64;
        let steps = (draws / f64::from(self.batch)).ceil() as u32;
        let &Self { learning_rate, weight_decay, seed, .. } = self;
        let schedule = Schedule { steps, learning_rate, weight_decay, seed, emphasis: vec![1.0], balance: None };
        let (values, curve) = Trainer::new(&course.layout, &schedule, &checkpoint.device).train(
            &course,
            &task.checkpoints()?,
            // So few that watching them costs a twentieth of the training.
            |weights| course.validation_loss(weights, (draws / 200.0).ceil() as usize),
            |step| {
                task.progress(step.into(), steps.into());
                !task.cancelled()
            },
        )?;
        let step = |row: Vec<f32>| Step { step: row[0] as usize, loss: row[1], validation_loss: row[3] };
        Step::write(task, &curve.into_iter().map(step).collect::<Vec<_>>())?;
        Extent::write(task, &[Extent { pairs: rows.len(), epochs: variant.epochs, weights: values.len() }])?;
        Saved { weights: course.matrices(&values), design: course.top.design, setting: pairs.setting }.write(task)
    }
}
