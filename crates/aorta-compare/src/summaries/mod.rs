//! The study's tables, from each model's errors.

mod accuracy;
mod agreement;
mod data;
mod effects;
mod results;

use std::path::Path;

use anyhow::Result;
use records::{Record, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

use crate::first_guess::Effort;
use accuracy::{Bicuspid, ByDiameter, ByZone, Stress};
use agreement::{BlandAltman, Estimate, Wilcoxon};
use data::{Data, Start};
use effects::{Budget, Effect, HeldOut, SENSITIVITY, against_base};
use results::Results;

/// One of the study's tables.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tabulate {
    /// The one to make.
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
        &Data::SCHEMA,
        &Stress::SCHEMA,
        &ByDiameter::SCHEMA,
        &ByZone::SCHEMA,
        &Effect::SCHEMA,
        &SENSITIVITY,
        &Wilcoxon::SCHEMA,
        &BlandAltman::SCHEMA,
        &HeldOut::SCHEMA,
        &Bicuspid::SCHEMA,
        &Estimate::SCHEMA,
        &Start::SCHEMA,
        &Budget::SCHEMA,
    ];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let paired = self.table == Which::FirstGuess;
        Invalid::unless(!paired || self.against.is_some(), "against", "given for this table")?;
        let against =
            self.against.iter().map(|stage| stage.input("against", if paired { Reads::One } else { Reads::All }));
        Ok(Needs { inputs: against.chain([self.from.input("from", Reads::One)]).collect(), ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (results, pressure) = (|| Results::read(task, self.against.is_some()), self.pressure_mmhg);
        let efforts = |input: &str| Effort::read(task.input(input)?);
        match self.table {
            Which::Data => Data::write(task, &data::data(&task.input("from")?.table_or_first(None)?, pressure)?),
            Which::Stress => Stress::write(task, &accuracy::stress(&results()?)),
            Which::Diameters => ByDiameter::write(task, &accuracy::diameters(&results()?, pressure)),
            Which::Zones => ByZone::write(task, &accuracy::zones(&results()?, pressure)),
            Which::Ablations => Effect::write(task, &against_base(&results()?, "ablation", pressure)),
            Which::Sensitivity => {
                Effect::write_as(task, &SENSITIVITY, &against_base(&results()?, "sensitivity", pressure))
            }
            Which::Wilcoxon => Wilcoxon::write(task, &agreement::wilcoxon(&results()?, pressure)),
            Which::BlandAltman => BlandAltman::write(task, &agreement::bland_altman(&results()?)),
            Which::Pressures => HeldOut::write(task, &effects::pressures(&results()?)),
            Which::Bicuspid => Bicuspid::write(task, &accuracy::bicuspid(&results()?)),
            Which::Estimate => Estimate::write(task, &agreement::estimate(&results()?)),
            Which::FirstGuess => Start::write(task, &data::first_guess(&efforts("against")?, &efforts("from")?)?),
            Which::Budgets => Budget::write(task, &effects::budgets(&results()?)),
        }
    }
}
