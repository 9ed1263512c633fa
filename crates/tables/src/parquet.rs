//! Parquet, with each column's unit in its field's metadata.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterProperties;

use crate::{Column, Table, TableError};

const UNIT: &str = "unit";
const NOTE: &str = "note";

/// Writes tables with the same columns, one below another, without keeping them all in memory.
pub struct TableWriter<W: Write + Send> {
    schema: Arc<Schema>,
    writer: ArrowWriter<W>,
}

impl<W: Write + Send> TableWriter<W> {
    pub fn new(first: &Table, out: W) -> Result<Self, TableError> {
        let entry = |key: &str, value: &Option<String>| -> HashMap<String, String> {
            value.iter().map(|value| (key.to_owned(), value.clone())).collect()
        };
        let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        let mut fields = vec![];
        for column in first.columns() {
            let kind = column.values.data_type();
            let field = Field::new(&column.name, kind.clone(), column.values.null_count() > 0);
            fields.push(field.with_metadata(entry(UNIT, &column.unit)));
            if kind.is_numeric() {
                let encoding =
                    if kind.is_floating() { Encoding::BYTE_STREAM_SPLIT } else { Encoding::DELTA_BINARY_PACKED };
                properties = properties
                    .set_column_dictionary_enabled(column.name.as_str().into(), false)
                    .set_column_encoding(column.name.as_str().into(), encoding);
            }
        }
        let schema = Arc::new(Schema::new(fields).with_metadata(entry(NOTE, &first.note)));
        let mut writer = Self { writer: ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?, schema };
        writer.append(first)?;
        Ok(writer)
    }

    pub fn append(&mut self, table: &Table) -> Result<(), TableError> {
        if table.rows() > 0 {
            let arrays = table.columns().iter().map(|column| column.values.clone()).collect();
            self.writer.write(&RecordBatch::try_new(self.schema.clone(), arrays)?)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W, TableError> {
        Ok(self.writer.into_inner()?)
    }
}

impl Table {
    /// Equal tables give equal bytes.
    pub fn to_parquet(&self) -> Result<Vec<u8>, TableError> {
        TableWriter::new(self, vec![])?.finish()
    }

    /// Other programs' types become the nearest of ours: dates and categories become text.
    pub fn from_parquet(bytes: Bytes) -> Result<Self, TableError> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
        let note = builder.schema().metadata().get(NOTE).cloned();
        let reader = builder.with_batch_size(1 << 20).build()?;
        let schema = reader.schema();
        let batch = arrow_select::concat::concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?;
        let mut columns = vec![];
        for (field, values) in schema.fields().iter().zip(batch.columns()) {
            let unusable =
                || TableError::Invalid(format!("`{}` holds {}, not numbers or text", field.name(), field.data_type()));
            let kind = own_type(field.data_type()).ok_or_else(unusable)?;
            let options = arrow_cast::CastOptions { safe: false, ..Default::default() };
            let values = arrow_cast::cast_with_options(values, &kind, &options)?;
            columns.push(Column { name: field.name().clone(), unit: field.metadata().get(UNIT).cloned(), values });
        }
        let mut table = Self::new(columns)?;
        table.note = note;
        Ok(table)
    }
}

fn own_type(kind: &DataType) -> Option<DataType> {
    match kind {
        DataType::Dictionary(_, values) => own_type(values),
        DataType::Boolean | DataType::Float32 => Some(kind.clone()),
        _ if kind.is_integer() => Some(DataType::Int64),
        _ if kind.is_numeric() => Some(DataType::Float64),
        _ if kind.is_nested() => None,
        _ => Some(DataType::Utf8),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_notes_and_gaps_survive() {
        let mut table = Table::new(vec![
            Column::new("case", vec![Some("a"), None]),
            Column::new("stress", vec![1.5_f32, -2.0]).in_unit("kPa"),
            Column::new("node", vec![1_i64, i64::MAX]),
        ])
        .unwrap();
        table.note = Some("rough".into());
        assert_eq!(Table::from_parquet(table.to_parquet().unwrap().into()).unwrap(), table);
    }
}
