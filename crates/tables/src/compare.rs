//! How two tables differ, cell by cell.

use crate::{Table, Value};

#[derive(Debug, PartialEq)]
pub enum Difference {
    Rows {
        before: usize,
        after: usize,
    },
    ColumnAdded(String),
    ColumnRemoved(String),
    Unit {
        column: String,
        before: Option<String>,
        after: Option<String>,
    },
    /// `row` is the changed cell that moved furthest, or the first where they are not numbers.
    Cells {
        column: String,
        count: usize,
        row: usize,
        before: Value,
        after: Value,
    },
}

/// Rows are matched by their place, as far as both tables go.
pub fn compare(before: &Table, after: &Table) -> Vec<Difference> {
    let mut differences = vec![];
    if before.rows() != after.rows() {
        differences.push(Difference::Rows { before: before.rows(), after: after.rows() });
    }
    let removed = before.names().filter(|name| !after.names().any(|other| other == *name));
    differences.extend(removed.map(|name| Difference::ColumnRemoved(name.to_owned())));
    for new in after.columns() {
        let column = new.name.clone();
        let Some(old) = before.columns().iter().find(|old| old.name == column) else {
            differences.push(Difference::ColumnAdded(column));
            continue;
        };
        if old.unit != new.unit {
            differences.push(Difference::Unit {
                column: column.clone(),
                before: old.unit.clone(),
                after: new.unit.clone(),
            });
        }
        let (mut count, mut furthest) = (0, None::<(f64, usize)>);
        for (row, (a, b)) in old.cells().zip(new.cells()).enumerate() {
            let distance = match (a.number(), b.number()) {
                (Some(x), Some(y)) if x.is_nan() && y.is_nan() => continue,
                (Some(x), Some(y)) => (x - y).abs(),
                _ => f64::INFINITY,
            };
            if a.canonical() != b.canonical() {
                count += 1;
                furthest = furthest.filter(|(most, _)| *most >= distance).or(Some((distance, row)));
            }
        }
        if let Some((_, row)) = furthest {
            differences.push(Difference::Cells { column, count, row, before: old.cell(row), after: new.cell(row) });
        }
    }
    differences
}
