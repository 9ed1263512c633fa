//! Tables about the solves themselves.

use anyhow::{Result, ensure};
use tables::{Schema, Table, Type, Value};

use super::{CASES, PRESSURE};
use crate::rows::row;

pub const DATA: Schema = Schema {
    name: "data",
    about: "The solved cases of each split, with means over them at one pressure",
    columns: &[
        Type::Text.column("split", ""),
        CASES,
        Type::Int64.column("fields", ""),
        Type::Float64.column("smallest_mm", "mm"),
        Type::Float64.column("largest_mm", "mm"),
        Type::Float64.column("diameter_mm", "mm"),
        Type::Float64.column("thickness_mm", "mm"),
        PRESSURE,
        Type::Float64.column("mean_von_mises_kpa", "kPa"),
        Type::Float64.column("peak_von_mises_kpa", "kPa"),
        Type::Float64.column("mean_displacement_mm", "mm"),
    ],
};

pub const FIRST_GUESS: Schema = Schema {
    name: "first_guess",
    about: "The embedded solver's mean work for one pressure, and the most that a case's mean stress differs from that solved from rest",
    columns: &[
        Type::Text.column("start", ""),
        CASES,
        Type::Float64.column("factorisations", ""),
        Type::Float64.column("iterations", ""),
        Type::Float64.column("residuals", ""),
        Type::Float64.column("difference_percent", "%"),
    ],
};

pub fn data(summaries: &Table, pressure: f64) -> Result<Vec<Vec<Value>>> {
    let splits: Vec<String> = summaries.column("split")?.cells().map(|cell| cell.to_string()).collect();
    let columns = [
        "pressure_mmhg",
        "diameter_mm",
        "thickness_mm",
        "mean_von_mises_kpa",
        "peak_von_mises_kpa",
        "mean_displacement_mm",
    ];
    let (all, mut names) = (summaries.vectors(columns)?, splits.clone());
    names.sort_by_key(|name| {
        (["train", "validation", "test"].iter().position(|known| known == name).unwrap_or(3), name.clone())
    });
    names.dedup();
    let describe = |split: &String| {
        let fields = || all.iter().zip(&splits).filter(|(_, own)| *own == split).map(|(row, _)| row);
        let columns: [Vec<f64>; 6] =
            std::array::from_fn(|index| fields().filter(|row| row[0] == pressure).map(|row| row[index]).collect());
        let ([smallest, largest], [_, a, b, c, d, e]) = (
            [0.0, 1.0].map(|share| dense::quantile(&columns[1], share)),
            columns.each_ref().map(|column| dense::mean(column)),
        );
        row![&**split, columns[0].len(), fields().count(), smallest, largest, a, b, pressure, c, d, e]
    };
    Ok(names.iter().map(describe).collect())
}

pub fn first_guess(cold: &Table, warm: &Table) -> Result<Vec<Vec<Value>>> {
    ensure!(cold.column("case")? == warm.column("case")?, "the two stages solved different cases");
    let reference = cold.column("mean_von_mises_kpa")?.numbers()?;
    let describe = |(start, table): (&str, &Table)| {
        let mean = |column: &str| anyhow::Ok(dense::mean(&table.column(column)?.numbers()?));
        let stresses = table.column("mean_von_mises_kpa")?.numbers()?;
        let difference = stresses.iter().zip(&reference).map(|(a, b)| 100.0 * (a / b - 1.0).abs()).fold(0.0, f64::max);
        Ok(row![start, table.rows(), mean("factorisations")?, mean("iterations")?, mean("residuals")?, difference])
    };
    [("rest", cold), ("prediction", warm)].into_iter().map(describe).collect()
}
