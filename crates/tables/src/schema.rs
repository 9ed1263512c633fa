use arrow_schema::DataType;
use serde::Serialize;

/// The columns of a table that a built-in stage writes.
#[derive(Debug, Serialize)]
pub struct Schema {
    pub name: &'static str,
    pub about: &'static str,
    pub columns: &'static [ColumnSchema],
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ColumnSchema {
    pub name: &'static str,
    #[serde(rename = "type")]
    pub kind: Type,
    /// Empty for labels; "1" for a ratio.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub unit: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Int64,
    Float32,
    Float64,
    Text,
}

/// One constant list of schemas, from several.
#[macro_export]
macro_rules! schemas {
    ($($list:expr),+ $(,)?) => {
        &$crate::Schema::joined::<{ 0 $(+ <[&$crate::Schema]>::len($list))+ }>(&[$($list),+])
    };
}

impl Schema {
    pub fn names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    #[doc(hidden)]
    pub const fn joined<const N: usize>(lists: &[&[&'static Self]]) -> [&'static Self; N] {
        let (mut all, mut place, mut list, mut index) = ([lists[0][0]; N], 0, 0, 0);
        while place < N {
            all[place] = lists[list][index];
            place += 1;
            (list, index) = if index + 1 == lists[list].len() { (list + 1, 0) } else { (list, index + 1) };
        }
        all
    }
}

impl Type {
    pub const fn column(self, name: &'static str, unit: &'static str) -> ColumnSchema {
        ColumnSchema { name, kind: self, unit }
    }

    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::Int64 => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Text => DataType::Utf8,
        }
    }
}
