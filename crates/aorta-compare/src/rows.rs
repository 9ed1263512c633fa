//! Tables that are built a row at a time.

use anyhow::Result;
use tables::{IntoArray, Schema, Table, Type, Value};

pub const NOT_A_DEVICE: &str = "Research software, not a medical device.";

/// A row of cells, each from anything that is a [`Cell`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::rows::Cell::cell($cell)),*] };
}
pub(crate) use row;

pub trait Cell {
    fn cell(self) -> Value;
}

impl Cell for f64 {
    fn cell(self) -> Value {
        if self.is_nan() { Value::Null } else { Value::Float(self) }
    }
}

impl Cell for usize {
    fn cell(self) -> Value {
        Value::Int(self as i64)
    }
}

impl Cell for &str {
    fn cell(self) -> Value {
        Value::Text(self.to_owned())
    }
}

impl<T: Cell> Cell for Option<T> {
    fn cell(self) -> Value {
        self.map_or(Value::Null, T::cell)
    }
}

/// With the schema's `about` as its note.
pub fn table(schema: &Schema, rows: &[Vec<Value>]) -> Result<Table> {
    let array = |(index, column): (usize, &tables::ColumnSchema)| {
        let cells = rows.iter().map(|row| Some(&row[index]).filter(|cell| **cell != Value::Null));
        match column.kind {
            Type::Text => cells.map(|cell| cell.map(Value::to_string)).collect::<Vec<_>>().into_array(),
            Type::Int64 => cells.map(|cell| Some(cell?.number()? as i64)).collect::<Vec<_>>().into_array(),
            Type::Float32 => cells.map(|cell| Some(cell?.number()? as f32)).collect::<Vec<_>>().into_array(),
            Type::Float64 => cells.map(|cell| cell?.number()).collect::<Vec<_>>().into_array(),
        }
    };
    let mut table = Table::of(schema, schema.columns.iter().enumerate().map(array))?;
    table.note = Some(format!("{}. {NOT_A_DEVICE}", schema.about));
    Ok(table)
}
