use std::path::Path;

use anyhow::Result;
use aorta::{Course, Shape, Standard, Tissue, grid};
use aorta_learn::{Aorta, Model};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Row, Task, Upstream};

record! {
    struct Predicted in "prediction" about "`outside` lists the traits in which the case lies outside the training range; the error estimate holds only where it is empty" {
        pressure_mmhg: f64 => "mmHg",
        mean_von_mises_kpa: f64 => "kPa",
        peak_von_mises_kpa: f64 => "kPa",
        estimated_error_percent: Option<f64> => "%",
        outside: String,
    }
}

/// Predicts the wall of each row, which has the columns of `aorta-cases`, with no mesh and no solve.
/// After `prediction` it writes the tables of `aorta-standardize`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predict {
    /// An `aorta-train` stage.
    model: Upstream,
    /// Rising.
    pressures_mmhg: Vec<f64>,
    #[serde(default)]
    given: Given,
}

/// What a case's row does not say. The defaults are those of `aorta-mesh` and `aorta-solve`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Given {
    /// How far the axis turns in its plane.
    bend_deg: f64,
    /// How far it leaves that plane.
    out_of_plane_deg: f64,
    /// From the hoop direction.
    fibre_angle_deg: f64,
    /// The tissue's bulk modulus.
    bulk_mpa: f64,
    /// The pressure that the given shape already bears.
    reference_mmhg: f64,
}

impl Default for Given {
    fn default() -> Self {
        let Course { bend_deg, out_of_plane_deg } = Course::default();
        Self {
            bend_deg,
            out_of_plane_deg,
            fibre_angle_deg: Tissue::FIBRE_ANGLE_DEG,
            bulk_mpa: Tissue::BULK_MPA,
            reference_mmhg: Tissue::IMAGING_MMHG,
        }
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

impl Kind for Predict {
    const NAME: &str = "aorta-predict";
    const TABLES: &[&Schema] = records::schemas![&[&Predicted::SCHEMA], aorta::STANDARD_TABLES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        aorta::check_pressures(&self.pressures_mmhg)?;
        let mut needs =
            Needs { inputs: vec![self.model.input("model", Reads::One)], memory_mb: 100, ..Needs::default() };
        needs.read_columns("for_each", Shape::COLUMNS.into_iter().chain(Tissue::COLUMNS));
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (model, aorta) = (Model::load(task.input("model")?, task.device())?, self.given.aorta(task.row())?);
        let (mut summary, mut fields) = (vec![], vec![]);
        for &pressure_mmhg in &self.pressures_mmhg {
            let found = model.predict(&aorta, &aorta.loading(pressure_mmhg));
            summary.push(Predicted {
                pressure_mmhg,
                mean_von_mises_kpa: dense::mean(&found.von_mises),
                peak_von_mises_kpa: grid::peak(&found.von_mises),
                estimated_error_percent: found.error_pct(),
                outside: model.ranges.outside(&aorta, pressure_mmhg).join(" "),
            });
            fields.extend(found.fields);
        }
        Predicted::write(task, &summary)?;
        if fields.is_empty() {
            return Ok(());
        }
        Standard { wall: aorta.wall, tissue: aorta.tissue, pressures_mmhg: self.pressures_mmhg.clone(), fields }
            .write(task)
    }
}
