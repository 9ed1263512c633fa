use std::path::Path;

use anyhow::Result;
use language::{Facts, Vignette};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Invalid, Kind, Needs, Reads, Task, Upstream};

record! {
    pub struct Ballot in "ballot" about "Fill in each vote with monitor, intensify, refer or urgent" {
        vignette: String,
        text: String,
        picture: String,
        vote: Option<String>,
    }
}

/// The vignettes for raters: words and pictures, with no label, no stress and no model's answer.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blind {
    /// A `language-vignettes` stage.
    vignettes: Upstream,
}

impl Ballot {
    /// Each name ends in a mark of its content, so that votes on other vignettes cannot be taken for votes on these.
    pub fn of(vignettes: &dyn Artifacts) -> Result<Vec<Self>> {
        let table = vignettes.table(Vignette::SCHEMA.name)?;
        let ballot = |(vignette, facts): (Vignette, Facts)| {
            let mark = blake3::hash(format!("{} {}", facts.geometry, vignette.text).as_bytes()).to_hex();
            Self {
                vignette: format!("{}-{}", vignette.vignette, &mark[..4]),
                picture: vignette.picture(),
                text: vignette.text,
                vote: None,
            }
        };
        Ok(Vignette::from_table(&table)?.into_iter().zip(Facts::from_table(&table)?).map(ballot).collect())
    }
}

impl Kind for Blind {
    const NAME: &str = "language-blind";
    const TABLES: &[&Schema] = &[&Ballot::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Ok(Needs { inputs: vec![self.vignettes.input("vignettes", Reads::One)], ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let vignettes = task.input("vignettes")?;
        let ballots = Ballot::of(vignettes)?;
        Ballot::write(task, &ballots)?;
        ballots.iter().try_for_each(|ballot| task.write(&ballot.picture, vignettes.read(&ballot.picture)?.to_vec()))
    }
}
