use std::path::Path;

use anyhow::{Context, Result, ensure};
use aorta::{Place, grid};
use aorta_learn::{Case, Model};
use aorta_sim::{WallMesh, inflation};
use glam::Vec3;
use mechanics::Solver;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Schema, Type};

use crate::rows::{self, row};

const EFFORT: Schema = Schema {
    name: "effort",
    about: "The embedded solver's work for one pressure, with the mean von Mises stress of its elements",
    columns: &[
        Type::Text.column("case", ""),
        Type::Int64.column("factorisations", ""),
        Type::Int64.column("iterations", ""),
        Type::Int64.column("residuals", ""),
        Type::Float64.column("mean_von_mises_kpa", "kPa"),
    ],
};

/// Solves test cases at one pressure and counts the work: from rest, or from a model's prediction.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FirstGuess {
    /// An `aorta-mesh` stage.
    mesh: Upstream,
    /// The `aorta-standardize` stage of the same cases, for their tissue.
    fields: Upstream,
    /// An `aorta-train` stage.
    model: Option<Upstream>,
    pressure_mmhg: f64,
    /// How many of the test split.
    cases: u16,
}

impl Kind for FirstGuess {
    const NAME: &str = "aorta-first-guess";
    const TABLES: &[&Schema] = &[&EFFORT];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.pressure_mmhg > 0.0, "pressure_mmhg", "above 0")?;
        let gathered = [self.mesh.input("mesh", Reads::All), self.fields.input("fields", Reads::All)];
        let inputs = self.model.iter().map(|model| model.input("model", Reads::One)).chain(gathered).collect();
        Ok(Needs { inputs, memory_mb: 500, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let model = self.model.as_ref().map(|_| Model::load(task.input("model")?, task.device())).transpose()?;
        let (meshes, fields, mut rows) = (task.gathered("mesh")?, task.gathered("fields")?, vec![]);
        for case in aorta_learn::of_split(task, &fields, Some("test"), &|_| false)?.take(self.cases.into()) {
            let Case { label, aorta, .. } = case?;
            let mesh = meshes.cases.iter().find(|mesh| mesh.label == label).and_then(|mesh| mesh.outputs.ok());
            let meshed = WallMesh::read(mesh.with_context(|| format!("`mesh` has no case {label}"))?)?;
            ensure!(meshed.wall == aorta.wall, "`fields` was not solved on `mesh`");
            let (deck, cancelled) =
                (inflation(&meshed, &aorta.tissue, &[self.pressure_mmhg], false).deck, || task.cancelled());
            let (mut solver, time) =
                (Solver::new(&deck.model, Solver::TOLERANCE, &cancelled)?, deck.times[deck.times.len() - 1]);
            let state = match &model {
                None => solver.advance(time)?,
                Some(model) => {
                    let field = model.predict(&aorta, &aorta.loading(self.pressure_mmhg)).fields;
                    let field = field.context("this model gives no displacement")?;
                    let guess = |&place: &Place| {
                        aorta.wall.frame(place) * Vec3::from_slice(&grid::interpolate(&field, place)).as_dvec3()
                    };
                    solver.advance_from(
                        time,
                        &meshed.places.iter().map(|place| guess(place).to_array()).collect::<Vec<_>>(),
                    )?
                }
            };
            let (effort, stresses) = (solver.effort(), state.stress.iter().map(mesh::von_mises).collect::<Vec<_>>());
            rows.push(row![
                &*label,
                effort.factorisations,
                effort.iterations,
                effort.evaluations,
                dense::mean(&stresses)
            ]);
        }
        task.write_table(EFFORT.name, &rows::table(&EFFORT, &rows)?)
    }
}
