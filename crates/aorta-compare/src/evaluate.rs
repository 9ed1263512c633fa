use std::path::Path;

use anyhow::{Result, ensure};
use aorta::{grid, zone};
use aorta_learn::{Method, Model, metrics, of_split};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Column, Schema, Table, Type, Value};

use crate::rows::{self, NOT_A_DEVICE, row};

const NOTE: &str = "Errors in von Mises stress against finite elements, on geometries that the network has not seen.";
pub const LAPLACE: &str = "Laplace";
/// The columns of `errors` from which R² follows.
pub const MOMENTS: [&str; 3] = ["mean_squared_error", "reference_mean", "reference_mean_square"];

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

pub const ERRORS: Schema = Schema {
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
        Type::Float64.column("peak_kpa", "kPa"),
        Type::Float64.column("reference_peak_kpa", "kPa"),
        Type::Float64.column("displacement_error_pct", "%"),
        Type::Float64.column("estimated_error_pct", "%"),
        Type::Text.column("outside", ""),
    ],
};

pub const ZONES: Schema = Schema {
    name: "zones",
    about: "Means over a split's cases, each relative to the zone's mean stress",
    columns: &[
        Type::Text.column("split", ""),
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Text.column("method", ""),
        Type::Text.column("zone", ""),
        Type::Float64.column("mae_kpa", "kPa"),
        Type::Float64.column("relative_mae_pct", "%"),
    ],
};

pub const SETTINGS: Schema = Schema {
    name: "settings",
    about: "The model's settings as JSON, and the number of its weights",
    columns: &[Type::Text.column("settings", ""), Type::Int64.column("weights", "")],
};

/// Compares a surrogate, and Laplace's law, with the finite element stress of cases that training has not seen.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    /// An `aorta-standardize` stage.
    fields: Upstream,
    /// An `aorta-train` stage.
    model: Upstream,
    /// Among those that were solved. Those that training left out are added.
    pressures_mmhg: Vec<f64>,
    /// Values of the cases' `split`, other than `train`.
    splits: Vec<String>,
}

impl Kind for Evaluate {
    const NAME: &str = "aorta-evaluate";
    const TABLES: &[&Schema] = &[&ACCURACY, &ERRORS, &ZONES, &SETTINGS];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        crate::predict::check_pressures(&self.pressures_mmhg)?;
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
        let (fields, model) = (task.gathered("fields")?, Model::load(task.input("model")?, task.device())?);
        let mut pressures = [&self.pressures_mmhg[..], &model.recipe.held_out_mmhg].concat();
        pressures.sort_by(f64::total_cmp);
        pressures.dedup();
        let method = match model.recipe.method {
            Method::Mixed | Method::Displacement => "PINN",
            Method::DeepOnet => "DeepONet",
            Method::Unet => "U-Net",
            Method::Pca => "PCA",
        };
        let zones: [Vec<usize>; 8] = std::array::from_fn(|zone| {
            (0..grid::POINTS).filter(|&point| zone::holds(zone, grid::place(point))).collect()
        });
        let (mut by_case, mut by_zone) = (vec![], vec![]);
        for split in &self.splits {
            for case in of_split(task, &fields, Some(split), &|pressure| pressures.contains(&pressure))? {
                let case = case?;
                for &pressure in &pressures {
                    let solved = case.place_of(pressure)?;
                    let (field, found) = (&case.fields[solved], model.predict(&case.aorta, &case.loadings[solved]));
                    let (reference, outside) =
                        (metrics::von_mises(field), model.ranges.outside(&case.aorta, pressure).join(" "));
                    let moved =
                        found.fields.as_ref().map(|predicted| metrics::displacement_error_pct(field, predicted));
                    let (own, laplace) =
                        (row![moved, found.error_pct(), &*outside], metrics::laplace(&case.aorta.wall, pressure));
                    for (method, predicted, own) in
                        [(method, found.von_mises, own), (LAPLACE, laplace, vec![Value::Null; 3])]
                    {
                        let e = metrics::errors(&reference, &predicted);
                        let figures = row![
                            e.mae_kpa,
                            e.relative_mae_pct,
                            e.peak_error_pct,
                            e.mean_squared_error,
                            e.mean_kpa,
                            e.mean_square
                        ];
                        let peaks = row![grid::peak(&predicted), grid::peak(&reference)];
                        by_case.push([row![&*case.label, pressure, method], figures, peaks, own].concat());
                        for (zone, points) in zone::NAMES.into_iter().zip(&zones) {
                            let [reference, predicted] = [&reference, &predicted]
                                .map(|all| points.iter().map(|&point| all[point]).collect::<Vec<_>>());
                            let relative = metrics::relative_mae_pct(&reference, &predicted);
                            by_zone.push(row![
                                &**split,
                                pressure,
                                method,
                                zone,
                                relative / 100.0 * dense::mean(&reference),
                                relative
                            ]);
                        }
                    }
                }
            }
        }
        ensure!(!by_case.is_empty(), "no case is in the splits {}", self.splits.join(", "));
        let labels =
            Table::new(vec![Column::new("case", fields.cases.iter().map(|case| case.label).collect::<Vec<_>>())])?;
        let errors = frames::join(&rows::table(&ERRORS, &by_case)?, &labels.beside(fields.rows, "_column")?, "case")?;
        task.write_table(ACCURACY.name, &accuracy(&errors)?)?;
        task.write_table(ERRORS.name, &errors)?;
        let columns = names(&ZONES);
        let means = frames::group_means(&rows::table(&ZONES, &by_zone)?, &columns[..4], "cases", &columns[4..])?;
        task.write_table(ZONES.name, &means.select(&columns)?)?;
        let settings = row![&*serde_json::to_string(&model.recipe)?, model.weight_count()];
        task.write_table(SETTINGS.name, &rows::table(&SETTINGS, &[settings])?)
    }
}

/// From the means of [`MOMENTS`]. Every case has as many points, so means of means are the pooled means.
pub fn r2([missed, mean, square]: [f64; 3]) -> f64 {
    1.0 - missed / (square - mean * mean)
}

fn accuracy(errors: &Table) -> Result<Table> {
    let means = frames::group_means(errors, &["split", "pressure_mmhg", "method"], "cases", &names(&ERRORS)[3..9])?;
    let r2: Vec<f64> = means.vectors(MOMENTS)?.into_iter().map(r2).collect();
    let mut table =
        means.beside(&Table::new(vec![Column::new("r2", r2).in_unit("1")])?, "")?.select(&names(&ACCURACY))?;
    table.note = Some(format!("{NOTE} {NOT_A_DEVICE}"));
    Ok(table)
}

fn names(schema: &Schema) -> Vec<&'static str> {
    schema.columns.iter().map(|column| column.name).collect()
}
