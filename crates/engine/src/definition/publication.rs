//! The tables that `pipeline publish` writes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{DefinitionError, Graph, Node};

/// One table of `datasets/results/<profile>/`: a stage's, or one of cost.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Publication {
    pub stage: Option<String>,
    /// The default is the stage's first.
    pub table: Option<String>,
    /// How far `--check` lets a number move. The default is one part in a billion.
    pub tolerance: Option<Tolerance>,
    /// Columns with a tolerance of their own.
    pub columns: BTreeMap<String, Tolerance>,
    /// Columns whose values `--check` leaves out.
    pub unchecked: Vec<String>,
    /// Stages whose tasks' times are summed, each in one row. `--check` leaves such a table out.
    pub cost: Vec<String>,
    /// Stages whose tasks' times each get a row.
    pub cost_by_case: Vec<String>,
}

/// A number may move by `absolute` plus `relative` times its published size.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Publication {
    pub fn stages(&self) -> impl Iterator<Item = &String> {
        self.stage.iter().chain(&self.cost).chain(&self.cost_by_case)
    }

    pub fn tolerance_of(&self, column: &str) -> Tolerance {
        self.columns.get(column).copied().or(self.tolerance).unwrap_or(Tolerance { absolute: 0.0, relative: 1e-9 })
    }

    pub(super) fn check(&self, name: &str, node: &Node, graph: &Graph) -> Result<(), DefinitionError> {
        if name.is_empty() || stage::file_name(name) != name {
            return Err(node.key.error(format!("`{name}` cannot name a file")).hint("use letters, digits, - and _"));
        }
        if self.stage.is_some() != (self.cost.is_empty() && self.cost_by_case.is_empty()) {
            return Err(node.key.error("a published table has either `stage`, or `cost` and `cost_by_case`"));
        }
        if self
            .columns
            .values()
            .chain(&self.tolerance)
            .any(|tolerance| tolerance.absolute.min(tolerance.relative) < 0.0)
        {
            return Err(node.key.error("a tolerance must be 0 or more"));
        }
        match self.stages().find(|stage| graph.find(stage).is_none()) {
            Some(stage) => {
                Err(node.place_of("stage").error(format!("there is no stage `{stage}`")).suggest(stage, graph.names()))
            }
            None => Ok(()),
        }
    }
}
