use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use engine::{DefinitionError, Project, Report};
use store::Run;

/// In the project.
const PAGE: &str = "out/report.html";

#[derive(clap::Args)]
pub struct Arguments {
    /// Its number in `pipeline runs` [default: the latest]
    run: Option<i64>,
    /// An assessed case, by its name or its file
    #[arg(long, conflicts_with = "run", requires = "output")]
    case: Option<String>,
    /// [default: out/report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Unlike a run's own report, this downloads what it shows.
pub fn run(Arguments { run, case, output }: Arguments, out: &mut impl Write) -> Result<()> {
    let root = if case.is_some() { super::root_or_here() } else { super::root() }?;
    let store = super::history_at(&root)?;
    let page = if let Some(case) = case {
        crate::assessed::find(&store, &case)?.page()?
    } else {
        let missing = || DefinitionError::new("there is no such run").hint("`pipeline runs` lists them");
        let run: Run = store.runs().flatten().find(|own| run.is_none_or(|id| own.id == id)).ok_or_else(missing)?;
        let manifests =
            run.stages.iter().filter_map(|(name, stage)| Some((name.clone(), store.manifest(stage.manifest?).ok()?)));
        report::run(&store, &run, &manifests.collect())
    };
    let path = output.unwrap_or(root.join(PAGE));
    save(&path, page.as_bytes())?;
    Ok(writeln!(out, "{}", shown(&path))?)
}

/// Writes the report of a run that has just ended, and returns its path in the project. A run does not fail for want of one.
pub fn write(project: &Project, report: &Report) -> Option<&'static str> {
    let write = || {
        save(
            &project.root.join(PAGE),
            report::run(&Project::open_store(&project.root)?, &report.run, &report.manifests).as_bytes(),
        )
    };
    write().inspect_err(|error| eprintln!("note: there is no report: {error:#}")).ok().map(|()| PAGE)
}

pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    engine::replace(path, false, |file| Ok(file.write_all(bytes)?))
}

/// From the current folder, if it lies below that.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
