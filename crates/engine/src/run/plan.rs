//! Which tasks are cached, which can start, and which must wait.
//!
//! A stage opens once its rows and everything that all its tasks read are there. Each task then
//! gets its key when the tasks for the same row are done. Keys are looked up in batches, first here
//! and then in the shared cache, and a task that misses both joins the ready queue.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use store::{
    Commit, Counts, Digest, Hit, Ingredient, Manifest, ManifestTask, Offer, Outcome, Read, Run, StageRun, StoreError,
};

use super::busy::Busy;
use super::job::{Feed, Job, Own, Shared, TaskId};
use super::prepare::{self, Fed};
use super::rows::Rows;
use super::{Context, Event, Failure, Report, RunError, Status};
use crate::artifacts::Stale;
use crate::files::Fingerprints;
use crate::{Edge, Link, StageId};

type Result<T = ()> = std::result::Result<T, RunError>;

/// For each stage, in the record of its run.
const FAILURES_KEPT: usize = 10;

pub struct Plan<'a> {
    context: &'a Context<'a>,
    executed: &'a mut Executed,
    files: Fingerprints<'a>,
    /// By stage id.
    stages: Vec<StageState>,
    /// The deepest stage first, so that rows finish one after another.
    ready: BinaryHeap<(StageId, Reverse<usize>)>,
    /// Tasks that have just got their keys.
    keyed: Vec<TaskId>,
    /// What is to be looked up in the shared cache, and stored there.
    pub questions: VecDeque<(TaskId, Digest)>,
    pub offers: Vec<Offer>,
    /// Results that other machines stored before ours.
    pub rivals: Vec<Commit>,
    /// For each key that is being looked up there, ready or running, the other tasks that have it.
    twins: HashMap<Digest, Vec<TaskId>>,
    work: Vec<Step>,
    causes: HashMap<TaskId, String>,
    failures: Vec<Failure>,
    to_run: HashMap<Digest, Vec<Ingredient>>,
    pub stale: Vec<Stale>,
}

/// What this run has executed, in any pass.
#[derive(Default)]
pub struct Executed {
    /// The task that ran, and the cause if it crashed.
    keys: HashMap<Digest, (TaskId, Option<String>)>,
    seconds: HashMap<StageId, f64>,
    busy: HashMap<StageId, Busy>,
    /// Keys whose outputs could not be had from any cache.
    pub lost: HashSet<Digest>,
    /// Keys whose result gave way to another machine's.
    pub adopted: HashSet<Digest>,
}

enum Step {
    Open(StageId),
    Resolve(TaskId),
}

#[derive(Default)]
struct StageState {
    opened: bool,
    rows: Option<Arc<Rows>>,
    /// None if it could not be prepared.
    shared: Option<Arc<Shared>>,
    tasks: Vec<Slot>,
    unsettled: usize,
    counts: Counts,
    readers: Vec<(StageId, Link)>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Option<Digest>,
    result: Digest,
    status: Option<Status>,
    /// See [`Job::again`].
    again: bool,
}

impl<'a> Plan<'a> {
    pub fn new(context: &'a Context<'a>, executed: &'a mut Executed) -> Self {
        let graph = &context.project.graph;
        let mut stages: Vec<StageState> = graph.ids().map(|_| StageState::default()).collect();
        for &id in &context.stages {
            for edge in &graph[id].edges {
                stages[edge.from.0].readers.push((id, edge.link));
            }
        }
        Self {
            context,
            executed,
            files: Fingerprints::new(&context.store),
            stages,
            ready: BinaryHeap::new(),
            keyed: vec![],
            questions: VecDeque::new(),
            offers: vec![],
            rivals: vec![],
            twins: HashMap::new(),
            work: context.stages.iter().rev().map(|&id| Step::Open(id)).collect(),
            causes: HashMap::new(),
            failures: vec![],
            to_run: HashMap::new(),
            stale: vec![],
        }
    }

    /// Draws every conclusion that needs no task to run.
    pub fn advance(&mut self) -> Result {
        while !self.work.is_empty() {
            while let Some(step) = self.work.pop() {
                match step {
                    Step::Open(id) => self.open(id)?,
                    Step::Resolve(task) => self.resolve(task),
                }
            }
            self.look_up()?;
        }
        Ok(())
    }

    /// Takes the shared cache's answer to one of the `questions`.
    pub fn answer(&mut self, task: TaskId, hit: Option<Hit>) -> std::result::Result<(), StoreError> {
        let key = self.key(task);
        match hit.filter(|hit| !(hit.diverged && self.context.options.retry_failed)) {
            Some(hit) => self.with_twins(task).into_iter().try_for_each(|each| self.hit(each, key, hit)),
            None => {
                self.miss(task, hit.is_some());
                Ok(())
            }
        }
    }

