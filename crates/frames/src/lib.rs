//! Joins and aggregates, by polars. It is slow to compile, so no other crate names it.

use anyhow::{Result, bail};
use polars::prelude::{AnyValue, Column as Series, DataFrame, DataFrameJoinOps, JoinArgs, JoinType, MaintainOrderJoin};
use tables::{Column, Table, Value};

/// Each row of `left` with the columns of the row of `right` that has the same `key`, in `left`'s order.
pub fn join(left: &Table, right: &Table, key: &str) -> Result<Table> {
    let arguments = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Inner) };
    table(&frame(left)?.join(&frame(right)?, [key], [key], arguments, None)?, &[left, right])
}

/// For each combination of `keys`, in order of first appearance: its number of rows as `count`, and
/// the mean of each of `values`.
pub fn group_means(rows: &Table, keys: &[&str], count: &str, values: &[&str]) -> Result<Table> {
    let rows_frame = frame(rows)?;
    let groups = rows_frame.group_by_stable(keys.iter().copied())?.select(values.iter().copied());
    #[expect(deprecated, reason = "its successor needs the lazy engine, which triples the build")]
    let mut means = groups.mean()?;
    means.set_column_names(&[keys, values].concat())?;
    let sizes: Vec<i64> = groups.get_groups().iter().map(|group| group.len() as i64).collect();
    means.insert_column(keys.len(), Series::new(count.into(), sizes))?;
    table(&means, &[rows])
}

fn frame(table: &Table) -> Result<DataFrame> {
    let series = |column: &Column| {
        let name = column.name.as_str().into();
        match (column.integers(), column.numbers()) {
            (Ok(integers), _) => Series::new(name, integers),
            (_, Ok(numbers)) => Series::new(name, numbers),
            _ if column.is_numeric() => Series::new(name, column.cells().map(|cell| cell.number()).collect::<Vec<_>>()),
            _ => Series::new(
                name,
                column.cells().map(|cell| (cell != Value::Null).then(|| cell.to_string())).collect::<Vec<_>>(),
            ),
        }
    };
    Ok(DataFrame::new(table.rows(), table.columns().iter().map(series).collect())?)
}

/// Units come from the columns of the same name in `sources`.
fn table(frame: &DataFrame, sources: &[&Table]) -> Result<Table> {
    let column = |series: &Series| {
        let cell = |row| match series.get(row)? {
            AnyValue::Null => Ok(Value::Null),
            AnyValue::Int64(value) => Ok(Value::Int(value)),
            AnyValue::Float64(value) => Ok(Value::Float(value)),
            AnyValue::String(value) => Ok(Value::Text(value.to_owned())),
            other => bail!("`{}` became {}", series.name(), other.dtype()),
        };
        let unit =
            sources.iter().find_map(|source| source.column(series.name()).ok()?.unit.clone()).unwrap_or_default();
        Ok(Column::new(series.name().as_str(), (0..series.len()).map(cell).collect::<Result<Vec<_>>>()?).in_unit(&unit))
    };
    Ok(Table::new(frame.columns().iter().map(column).collect::<Result<_>>()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_rows_are_averaged_by_group_with_their_units() {
        let errors = Table::new(vec![
            Column::new("case", vec!["c", "a", "b"]),
            Column::new("mae", vec![5.0_f64, 1.0, 2.0]).in_unit("kPa"),
        ])
        .unwrap();
        let cases =
            Table::new(vec![Column::new("case", vec!["a", "b", "c"]), Column::new("split", vec!["x", "x", "y"])])
                .unwrap();
        let means = group_means(&join(&errors, &cases, "case").unwrap(), &["split"], "cases", &["mae"]).unwrap();
        let expected = [
            Column::new("split", vec!["y", "x"]),
            Column::new("cases", vec![1_i64, 2]),
            Column::new("mae", vec![5.0_f64, 1.5]).in_unit("kPa"),
        ];
        assert_eq!(means.columns(), expected);
    }
}
