use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task};

use crate::Stress;

record! {
    struct Row in "variants" about "The models to tune, the longest first. `settings` is JSON" { name: String, settings: String }
}

/// The models to compare, for `language-tune` and `language-replies` stages to run over.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variants {
    /// By the name of their row in the results.
    rows: BTreeMap<String, Variant>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// It need not be whole.
    pub epochs: f64,
    /// Tune on only the first so many training pairs.
    pub pairs: Option<u32>,
    /// What it is told of the stress.
    #[serde(default)]
    pub stress: Stress,
    /// Of the facts only the diameter, and no picture.
    #[serde(default)]
    pub diameter_only: bool,
    /// Whether it leaves out the pairs on discordant cases.
    #[serde(default)]
    pub without_probes: bool,
    /// Whether it also answers the held-out pairs.
    #[serde(default)]
    pub examined: bool,
    /// The name of a further row: the same model, with each vignette given another's MechTokens.
    pub shuffled: Option<String>,
}

impl Variant {
    /// Of a task that declared the column `settings`.
    pub fn of(task: &dyn Task) -> Result<Self> {
        serde_json::from_str(&task.row().cell("settings")?.to_string())
            .context("`settings` is not that of a language variant")
    }
}

impl Kind for Variants {
    const NAME: &str = "language-variants";
    const TABLES: &[&Schema] = &[&Row::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        for (name, variant) in &self.rows {
            Invalid::unless(variant.epochs > 0.0, &format!("rows.{name}.epochs"), "above 0")?;
        }
        Ok(Needs::design(&Row::SCHEMA))
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let mut all: Vec<_> = self.rows.iter().collect();
        let work = |variant: &Variant| variant.epochs * f64::from(variant.pairs.unwrap_or(u32::MAX));
        all.sort_by(|a, b| work(b.1).total_cmp(&work(a.1)));
        let row = |(name, variant): (&String, &Variant)| {
            Ok(Row { name: name.clone(), settings: serde_json::to_string(variant)? })
        };
        Row::write(task, &all.into_iter().map(row).collect::<Result<Vec<_>>>()?)
    }
}
