//! One run: plan, execute what is missing, export the targets, and keep a record.

mod events;
mod export;
mod handover;
mod job;
mod log;
mod plan;
mod prepare;
mod rows;
mod scheduler;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use store::{Digest, Ingredient, Manifest, Run, RunLock, Store, StoreError};

pub use events::{Event, Failure, Observer, Status};
pub use export::Exported;
pub use handover::Handover;
pub use log::{LogWriter, live_logs};
pub use scheduler::machine;

use crate::artifacts::Stale;
use crate::{DefinitionError, Project, StageId, Toolbox};
use plan::{Executed, Plan};
use scheduler::Scheduler;

/// How often a run plans again, beyond once for each stage, before it gives up on files that keep changing.
const SPARE_PASSES: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Workflows and stages.
    pub targets: Vec<String>,
    /// Cores to use. The default is all.
    pub jobs: Option<usize>,
    /// Bytes of memory to use. The default is nine tenths of the machine's.
    pub memory: Option<u64>,
    pub dry_run: bool,
    /// Stages that run even if they are cached.
    pub force: Vec<String>,
    /// Runs cached divergences again.
    pub retry_failed: bool,
    /// Refuses a tool that differs from `pipeline.lock`.
    pub locked: bool,
    /// Keeps the ingredients of the tasks that a dry run would start.
    pub explain: bool,
}

pub struct Report {
    /// Its id is 0 for a dry run, which is not kept.
    pub run: Run,
    /// The names of its stages, in order.
    pub order: Vec<String>,
    pub failures: Vec<Failure>,
    pub exported: Vec<Exported>,
    pub interrupted: bool,
    pub(crate) manifests: BTreeMap<String, Manifest>,
    /// By key, where [`Options::explain`] is set.
    pub(crate) to_run: HashMap<Digest, Vec<Ingredient>>,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

/// What stays the same through every pass of a run.
struct Context<'a> {
    project: &'a Project,
    store: Arc<Store>,
    options: &'a Options,
    observer: Arc<dyn Observer>,
    stages: Vec<StageId>,
    forced: Vec<StageId>,
    tools: Toolbox,
}

impl<'a> Context<'a> {
    /// Checks all that can be checked before anything runs, and takes the lock unless the run is dry.
    fn new(
        project: &'a Project,
        options: &'a Options,
        observer: Arc<dyn Observer>,
    ) -> Result<(Self, Option<RunLock>), RunError> {
        let graph = &project.graph;
        let stages = graph.upstream(&project.targets(&options.targets)?);
        let forced = project.targets(&options.force)?;
        if let Some(&outside) = forced.iter().find(|id| !stages.contains(id)) {
            return Err(DefinitionError::new(format!(
                "`--force {}` names a stage that this run does not need",
                graph[outside].name
            ))
            .into());
        }
        stages.iter().try_for_each(|&id| graph[id].check_files(&project.root))?;

        let store = Project::open_store(&project.root)?;
        let waiting = || observer.event(Event::Note("waiting for another run in this project"));
        let lock = if options.dry_run { None } else { Some(store.lock(waiting)?) };
        let tools = Toolbox::new(&project.root, &store, stages.iter().flat_map(|&id| &graph[id].needs.tools))?;
        if options.locked {
            tools.require_locked()?;
        }
        if !options.dry_run {
            tools.save()?;
        }
        let store = Arc::new(if options.dry_run { store.rehearsing() } else { store });
        Ok((Self { project, store, options, observer, stages, forced, tools }, lock))
    }
}

pub fn run(project: &Project, options: &Options, observer: Arc<dyn Observer>) -> Result<Report, RunError> {
    let (context, _lock) = Context::new(project, options, observer)?;
    let (graph, mut targets) = (&project.graph, project.targets(&options.targets)?);
    // The one that builds on most is the run's result, and is reported last.
    targets.sort_by_cached_key(|&id| graph.upstream(&[id]).len());
    let (started, clock) = (SystemTime::now(), Instant::now());
    let mut report = passes(&context, &targets)?;
    let done = |id: &StageId| {
        let counts = report.run.stages[&graph[*id].name].counts;
        counts.failed + counts.blocked == 0 && (options.dry_run || counts.pending == 0)
    };
    report.run = Run {
        started: started.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
        seconds: clock.elapsed().as_secs_f64(),
        targets: options.targets.clone(),
        profile: project.profile.clone(),
        settings: project.settings.clone(),
        succeeded: !report.interrupted && targets.iter().all(done),
        ..report.run
    };
    if !options.dry_run {
        for (name, stage) in &mut report.run.stages {
            stage.manifest =
                report.manifests.get(name).map(|manifest| context.store.keep_manifest(manifest)).transpose()?;
        }
        report.run.id = context.store.keep_run(&report.run)?;
    }
    Ok(report)
}

/// A pass that finds a cached file lost, or a declared one edited, is followed by another.
fn passes(context: &Context, targets: &[StageId]) -> Result<Report, RunError> {
    let mut scheduler = Scheduler::new(context.options)?;
    let mut executed = Executed::default();
    let mut last = None;
    for _ in 0..context.stages.len() + SPARE_PASSES {
        let mut plan = Plan::new(context, &mut executed);
        let interrupted = scheduler.drive(context, &mut plan)?;
        let mut exported = vec![];
        for &target in targets.iter().filter(|_| !interrupted && !context.options.dry_run) {
            match export::export(context, target, &plan.results(target)) {
                Ok(files) => exported.extend(files),
                Err(error) => plan.stale.push(error.downcast::<Stale>()?),
            }
        }
        let stale = std::mem::take(&mut plan.stale);
        if stale.is_empty() || interrupted {
            return Ok(Report { exported, interrupted, ..plan.into_report() });
        }
        drop(plan);
        context.observer.event(Event::Note(&format!("{}; planning again", stale[0])));
        let lost: Vec<Digest> = stale
            .iter()
            .filter_map(|stale| if let Stale::Output { key } = stale { Some(*key) } else { None })
            .collect();
        context.store.forget(&lost)?;
        last = stale.into_iter().next();
    }
    Err(last
        .map_or(anyhow::anyhow!("the run did not settle"), |stale| anyhow::anyhow!("{stale}, again and again"))
        .into())
}
