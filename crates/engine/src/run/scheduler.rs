//! Starts ready tasks while cores and memory last, and commits their results in batches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use stage::Cancel;
use store::{Commit, Outcome, StoreError};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::{JoinSet, spawn_blocking};

use super::job::TaskId;
use super::plan::Plan;
use super::worker::{Ended, Worker};
use super::{Context, Event, Options, RunError};
use crate::Stage;

/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub struct Scheduler {
    runtime: Runtime,
    /// SIGINT, SIGTERM and SIGHUP.
    signals: [Signal; 3],
    capacity: Resources,
}

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub cores: usize,
    pub memory: u64,
}

/// Tasks, and the result of each.
type Batch = (Vec<TaskId>, Vec<Commit>);

/// The state of one pass.
#[derive(Default)]
struct Floor {
    running: JoinSet<(TaskId, Ended)>,
    tasks: HashMap<TaskId, (Resources, Arc<Cancel>)>,
    used: Resources,
    attempts: HashMap<TaskId, u32>,
    /// Results that wait for the commit in flight.
    finished: Vec<(TaskId, Commit)>,
    committing: JoinSet<Result<Batch, StoreError>>,
    stopping: bool,
}

/// The cores and memory that this process may use.
pub fn machine() -> Resources {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let memory = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    Resources { cores: std::thread::available_parallelism().map_or(1, usize::from), memory }
}

impl Scheduler {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let machine = machine();
        let capacity = Resources {
            cores: options.jobs.unwrap_or(machine.cores),
            memory: options.memory.unwrap_or(machine.memory / 10 * 9),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(capacity.cores + 1)
            .enable_all()
            .build()?;
        let _inside = runtime.enter();
        let signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(hangup())?];
        Ok(Self { runtime, signals, capacity })
    }

    /// Runs until nothing more can. True if a signal stopped it first.
    pub(super) fn drive(&mut self, context: &Context, plan: &mut Plan) -> Result<bool, RunError> {
        let Self { runtime, signals: [interrupt, terminate, hangup], capacity } = self;
        runtime.block_on(async {
            let (mut floor, mut error, mut interrupted) = (Floor::default(), None, false);
            loop {
                if let Err(cause) = floor.start(context, plan, *capacity) {
                    error.get_or_insert(cause);
                }
                if error.is_some() {
                    floor.stop();
                }
                floor.commit(context);
                if floor.running.is_empty() && floor.committing.is_empty() {
                    return error.map_or(Ok(interrupted), Err);
                }
                tokio::select! {
                    Some(ended) = floor.running.join_next() => floor.collect(context, plan, ended.context("a worker stopped")?),
                    Some(batch) = floor.committing.join_next() => match batch.context("a commit stopped")? {
                        Ok((tasks, commits)) => tasks.into_iter().zip(&commits).for_each(|(task, commit)| plan.complete(task, commit.key, &commit.record)),
                        Err(cause) => error = error.or(Some(cause.into())),
                    },
                    () = async { tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => (), _ = hangup.recv() => () } } => {
                        if std::mem::replace(&mut interrupted, true) {
                            floor.tasks.values().for_each(|(_, cancel)| cancel.kill());
                            std::process::exit(130);
                        }
                        context.observer.event(Event::Note("stopping; finished tasks are kept"));
                        floor.stop();
                    }
                }
            }
        })
    }
}

/// Under `nohup` SIGHUP is ignored, and listening for it would undo that.
fn hangup() -> SignalKind {
    use std::io::IsTerminal;
    if std::io::stderr().is_terminal() { SignalKind::hangup() } else { SignalKind::terminate() }
}

impl Floor {
    /// Strictly in the queue's order, so that small tasks cannot starve a large one. A task that
    /// wants more than there is runs alone.
    fn start(&mut self, context: &Context, plan: &mut Plan, capacity: Resources) -> Result<(), RunError> {
        if self.stopping {
            return Ok(());
        }
        plan.advance()?;
        while let Some(stage) = plan.peek() {
            let wants = wants(&context.project.graph[stage], capacity);
            if self.used.cores + wants.cores > capacity.cores || self.used.memory + wants.memory > capacity.memory {
                break;
            }
            let Some((task, job)) = plan.pop()? else { break };
            let cancel = Arc::new(Cancel::default());
            self.used = Resources { cores: self.used.cores + wants.cores, memory: self.used.memory + wants.memory };
            self.tasks.insert(task, (wants, cancel.clone()));
            context.observer.event(Event::Started { stage: &job.stage.name });
            let limit = job.stage.settings.time_limit.map(|limit| limit.0);
            let (store, observer, root) =
                (context.store.clone(), context.observer.clone(), context.project.root.clone());
            let worker = Worker { job, store, observer, root, cores: wants.cores, cancel: cancel.clone() };
            self.running.spawn(async move {
                let mut work = spawn_blocking(move || worker.run());
                let ended = match tokio::time::timeout(limit.unwrap_or(Duration::MAX), &mut work).await {
                    Ok(ended) => ended.expect("a worker catches its task's panics"),
                    Err(_) => {
                        stop(cancel);
                        work.await.expect("a worker catches its task's panics").timed_out(limit.unwrap_or_default())
                    }
                };
                (task, ended)
            });
        }
        Ok(())
    }

    fn collect(&mut self, context: &Context, plan: &mut Plan, (task, ended): (TaskId, Ended)) {
        if let Some((held, _)) = self.tasks.remove(&task) {
            self.used = Resources { cores: self.used.cores - held.cores, memory: self.used.memory - held.memory };
        }
        let stage = &context.project.graph[task.stage];
        match ended {
            Ended::Stale(stale) => plan.stale.extend(stale),
            Ended::Cancelled(_) => {}
            Ended::Finished(commit) => {
                if let (Outcome::Failed(cause), false) = (&commit.record.outcome, self.stopping) {
                    let attempts = self.attempts.entry(task).or_default();
                    if *attempts < stage.settings.retries {
                        *attempts += 1;
                        let cause = cause.lines().next().unwrap_or_default();
                        context.observer.event(Event::Note(&format!(
                            "{}: {cause}; retry {attempts} of {}",
                            stage.name, stage.settings.retries
                        )));
                        return plan.requeue(task);
                    }
                }
                self.finished.push((task, commit));
            }
        }
    }

    /// One commit is in flight at a time, and the next takes all that finished meanwhile.
    fn commit(&mut self, context: &Context) {
        if self.committing.is_empty() && !self.finished.is_empty() {
            let (tasks, commits): Batch = self.finished.drain(..).unzip();
            let store = context.store.clone();
            self.committing.spawn_blocking(move || store.commit(&commits).map(|()| (tasks, commits)));
        }
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            self.tasks.values().for_each(|(_, cancel)| stop(cancel.clone()));
        }
    }
}

fn stop(cancel: Arc<Cancel>) {
    cancel.request();
    tokio::spawn(async move {
        tokio::time::sleep(GRACE).await;
        cancel.kill();
    });
}

fn wants(stage: &Stage, capacity: Resources) -> Resources {
    Resources {
        cores: stage.settings.cores.map_or(1, usize::from).min(capacity.cores),
        memory: stage.settings.memory.map_or(stage.needs.memory_mb * 1_000_000, |memory| memory.0).min(capacity.memory),
    }
}