    pub fn peek(&self) -> Option<StageId> {
        self.ready.peek().map(|(stage, _)| *stage)
    }

    pub fn pop(&mut self) -> Result<Option<(TaskId, Job)>> {
        let Some((stage, Reverse(row))) = self.ready.pop() else { return Ok(None) };
        let task = TaskId { stage, row };
        Ok(self.job(task)?.map(|job| (task, job)))
    }

    /// None until it has its key.
    pub fn job(&mut self, task: TaskId) -> Result<Option<Job>> {
        let state = &self.stages[task.stage.0];
        let Some(shared) =
            state.shared.clone().filter(|_| state.tasks.get(task.row).is_some_and(|slot| slot.key.is_some()))
        else {
            return Ok(None);
        };
        let own = self.describe(task, &shared)?;
        let (stage, again) =
            (self.context.project.graph[task.stage].clone(), self.stages[task.stage.0].tasks[task.row].again);
        Ok(Some(Job { stage, shared, case: self.label(task), own, again }))
    }

    pub fn labels(&self, stage: StageId) -> &[String] {
        self.stages[stage.0].rows.as_ref().map_or(&[], |rows| &rows.labels)
    }

    pub fn requeue(&mut self, task: TaskId) {
        self.ready.push((task.stage, Reverse(task.row)));
    }

    /// Called once the record is in the store.
    pub fn complete(&mut self, task: TaskId, commit: &Commit) {
        let (key, record) = (commit.key, &commit.record);
        let crash = if let Outcome::Failed(cause) = &record.outcome { Some(cause.clone()) } else { None };
        if crash.is_none() && commit.signer.is_none() && !commit.private && self.context.store.uploads() {
            self.offers.push(Offer { key, insist: self.context.forced.contains(&task.stage) });
        }
        self.executed.keys.insert(key, (task, crash));
        *self.executed.seconds.entry(task.stage).or_default() += record.seconds;
        let end = self.context.clock.elapsed().as_secs_f64();
        self.executed.busy.entry(task.stage).or_default().add([(end - record.seconds).max(0.0), end]);
        let result = record.result();
        for each in self.with_twins(task) {
            self.stages[each.stage.0].tasks[each.row].result = result;
            match &record.outcome {
                Outcome::Done => self.settle(each, if each == task { Status::Ran } else { Status::Cached }),
                Outcome::Diverged(cause) => self.fail(each, Status::Diverged, cause.clone()),
                Outcome::Failed(cause) => self.fail(each, Status::Crashed, cause.clone()),
            }
        }
    }

