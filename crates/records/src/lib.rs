//! Tables whose rows are structs. One declaration gives the type, its schema, its writer and its reader.

use anyhow::{Context, Result};
use stage::{Artifacts, Task};
pub use tables::{ArrayRef, Schema, Table, Value, schemas};
use tables::{IntoArray, Type};

/// The last sentence of every result table's note, and of every report.
pub const NOT_A_DEVICE: &str = "Research software, not a medical device.";

/// Declares a struct, and the table that holds a list of them. A unit follows its field's type.
///
/// ```text
/// records::record! {
///     #[derive(Clone)]
///     pub struct Peak in "peaks" about "The highest stress of each case" {
///         case: String,
///         stress_kpa: f64 => "kPa",
///     }
/// }
/// ```
#[macro_export]
macro_rules! record {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident in $table:literal about $about:literal {
        $($(#[$field_meta:meta])* $field:ident: $kind:ty $(=> $unit:literal)?),* $(,)?
    }) => {
        $(#[$meta])*
        #[doc = concat!($about, ".")]
        $visibility struct $name { $($(#[$field_meta])* pub $field: $kind),* }

        impl $crate::Record for $name {
            const SCHEMA: $crate::Schema = $crate::Schema {
                name: $table,
                about: $about,
                columns: &[$(<$kind as $crate::Cell>::TYPE.column(stringify!($field), concat!($($unit)?))),*],
            };

            fn arrays(rows: &[Self]) -> Vec<$crate::ArrayRef> {
                vec![$(<$kind as $crate::Cell>::array(rows.iter().map(|row| Some(&row.$field)))),*]
            }

            fn from_table(table: &$crate::Table) -> ::anyhow::Result<Vec<Self>> {
                $(let mut $field = $crate::cells::<$kind>(table, stringify!($field))?.into_iter();)*
                Ok(::std::iter::from_fn(|| Some(Self { $($field: $field.next()?),* })).collect())
            }
        }
    };
}

pub trait Record: Sized {
    const SCHEMA: Schema;

    fn arrays(rows: &[Self]) -> Vec<ArrayRef>;
    fn from_table(table: &Table) -> Result<Vec<Self>>;

    /// With the schema's `about` as its note.
    fn table(rows: &[Self]) -> Result<Table> {
        noted(&Self::SCHEMA, Self::arrays(rows))
    }

    fn write(task: &dyn Task, rows: &[Self]) -> Result<()> {
        Self::write_as(task, &Self::SCHEMA, rows)
    }

    /// As another table that has the same columns.
    fn write_as(task: &dyn Task, schema: &Schema, rows: &[Self]) -> Result<()> {
        task.write_table(schema.name, &noted(schema, Self::arrays(rows))?)
    }

    fn read(outputs: &dyn Artifacts) -> Result<Vec<Self>> {
        Self::from_table(&outputs.table(Self::SCHEMA.name)?)
    }
}

fn noted(schema: &Schema, arrays: Vec<ArrayRef>) -> Result<Table> {
    let mut table = Table::of(schema, arrays)?;
    table.note = Some(format!("{}. {NOT_A_DEVICE}", schema.about));
    Ok(table)
}

/// The type of a field.
pub trait Cell: Sized {
    const TYPE: Type;

    fn array<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        Self: 'a;
    fn from_value(value: &Value) -> Option<Self>;
}

/// A column, whole.
pub fn cells<T: Cell>(table: &Table, column: &str) -> Result<Vec<T>> {
    let cell = |(row, value): (usize, Value)| {
        T::from_value(&value).with_context(|| format!("row {}: `{column}` cannot be `{value}`", row + 1))
    };
    table.column(column)?.cells().enumerate().map(cell).collect()
}

macro_rules! cell {
    ($kind:ty, $column:ident, $store:expr, $load:expr) => {
        impl Cell for $kind {
            const TYPE: Type = Type::$column;

            fn array<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
                cells.map(|cell| cell.and_then($store)).collect::<Vec<_>>().into_array()
            }

            fn from_value(value: &Value) -> Option<Self> {
                $load(value)
            }
        }
    };
}

cell!(String, Text, |cell| Some(cell.clone()), |value: &Value| Some(value.to_string()));
cell!(f64, Float64, |&cell| (!cell.is_nan()).then_some(cell), float);
cell!(f32, Float32, |&cell| (!cell.is_nan()).then_some(cell), |value| Some(float(value)? as f32));
cell!(usize, Int64, |&cell| Some(cell as i64), |value: &Value| Some(value.number().filter(|&x| x >= 0.0)? as usize));
cell!(bool, Int64, |&cell| Some(i64::from(cell)), |value: &Value| Some(value.number()? != 0.0));

/// NaN is stored as an empty cell.
fn float(value: &Value) -> Option<f64> {
    if *value == Value::Null { Some(f64::NAN) } else { value.number() }
}

impl<T: Cell> Cell for Option<T> {
    const TYPE: Type = T::TYPE;

    fn array<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        T: 'a,
    {
        T::array(cells.map(|cell| cell?.as_ref()))
    }

    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    record! {
        #[derive(Debug, PartialEq)]
        struct Peak in "peaks" about "Peaks" { case: String, stress_kpa: Option<f64> => "kPa", solved: bool, steps: usize }
    }

    #[test]
    fn rows_come_back_from_parquet_as_they_were() {
        let rows = [
            Peak { case: "007".into(), stress_kpa: Some(0.1), solved: true, steps: 3 },
            Peak { case: String::new(), stress_kpa: None, solved: false, steps: 0 },
        ];
        let bytes = Peak::table(&rows).unwrap().to_parquet().unwrap();
        let table = tables::read("peaks.parquet", bytes.into(), &Default::default()).unwrap();
        assert_eq!(table.column("stress_kpa").unwrap().unit.as_deref(), Some("kPa"));
        assert_eq!(Peak::from_table(&table).unwrap(), rows);
    }
}
