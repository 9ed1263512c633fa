use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task, project_path};
use tables::{Decimal, ReadOptions};

/// A table from a CSV, TSV, Parquet or Excel file. Its table is `cases`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableFile {
    /// A file of the project.
    file: String,
    /// Needed where several sheets of a workbook hold cells.
    sheet: Option<String>,
    /// The line with the columns' names, counted from 1. It is found if not given.
    header_line: Option<u64>,
    /// Between cells. It is found if not given.
    separator: Option<char>,
    /// The mark before a number's fraction. It is found if not given.
    decimal: Option<Decimal>,
    /// Columns that stay text even if they look like numbers.
    #[serde(default)]
    text: Vec<String>,
}

impl Kind for TableFile {
    const NAME: &str = "table";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Ok(Needs { files: vec![Needs::file("file", &self.file)?], instant: true, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let file = project_path(&self.file)?;
        let options = ReadOptions {
            sheet: self.sheet.clone(),
            header_line: self.header_line,
            separator: self.separator,
            decimal: self.decimal,
            text: self.text.clone(),
            typed_by_hand: true,
        };
        task.write_table("cases", &tables::read(&file, task.files().read(&file)?, &options)?)
    }
}
