use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use aorta_learn::{Recipe, merge};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stage::{Invalid, Kind, Needs, Task};

record! {
    struct Training in "variants" about "One row for each variant and seed, the longest training first. `settings` is JSON" {
        case: String,
        variant: String,
        group: String,
        like: Option<String>,
        settings: String,
    }
}

/// The surrogates to compare, for an `aorta-train` stage to run over.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variants {
    /// Each variant is trained once with each.
    seeds: Vec<u32>,
    /// By name.
    rows: BTreeMap<String, Variant>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Variant {
    /// Another variant, whose settings it starts from and with which it is compared.
    like: Option<String>,
    #[serde(default)]
    group: Group,
    /// In place of the stage's. With none, it is not trained.
    seeds: Option<Vec<u32>>,
    /// Settings of `aorta-train`.
    #[serde(flatten)]
    settings: Map<String, Value>,
}

/// The table that a variant is for.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Group {
    #[default]
    Main,
    Ablation,
    Sensitivity,
    Pressure,
}

impl Variants {
    /// With those that it inherits.
    fn settings(&self, name: &str) -> Result<(Value, Recipe), Invalid> {
        let mut line = vec![&self.rows[name]];
        while let Some(like) = &line[line.len() - 1].like {
            let other = self.rows.get(like).filter(|_| line.len() <= self.rows.len());
            line.push(other.ok_or_else(|| {
                Invalid::new(format!("rows.{name}.like"), "`like` must name another variant, with no cycle")
            })?);
        }
        let mut settings = Value::Object(Map::new());
        line.iter().rev().for_each(|variant| merge(&mut settings, &variant.settings.clone().into()));
        if let Some(own) = ["fields", "imported", "variant", "seed"].iter().find(|own| settings.get(own).is_some()) {
            return Err(Invalid::new(format!("rows.{name}.{own}"), format!("a variant cannot set `{own}`")));
        }
        // One at a time, to find the place of a mistake.
        for (setting, value) in &self.rows[name].settings {
            let alone = Recipe::default().with(&serde_json::json!({ setting: value }));
            alone.map_err(|error| Invalid::new(format!("rows.{name}.{setting}"), error))?;
        }
        let recipe =
            Recipe::default().with(&settings).map_err(|error| Invalid::new(format!("rows.{name}.like"), error))?;
        recipe
            .check()
            .map_err(|invalid| Invalid::new(format!("rows.{name}.{}", invalid.parameter), invalid.message))?;
        Ok((settings, recipe))
    }
}

impl Kind for Variants {
    const NAME: &str = "aorta-variants";
    const TABLES: &[&Schema] = &[&Training::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        for (name, variant) in &self.rows {
            self.settings(name)?;
            Invalid::unless(
                variant.seeds.as_ref().unwrap_or(&self.seeds).is_sorted_by(|a, b| a < b),
                "seeds",
                "rising",
            )?;
        }
        Ok(Needs::design(&Training::SCHEMA))
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let mut all = vec![];
        for (name, variant) in &self.rows {
            let (mut settings, recipe) = self.settings(name).map_err(|invalid| anyhow::anyhow!(invalid.message))?;
            for &seed in variant.seeds.as_ref().unwrap_or(&self.seeds) {
                settings["seed"] = seed.into();
                let training = Training {
                    case: format!("{name}-{seed}"),
                    variant: name.clone(),
                    group: serde_json::from_value(serde_json::to_value(variant.group)?)?,
                    like: variant.like.clone(),
                    settings: settings.to_string(),
                };
                all.push((recipe.work() * f64::from(recipe.steps), training));
            }
        }
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        Training::write(task, &Vec::from_iter(all.into_iter().map(|(_, training)| training)))
    }
}
