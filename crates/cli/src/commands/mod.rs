//! One module for each subcommand.

pub mod diff;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod graph;
pub mod init;
pub mod logs;
pub mod run;
pub mod runs;
pub mod schemas;
pub mod show;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use engine::{DefinitionError, Overrides, Project, StageResults};
use store::{StageRun, Store};

/// Which definitions to use.
#[derive(clap::Args)]
pub struct Definitions {
    /// A profile of workflows.toml
    #[arg(short, long, env = "PIPELINE_PROFILE")]
    profile: Option<String>,
    /// Change one setting, as in sweep.cases.samples=16
    #[arg(long, value_name = "STAGE.SETTING=VALUE")]
    set: Vec<String>,
}

impl Definitions {
    fn load(self) -> Result<Project> {
        Ok(Project::load(&root()?, &crate::kinds::all(), &Overrides { profile: self.profile, settings: self.set })?)
    }
}

fn root() -> Result<PathBuf> {
    Ok(Project::find_root(&std::env::current_dir()?)?)
}

/// History is read without the definitions, which may be broken or have moved on.
fn history() -> Result<Store> {
    Ok(Project::open_store(&root()?)?)
}

/// From the newest run of `stage` that satisfies `wanted`.
fn latest<'a>(store: &'a Store, stage: &str, wanted: impl Fn(&StageRun) -> bool) -> Result<StageResults<'a>> {
    if let Some(results) = StageResults::latest(store, stage, wanted)? {
        return Ok(results);
    }
    let mut known = BTreeSet::new();
    for run in store.runs() {
        known.extend(run?.stages.into_keys());
    }
    let project = Project::load(&root()?, &crate::kinds::all(), &Overrides::default());
    known.extend(project.iter().flat_map(|project| project.graph.names()).map(str::to_owned));
    Err(match known.contains(stage) {
        true => {
            anyhow::anyhow!("`{stage}` has no result yet from a run that has ended; `pipeline run {stage}` makes one")
        }
        false => DefinitionError::new(format!("there is no stage `{stage}`"))
            .suggest(stage, known.iter().map(String::as_str))
            .into(),
    })
}
