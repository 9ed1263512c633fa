//! Tuning on the frozen layers' states, with the loss on the answers' tokens alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use language::{Frozen, Pair, Scene, Scenes, Sequence};
use learning::{Layout, Lesson, Slot, Tally, Weights};
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use vlm::{Checkpoint, Matrix, Packing, indices};

use crate::adapter::{Named, Top};
use crate::{Design, Lora, Senses, Shape, memory};

/// The fewest pairs in a part of a batch, and the most parts.
const SHARDS: (usize, usize) = (4, 8);

/// A model, and the pairs that it is to learn.
pub struct Course<'a> {
    pub(crate) top: Top,
    pub layout: Layout,
    parts: Vec<Part>,
    frozen: &'a Frozen,
    examples: Vec<Example<'a>>,
    validation: Vec<Example<'a>>,
    batch: usize,
}

/// A matrix that an earlier stage trained is learned as a change to it, so weight decay draws it back there.
struct Part {
    name: String,
    slot: Slot,
    start: Option<Tensor<2>>,
}

struct Example<'a> {
    scene: Scene,
    sequence: &'a Sequence,
}

impl<'a> Course<'a> {
    /// It learns the pairs at `rows`, and starts from those of its matrices that `start` holds.
    pub fn new(
        checkpoint: &Checkpoint,
        (pairs, frozen, rows): (&Scenes<Pair>, &'a Frozen, &[usize]),
        (senses, shape, lora): (Senses, Shape, Option<Lora>),
        (start, batch): (&BTreeMap<String, Matrix>, usize),
    ) -> Result<Self> {
        ensure!(!rows.is_empty(), "there is no pair to tune on");
        let example = |row: usize| {
            let ((pair, scene), sequence) = (&pairs.rows[row], frozen.sequences.get(&(row, senses.has_stress()))?);
            Some(Example { scene: pair.shown(scene), sequence })
        };
        let of_split = |split: &'static str| (0..pairs.rows.len()).filter(move |&row| pairs.rows[row].0.split == split);
        let examples: Vec<Example> = rows.iter().copied().filter_map(example).collect();
        ensure!(examples.len() == rows.len(), "`frozen` was not made from `pairs`");
        let words = frozen.sequences.iter().filter(|((_, stress), _)| *stress == senses.has_stress());
        let vocabulary: BTreeSet<_> = words.flat_map(|(_, sequence)| sequence.targets.iter().copied()).collect();
        let (scenes, rubric): (Vec<&Scene>, _) =
            (of_split("train").map(|row| &pairs.rows[row].1).collect(), &pairs.setting.rubric);
        let design = Design {
            senses,
            shape,
            lora,
            frozen_layers: frozen.layers,
            view_tokens: scenes[0].view.len() / frozen.states.width,
            vocabulary: vocabulary.into_iter().collect(),
            ranges: memory::ranges(senses, &scenes, rubric),
        };
        let (top, mut layout, mut parts) = (Top::load(checkpoint, design, rubric.clone())?, Layout::default(), vec![]);
        for blank in top.blanks() {
            let start = start
                .get(&blank.name)
                .map(|known| learning::matrix(known.values.clone(), known.width, &checkpoint.device));
            ensure!(
                start.as_ref().is_none_or(|start| start.dims() == [blank.rows, blank.columns]),
                "`start` has another model or other pairs"
            );
            let slot = layout.add(blank.rows, blank.columns, if start.is_some() { 0.0 } else { blank.bound });
            parts.push(Part { name: blank.name, slot, start });
        }
        Ok(Self {
            top,
            layout,
            parts,
            frozen,
            examples,
            validation: of_split("validation").filter_map(example).collect(),
            batch,
        })
    }

    /// On the first `count` validation pairs.
    pub fn validation_loss(&self, weights: &Weights, count: usize) -> f32 {
        self.loss(weights, &self.validation.iter().take(count).collect::<Vec<_>>()).into_scalar()
    }

    pub fn matrices(&self, values: &[f32]) -> BTreeMap<String, Matrix> {
        let named = self.named(&self.layout.load(values, &self.top.decoder.device)).into_iter();
        named
            .map(|(name, matrix)| (name, Matrix { width: matrix.dims()[1], values: learning::values(matrix) }))
            .collect()
    }

    fn named(&self, weights: &Weights) -> Named {
        let sum = |part: &Part| part.start.iter().fold(weights.get(part.slot), |change, start| change + start.clone());
        self.parts.iter().map(|part| (part.name.clone(), sum(part))).collect()
    }

    /// The mean cross-entropy of the answers' tokens.
    fn loss(&self, weights: &Weights, examples: &[&Example]) -> Tensor<1> {
        let (Top { decoder, head, design, .. }, Matrix { width, values }) = (&self.top, &self.frozen.states);
        let (mut states, mut lengths, mut positions, mut answers, mut targets) =
            (vec![], vec![], vec![], vec![], vec![]);
        for Sequence { states: rows, targets: tokens } in examples.iter().map(|example| example.sequence) {
            rows.iter().for_each(|row| states.extend(&values[row * width..][..*width]));
            lengths.push(rows.len());
            positions.extend(0..rows.len());
            answers.extend(positions.len() - tokens.len()..positions.len());
            targets.extend(tokens.iter().map(|token| design.vocabulary.partition_point(|known| known < token)));
        }
        let (named, device) = (self.named(weights), &decoder.device);
        let (packing, rotation) = (Packing::new(&lengths, device), decoder.rotation(&positions));
        let memory = self.top.remember(&named, &examples.iter().map(|example| &example.scene).collect::<Vec<_>>());
        let x = self.top.forward(
            &named,
            (learning::matrix(states, *width, device), &packing, memory),
            |layer, x, update| {
                decoder.layers[layer].forward(x, &rotation, update, |parts| packing.causal(parts, decoder.head_width))
            },
        );
        let logits = head.logits(x.select(0, indices(answers, device)));
        -log_softmax(logits, 1).gather(1, indices(targets, device).unsqueeze_dim(1)).mean()
    }
}

impl Lesson for Course<'_> {
    fn shards(&self) -> usize {
        (self.batch / SHARDS.0).clamp(1, SHARDS.1)
    }

    fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng) {
        let examples: Vec<&Example> = self.examples.choose_multiple(random, self.batch / self.shards()).collect();
        let share = tally.emphasis[0];
        tally.terms[0] =
            tally.gradient.add_by_autodiff(tally.weights, |weights| self.loss(weights, &examples) * share) / share;
    }
}
