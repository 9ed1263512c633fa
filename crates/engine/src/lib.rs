//! Reads a project's definitions, works out which tasks its cache lacks, and runs them.

mod artifacts;
mod definition;
mod files;
mod inspect;
mod key;
mod kinds;
mod run;
mod tools;

pub use artifacts::Outputs;
pub use definition::{
    DefinitionError, Edge, Graph, Link, Overrides, Project, Stage, StageId, pipeline_schema, workflows_schema,
};
pub use inspect::{Change, Explanation, StageDiff, StageResults, Verdict, diff, explain};
pub use kinds::Kinds;
pub use run::{
    Event, Exported, Failure, Handover, LogWriter, Observer, Options, Report, RunError, Status, live_logs, machine, run,
};
pub use tools::Toolbox;
