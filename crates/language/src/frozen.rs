use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Invalid, Kind, Needs, Reads, Task, Upstream};
use vlm::{Decoder, Matrix, Prefixes, Text, Token};

use crate::Pair;

/// Sequences that are read together. Their keys and values are held until the last is done.
const TOGETHER: usize = 64;
/// Training curves follow this many validation pairs.
const WATCHED: usize = 48;

record! {
    struct Summary in "summary" about "The tokens of all sequences, and the states that were computed for them" {
        frozen_layers: usize,
        sequences: usize,
        tokens: usize,
        states: usize,
    }
}

record! {
    struct Step in "steps" about "Each token that is read, the row of its state, and the token that must follow if that is part of the answer" {
        pair: usize,
        stress: bool,
        state: usize,
        target: Option<usize>,
    }
}

/// The pairs as the model's lower layers see them. Those are never tuned and see only text, so their
/// states are computed once for all epochs and variants, and once for all pairs that start alike.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    /// A `pretrained` stage.
    model: Upstream,
    /// A `language-pairs` stage.
    pairs: Upstream,
    /// How many of the decoder's last layers are left to be tuned.
    tuned_layers: u8,
}

pub struct Frozen {
    /// The number of layers below the states.
    pub layers: usize,
    /// By the pair's row, and whether the model takes stress.
    pub sequences: BTreeMap<(usize, bool), Sequence>,
    pub states: Matrix,
}

#[derive(Default)]
pub struct Sequence {
    /// A row of [`Frozen::states`] for each token that is read.
    pub states: Vec<usize>,
    /// What must follow each of the last of them: the answer and its end.
    pub targets: Vec<Token>,
}

impl Kind for Freeze {
    const NAME: &str = "language-freeze";
    const TABLES: &[&Schema] = &[&Summary::SCHEMA, &Step::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.tuned_layers > 0, "tuned_layers", "above 0")?;
        let inputs = vec![self.model.input("model", Reads::One), self.pairs.input("pairs", Reads::One)];
        Ok(Needs { inputs, memory_mb: 2500, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let checkpoint = crate::checkpoint(task.input("model")?, task.device())?;
        let (depth, tuned) = (checkpoint.depth(), usize::from(self.tuned_layers));
        ensure!(tuned <= depth, "`tuned_layers` is {tuned}, and the model has {depth}");
        let pairs = Pair::read(task.input("pairs")?)?;
        let of_split = |split: &'static str| pairs.iter().enumerate().filter(move |(_, pair)| pair.split == split);
        let wanted = of_split("train").chain(of_split("validation").take(WATCHED));
        let wanted: Vec<_> = wanted.flat_map(|(row, pair)| [(row, pair, true), (row, pair, false)]).collect();
        let (decoder, text) = (Decoder::load(&checkpoint, 0..depth - tuned)?, checkpoint.text()?);
        let frozen = Frozen::compute(&decoder, &text, &wanted, &|done, total| {
            task.progress(done, total);
            !task.cancelled()
        })?;
        frozen.write(task)
    }
}

impl Frozen {
    const STATES: &str = "states.safetensors";

    /// `wanted` holds a pair's row, the pair, and whether the model takes stress. It stops when `proceed` is false.
    pub fn compute(
        decoder: &Decoder,
        text: &Text,
        wanted: &[(usize, &Pair, bool)],
        proceed: &(dyn Fn(u64, u64) -> bool + Sync),
    ) -> Result<Self> {
        let mut all = vec![];
        for &(row, pair, stress) in wanted {
            let answer = text.encode(&format!(" {}", pair.answer_for(stress)))?;
            let read = [crate::prompt(text, &pair.questions())?, answer.clone()].concat();
            all.push((read, (row, stress), [answer, vec![text.end]].concat()));
        }
        all.sort();
        let done = AtomicU64::new(0);
        let read = |group: &[(Vec<Token>, _, _)]| {
            ensure!(proceed(done.fetch_add(group.len() as u64, Ordering::Relaxed), all.len() as u64), "it was stopped");
            let mut prefixes = Prefixes::new(decoder);
            let paths = prefixes.read(&group.iter().map(|(read, ..)| &read[..]).collect::<Vec<_>>());
            Ok((paths, prefixes.into_states()))
        };
        let groups: Vec<_> = all.par_chunks(TOGETHER).map(read).collect::<Result<_>>()?;
        let (mut states, mut sequences) = (Matrix { width: decoder.width, values: vec![] }, BTreeMap::new());
        for (group, (paths, values)) in all.chunks(TOGETHER).zip(groups) {
            let first = states.values.len() / states.width;
            for ((_, key, targets), path) in group.iter().zip(paths) {
                let states = path.into_iter().map(|node| first + node).collect();
                sequences.insert(*key, Sequence { states, targets: targets.clone() });
            }
            states.values.extend(values);
        }
        Ok(Self { layers: decoder.layers.len(), sequences, states })
    }

    fn write(self, task: &dyn Task) -> Result<()> {
        let mut steps = vec![];
        for (&(pair, stress), Sequence { states, targets }) in &self.sequences {
            let prompt = std::iter::repeat_n(None, states.len() - targets.len());
            let targets = prompt.chain(targets.iter().map(|&token| Some(token as usize)));
            steps.extend(states.iter().zip(targets).map(|(&state, target)| Step { pair, stress, state, target }));
        }
        let states = self.states.values.len() / self.states.width;
        let summary =
            Summary { frozen_layers: self.layers, sequences: self.sequences.len(), tokens: steps.len(), states };
        Summary::write(task, &[summary])?;
        Step::write(task, &steps)?;
        task.write(Self::STATES, vlm::write_matrices(&BTreeMap::from([("states".to_owned(), self.states)]))?)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let mut sequences: BTreeMap<_, Sequence> = BTreeMap::new();
        for Step { pair, stress, state, target } in Step::read(outputs)? {
            let sequence = sequences.entry((pair, stress)).or_default();
            sequence.states.push(state);
            sequence.targets.extend(target.map(|token| token as Token));
        }
        let states = vlm::read_matrices(&outputs.read(Self::STATES)?)?.into_values().next();
        let states = states.ok_or_else(|| anyhow::anyhow!("{} is empty", Self::STATES))?;
        Ok(Self { layers: Summary::read(outputs)?[0].frozen_layers, sequences, states })
    }
}
