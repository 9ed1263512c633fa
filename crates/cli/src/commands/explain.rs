use std::io::Write;

use anyhow::Result;
use engine::{Explanation, Verdict};

use super::Definitions;
use crate::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "WORKFLOW-or-STAGE", add = crate::completion::targets())]
    targets: Vec<String>,
    #[command(flatten)]
    definitions: Definitions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    for Explanation { stage, verdict, changes } in engine::explain(&arguments.definitions.load()?, &arguments.targets)?
    {
        // What to say where no ingredient differs from the run before.
        let (headline, otherwise) = match verdict {
            Verdict::WillRun { tasks, of, waiting, crashed_before } => {
                let cause = if crashed_before {
                    "it failed last time, and a failure is never cached"
                } else {
                    "its result is not in the cache"
                };
                let more =
                    if waiting > 0 { format!(", and {waiting} more wait for their inputs") } else { String::new() };
                (format!("will run {tasks} of {}{more}", words::counted(of, "task")), Some(cause))
            }
            Verdict::Waits { on } => {
                (format!("waits for {}, and runs only where that changes its inputs", on.join(" and ")), None)
            }
            Verdict::Cannot { cause } => (format!("cannot run: {cause}"), None),
            Verdict::Ran { run, tasks, forced } => {
                let cause = if forced { "it was forced" } else { "its result was not in the cache" };
                (format!("is cached; run {run} ran {}", words::counted(tasks, "task")), Some(cause))
            }
            Verdict::Cached => ("is cached".to_owned(), None),
        };
        let reasons: Vec<String> = match changes {
            None => otherwise.map(|_| "there was no earlier run of it".to_owned()).into_iter().collect(),
            Some(changes) if changes.is_empty() => otherwise.map(str::to_owned).into_iter().collect(),
            Some(changes) => changes.iter().map(ToString::to_string).collect(),
        };
        writeln!(out, "{stage} {}", words::printable(&headline))?;
        reasons.iter().try_for_each(|reason| writeln!(out, "  {}", words::printable(reason)))?;
    }
    Ok(())
}
