use std::io::Write;

use anyhow::Result;
use engine::{DefinitionError, Link, Origin};

use crate::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(add = crate::completion::stages())]
    stage: String,
    /// Also follow this case through each stage that has it
    #[arg(long)]
    case: Option<String>,
    /// A number from `pipeline runs` [default: the last that gave the stage a result]
    #[arg(long)]
    run: Option<i64>,
    /// Print JSON, with whole digests
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { stage, case, run, json }: Arguments, out: &mut impl Write) -> Result<()> {
    let store = super::history()?;
    let run = match run {
        None => super::latest(&store, &stage, |stage| stage.counts.ran + stage.counts.cached > 0)?.run,
        Some(id) => {
            store.runs().flatten().find(|run| run.id == id && run.stages.contains_key(&stage)).ok_or_else(|| {
                DefinitionError::new(format!("no run {id} has the stage `{stage}`")).hint("`pipeline runs` lists them")
            })?
        }
    };
    let origins = engine::lineage(&store, &run, &[stage], case.as_deref())?;
    if let Some(case) = case.filter(|_| origins.iter().flat_map(|origin| &origin.task).all(|task| task.case.is_none()))
    {
        return Err(DefinitionError::new(format!("no stage behind it has a result for the case `{case}`")).into());
    }
    if json {
        let (version, profile, settings) = (&run.version, &run.profile, &run.settings);
        let all = serde_json::json!({ "run": run.id, "version": version, "profile": profile, "set": settings, "stages": origins });
        return Ok(writeln!(out, "{all}")?);
    }
    let version = run.version.map(|version| format!(", pipeline {version}")).unwrap_or_default();
    let profile = run.profile.map(|profile| format!(", profile {profile}")).unwrap_or_default();
    writeln!(out, "Run {}{profile}{version}", run.id)?;
    origins.iter().try_for_each(|origin| Ok(writeln!(out, "\n{}", words::printable(&lines(origin).join("\n  ")))?))
}

fn lines(Origin { stage, tasks, reads, recipe, task }: &Origin) -> Vec<String> {
    let mut lines = vec![format!("{stage}, {}", words::counted(*tasks, "task"))];
    lines.extend(reads.iter().map(|read| match read.link {
        Link::Rows => format!("runs over {}", read.stage),
        Link::Gather => format!("gathers {}", read.stage),
        Link::Whole | Link::SameRow => format!("reads {}", read.stage),
    }));
    let line = |(name, value): (&String, &String)| match name.split(' ').next() {
        Some("input") => None,
        Some("code" | "file" | "environment") => Some(format!("{name}: {value:.12}")),
        _ => Some(format!("{name}: {value}")),
    };
    lines.extend(recipe.iter().filter_map(line));
    if let Some(task) = task {
        let case = task.case.as_ref().map(|case| format!("case {case}: ")).unwrap_or_default();
        let outputs = task.outputs.iter().map(|(name, digest)| format!("wrote {name}: {digest:.12}"));
        lines.extend(task.ingredients.iter().filter_map(line).chain(outputs).map(|line| format!("{case}{line}")));
    }
    lines
}
