//! From `workflows.toml` and `pipelines/*.toml` to a checked graph of stages.

mod cache;
mod documents;
mod error;
mod graph;
mod node;
mod project;
mod publication;
mod schema;
mod settings;
mod slurm;

pub use error::DefinitionError;
pub use graph::{Edge, Graph, Stage, StageId};
pub use node::Node;
pub use project::{Overrides, Project};
pub use publication::Publication;
pub use schema::{is_common_setting, pipeline_schema, workflows_schema};
pub use slurm::SlurmSettings;
