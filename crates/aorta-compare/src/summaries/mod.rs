//! The study's tables, from each model's errors.

mod accuracy;
mod agreement;
mod data;
mod effects;
mod results;

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Schema, Type};

use crate::rows;
use results::Results;

const METHOD: tables::ColumnSchema = Type::Text.column("method", "");
const PRESSURE: tables::ColumnSchema = Type::Float64.column("pressure_mmhg", "mmHg");
const CASES: tables::ColumnSchema = Type::Int64.column("cases", "");
const MAE: tables::ColumnSchema = Type::Float64.column("mae_kpa", "kPa");
const RELATIVE: tables::ColumnSchema = Type::Float64.column("rel_mae_percent", "%");
const PEAK: tables::ColumnSchema = Type::Float64.column("peak_error_percent", "%");

/// One of the study's tables.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tabulate {
    table: Which,
    /// The `aorta-evaluate` stage of one model, whose rows are called `best`. For `data`, the gathered
    /// summaries of `aorta-standardize`; for `first_guess`, the solves that started from a model.
    from: Upstream,
    /// The `aorta-evaluate` stage that runs over the variants. For `first_guess`, the solves from rest.
    against: Option<Upstream>,
    /// For tables of one pressure.
    #[serde(default = "normal_mmhg")]
    pressure_mmhg: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Which {
    Data,
    Stress,
    Diameters,
    Zones,
    Ablations,
    Sensitivity,
    Wilcoxon,
    BlandAltman,
    Pressures,
    Bicuspid,
    Estimate,
    FirstGuess,
    Budgets,
}

fn normal_mmhg() -> f64 {
    120.0
}

impl Kind for Tabulate {
    const NAME: &str = "aorta-table";
    const TABLES: &[&Schema] = &[
        &data::DATA,
        &accuracy::STRESS,
        &accuracy::DIAMETERS,
        &accuracy::ZONES,
        &effects::ABLATIONS,
        &effects::SENSITIVITY,
        &agreement::WILCOXON,
        &agreement::BLAND_ALTMAN,
        &effects::PRESSURES,
        &accuracy::BICUSPID,
        &agreement::ESTIMATE,
        &data::FIRST_GUESS,
        &effects::BUDGETS,
    ];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let paired = self.table == Which::FirstGuess;
        Invalid::unless(!paired || self.against.is_some(), "against", "given for this table")?;
        let against =
            self.against.iter().map(|stage| stage.input("against", if paired { Reads::One } else { Reads::All }));
        Ok(Needs { inputs: against.chain([self.from.input("from", Reads::One)]).collect(), ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (first, pressure) = (|input: &str| task.input(input)?.table_or_first(None), self.pressure_mmhg);
        let results = || Results::read(task, self.against.is_some());
        let rows = match self.table {
            Which::Data => data::data(&first("from")?, pressure)?,
            Which::Stress => accuracy::stress(&results()?),
            Which::Diameters => accuracy::diameters(&results()?, pressure),
            Which::Zones => accuracy::zones(&results()?, pressure),
            Which::Ablations => effects::against_base(&results()?, "ablation", pressure),
            Which::Sensitivity => effects::against_base(&results()?, "sensitivity", pressure),
            Which::Wilcoxon => agreement::wilcoxon(&results()?, pressure),
            Which::BlandAltman => agreement::bland_altman(&results()?),
            Which::Pressures => effects::pressures(&results()?),
            Which::Bicuspid => accuracy::bicuspid(&results()?),
            Which::Estimate => agreement::estimate(&results()?),
            Which::FirstGuess => data::first_guess(&first("against")?, &first("from")?)?,
            Which::Budgets => effects::budgets(&results()?),
        };
        let schema = Self::TABLES[self.table as usize];
        task.write_table(schema.name, &rows::table(schema, &rows)?)
    }
}
