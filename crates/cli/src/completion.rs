//! What the shell offers for a name that belongs to the project.

use clap_complete::{ArgValueCandidates, CompletionCandidate};
use engine::{Overrides, Project};

/// Set by the shell's script, to ask for completions in place of running a command.
pub const VARIABLE: &str = "PIPELINE_COMPLETE";

pub fn targets() -> ArgValueCandidates {
    of_project(|project| project.workflows().chain(project.graph.names()).collect())
}

pub fn stages() -> ArgValueCandidates {
    of_project(|project| project.graph.names().collect())
}

pub fn profiles() -> ArgValueCandidates {
    of_project(|project| project.profiles().collect())
}

pub fn kinds() -> ArgValueCandidates {
    ArgValueCandidates::new(|| crate::kinds::all().names().map(CompletionCandidate::new).collect())
}

/// Outside a project, or in one whose definitions are broken, there are none.
fn of_project(names: fn(&Project) -> Vec<&str>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let load =
            || anyhow::Ok(Project::load(&crate::commands::root()?, &crate::kinds::all(), &Overrides::default())?);
        load().iter().flat_map(names).map(CompletionCandidate::new).collect()
    })
}
