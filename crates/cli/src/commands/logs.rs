use std::io::Write;

use anyhow::Result;
use engine::DefinitionError;
use store::Outcome;

use crate::words;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(add = crate::completion::stages())]
    stage: String,
    /// [default: every case]
    case: Option<String>,
    /// Only tasks that failed or diverged
    #[arg(long)]
    failed: bool,
}

pub fn run(Arguments { stage, case, failed }: Arguments, out: &mut impl Write) -> Result<()> {
    let store = super::history()?;
    let mut live = engine::live_logs(&store, &stage);
    live.retain(|(name, _)| !failed && case.as_ref().is_none_or(|case| stage::file_name(case) == *name));
    for (name, path) in &live {
        writeln!(out, "== {}: not finished", words::task(&stage, Some(name.as_str()).filter(|name| !name.is_empty())))?;
        // It may have finished just now.
        out.write_all(&std::fs::read(path).unwrap_or_default())?;
    }
    if !live.is_empty() {
        return Ok(());
    }
    let results = super::latest(&store, &stage, |_| true)?;
    let tasks: Vec<_> = results.manifest.tasks.iter().filter(|task| case.is_none() || task.case == case).collect();
    if let (Some(case), true) = (&case, tasks.is_empty()) {
        return Err(DefinitionError::new(format!("`{stage}` has no case `{case}`")).into());
    }
    for task in tasks {
        let Some(record) = store.outcome_of(task)?.filter(|record| !failed || record.outcome != Outcome::Done) else {
            continue;
        };
        let verdict = match &record.outcome {
            Outcome::Done => "done".to_owned(),
            Outcome::Diverged(cause) => format!("diverged: {cause}"),
            Outcome::Failed(cause) => format!("failed: {}", cause.lines().next().unwrap_or_default()),
        };
        writeln!(
            out,
            "== {} after {}, {}",
            words::task(&stage, task.case.as_deref()),
            words::duration(record.seconds),
            words::printable(&verdict)
        )?;
        record.log.map(|log| anyhow::Ok(out.write_all(&store.read(log)?)?)).transpose()?;
    }
    Ok(())
}
