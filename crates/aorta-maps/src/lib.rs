//! Stress on the unrolled lumen of a few test cases, by finite elements and by each surrogate.

use std::path::Path;

use anyhow::{Context, Result};
use aorta::grid;
use aorta_learn::{Case, Model, metrics};
use records::{Record, Schema, cells, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

/// The `method` of the finite element solve, and that of `model`.
pub const REFERENCE: &str = "reference";
pub const BEST: &str = "best";

record! {
    pub struct Point in "maps" about "Von Mises stress at the lumen of test cases, at each column of the reference grid" {
        case: String,
        diameter_mm: f64 => "mm",
        pressure_mmhg: f64 => "mmHg",
        method: String,
        column: usize,
        von_mises_kpa: f32 => "kPa",
    }
}

/// Maps the stress of the test cases that are nearest to some diameters, for the run's report.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Maps {
    /// An `aorta-standardize` stage.
    fields: Upstream,
    /// The `aorta-train` stage of one model, whose rows are called `best`.
    model: Upstream,
    /// The `aorta-train` stage that runs over the variants.
    against: Option<Upstream>,
    /// Those of its variants to map, each with its first seed.
    #[serde(default)]
    variants: Vec<String>,
    /// One to six.
    diameters_mm: Vec<f64>,
    /// One of those that were solved.
    pressure_mmhg: f64,
}

impl Kind for Maps {
    const NAME: &str = "aorta-maps";
    const TABLES: &[&Schema] = &[&Point::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((1..=6).contains(&self.diameters_mm.len()), "diameters_mm", "1 to 6 diameters")?;
        Invalid::unless(self.variants.is_empty() || self.against.is_some(), "against", "given with `variants`")?;
        let against = self.against.iter().map(|stage| stage.input("against", Reads::All));
        let inputs = against.chain([self.fields.input("fields", Reads::All), self.model.input("model", Reads::One)]);
        Ok(Needs { inputs: inputs.collect(), memory_mb: 200, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let mut models = vec![(BEST, Model::load(task.input("model")?, task.device())?)];
        for name in &self.variants {
            let variants = task.gathered("against")?;
            let names = cells::<String>(variants.rows, "variant")?;
            if let Some((_, outputs)) = variants.successes().find(|(row, _)| names[*row] == *name) {
                models.push((name, Model::load(outputs, task.device())?));
            }
        }
        let fields = task.gathered("fields")?;
        let (tests, diameters) = (fields.of_split("test")?, fields.rows.column("diameter_mm")?.numbers()?);
        let (mut points, mut chosen, pressure_mmhg) = (vec![], vec![], self.pressure_mmhg);
        for wanted in &self.diameters_mm {
            let nearest =
                tests.iter().min_by(|a, b| (diameters[a.0] - wanted).abs().total_cmp(&(diameters[b.0] - wanted).abs()));
            let &(row, outputs) = nearest.context("no case is in the `test` split")?;
            if chosen.contains(&row) {
                continue;
            }
            chosen.push(row);
            let case = Case::read(fields.cases[row].label, outputs, &|pressure| pressure == pressure_mmhg)?;
            let solved = case.place_of(pressure_mmhg)?;
            let predicted = models
                .iter()
                .map(|(name, model)| (*name, model.predict(&case.aorta, &case.loadings[solved]).von_mises));
            for (method, stresses) in
                [(REFERENCE, metrics::von_mises(&case.fields[solved]))].into_iter().chain(predicted)
            {
                points.extend(stresses.iter().step_by(grid::THROUGH).enumerate().map(|(column, &stress)| Point {
                    case: case.label.clone(),
                    diameter_mm: diameters[row],
                    pressure_mmhg,
                    method: method.to_owned(),
                    column,
                    von_mises_kpa: stress as f32,
                }));
            }
        }
        Point::write(task, &points)
    }
}
