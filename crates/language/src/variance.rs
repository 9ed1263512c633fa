use std::path::Path;

use anyhow::Result;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

use crate::Group;
use crate::tokens::Load;

record! {
    struct Kept in "variance" about "The variance of predicted stress that each encoding keeps: over all cases, pressures and points, and within single fields" {
        encoding: String,
        tokens: usize,
        total_percent: f64 => "%",
        within_field_percent: f64 => "%",
    }
}

/// How much of the stress fields each kind of MechToken keeps.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variance {
    /// A `language-tokens` stage.
    tokens: Upstream,
}

impl Kind for Variance {
    const NAME: &str = "language-variance";
    const TABLES: &[&Schema] = &[&Kept::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Ok(Needs { inputs: vec![self.tokens.input("tokens", Reads::All)], ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let mut loads = vec![];
        for (_, outputs) in task.gathered("tokens")?.successes() {
            loads.extend(Load::read(outputs)?);
        }
        let mean = |of: &dyn Fn(&Load) -> f64| dense::mean(&loads.iter().map(of).collect::<Vec<_>>());
        let (centre, within) = (mean(&|load| load.mean_kpa), mean(&|load| load.global_residual));
        let total = within + mean(&|load| (load.mean_kpa - centre).powi(2));
        let row = |encoding: &str, groups: &[Group], lost: f64| Kept {
            encoding: encoding.to_owned(),
            tokens: groups.iter().map(|group| group.range().len()).sum(),
            total_percent: 100.0 * (1.0 - lost / total),
            within_field_percent: 100.0 * (1.0 - lost / within),
        };
        let rows = [
            row("zones", &[Group::Zones, Group::Ratios], mean(&|load| load.zones_residual)),
            row("global", &[Group::Global, Group::Ratios], within),
            row("raw", &[Group::Raw], mean(&|load| load.raw_residual)),
        ];
        Kept::write(task, &rows)
    }
}
