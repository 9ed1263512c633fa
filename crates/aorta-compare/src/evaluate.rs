use std::path::Path;

use anyhow::{Result, ensure};
use aorta::{grid, zone};
use aorta_learn::{Method, Model, metrics, of_split};
use records::{NOT_A_DEVICE, Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Column, Table, Type};

const NOTE: &str = "Errors in von Mises stress against finite elements, on geometries that the network has not seen.";
pub const LAPLACE: &str = "Laplace";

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

record! {
    pub struct CaseError in "errors" about "Each case's errors and the moments of its reference stress, followed by the columns of its row" {
        case: String,
        pressure_mmhg: f64 => "mmHg",
        method: String,
        mae_kpa: f64 => "kPa",
        relative_mae_pct: f64 => "%",
        peak_error_pct: f64 => "%",
        mean_squared_error: f64 => "kPa^2",
        reference_mean: f64 => "kPa",
        reference_mean_square: f64 => "kPa^2",
        peak_kpa: f64 => "kPa",
        reference_peak_kpa: f64 => "kPa",
        displacement_error_pct: Option<f64> => "%",
        estimated_error_pct: Option<f64> => "%",
        outside: Option<String>,
    }
}

record! {
    pub struct ZoneError in "zones" about "Means over a split's cases, each relative to the zone's mean stress" {
        split: String,
        pressure_mmhg: f64 => "mmHg",
        method: String,
        zone: String,
        mae_kpa: f64 => "kPa",
        relative_mae_pct: f64 => "%",
    }
}

record! {
    pub struct Settings in "settings" about "The model's settings as JSON, and the number of its weights" {
        settings: String,
        weights: usize,
    }
}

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
    const TABLES: &[&Schema] = &[&ACCURACY, &CaseError::SCHEMA, &ZoneError::SCHEMA, &Settings::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        aorta::check_pressures(&self.pressures_mmhg)?;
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
        let (zones, mut by_case, mut by_zone) = (zone::points(|_| true), vec![], vec![]);
        for split in &self.splits {
            for case in of_split(task, &fields, Some(split), &|pressure| pressures.contains(&pressure))? {
                let case = case?;
                for &pressure in &pressures {
                    let solved = case.place_of(pressure)?;
                    let (field, found) = (&case.fields[solved], model.predict(&case.aorta, &case.loadings[solved]));
                    let (reference, laplace) =
                        (metrics::von_mises(field), metrics::laplace(&case.aorta.wall, pressure));
                    let moved =
                        found.fields.as_ref().map(|predicted| metrics::displacement_error_pct(field, predicted));
                    let own = CaseError {
                        displacement_error_pct: moved,
                        estimated_error_pct: found.error_pct(),
                        outside: Some(model.ranges.outside(&case.aorta, pressure).join(" ")),
                        ..CaseError::of(&case.label, pressure, method, [&reference, &found.von_mises])
                    };
                    let law = CaseError::of(&case.label, pressure, LAPLACE, [&reference, &laplace]);
                    for (error, predicted) in [(own, &found.von_mises), (law, &laplace)] {
                        by_zone.extend(error.in_zones(split, &zones, [&reference, predicted]));
                        by_case.push(error);
                    }
                }
            }
        }
        ensure!(!by_case.is_empty(), "no case is in the splits {}", self.splits.join(", "));
        let labels =
            Table::new(vec![Column::new("case", fields.cases.iter().map(|case| case.label).collect::<Vec<_>>())])?;
        let errors = frames::join(&CaseError::table(&by_case)?, &labels.beside(fields.rows, "_column")?, "case")?;
        task.write_table(ACCURACY.name, &accuracy(&errors)?)?;
        task.write_table(CaseError::SCHEMA.name, &errors)?;
        let columns = ZoneError::SCHEMA.names();
        let means = frames::group_means(&ZoneError::table(&by_zone)?, &columns[..4], "cases", &columns[4..])?;
        task.write_table(ZoneError::SCHEMA.name, &means.select(&columns)?)?;
        Settings::write(
            task,
            &[Settings { settings: serde_json::to_string(&model.recipe)?, weights: model.weight_count() }],
        )
    }
}

impl CaseError {
    fn of(case: &str, pressure_mmhg: f64, method: &str, [reference, predicted]: [&[f64]; 2]) -> Self {
        let errors = metrics::errors(reference, predicted);
        Self {
            case: case.into(),
            pressure_mmhg,
            method: method.into(),
            mae_kpa: errors.mae_kpa,
            relative_mae_pct: errors.relative_mae_pct,
            peak_error_pct: errors.peak_error_pct,
            mean_squared_error: errors.mean_squared_error,
            reference_mean: errors.mean_kpa,
            reference_mean_square: errors.mean_square,
            peak_kpa: grid::peak(predicted),
            reference_peak_kpa: grid::peak(reference),
            displacement_error_pct: None,
            estimated_error_pct: None,
            outside: None,
        }
    }

    /// `zones` hold each zone's points, and `stresses` are those that this error is of.
    fn in_zones(&self, split: &str, zones: &[Vec<usize>], stresses: [&[f64]; 2]) -> Vec<ZoneError> {
        let in_zone = |(zone, points): (&str, &Vec<usize>)| {
            let [reference, predicted] = stresses.map(|all| Vec::from_iter(points.iter().map(|&point| all[point])));
            let relative_mae_pct = metrics::relative_mae_pct(&reference, &predicted);
            ZoneError {
                split: split.into(),
                pressure_mmhg: self.pressure_mmhg,
                method: self.method.clone(),
                zone: zone.into(),
                mae_kpa: relative_mae_pct / 100.0 * dense::mean(&reference),
                relative_mae_pct,
            }
        };
        zone::NAMES.into_iter().zip(zones).map(in_zone).collect()
    }
}

/// From the means of the squared error, of the reference and of its square. Every case has as many points, so means
/// of means are the pooled means.
pub fn r2([missed, mean, square]: [f64; 3]) -> f64 {
    1.0 - missed / (square - mean * mean)
}

fn accuracy(errors: &Table) -> Result<Table> {
    let figures = &CaseError::SCHEMA.names()[3..9];
    let means = frames::group_means(errors, &["split", "pressure_mmhg", "method"], "cases", figures)?;
    let moments = means.vectors(["mean_squared_error", "reference_mean", "reference_mean_square"])?;
    let r2 = Column::new("r2", Vec::from_iter(moments.into_iter().map(r2))).in_unit("1");
    let mut table = means.beside(&Table::new(vec![r2])?, "")?.select(&ACCURACY.names())?;
    table.note = Some(format!("{NOTE} {NOT_A_DEVICE}"));
    Ok(table)
}
