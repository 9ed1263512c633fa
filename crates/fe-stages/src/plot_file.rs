use std::path::Path;

use anyhow::{Context, Result, ensure};
use febio::{Plot, Results};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Row, Task};

/// Reads an FEBio plot file into the tables that `solve` gives: one for each nodal or element variable.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlotFile {
    /// It may hold `{{ column }}`.
    file: String,
    /// Takes the whole states of a file that a crash cut short.
    #[serde(default)]
    partial: bool,
}

impl Kind for PlotFile {
    const NAME: &str = "xplt";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let mut needs = Needs::default();
        template::declare_files("file", std::slice::from_ref(&self.file), &mut needs)?;
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(std::slice::from_ref(&self.file), row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (name, copy) = (template::fill_path(&self.file, task.row())?, task.folder()?.join("plot.xplt"));
        task.files().copy(&name, &copy)?;
        let read = || {
            let (mut plot, mut results) = (Plot::open(&copy)?, Results::new(task, ("time", "")));
            let last = results.add_all(&mut plot)?;
            ensure!(
                self.partial || !plot.cut_short,
                "it is cut short after time {last}; `partial = true` takes the states up to there"
            );
            results.finish(Some(&plot.mesh))
        };
        read().context(name)
    }
}
