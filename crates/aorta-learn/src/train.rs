use std::path::Path;

use anyhow::{Context, Result, ensure};
use aorta::grid;
use learning::{Trainer, Weights};
use stage::{Invalid, Kind, Needs, Reads, Task};
use tables::{IntoArray, Schema, Type};

use crate::cases::{Case, of_split};
use crate::form::{self, Form};
use crate::model::{self, Model};
use crate::pca::Pca;
use crate::ranges::{self, Ranges};
use crate::{Method, Recipe, metrics};

/// The training curve follows this many validation cases, at every so many columns of the grid.
const WATCHED: (usize, usize) = (48, 29);

const CURVE: Schema = Schema {
    name: "curve",
    about: "The loss of one batch and its terms, and the mean relative error on validation cases",
    columns: &[
        Type::Float32.column("step", ""),
        Type::Float32.column("loss", "1"),
        Type::Float32.column(form::TERMS[0], "1"),
        Type::Float32.column(form::TERMS[1], "1"),
        Type::Float32.column(form::TERMS[2], "1"),
        Type::Float32.column(form::TERMS[3], "1"),
        Type::Float32.column(form::TERMS[4], "1"),
        Type::Float32.column(form::TERMS[5], "1"),
        Type::Float32.column(form::TERMS[6], "1"),
        Type::Float32.column("validation_mae_pct", "%"),
    ],
};

impl Kind for Recipe {
    const NAME: &str = "aorta-train";
    const TABLES: &[&Schema] = &[&CURVE, &model::MODEL, &model::WEIGHTS, &ranges::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        self.check()?;
        let fields = self.fields.as_ref().ok_or_else(|| Invalid::new("fields", "`fields` is missing"))?;
        let imported = self.imported.iter().map(|stage| stage.input("imported", Reads::All));
        let inputs = imported.chain([fields.input("fields", Reads::All)]).collect();
        let mut needs = Needs { inputs, memory_mb: 2000, ..Needs::default() };
        needs.read_columns("variant", &self.variant);
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let recipe = match task.row().0.first() {
            Some((name, cell)) => {
                self.with(&serde_json::from_str(&cell.to_string()).with_context(|| format!("`{name}` holds no JSON"))?)?
            }
            None => self.clone(),
        };
        recipe.check().map_err(|invalid| anyhow::anyhow!(invalid.message))?;
        let (fields, seen) = (task.gathered("fields")?, |pressure: f64| !recipe.held_out_mmhg.contains(&pressure));
        let mut cases: Vec<Case> = of_split(task, &fields, Some("train"), &seen)?.collect::<Result<_>>()?;
        if self.imported.is_some() {
            cases.extend(of_split(task, &task.gathered("imported")?, None, &seen)?.collect::<Result<Vec<_>>>()?);
        }
        let count = if matches!(recipe.method, Method::Mixed | Method::Pca) { usize::MAX } else { WATCHED.0 };
        let mut validation: Vec<Case> =
            of_split(task, &fields, Some("validation"), &seen)?.take(count).collect::<Result<_>>()?;
        [&mut cases, &mut validation].into_iter().for_each(|all| all.retain(|case| !case.loadings.is_empty()));
        ensure!(!cases.is_empty(), "no case is in the `train` split, at a pressure that is not held out");
        tracing::info!("training on {} cases", cases.len());
        let checked = if validation.is_empty() { &cases } else { &validation };

        let device = learning::device(task.device())?;
        let (values, curve) = match model::network(&recipe) {
            None => (Pca::fit(&recipe, &cases, checked)?.into_values(), vec![]),
            Some((form, layout)) => Trainer::new(&layout, &recipe.schedule(), &device).train(
                &*form.lesson(&cases),
                &task.checkpoints()?,
                |weights| watch(&*form, weights, &validation),
                |step| {
                    task.progress(step.into(), recipe.steps.into());
                    !task.cancelled()
                },
            )?,
        };
        let column = |column: usize| curve.iter().map(|row| row[column]).collect::<Vec<f32>>().into_array();
        task.write_columns(&CURVE, (0..CURVE.columns.len()).map(column))?;
        let mut model = Model::new(recipe.clone(), values, Ranges::of(&cases), &device)?;
        model.calibration = calibration(&model, checked).unwrap_or(1.0);
        model.save(task)
    }
}

/// Each case at one of its pressures, in turn.
fn in_turn(cases: &[Case]) -> impl Iterator<Item = (&Case, usize)> {
    cases.iter().enumerate().map(|(index, case)| (case, index % case.loadings.len()))
}

fn watch(form: &dyn Form, weights: &Weights, validation: &[Case]) -> f32 {
    let columns: Vec<usize> = (0..grid::COLUMNS).step_by(WATCHED.1).collect();
    let error = |(case, pressure): (&Case, usize)| {
        let reference: Vec<f64> =
            form::points(&columns).map(|point| grid::von_mises(&case.fields[pressure][point])).collect();
        metrics::relative_mae_pct(
            &reference,
            &form.predict(weights, &case.aorta, &case.loadings[pressure], &columns).von_mises,
        )
    };
    dense::mean(&in_turn(validation).take(WATCHED.0).map(error).collect::<Vec<_>>()) as f32
}

/// The median of the true error over the estimated one, on cases that training has not seen.
fn calibration(model: &Model, cases: &[Case]) -> Option<f64> {
    let ratio = |(case, pressure): (&Case, usize)| {
        let prediction = model.predict(&case.aorta, &case.loadings[pressure]);
        let reference = metrics::von_mises(&case.fields[pressure]);
        Some(metrics::relative_mae_pct(&reference, &prediction.von_mises) / prediction.error_pct()?)
    };
    Some(dense::quantile(&in_turn(cases).map(ratio).collect::<Option<Vec<_>>>()?, 0.5))
}
