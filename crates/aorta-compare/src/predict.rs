use std::path::Path;

use anyhow::Result;
use aorta::{Course, Shape, Standard, Tissue, grid};
use aorta_learn::{Aorta, Model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Row, Task, Upstream};
use tables::{Schema, Type};

use crate::rows::{self, row};

const PREDICTION: Schema = Schema {
    name: "prediction",
    about: "`outside` lists the traits in which the case lies outside the training range; the error estimate holds only where it is empty",
    columns: &[
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Float64.column("mean_von_mises_kpa", "kPa"),
        Type::Float64.column("peak_von_mises_kpa", "kPa"),
        Type::Float64.column("estimated_error_percent", "%"),
        Type::Text.column("outside", ""),
    ],
};

/// Predicts the wall of each row, which has the columns of `aorta-cases`, with no mesh and no solve.
/// After `prediction` it writes the tables of `aorta-standardize`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predict {
    /// An `aorta-train` stage.
    model: Upstream,
    pressures_mmhg: Vec<f64>,
    #[serde(default)]
    given: Given,
}

/// What a case's row does not say. The defaults are those of `aorta-mesh` and `aorta-solve`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Given {
    bend_deg: f64,
    out_of_plane_deg: f64,
    fibre_angle_deg: f64,
    bulk_mpa: f64,
    /// The pressure that the given shape already bears.
    reference_mmhg: f64,
}

impl Default for Given {
    fn default() -> Self {
        Self { bend_deg: 60.0, out_of_plane_deg: 15.0, fibre_angle_deg: 40.0, bulk_mpa: 10.0, reference_mmhg: 80.0 }
    }
}

impl Given {
    pub fn aorta(&self, row: &Row) -> Result<Aorta> {
        let course = Course { bend_deg: self.bend_deg, out_of_plane_deg: self.out_of_plane_deg };
        Ok(Aorta::new(Shape::from_row(row)?.wall(course), self.tissue(row)?))
    }

    pub fn tissue(&self, row: &Row) -> Result<Tissue> {
        Tissue::from_row(row, 1000.0 * self.bulk_mpa, self.fibre_angle_deg, self.reference_mmhg)
    }
}

pub fn check_pressures(pressures: &[f64]) -> Result<(), Invalid> {
    let rising = pressures.is_sorted_by(|a, b| a < b) && pressures.first().is_some_and(|&lowest| lowest > 0.0);
    Invalid::unless(rising, "pressures_mmhg", "rising pressures above 0")
}

impl Kind for Predict {
    const NAME: &str = "aorta-predict";
    const TABLES: &[&Schema] = &[&PREDICTION];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        check_pressures(&self.pressures_mmhg)?;
        let mut needs =
            Needs { inputs: vec![self.model.input("model", Reads::One)], memory_mb: 100, ..Needs::default() };
        needs.read_columns("for_each", Shape::COLUMNS.into_iter().chain(Tissue::COLUMNS));
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (model, aorta) = (Model::load(task.input("model")?, task.device())?, self.given.aorta(task.row())?);
        let (mut summary, mut fields) = (vec![], vec![]);
        for &pressure in &self.pressures_mmhg {
            let (found, outside) =
                (model.predict(&aorta, &aorta.loading(pressure)), model.ranges.outside(&aorta, pressure).join(" "));
            summary.push(row![
                pressure,
                dense::mean(&found.von_mises),
                grid::peak(&found.von_mises),
                found.error_pct(),
                &*outside
            ]);
            fields.extend(found.fields);
        }
        task.write_table(PREDICTION.name, &rows::table(&PREDICTION, &summary)?)?;
        if fields.is_empty() {
            return Ok(());
        }
        Standard { wall: aorta.wall, tissue: aorta.tissue, pressures_mmhg: self.pressures_mmhg.clone(), fields }
            .write(task)
    }
}
