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
