use std::path::Path;

use anyhow::Result;
use language::{Pair, Reply, Scene, Scenes, Split, Vignette};
use records::{Record, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

use crate::Assistant;
use crate::stages::Extent;
use crate::variants::Variant;

/// Questions that are answered together.
const BATCH: usize = 128;

/// What each row of a `language-variants` stage answers on the vignettes, and on held-out pairs if it is `examined`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    /// A `pretrained` stage.
    model: Upstream,
    /// A `language-tune` stage with the same rows.
    tuned: Upstream,
    /// A `language-vignettes` stage.
    vignettes: Upstream,
    /// A `language-pairs` stage.
    pairs: Upstream,
    /// Of the pairs. Choose settings on `validation`.
    split: Split,
}

struct Question<'a> {
    method: &'a str,
    row: usize,
    turns: Vec<&'a str>,
    /// What the model is told, and what fills the slots.
    told: Scene,
    true_scene: Scene,
    /// A pair's.
    answer: Option<&'a str>,
}

impl Kind for Replies {
    const NAME: &str = "language-replies";
    const TABLES: &[&Schema] = &[&Reply::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let stages =
            [("model", &self.model), ("tuned", &self.tuned), ("vignettes", &self.vignettes), ("pairs", &self.pairs)];
        let inputs = stages.map(|(name, stage)| stage.input(name, Reads::One)).into();
        let mut needs = Needs { inputs, memory_mb: 2000, ..Needs::default() };
        needs.read_columns("for_each", ["settings", "name"]);
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (variant, name, tuned) = (Variant::of(task)?, task.row().cell("name")?.to_string(), task.input("tuned")?);
        let assistant = Assistant::load(&language::checkpoint(task.input("model")?, task.device())?, tuned)?;
        let vignettes = Scenes::<Vignette>::read(task.input("vignettes")?)?.rows;
        let pairs = Scenes::<Pair>::read(task.input("pairs")?)?.rows;

        let mut questions = vec![];
        // Vignettes lie in random order, so the next one's stress is a random other's.
        for (shift, method) in [&name].into_iter().chain(&variant.shuffled).enumerate() {
            questions.extend(vignettes.iter().enumerate().map(|(row, (vignette, scene))| {
                let told =
                    Scene { tokens: vignettes[(row + shift) % vignettes.len()].1.tokens.clone(), ..scene.clone() };
                Question { method, row, turns: vec![&vignette.question], told, true_scene: scene.clone(), answer: None }
            }));
        }
        for (row, (pair, scene)) in
            pairs.iter().enumerate().filter(|(_, (pair, _))| variant.examined && pair.split == self.split.name())
        {
            let (told, answer) = (pair.shown(scene), Some(pair.answer_for(assistant.design().senses.has_stress())));
            questions.push(Question {
                method: &name,
                row,
                turns: pair.questions(),
                true_scene: told.clone(),
                told,
                answer,
            });
        }
        // Questions that are alike then share their way through the frozen layers.
        questions.sort_by(|a, b| a.turns.cmp(&b.turns));

        let Extent { pairs, epochs, .. } = Extent::read(tuned)?[0];
        let mut replies = vec![];
        for batch in questions.chunks(BATCH) {
            task.progress(replies.len() as u64, questions.len() as u64);
            let asked: Vec<_> = batch.iter().map(|question| (question.turns.clone(), &question.told)).collect();
            let written = assistant.write(&asked, |_| task.proceed())?;
            replies.extend(batch.iter().zip(written).map(|(question, written)| {
                let filled = assistant.fill(&written, &question.true_scene);
                Reply {
                    method: question.method.to_owned(),
                    tuning: format!("{pairs} pairs x {epochs}"),
                    about: if question.answer.is_some() { "pairs" } else { "vignettes" }.to_owned(),
                    row: question.row,
                    text: filled.text,
                    false_numbers: filled.wrong + written.matches(|c: char| c.is_ascii_digit()).count(),
                    exact: question.answer.map(|answer| answer == written),
                }
            }));
        }
        replies.sort_by(|a, b| (&b.about, &a.method, a.row).cmp(&(&a.about, &b.method, b.row)));
        Reply::write(task, &replies)
    }
}
