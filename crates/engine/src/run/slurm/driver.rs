//! Submits job arrays, and follows each task until its result is in the cache.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use store::{Commit, Digest, Offer, Outcome, Record, Store, StoreError};
use tokio::sync::mpsc::UnboundedSender;

use super::News;
use super::commands::{self, Array, Queue};
use super::packing::Line;
use super::ticket::{self, Batch, Fate, Inputs, Report, Site, Ticket};
use crate::StageId;
use crate::definition::SlurmSettings;
use crate::run::exchange::unless_unreachable;
use crate::run::job::{Job, TaskId};
use crate::run::worker::Ended;
use crate::run::{Context, Event, Observer};

const PACK: Duration = Duration::from_secs(30);
/// How often a task's job may end without a word before the task counts as crashed.
const LOSSES: u32 = 3;

pub struct Driver {
    store: Arc<Store>,
    observer: Arc<dyn Observer>,
    site: Site,
    settings: SlurmSettings,
    program: PathBuf,
    max_jobs: usize,
    forced: Vec<StageId>,
    stages: BTreeMap<StageId, Line<Entry>>,
    sent: HashMap<Digest, (Entry, Element)>,
    /// Tasks in the arrays of a driver that was killed.
    inherited: HashMap<Digest, Element>,
    /// Arrays that have a folder, and whether a task of this run has been in them.
    arrays: BTreeMap<String, bool>,
    /// Keys that workers say they stored, and those known to be in the cache.
    reported: HashSet<Digest>,
    stored: HashSet<Digest>,
    ended: Vec<(TaskId, Ended)>,
    told: HashSet<&'static str>,
}

/// An array's name, and an index in it.
type Element = (String, usize);

struct Entry {
    task: TaskId,
    job: Job,
    losses: u32,
    /// Whether its inputs were uploaded again because a worker missed them.
    restocked: bool,
}

impl Driver {
    pub fn new(context: &Context) -> Result<Self> {
        let (store, settings) = (&context.store, context.project.slurm().clone());
        let site = Site {
            root: context.project.root.clone(),
            store: store.root().to_owned(),
            sharing: context.sharing.clone().context("Slurm needs a shared cache")?,
            mailbox: store.project_name()?.to_owned(),
            device: context.options.device.clone(),
            patience: 2 * settings.pack.map_or(PACK, |pack| pack.0),
        };
        let (mut inherited, mut arrays) = (HashMap::new(), BTreeMap::new());
        for folder in fs::read_dir(site.store.join(ticket::FOLDER)).into_iter().flatten().flatten() {
            let name = folder.file_name().to_string_lossy().into_owned();
            let elements =
                (0..).map_while(|index| ticket::read::<Vec<Ticket>>(&ticket::element(&folder.path(), index)).ok());
            for (index, tickets) in elements.enumerate() {
                inherited.extend(tickets.iter().map(|ticket| (ticket.key, (name.clone(), index))));
            }
            arrays.insert(name, false);
        }
        Ok(Self {
            store: store.clone(),
            observer: context.observer.clone(),
            program: std::env::current_exe()?,
            max_jobs: context.options.jobs.or(settings.max_jobs.map(usize::from)).unwrap_or(500),
            forced: context.forced.clone(),
            stages: BTreeMap::new(),
            sent: HashMap::new(),
            reported: HashSet::new(),
            stored: HashSet::new(),
            ended: vec![],
            told: HashSet::new(),
            site,
            settings,
            inherited,
            arrays,
        })
    }

