//! The table that a stage runs over.

use std::collections::HashSet;

use anyhow::Result;
use stage::Artifacts;
use store::{Digest, Store};
use tables::{Table, Value};

use crate::Outputs;

const ROW_LIMIT: usize = 10_000_000;

pub struct Rows {
    pub table: Table,
    /// What people call each row: its `case`, `id` or `name` if those are distinct, else its number.
    pub labels: Vec<String>,
    /// Of the file that holds it.
    pub digest: Digest,
    /// What it was loaded by: its task's key, and its name.
    pub source: (Digest, Option<String>),
}

impl Rows {
    pub fn load(store: &Store, key: Digest, name: Option<&str>) -> Result<Self> {
        let outputs = Outputs::load(store, key)?;
        let artifacts: &dyn Artifacts = &outputs;
        let (file, table) = (artifacts.table_file(name)?, artifacts.table_or_first(name)?);
        anyhow::ensure!(
            table.rows() <= ROW_LIMIT,
            "it has {} rows; a stage is limited to {ROW_LIMIT} tasks",
            table.rows()
        );
        let named = ["case", "id", "name"].iter().find_map(|name| {
            let cells = table.column(name).ok()?.cells();
            let labels: Vec<String> = cells.map(|cell| Value::canonical(cell).to_string()).collect();
            let mut seen = HashSet::with_capacity(labels.len());
            labels.iter().all(|label| (1..=60).contains(&label.len()) && seen.insert(label)).then_some(())?;
            Some(labels)
        });
        let labels = named.unwrap_or_else(|| (1..=table.rows()).map(|number| number.to_string()).collect());
        Ok(Self { digest: outputs.files.get(file)?.digest, table, labels, source: (key, name.map(str::to_owned)) })
    }
}
