//! Arrow tables whose columns carry units, and the files that hold them.

mod compare;
mod delimited;
mod error;
mod names;
mod number;
mod parquet;
mod render;
mod schema;
mod sheet;
mod stack;
mod table;
mod value;
mod workbook;

pub use self::parquet::TableWriter;
pub use arrow_array::ArrayRef;
pub use compare::{Difference, compare};
pub use error::{TableError, nearest};
pub use names::{find_name, folded};
pub use number::Decimal;
pub use schema::{ColumnSchema, Schema, Type};
pub use sheet::ReadOptions;
pub use table::{Column, IntoArray, Table};
pub use value::Value;

use bytes::Bytes;

/// The name of the table that a file holds, if its ending says that it holds one.
pub fn table_name(file: &str) -> Option<&str> {
    let (stem, ending) = file.rsplit_once('.')?;
    ["parquet", "csv", "tsv", "xlsx"].iter().any(|known| ending.eq_ignore_ascii_case(known)).then_some(stem)
}

/// Reads Parquet, a workbook or delimited text, by the ending of `file`.
pub fn read(file: &str, bytes: Bytes, options: &ReadOptions) -> Result<Table, TableError> {
    let ending = file.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
    let table = match ending.as_deref() {
        Some("parquet" | "pq") => Table::from_parquet(bytes),
        Some("xlsx" | "xlsm" | "xls" | "ods") => {
            workbook::read(bytes, options).and_then(|sheet| sheet.into_table(options))
        }
        _ => delimited::read(&bytes, options).and_then(|sheet| sheet.into_table(options)),
    };
    table.map_err(|cause| TableError::InFile { file: file.to_owned(), cause: Box::new(cause) })
}
