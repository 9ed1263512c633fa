//! States as tables, written as they come, whichever solver made them.

use std::fs::File;
use std::io::{BufRead, BufWriter};
use std::path::PathBuf;

use anyhow::{Context, Result};
use mesh::{Field, Mesh};
use stage::Task;
use tables::TableWriter;

use crate::Plot;

/// The variables at one time.
pub struct State {
    pub time: f64,
    pub fields: Vec<Field>,
}

/// One table for each variable.
pub struct Results<'a> {
    task: &'a dyn Task,
    /// The name and unit of the first column.
    clock: (&'a str, &'a str),
    tables: Vec<(String, PathBuf, TableWriter<BufWriter<File>>)>,
}

impl<'a> Results<'a> {
    pub fn new(task: &'a dyn Task, clock: (&'a str, &'a str)) -> Self {
        Self { task, clock, tables: vec![] }
    }

    pub fn add(&mut self, state: State) -> Result<()> {
        for field in state.fields {
            let table = field.table((self.clock.0, self.clock.1, state.time))?;
            match self.tables.iter_mut().find(|(name, ..)| *name == field.name) {
                Some((.., writer)) => writer.append(&table)?,
                None => {
                    let path = self.task.folder()?.join(format!(".pipeline-table-{}", self.tables.len()));
                    let writer = TableWriter::new(&table, BufWriter::new(File::create(&path)?))?;
                    self.tables.push((field.name, path, writer));
                }
            }
        }
        Ok(())
    }

    /// Returns the time of the last state.
    pub fn add_all(&mut self, plot: &mut Plot<impl BufRead>) -> Result<f64> {
        let mut last = None;
        while let Some(state) = plot.next_state()? {
            last = Some(state.time);
            self.add(state)?;
        }
        last.context("it holds no solved state")
    }

    /// Makes them the task's outputs, with the mesh's own tables after them.
    pub fn finish(self, mesh: Option<&Mesh>) -> Result<()> {
        for (name, path, writer) in self.tables {
            writer.finish()?.into_inner()?;
            self.task.keep(&format!("{name}.parquet"), &path)?;
            std::fs::remove_file(path)?;
        }
        mesh.map(|mesh| mesh.tables(""))
            .transpose()?
            .iter()
            .flatten()
            .try_for_each(|(name, table)| self.task.write_table(name, table))
    }
}