    /// The label and key of each task that succeeded, and the digest of what it wrote.
    pub fn results(&self, stage: StageId) -> Vec<(Option<&str>, Digest, Digest)> {
        let done = self.stages[stage.0]
            .tasks
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.status.is_some_and(Status::succeeded));
        done.filter_map(|(row, slot)| Some((self.labels(stage).get(row).map(String::as_str), slot.key?, slot.result)))
            .collect()
    }

    pub fn into_report(self) -> Report {
        let (mut run, mut manifests, mut order) = (Run::default(), BTreeMap::new(), vec![]);
        for &id in &self.context.stages {
            let (name, state) = (&self.context.project.graph[id].name, &self.stages[id.0]);
            let mut counts = state.counts;
            counts.pending += if state.opened { state.unsettled } else { 1 };
            let seconds = self.executed.seconds.get(&id).copied().unwrap_or_default();
            let graph = &self.context.project.graph;
            let read =
                |edge: &Edge| Read { name: edge.name.clone(), stage: graph[edge.from].name.clone(), link: edge.link };
            let (forced, reads) = (self.context.forced.contains(&id), graph[id].edges.iter().map(read).collect());
            let (private, busy) = (graph[id].private, self.executed.busy.get(&id).map(Busy::spans).unwrap_or_default());
            let failures = self.failures.iter().filter(|failure| failure.stage == *name).take(FAILURES_KEPT);
            let failures = failures.map(|failure| (failure.case.clone(), format!("{:.2000}", failure.cause))).collect();
            let stage =
                StageRun { counts, seconds, forced, manifest: None, target: false, reads, private, busy, failures };
            run.stages.insert(name.clone(), stage);
            if let Some(shared) =
                state.shared.as_ref().filter(|_| !self.context.options.dry_run || self.context.options.explain)
            {
                let task = |(row, slot): (usize, &Slot)| ManifestTask {
                    case: self.label(TaskId { stage: id, row }),
                    key: slot.key,
                    result: matches!(slot.status, Some(Status::Cached | Status::Ran | Status::Diverged))
                        .then_some(slot.result),
                    crashed: slot.status == Some(Status::Crashed),
                };
                manifests.insert(
                    name.clone(),
                    Manifest {
                        recipe: shared.recipe.clone(),
                        tasks: state.tasks.iter().enumerate().map(task).collect(),
                    },
                );
            }
            order.push(name.clone());
        }
        Report {
            run,
            order,
            failures: self.failures,
            exported: vec![],
            interrupted: false,
            manifests,
            to_run: self.to_run,
        }
    }

    fn open(&mut self, id: StageId) -> Result {
        let stage = &self.context.project.graph[id];
        let there = |edge: &Edge| {
            let from = &self.stages[edge.from.0];
            from.opened && (edge.link == Link::SameRow || from.unsettled == 0)
        };
        if self.stages[id.0].opened || !stage.edges.iter().all(there) {
            return Ok(());
        }
        let prepared = match self.prepare(id) {
            Err(RunError::Other(error)) => Err(match error.downcast::<Stale>() {
                Ok(stale) => {
                    self.stale.push(stale);
                    (Status::Pending, None)
                }
                Err(error) => (Status::Crashed, Some(format!("{error:#}"))),
            }),
            other => other?,
        };
        let state = &mut self.stages[id.0];
        let count = state.rows.as_ref().map_or(1, |rows| rows.labels.len());
        (state.opened, state.tasks, state.unsettled) = (true, vec![Slot::default(); count], count);
        self.context.observer.event(Event::Opened { stage: &stage.name, tasks: count });
        self.work.extend(state.readers.iter().rev().map(|&(reader, _)| Step::Open(reader)));
        let tasks = (0..count).map(|row| TaskId { stage: id, row });
        match prepared {
            Ok(shared) => {
                state.shared = Some(Arc::new(shared));
                self.work.extend(tasks.rev().map(Step::Resolve));
            }
            Err((status, cause)) => {
                tasks.for_each(|task| self.settle(task, status));
                cause.into_iter().for_each(|cause| {
                    self.report(Failure { stage: stage.name.clone(), case: None, cause, diverged: false })
                });
            }
        }
        if count == 0 {
            self.finish(id);
        }
        Ok(())
    }

    /// What its tasks share, or the status that they all get instead and what to say about it.
    fn prepare(&mut self, id: StageId) -> Result<std::result::Result<Shared, (Status, Option<String>)>> {
        let graph = &self.context.project.graph;
        let stage = &graph[id];
        let (mut columns, mut inputs) = (vec![], vec![]);
        for edge in stage.edges.iter().filter(|edge| edge.link != Link::SameRow) {
            if edge.link == Link::Gather {
                match self.gather(id, edge) {
                    Ok(fed) => inputs.push(fed),
                    Err(obstacle) => return Ok(Err(obstacle)),
                }
                continue;
            }
            let slot = self.stages[edge.from.0].tasks[0];
            let Some(key) = slot.key.filter(|_| obstacle(slot.status).is_none()) else {
                return Ok(Err((obstacle(slot.status).unwrap_or(Status::Blocked), None)));
            };
            if let (Link::Rows, Some(fan)) = (edge.link, &stage.fan) {
                let source = &graph[edge.from].name;
                let sibling =
                    self.stages[edge.from.0].readers.iter().filter(|(reader, _)| graph[*reader].fan == stage.fan);
                let rows = match sibling.filter_map(|(reader, _)| self.stages[reader.0].rows.clone()).next() {
                    Some(rows) => rows,
                    None => Arc::new(
                        Rows::load(&self.context.store, key, fan.table.as_deref())
                            .map_err(|error| error.context(format!("cannot run over `{source}`")))?,
                    ),
                };
                columns = stage.find_columns(source, rows.table.names())?;
                self.stages[id.0].rows = Some(rows);
            } else {
                inputs.push((edge.name.clone(), slot.result, Feed::One(key)));
            }
        }
        Ok(Ok(prepare::shared(self.context, &mut self.files, stage, columns, inputs)?))
    }

    fn gather(&self, id: StageId, edge: &Edge) -> std::result::Result<Fed, (Status, Option<String>)> {
        let graph = &self.context.project.graph;
        let (from, tolerance) = (&self.stages[edge.from.0], graph[id].settings.min_success);
        if from.counts.pending > 0 {
            return Err((Status::Pending, None));
        }
        let (Some(rows), Some(_)) = (&from.rows, &from.shared) else { return Err((Status::Blocked, None)) };
        let (total, succeeded) = (from.tasks.len(), from.counts.ran + from.counts.cached);
        let needed = tolerance.map_or(total, |tolerance| tolerance.of(total));
        if succeeded < needed {
            let fix = if tolerance.is_some() { "`min_success` asks" } else { "without `min_success` it waits" };
            let cause = format!(
                "{succeeded} of the {total} tasks of {} succeeded, and {fix} for {needed}",
                graph[edge.from].name
            );
            return Err((Status::Blocked, Some(cause)));
        }
        let task = |(row, slot): (usize, &Slot)| match slot.key.filter(|_| obstacle(slot.status).is_none()) {
            Some(key) => Ok(key),
            None => Err(self.causes.get(&TaskId { stage: edge.from, row }).cloned().unwrap_or_default()),
        };
        let tasks: Vec<_> = from.tasks.iter().enumerate().map(task).collect();
        let results = tasks
            .iter()
            .zip(&from.tasks)
            .map(|(task, slot)| task.as_ref().map_or_else(|cause| cause.as_bytes(), |_| slot.result.as_ref()));
        let tolerant: &[u8] = if tolerance.is_some() { b"tolerant" } else { b"" };
        let digest = Digest::of_parts([rows.digest.as_ref(), tolerant].into_iter().chain(results));
        Ok((edge.name.clone(), digest, Feed::All { rows: rows.clone(), tasks }))
    }

    /// Gives a task its key, if what it reads is there.
    fn resolve(&mut self, task: TaskId) {
        let (context, state) = (self.context, &self.stages[task.stage.0]);
        let stage = &context.project.graph[task.stage];
        let Some(shared) = state
            .shared
            .clone()
            .filter(|_| state.tasks[task.row].key.is_none() && state.tasks[task.row].status.is_none())
        else {
            return;
        };
        for edge in stage.edges.iter().filter(|edge| edge.link == Link::SameRow) {
            let Some(status) =
                self.stages[edge.from.0].tasks.get(task.row).map_or(Some(Status::Blocked), |slot| slot.status)
            else {
                return;
            };
            if let Some(status) = obstacle(Some(status)) {
                let cause = self.causes.get(&TaskId { stage: edge.from, row: task.row }).cloned();
                self.causes.extend(cause.map(|cause| (task, cause)));
                self.settle(task, status);
                return;
            }
        }
        match self.describe(task, &shared) {
            Ok(own) => {
                self.stages[task.stage.0].tasks[task.row].key = Some(own.key);
                self.keyed.push(task);
            }
            Err(error) => self.fail(task, Status::Crashed, format!("{error:#}")),
        }
    }

    fn look_up(&mut self) -> Result {
        let (context, tasks) = (self.context, std::mem::take(&mut self.keyed));
        let keys: Vec<Digest> = tasks.iter().map(|&task| self.key(task)).collect();
        let hits = if keys.is_empty() { vec![] } else { context.store.lookup(&keys)? };
        // Records whose stages have changed their minds since: those to share, and those to keep private.
        let mut changed = [vec![], vec![]];
        for ((task, key), hit) in tasks.into_iter().zip(keys).zip(hits) {
            let private = context.project.graph[task.stage].private;
            changed[usize::from(private)].extend(hit.is_some_and(|hit| hit.private != private).then_some(key));
            let executed = self.executed.keys.get(&key);
            if let Some((_, Some(cause))) = executed {
                self.fail(task, Status::Crashed, cause.clone());
                continue;
            }
            let retried = context.options.retry_failed && hit.is_some_and(|hit| hit.diverged);
            let again = executed.is_none() && (context.forced.contains(&task.stage) || retried);
            if let Some(hit) = hit.filter(|_| !again) {
                if !hit.shared
                    && !private
                    && context.store.uploads()
                    && (executed.is_none() || self.executed.adopted.contains(&key))
                {
                    self.offers.push(Offer::yielding(key));
                }
                self.hit(task, key, hit)?;
                continue;
            }
            let again = again || self.executed.lost.contains(&key);
            let ask = context.store.is_shared() && !again && !private;
            if ask || self.would_run(task) {
                match self.twins.entry(key) {
                    Entry::Occupied(mut twins) => {
                        twins.get_mut().push(task);
                        continue;
                    }
                    Entry::Vacant(entry) => drop(entry.insert(vec![])),
                }
            }
            if ask { self.questions.push_back((task, key)) } else { self.miss(task, again) }
        }
        context.store.set_private(&changed[0], false)?;
        Ok(context.store.set_private(&changed[1], true)?)
    }

    fn hit(&mut self, task: TaskId, key: Digest, hit: Hit) -> std::result::Result<(), StoreError> {
        self.stages[task.stage.0].tasks[task.row].result = hit.result;
        if hit.diverged {
            let cause = self.context.store.record(key)?.and_then(|record| record.outcome.cause().map(str::to_owned));
            self.fail(task, Status::Diverged, cause.unwrap_or_default());
        } else {
            let ran = self.executed.keys.get(&key).is_some_and(|(ran, _)| *ran == task);
            self.settle(task, if ran { Status::Ran } else { Status::Cached });
        }
        Ok(())
    }

    fn miss(&mut self, task: TaskId, again: bool) {
        self.stages[task.stage.0].tasks[task.row].again = again;
        if self.context.options.explain
            && let Ok(Some(job)) = self.job(task)
        {
            self.to_run.insert(job.own.key, job.own.ingredients);
        }
        if self.would_run(task) {
            self.requeue(task);
        } else if self.twins.is_empty() {
            self.settle(task, Status::Pending);
        } else {
            self.with_twins(task).into_iter().for_each(|each| self.settle(each, Status::Pending));
        }
    }

    fn would_run(&self, task: TaskId) -> bool {
        !self.context.options.dry_run || self.context.project.graph[task.stage].needs.instant
    }

    /// It, after the tasks that waited for it because they have its key.
    fn with_twins(&mut self, task: TaskId) -> Vec<TaskId> {
        let mut tasks = self.twins.remove(&self.key(task)).unwrap_or_default();
        tasks.push(task);
        tasks
    }

    fn key(&self, task: TaskId) -> Digest {
        self.stages[task.stage.0].tasks[task.row].key.expect("it has been resolved")
    }

    fn describe(&mut self, task: TaskId, shared: &Shared) -> anyhow::Result<Own> {
        let stage = &self.context.project.graph[task.stage];
        let inputs = stage.edges.iter().filter(|edge| edge.link == Link::SameRow).filter_map(|edge| {
            let slot = self.stages[edge.from.0].tasks[task.row];
            Some((edge.name.clone(), slot.result, Feed::One(slot.key?)))
        });
        let row = self.stages[task.stage.0].rows.as_ref().map(|rows| (&rows.table, task.row));
        prepare::own(self.context, &mut self.files, stage, shared, row, inputs.collect())
    }

    fn fail(&mut self, task: TaskId, status: Status, cause: String) {
        self.causes.insert(task, cause.lines().next().unwrap_or_default().to_owned());
        let stage = self.context.project.graph[task.stage].name.clone();
        self.report(Failure { stage, case: self.label(task), cause, diverged: status == Status::Diverged });
        self.settle(task, status);
    }

    fn report(&mut self, failure: Failure) {
        self.context.observer.event(Event::Failed(&failure));
        self.failures.push(failure);
    }

    fn settle(&mut self, task: TaskId, status: Status) {
        let state = &mut self.stages[task.stage.0];
        state.tasks[task.row].status = Some(status);
        state.unsettled -= 1;
        status.count(&mut state.counts);
        self.context.observer.event(Event::Settled { stage: &self.context.project.graph[task.stage].name, status });
        let state = &self.stages[task.stage.0];
        let readers = state
            .readers
            .iter()
            .filter(|(reader, link)| *link == Link::SameRow && self.stages[reader.0].shared.is_some());
        self.work.extend(readers.map(|&(stage, _)| Step::Resolve(TaskId { stage, row: task.row })));
        if state.unsettled == 0 {
            self.finish(task.stage);
        }
    }

    fn finish(&mut self, id: StageId) {
        let (state, seconds) = (&self.stages[id.0], self.executed.seconds.get(&id).copied().unwrap_or_default());
        self.context.observer.event(Event::Finished {
            stage: &self.context.project.graph[id].name,
            counts: state.counts,
            seconds,
        });
        self.work.extend(state.readers.iter().rev().map(|&(reader, _)| Step::Open(reader)));
    }

    fn label(&self, task: TaskId) -> Option<String> {
        self.stages[task.stage.0].rows.as_ref().map(|rows| rows.labels[task.row].clone())
    }
}

/// What a task gets for reading one with this status, unless that one succeeded.
fn obstacle(status: Option<Status>) -> Option<Status> {
    match status {
        Some(Status::Cached | Status::Ran) => None,
        Some(Status::Pending) | None => Some(Status::Pending),
        Some(Status::Diverged | Status::Crashed | Status::Blocked) => Some(Status::Blocked),
    }
}
