use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use engine::{DefinitionError, Observer, Options, Outputs, Project, Report};
use serde_json::{Value, json};
use stage::Artifacts;
use store::Counts;
use tables::Table;

use super::Definitions;
use super::report::shown;
use crate::progress::{Notes, Progress};
use crate::words;

const ROWS_SHOWN: usize = 24;
const COLUMNS_SHOWN: usize = 10;
/// A longer table is not worth reading just to print its first rows.
const PREVIEW_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "WORKFLOW-or-STAGE", add = crate::completion::targets())]
    targets: Vec<String>,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    resources: Resources,
    /// Say what would run, and run nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Run this stage even if it is cached
    #[arg(long, value_name = "STAGE", add = crate::completion::stages())]
    force: Vec<String>,
    /// Run tasks that diverged again
    #[arg(long)]
    retry_failed: bool,
    /// Print one line of JSON instead of the table
    #[arg(long)]
    json: bool,
}

/// What tasks run on.
#[derive(clap::Args)]
pub struct Resources {
    #[arg(long, value_enum, env = "PIPELINE_EXECUTOR", default_value_t = Executor::Local)]
    executor: Executor,
    /// Cores to use, or jobs in Slurm's queue [default: all cores; 500 jobs]
    #[arg(short, long)]
    jobs: Option<NonZeroUsize>,
    /// Memory to share among tasks, such as 8GB [default: 90% of the machine's]
    #[arg(long)]
    memory: Option<ByteSize>,
    /// Where networks run: flex, which is the CPU, or tch, cuda or wgpu if they were built in
    #[arg(long, env = "PIPELINE_DEVICE", default_value = learning::DEVICES[0])]
    device: String,
    /// Refuse a tool that differs from pipeline.lock
    #[arg(long)]
    locked: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Executor {
    Local,
    Slurm,
}

impl Resources {
    pub fn options(self) -> Result<Options> {
        learning::device(&self.device).map_err(|error| DefinitionError::new(error.to_string()))?;
        Ok(Options {
            device: self.device,
            executor: match self.executor {
                Executor::Local => engine::Executor::Local,
                Executor::Slurm => engine::Executor::Slurm,
            },
            jobs: self.jobs.map(usize::from),
            memory: self.memory.map(|size| size.0),
            locked: self.locked,
            ..Options::default()
        })
    }
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let Arguments { targets, definitions, resources, dry_run, force, retry_failed, json } = arguments;
    let project = definitions.load()?;
    let report = execute(&project, &Options { targets, dry_run, force, retry_failed, ..resources.options()? })?;
    let page = if dry_run { None } else { super::report::write(&project, &report) };
    match (json, dry_run) {
        (true, _) => writeln!(out, "{}", to_json(&report, page))?,
        (false, true) => print_plan(&report, out)?,
        (false, false) => print_results(&project, &report, page, out)?,
    }
    Ok(exit_code(&report))
}

/// With its progress and verdict on stderr.
pub fn execute(project: &Project, options: &Options) -> Result<Report> {
    let progress = Arc::new(Progress::new());
    let observer: Arc<dyn Observer> = if options.dry_run { Arc::new(Notes) } else { progress.clone() };
    let report = engine::run(project, options, observer);
    progress.clear();
    let mut report = report?;
    if options.dry_run {
        let alike = report.failures.chunk_by(|a, b| a.stage == b.stage && a.cause == b.cause);
        alike.take(10).for_each(|failures| eprintln!("{}", words::failure(&failures[0])));
        // Tables and designs were only worked out in memory, to count the tasks after them.
        report.run.stages.values_mut().for_each(|stage| stage.counts.pending += std::mem::take(&mut stage.counts.ran));
        return Ok(report);
    }
    let Report { run, interrupted, .. } = &report;
    if let Some(traffic) = run.traffic.filter(|traffic| traffic.hits + traffic.stored + traffic.downloaded_bytes > 0) {
        let (down, up) = (words::bytes(traffic.downloaded_bytes), words::bytes(traffic.uploaded_bytes));
        eprintln!("Shared cache: {} taken and {} stored; {down} down and {up} up", traffic.hits, traffic.stored);
    }
    let verdict = if *interrupted { "Interrupted" } else { run.verdict() };
    eprintln!(
        "{verdict} run {} in {}: {}",
        run.id,
        words::duration(run.seconds),
        words::counts(run.counts(), "not started")
    );
    Ok(report)
}

pub fn exit_code(report: &Report) -> ExitCode {
    ExitCode::from(if report.interrupted { 130 } else { u8::from(!report.run.succeeded) })
}

fn print_plan(report: &Report, out: &mut impl Write) -> Result<()> {
    for name in &report.order {
        writeln!(out, "{name}: {}", words::counts(report.run.stages[name].counts, "to run"))?;
    }
    Ok(writeln!(out, "In all: {}", words::counts(report.run.counts(), "to run"))?)
}

fn print_results(project: &Project, report: &Report, page: Option<&str>, out: &mut impl Write) -> Result<()> {
    let store = Project::open_store(&project.root)?;
    if let Some(key) = report.exported.last().and_then(|exported| exported.key) {
        let outputs = Outputs::load(&store, key)?;
        let artifacts: &dyn Artifacts = &outputs;
        // A command's CSV need not be a table that we can read.
        let small =
            artifacts.table_file(None).is_ok_and(|file| outputs.size(file).is_some_and(|size| size <= PREVIEW_BYTES));
        let table =
            small.then(|| artifacts.table_or_first(None).ok()).flatten().map(without_empty_columns).transpose()?;
        if let Some(table) = table.filter(|table| table.columns().len() <= COLUMNS_SHOWN) {
            writeln!(out, "\n{}", table.to_terminal(ROWS_SHOWN))?;
        }
    }
    if let (Some(note), Some(profile), false) = (&project.note, &project.profile, report.exported.is_empty()) {
        writeln!(out, "Profile {profile}: {note}")?;
    }
    for exported in &report.exported {
        writeln!(out, "{} is in {}/", exported.stage, shown(&project.root.join(&exported.folder)))?;
    }
    Ok(page.map_or(Ok(()), |page| writeln!(out, "The report is {}", shown(&project.root.join(page))))?)
}

fn without_empty_columns(table: Table) -> Result<Table> {
    let filled = table
        .columns()
        .iter()
        .filter(|column| column.is_empty() || column.cells().any(|cell| cell != tables::Value::Null));
    let mut shown = Table::new(filled.cloned().collect())?;
    shown.note = table.note;
    Ok(shown)
}

fn to_json(report: &Report, page: Option<&str>) -> Value {
    let of = |counts: Counts| json!(counts);
    let mut summary = of(report.run.counts());
    summary["run"] = json!((report.run.id > 0).then_some(report.run.id));
    summary["succeeded"] = json!(report.run.succeeded);
    summary["interrupted"] = json!(report.interrupted);
    summary["seconds"] = json!(report.run.seconds);
    summary["cache"] = json!(report.run.traffic);
    summary["report"] = json!(page);
    summary["stages"] = report
        .run
        .stages
        .iter()
        .map(|(name, stage)| {
            let mut entry = of(stage.counts);
            entry["seconds"] = json!(stage.seconds);
            (name.clone(), entry)
        })
        .collect();
    summary["failures"] = report.failures.iter().map(|failure| json!({ "stage": failure.stage, "case": failure.case, "cause": failure.cause, "diverged": failure.diverged })).collect();
    summary["exported"] =
        report.exported.iter().map(|exported| (exported.stage.clone(), json!(exported.folder))).collect();
    summary
}
