use std::io::Write;

use anyhow::Result;
use engine::{Edge, Link};

use super::Definitions;

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: every stage]
    #[arg(value_name = "WORKFLOW-or-STAGE", add = crate::completion::targets())]
    targets: Vec<String>,
    #[command(flatten)]
    definitions: Definitions,
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// For Graphviz
    Dot,
    Mermaid,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let project = arguments.definitions.load()?;
    let graph = &project.graph;
    let ids = if arguments.targets.is_empty() {
        graph.ids().collect()
    } else {
        graph.upstream(&project.targets(&arguments.targets)?)
    };
    let verb = |edge: &Edge| match edge.link {
        Link::Rows => "for each of",
        Link::Whole | Link::SameRow => "reads",
        Link::Gather => "gathers",
    };
    let (opening, closing) = match arguments.format {
        Format::Text => ("", ""),
        Format::Dot => ("digraph {\n  node [shape=box];\n", "}\n"),
        Format::Mermaid => ("flowchart TD\n", ""),
    };
    write!(out, "{opening}")?;
    for (place, &id) in ids.iter().enumerate() {
        let (name, kind) = (&graph[id].name, graph[id].kind_name());
        match arguments.format {
            Format::Text => writeln!(out, "{name} ({kind})")?,
            Format::Dot => writeln!(out, "  \"{name}\" [label=\"{name}\\n{kind}\"];")?,
            Format::Mermaid => writeln!(out, "  s{place}[\"{name} ({kind})\"]")?,
        }
        for edge in &graph[id].edges {
            let (from, verb) = (&graph[edge.from].name, verb(edge));
            match arguments.format {
                Format::Text => writeln!(out, "  {verb} {from}")?,
                Format::Dot => writeln!(
                    out,
                    "  \"{from}\" -> \"{name}\" [style={}];",
                    if edge.link == Link::Rows { "dashed" } else { "solid" }
                )?,
                Format::Mermaid => writeln!(
                    out,
                    "  s{} {} s{place}",
                    ids.partition_point(|&other| other < edge.from),
                    if edge.link == Link::Rows { "-.->" } else { "-->" }
                )?,
            }
        }
    }
    Ok(write!(out, "{closing}")?)
}
