use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Column, IntoArray, Schema, Table, Type};

use crate::cases::of_split;
use crate::metrics::{self, Errors};
use crate::pinn;

const NOTE: &str = "Errors in von Mises stress against finite elements, on geometries that the network has not seen. Research software, not a medical device.";

const ACCURACY: Schema = Schema {
    name: "accuracy",
    about: "Means over a split's cases. R² pools all their points",
    columns: &[
        Type::Text.column("split", ""),
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Text.column("method", ""),
        Type::Int64.column("cases", ""),
        Type::Float64.column("mae_kpa", "kPa"),
        Type::Float64.column("relative_mae_pct", "%"),
        Type::Float64.column("peak_error_pct", "%"),
        Type::Float64.column("r2", "1"),
    ],
};

const ERRORS: Schema = Schema {
    name: "errors",
    about: "Each case's errors and the moments of its reference stress, followed by the columns of its row",
    columns: &[
        Type::Text.column("case", ""),
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Text.column("method", ""),
        Type::Float64.column("mae_kpa", "kPa"),
        Type::Float64.column("relative_mae_pct", "%"),
        Type::Float64.column("peak_error_pct", "%"),
        Type::Float64.column("mean_squared_error", "kPa^2"),
        Type::Float64.column("reference_mean", "kPa"),
        Type::Float64.column("reference_mean_square", "kPa^2"),
    ],
};

/// Compares the network, and Laplace's law, with the finite element stress of cases that training has not seen.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    /// An `aorta-standardize` stage.
    fields: Upstream,
    /// An `aorta-train` stage.
    model: Upstream,
    /// Among those that were solved.
    pressures_mmhg: Vec<f64>,
    /// Values of the cases' `split`, other than `train`.
    splits: Vec<String>,
}

impl Kind for Evaluate {
    const NAME: &str = "aorta-evaluate";
    const TABLES: &[&Schema] = &[&ACCURACY, &ERRORS];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(
            !self.pressures_mmhg.is_empty() && self.pressures_mmhg.is_sorted_by(|a, b| a < b),
            "pressures_mmhg",
            "rising pressures",
        )?;
        Invalid::unless(
            !self.splits.iter().any(|split| split == "train"),
            "splits",
            "splits that training has not seen",
        )?;
        Ok(Needs {
            inputs: vec![self.fields.input("fields", Reads::All), self.model.input("model", Reads::One)],
            memory_mb: 200,
            ..Needs::default()
        })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (fields, network) = (task.gathered("fields")?, pinn::load(task.input("model")?)?);
        let mut rows: Vec<(String, f64, &str, Errors)> = vec![];
        for split in &self.splits {
            for case in of_split(&fields, Some(split))? {
                let case = case?;
                ensure!(!task.cancelled(), "it was stopped");
                for &pressure in &self.pressures_mmhg {
                    let solved = case.standard.pressures_mmhg.iter().position(|&solved| solved == pressure);
                    let solved =
                        solved.with_context(|| format!("case {} was not solved at {pressure} mmHg", case.label))?;
                    let reference = metrics::von_mises(&case.standard.fields[solved]);
                    let predicted =
                        metrics::von_mises(&pinn::predict(&network, &case.features, &case.loadings[solved])?);
                    for (method, predicted) in
                        [("PINN", predicted), ("Laplace", metrics::laplace(&case.standard.wall, pressure))]
                    {
                        rows.push((case.label.clone(), pressure, method, metrics::errors(&reference, &predicted)));
                    }
                }
            }
        }
        ensure!(!rows.is_empty(), "no case is in the splits {}", self.splits.join(", "));
        let labels =
            Table::new(vec![Column::new("case", fields.cases.iter().map(|case| case.label).collect::<Vec<_>>())])?;
        let errors = frames::join(&errors_table(&rows)?, &labels.beside(fields.rows, "_column")?, "case")?;
        task.write_table(ACCURACY.name, &accuracy(&errors)?)?;
        task.write_table(ERRORS.name, &errors)
    }
}

fn errors_table(rows: &[(String, f64, &str, Errors)]) -> Result<Table> {
    let keys = [
        rows.iter().map(|row| row.0.as_str()).collect::<Vec<_>>().into_array(),
        rows.iter().map(|row| row.1).collect::<Vec<_>>().into_array(),
        rows.iter().map(|row| row.2).collect::<Vec<_>>().into_array(),
    ];
    let figures =
        |e: &Errors| [e.mae_kpa, e.relative_mae_pct, e.peak_error_pct, e.mean_squared_error, e.mean_kpa, e.mean_square];
    let column = |index: usize| rows.iter().map(|row| figures(&row.3)[index]).collect::<Vec<_>>().into_array();
    Ok(Table::of(&ERRORS, keys.into_iter().chain((0..6).map(column)))?)
}

fn accuracy(errors: &Table) -> Result<Table> {
    let figures: Vec<&str> = ERRORS.columns[3..].iter().map(|column| column.name).collect();
    let means = frames::group_means(errors, &["split", "pressure_mmhg", "method"], "cases", &figures)?;
    // Every case has as many points, so means of means are the pooled means.
    let moments = means.vectors(["mean_squared_error", "reference_mean", "reference_mean_square"])?;
    let r2: Vec<f64> = moments.iter().map(|[missed, mean, square]| 1.0 - missed / (square - mean * mean)).collect();
    let names: Vec<&str> = ACCURACY.columns.iter().map(|column| column.name).collect();
    let mut table = means.beside(&Table::new(vec![Column::new("r2", r2).in_unit("1")])?, "")?.select(&names)?;
    table.note = Some(NOTE.into());
    Ok(table)
}