    /// Until `inbox` is closed. The longer nothing happens, the less often it asks.
    pub fn run(mut self, inbox: &Receiver<Vec<(TaskId, Job)>>, outbox: &UnboundedSender<News>) {
        let (started, mut changed, mut listed) = (Instant::now(), Instant::now(), None::<Instant>);
        loop {
            let pause = (changed.elapsed() / 8).clamp(Duration::from_millis(200), Duration::from_secs(5));
            match inbox.recv_timeout(pause) {
                Ok(jobs) => jobs.into_iter().chain(inbox.try_iter().flatten()).for_each(|job| self.admit(job)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let between_listings = (started.elapsed() / 20).clamp(Duration::from_secs(2), Duration::from_secs(30));
            let list = listed.is_none_or(|listed| listed.elapsed() >= between_listings);
            listed = if list { Some(Instant::now()) } else { listed };
            let result = match self.step(list) {
                Err(error) if matches!(error.downcast_ref(), Some(StoreError::Unreachable(_))) => {
                    self.store.try_again();
                    Ok(())
                }
                other => other,
            };
            let failed = result.is_err();
            if failed || !self.ended.is_empty() {
                changed = Instant::now();
                if outbox.send(result.map(|()| std::mem::take(&mut self.ended))).is_err() || failed {
                    break;
                }
            }
        }
        self.close();
    }

    fn admit(&mut self, (task, job): (TaskId, Job)) {
        let (key, entry) = (job.own.key, Entry { task, job, losses: 0, restocked: false });
        match self.inherited.remove(&key) {
            Some(element) => {
                self.tell("inherited", "picking up the Slurm jobs of an earlier run");
                self.arrays.insert(element.0.clone(), true);
                self.sent.insert(key, (entry, element));
            }
            None => self.enqueue(entry),
        }
    }

    fn enqueue(&mut self, entry: Entry) {
        self.line(entry.task.stage).push(entry);
    }

    fn line(&mut self, stage: StageId) -> &mut Line<Entry> {
        self.stages.entry(stage).or_insert_with(Line::new)
    }

    /// The queue is listed before the mail is read, so whatever a job said before it ended is heard.
    fn step(&mut self, list: bool) -> Result<()> {
        let queue = list.then(commands::queue).transpose().unwrap_or_else(|cause| {
            self.tell("squeue", &format!("{cause}; asking Slurm again later"));
            None
        });
        for message in self.store.collect_mail(&self.site.mailbox)? {
            let Ok(Report(array, fates)) = serde_json::from_slice(&message) else { continue };
            fates.into_iter().try_for_each(|(key, fate)| self.hear(&array, key, fate))?;
        }
        let over = |element: &Element| queue.as_ref().is_some_and(|queue| commands::has_ended(queue.get(element)));
        // A task that runs again had a record before, so only its worker's word counts.
        let due = self
            .sent
            .iter()
            .filter(|(key, (entry, element))| self.reported.contains(key) || over(element) && !entry.job.again);
        self.look_up(due.map(|(key, _)| *key).collect())?;
        if let Some(queue) = &queue {
            self.recover(queue);
        }
        // The deepest stage first, as on one machine.
        self.stages.keys().rev().copied().collect::<Vec<_>>().into_iter().try_for_each(|stage| self.dispatch(stage))
    }

    fn hear(&mut self, array: &str, key: Digest, fate: Fate) -> Result<()> {
        if self.sent.get(&key).is_none_or(|(_, element)| element.0 != array) {
            return Ok(());
        }
        if let Fate::Stored = fate {
            self.reported.insert(key);
            return Ok(());
        }
        let Some((mut entry, _)) = self.sent.remove(&key) else { return Ok(()) };
        match fate {
            Fate::Crashed(Record { outcome: Outcome::Failed(cause), log, seconds, .. }) => {
                self.crash(entry, Record { log, seconds: seconds.max(0.0), ..Record::failed(cause) });
            }
            Fate::Stale(mut stale) => {
                let inputs: HashSet<Digest> = entry.job.input_keys().collect();
                stale.retain(|stale| stale.key().is_none_or(|key| inputs.contains(&key)));
                // This machine may still have what the cache lost.
                if stale.iter().any(|stale| stale.key().is_some()) && !std::mem::replace(&mut entry.restocked, true) {
                    let offers: Vec<Offer> = inputs.into_iter().map(Offer::yielding).collect();
                    unless_unreachable(self.store.push(&offers, &mut vec![]))?;
                    self.enqueue(entry);
                } else {
                    self.ended.push((entry.task, Ended::Stale(stale)));
                }
            }
            _ => self.enqueue(entry),
        }
        Ok(())
    }

    fn look_up(&mut self, keys: Vec<Digest>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let (hits, obstacle) = self.store.pull(&keys)?;
        for (key, _) in keys.iter().zip(hits).filter(|(_, hit)| hit.is_some()) {
            let (Some((entry, _)), Some(record)) = (self.sent.remove(key), self.store.record(*key)?) else { continue };
            self.stored.insert(*key);
            self.line(entry.task.stage).time(record.seconds);
            let commit = Commit { signer: Some(String::new()), ..Commit::of(*key, record) };
            self.ended.push((entry.task, Ended::Pulled(commit)));
        }
        obstacle.map_or(Ok(()), Err)?;
        self.reported.clear();
        Ok(())
    }

    /// Submits again the tasks of jobs that ended without a word on them. The first was running then,
    /// and takes the blame; if the worker itself failed, all do.
    fn recover(&mut self, queue: &Queue) {
        let mut lost: BTreeMap<Element, Vec<Entry>> = BTreeMap::new();
        for (_, (entry, element)) in self.sent.extract_if(|_, (_, element)| commands::has_ended(queue.get(element))) {
            lost.entry(element).or_default().push(entry);
        }
        for (element, mut entries) in lost {
            entries.sort_by_key(|entry| entry.task.row);
            let (state, output) = (queue.get(&element), self.folder(&element.0).join(format!("{}.out", element.1)));
            let output = fs::read_to_string(output).ok();
            let ending = state.map_or("left the queue".to_owned(), |state| format!("ended as {state}"));
            // One that Slurm never knew was not submitted at all.
            let started = state.is_some() || output.is_some();
            for (place, mut entry) in entries.into_iter().enumerate() {
                entry.losses += u32::from(started && (place == 0 || state.is_some_and(|state| state == "FAILED")));
                if entry.losses >= LOSSES {
                    let last = output.as_deref().and_then(|output| output.lines().next_back()).unwrap_or_default();
                    let cause = format!("{LOSSES} Slurm jobs did not finish it; the last {ending}\n{last}");
                    self.crash(entry, Record::failed(cause));
                    continue;
                }
                if started && place == 0 {
                    let note = format!("{}: a Slurm job {ending}; submitting its tasks again", entry.job.stage.name);
                    self.observer.event(Event::Note(&note));
                }
                self.enqueue(entry);
            }
        }
        let live = live_arrays(queue);
        let over: HashSet<String> =
            self.arrays.extract_if(.., |name, _| !live.contains(name.as_str())).map(|(name, _)| name).collect();
        self.inherited.retain(|_, (name, _)| !over.contains(name));
        over.iter().for_each(|name| self.remove(name));
    }

    fn dispatch(&mut self, stage: StageId) -> Result<()> {
        if self.line(stage).waiting.is_empty() {
            return Ok(());
        }
        let jobs = self.sent.values().map(|(_, element)| element).collect::<HashSet<_>>().len();
        let (room, length) = (self.max_jobs.saturating_sub(jobs), self.site.patience / 2);
        let line = self.line(stage);
        let Some((count, pack)) = line.due(length, jobs > 0, room) else { return Ok(()) };
        let inputs: HashSet<Digest> = line.waiting.range(..count).flat_map(|entry| entry.job.input_keys()).collect();
        self.stock(inputs)?;
        let mut entries = self.line(stage).take(count);
        entries.sort_by_key(|entry| entry.task.row);
        self.submit(entries, pack)
    }

    /// Makes sure that the cache has these inputs.
    fn stock(&mut self, keys: HashSet<Digest>) -> Result<()> {
        let keys: Vec<Digest> = keys.difference(&self.stored).copied().collect();
        let absent = keys.iter().zip(self.store.lookup(&keys)?).filter(|(_, hit)| hit.is_some_and(|hit| !hit.shared));
        self.store.push(&absent.map(|(key, _)| Offer::yielding(*key)).collect::<Vec<_>>(), &mut vec![])?;
        self.stored.extend(keys);
        Ok(())
    }

    fn submit(&mut self, entries: Vec<Entry>, pack: usize) -> Result<()> {
        let (name, Job { stage, shared, .. }) = (format!("pipeline-{:.12}", Digest::random()), &entries[0].job);
        let folder = self.folder(&name);
        let batch = Batch {
            site: self.site.clone(),
            name: name.clone(),
            stage: stage.name.clone(),
            definition: stage.node.to_toml()?,
            recipe: shared.recipe.clone(),
            files: shared.files.clone(),
            inputs: Inputs::new(&self.store, &shared.inputs)?,
            forced: self.forced.contains(&entries[0].task.stage),
        };
        ticket::write(&folder.join(ticket::BATCH), &batch)?;
        fs::write(folder.join(ticket::SCRIPT), "#!/bin/sh\nexec \"$1\" work \"$2\" \"$SLURM_ARRAY_TASK_ID\"\n")?;
        for (index, entries) in entries.chunks(pack).enumerate() {
            let tickets: Result<Vec<Ticket>> =
                entries.iter().map(|entry| Ticket::new(&self.store, &entry.job)).collect();
            ticket::write(&ticket::element(&folder, index), &tickets?)?;
        }
        let array = Array {
            name: &name,
            folder: &folder,
            elements: entries.len().div_ceil(pack),
            patience: self.site.patience,
        };
        match commands::submit(&array, stage, &self.settings, &self.program) {
            Err(cause) if !commands::may_pass(&cause) => {
                self.remove(&name);
                entries.into_iter().for_each(|entry| self.crash(entry, Record::failed(cause.clone())));
                return Ok(());
            }
            // The next listing shows whether it arrived.
            Err(cause) => self.tell("sbatch", &format!("{cause}; trying again later")),
            Ok(()) => {}
        }
        let placed = entries
            .into_iter()
            .enumerate()
            .map(|(place, entry)| (entry.job.own.key, (entry, (name.clone(), place / pack))));
        self.sent.extend(placed);
        self.arrays.insert(name, true);
        Ok(())
    }

    fn crash(&mut self, Entry { task, job, .. }: Entry, record: Record) {
        self.line(task.stage).time(record.seconds);
        let record = Record { ingredients: job.own.ingredients, ..record };
        self.ended.push((task, Ended::Finished(Commit::of(job.own.key, record))));
    }

    /// Cancels the jobs of unfinished tasks. Folders of arrays that other targets may need stay.
    fn close(self) {
        let unfinished: HashSet<&String> = self.sent.values().map(|(_, (name, _))| name).collect();
        let others: HashSet<&String> = self.inherited.values().map(|(name, _)| name).collect();
        for (name, _) in self.arrays.iter().filter(|(_, ours)| **ours) {
            match unfinished.contains(name).then(|| commands::cancel(name)) {
                Some(Err(cause)) => self.observer.event(Event::Note(&format!("the job {name} goes on: {cause}"))),
                None if others.contains(name) && self.is_live(name) => {}
                _ => self.remove(name),
            }
        }
    }

    fn is_live(&self, array: &str) -> bool {
        commands::queue().map_or(true, |queue| live_arrays(&queue).contains(array))
    }

    fn folder(&self, array: &str) -> PathBuf {
        self.site.store.join(ticket::FOLDER).join(array)
    }

    /// What a job is still writing there is removed by a later run.
    fn remove(&self, array: &str) {
        let _ = fs::remove_dir_all(self.folder(array));
    }

    fn tell(&mut self, topic: &'static str, note: &str) {
        if self.told.insert(topic) {
            self.observer.event(Event::Note(note));
        }
    }
}

/// The arrays that have a job which has not ended.
fn live_arrays(queue: &Queue) -> HashSet<&str> {
    queue.iter().filter(|(_, state)| !commands::has_ended(Some(state))).map(|((name, _), _)| name.as_str()).collect()
}
