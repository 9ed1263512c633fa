//! From `workflows.toml` and `pipelines/*.toml` to a checked graph of stages.

mod error;
mod graph;
mod node;
mod project;
mod schema;
mod settings;

pub use error::DefinitionError;
pub use graph::{Edge, Graph, Link, Stage, StageId};
pub use node::Node;
pub use project::{Overrides, Project};
pub use schema::{pipeline_schema, workflows_schema};
