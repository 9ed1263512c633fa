//! Tables one below another.

use std::collections::HashMap;

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;

use crate::{Column, IntoArray, Table, TableError};

impl Table {
    /// Columns are matched by name, take a type that holds every part, and are empty where a part
    /// lacks them. Their units must agree.
    pub fn stack(parts: &[Table]) -> Result<Table, TableError> {
        let mut places = HashMap::new();
        let mut found: Vec<Vec<(usize, &Column)>> = vec![];
        for (part, table) in parts.iter().enumerate() {
            for column in table.columns() {
                let place = *places.entry(&column.name).or_insert(found.len());
                found.resize(found.len().max(place + 1), vec![]);
                found[place].push((part, column));
            }
        }
        let mut table = Table::new(found.iter().map(|pieces| join(parts, pieces)).collect::<Result<_, _>>()?)?;
        table.note = parts.first().and_then(|part| part.note.clone());
        Ok(table)
    }
}

fn join(parts: &[Table], pieces: &[(usize, &Column)]) -> Result<Column, TableError> {
    let first = pieces[0].1;
    if let Some((_, other)) = pieces.iter().find(|(_, column)| column.unit != first.unit) {
        let [a, b] = [first, other].map(|column| column.unit.as_deref().unwrap_or("no unit"));
        return Err(TableError::Invalid(format!("`{}` is in {a} in one table and in {b} in another", first.name)));
    }
    let filled = pieces.iter().map(|(_, column)| &column.values).filter(|values| values.null_count() < values.len());
    let wider = |a: DataType, b: DataType| match (a == b, a.is_numeric() && b.is_numeric()) {
        (true, _) => a,
        (false, true) => DataType::Float64,
        (false, false) => DataType::Utf8,
    };
    let kind =
        filled.map(|values| values.data_type().clone()).reduce(wider).unwrap_or(first.values.data_type().clone());
    let mut pieces = pieces.iter().peekable();
    let mut arrays: Vec<ArrayRef> = vec![];
    for (part, table) in parts.iter().enumerate() {
        arrays.push(match pieces.next_if(|(owner, _)| *owner == part) {
            Some((_, column)) => arrow_cast::cast(&column.values, &kind)?,
            None => new_null_array(&kind, table.rows()),
        });
    }
    let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
    Ok(Column { values: arrow_select::concat::concat(&arrays)?.into_array(), ..first.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_widen_and_missing_columns_are_empty() {
        let whole = Table::new(vec![Column::new("x", vec![160_i64])]).unwrap();
        let more = Table::new(vec![Column::new("note", vec!["thin"]), Column::new("x", vec![1.5_f64])]).unwrap();
        let expected = vec![Column::new("x", vec![160.0_f64, 1.5]), Column::new("note", vec![None, Some("thin")])];
        assert_eq!(Table::stack(&[whole, more]).unwrap().columns(), expected);
    }

    #[test]
    fn units_must_agree() {
        let part = |unit| Table::new(vec![Column::new("p", vec![1.0_f64]).in_unit(unit)]).unwrap();
        let error = Table::stack(&[part("kPa"), part("MPa")]).unwrap_err();
        assert_eq!(error.to_string(), "`p` is in kPa in one table and in MPa in another");
    }
}
