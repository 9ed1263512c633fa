use std::path::Path;

use anyhow::Result;
use language::{Reply, Scenes, Vignette};
use records::{Record, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use vlm::{Prefixes, Pretrained, generate};

use crate::free_text;

/// Vignettes that are answered together.
const BATCH: usize = 50;

/// What the pretrained model answers on each vignette, from its picture and words.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Untuned {
    /// A `pretrained` stage.
    model: Upstream,
    /// A `language-vignettes` stage.
    vignettes: Upstream,
    /// The most tokens in an answer.
    tokens: u16,
}

impl Kind for Untuned {
    const NAME: &str = "language-untuned";
    const TABLES: &[&Schema] = &[&Reply::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let inputs = vec![self.model.input("model", Reads::One), self.vignettes.input("vignettes", Reads::One)];
        Ok(Needs { inputs, memory_mb: 2000, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let model = Pretrained::load(&language::checkpoint(task.input("model")?, task.device())?)?;
        let (Scenes::<Vignette> { rows, setting }, mut replies) = (Scenes::read(task.input("vignettes")?)?, vec![]);
        for batch in rows.chunks(BATCH) {
            task.progress(replies.len() as u64, rows.len() as u64);
            let (mut prefixes, mut prompts) = (Prefixes::new(&model.decoder), vec![]);
            for (vignette, scene) in batch {
                prompts.push(model.text.prompt(&prefixes.tokens_for(&scene.view), &[&free_text::question(vignette)])?);
            }
            let answers = generate(&prompts, (Some(model.text.end), self.tokens.into()), |_, sequences| {
                task.proceed()?;
                Ok(model.next(&mut prefixes, sequences))
            })?;
            for (asked, tokens) in batch.iter().zip(answers) {
                replies.push(free_text::reply(
                    "untuned",
                    replies.len(),
                    &model.text.decode(&tokens)?,
                    asked,
                    &setting.rubric,
                ));
            }
        }
        Reply::write(task, &replies)
    }
}
