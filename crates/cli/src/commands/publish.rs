use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use engine::{DefinitionError, Options, Publisher};

use super::Definitions;
use super::run::{Resources, execute};
use crate::words;

const LINES_SHOWN: usize = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// Tables under [publish] in workflows.toml [default: all]
    #[arg(value_name = "TABLE")]
    names: Vec<String>,
    /// Write nothing, and fail if a table has moved beyond its tolerances
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    resources: Resources,
}

pub fn run(Arguments { names, check, definitions, resources }: Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let project = definitions.load()?;
    if !project.settings.is_empty() {
        let error = DefinitionError::new("published tables must follow from the project's files, so --set is refused");
        return Err(error.hint("put the settings in a profile").into());
    }
    let mut tables = project.publications()?;
    if let Some(name) = names.iter().find(|name| !tables.contains_key(*name)) {
        let error = DefinitionError::new(format!("there is no published table `{name}`"));
        return Err(error.suggest(name, tables.keys().map(String::as_str)).into());
    }
    tables.retain(|name, table| (names.is_empty() || names.contains(name)) && (!check || table.stage.is_some()));
    if tables.is_empty() {
        let error = DefinitionError::new(format!("there is no table to {}", if check { "check" } else { "publish" }));
        return Err(error.hint("add [publish.NAME] with a `stage` to workflows.toml").into());
    }
    // Tables of cost read only records, so their stages are no targets: those would be exported and never evicted.
    let mut targets: Vec<String> = tables.values().filter_map(|table| table.stage.clone()).collect();
    let reached = project.graph.upstream(&project.targets(&targets)?);
    let costed = tables.values().flat_map(|table| table.stages());
    targets.extend(costed.filter(|stage| project.graph.find(stage).is_none_or(|id| !reached.contains(&id))).cloned());
    targets.sort();
    targets.dedup();
    let report = execute(&project, &Options { targets, ..resources.options()? })?;
    if !report.run.succeeded {
        return Ok(super::run::exit_code(&report));
    }

    let store = super::history()?;
    let publisher = Publisher { project: &project, store: &store, run: &report.run };
    let summary = format!("{} in {}/", words::counted(tables.len(), "table"), publisher.folder());
    if !check {
        tables.iter().try_for_each(|(name, table)| publisher.write(name, table))?;
        writeln!(out, "Published {summary}")?;
        return Ok(ExitCode::SUCCESS);
    }
    let differences =
        tables.iter().map(|(name, table)| publisher.check(name, table)).collect::<Result<Vec<_>>>()?.concat();
    differences.iter().take(LINES_SHOWN).try_for_each(|line| writeln!(out, "{}", words::printable(line)))?;
    match differences.len() {
        0 => writeln!(out, "Checked {summary}: all hold")?,
        count => writeln!(
            out,
            "Checked {summary}: {}. If they are meant, run `pipeline publish`",
            words::counted(count, "difference")
        )?,
    }
    Ok(ExitCode::from(u8::from(!differences.is_empty())))
}
