use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Column, Table};

/// Reduces a task's tables to one row of numbers. Its table is `quantities`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extract {
    /// A stage with one task, or with the same rows.
    from: Upstream,
    /// By the name of their column.
    quantities: BTreeMap<String, Quantity>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Quantity {
    /// One of those of `from`.
    table: String,
    /// A column, or `magnitude` for the length of `ux, uy, uz` or of `x, y, z`.
    column: String,
    /// From many rows to one number.
    reduce: Reduction,
    /// For each of these columns, the values that a row may have. Without `time` here, the last time counts.
    #[serde(default, rename = "where")]
    filter: BTreeMap<String, Vec<f64>>,
    /// The default is the column's.
    unit: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Reduction {
    Min,
    Max,
    Mean,
    Sum,
    /// From 0 to 100.
    Percentile(f64),
}

impl Kind for Extract {
    const NAME: &str = "extract";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(!self.quantities.is_empty(), "quantities", "at least one")?;
        for (name, quantity) in &self.quantities {
            let outside =
                matches!(quantity.reduce, Reduction::Percentile(percent) if !(0.0..=100.0).contains(&percent));
            Invalid::unless(!outside, &format!("quantities.{name}.reduce"), "a percentile from 0 to 100")?;
        }
        Ok(Needs { inputs: vec![self.from.input("from", Reads::One)], ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let source = task.input("from")?;
        let column = |(name, quantity): (&String, &Quantity)| {
            let measure = || quantity.measure(name, &source.table(&quantity.table)?);
            measure().with_context(|| format!("`{name}`"))
        };
        task.write_table("quantities", &Table::new(self.quantities.iter().map(column).collect::<Result<_>>()?)?)
    }
}

impl Quantity {
    fn measure(&self, name: &str, table: &Table) -> Result<Column> {
        let vector = [["ux", "uy", "uz"], ["x", "y", "z"]]
            .into_iter()
            .find(|names| self.column == "magnitude" && table.column(names[0]).is_ok());
        let (values, source) = match vector {
            Some(names) => {
                (table.vectors(names)?.iter().map(|vector| dense::dot(vector, vector).sqrt()).collect(), names[0])
            }
            None => (table.column(&self.column)?.numbers()?, self.column.as_str()),
        };
        let mut filter = self.filter.clone();
        // Solves lead with their clock: `time`, or the aorta's `pressure_mmhg`.
        if let Some(clock) = table
            .columns()
            .first()
            .filter(|column| ["time", "pressure_mmhg"].contains(&column.name.as_str()) && column.name != self.column)
        {
            filter.entry(clock.name.clone()).or_insert(clock.numbers()?.last().copied().into_iter().collect());
        }
        let mut kept = vec![true; values.len()];
        for (column, allowed) in &filter {
            kept.iter_mut()
                .zip(table.column(column)?.numbers()?)
                .for_each(|(kept, value)| *kept &= allowed.contains(&value));
        }
        let values: Vec<f64> = values.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(value, _)| value).collect();
        ensure!(!values.is_empty(), "no row of `{}` has the values in `where`", self.table);
        ensure!(values.iter().all(|value| !value.is_nan()), "`{source}` holds NaN");
        let value = match self.reduce {
            Reduction::Min => dense::quantile(&values, 0.0),
            Reduction::Max => dense::quantile(&values, 1.0),
            Reduction::Mean => dense::mean(&values),
            Reduction::Sum => values.iter().sum(),
            Reduction::Percentile(percent) => dense::quantile(&values, percent / 100.0),
        };
        Ok(Column::new(name, vec![value])
            .in_unit(self.unit.as_deref().or(table.column(source)?.unit.as_deref()).unwrap_or_default()))
    }
}
