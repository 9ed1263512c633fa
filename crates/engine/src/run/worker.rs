//! Runs one task, on a thread pool as large as its share of the cores.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use stage::{Artifacts, Cancel, Case, Diverged, Ending, Gathered, Row, Source, Task, run_process};
use store::{Artifact, Commit, Digest, Outcome, Record, Staged, Store};
use tempfile::TempDir;

use super::job::{Feed, Job};
use super::log::{TaskLog, work_name};
use super::rows::Rows;
use super::{Event, Observer, pool};
use crate::Outputs;
use crate::artifacts::{Listing, ProjectFiles, Stale};
use crate::files::is_executable;

/// Variables that say where programs are. A task sees no others unless it declares them.
const INHERITED: [&str; 5] = ["PATH", "HOME", "USER", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];
/// Those by which Slurm says which GPUs a job has.
const DEVICE_LISTS: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"];
const THREAD_COUNTS: [&str; 6] = [
    "PIPELINE_CORES",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
];

/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub struct Worker {
    pub job: Job,
    pub store: Arc<Store>,
    pub observer: Arc<dyn Observer>,
    pub root: PathBuf,
    /// The folder for its log while it runs.
    pub logs: PathBuf,
    pub device: String,
    pub cores: usize,
    pub cancel: Arc<Cancel>,
}

pub enum Ended {
    Finished(Commit),
    /// It ran elsewhere, and its record is in the store.
    Pulled(Commit),
    /// With the record of how far it got.
    Cancelled(Commit),
    Stale(Vec<Stale>),
}

/// A worker with its inputs looked up.
struct Running<'a> {
    worker: &'a Worker,
    log: &'a TaskLog,
    files: ProjectFiles<'a>,
    inputs: Vec<(&'a str, Input<'a>)>,
    folder: OnceLock<TempDir>,
    written: Mutex<Written>,
}

enum Input<'a> {
    One(Outputs<'a>),
    All(&'a Rows, Vec<Result<Outputs<'a>, &'a str>>),
}

#[derive(Default)]
struct Written {
    names: HashSet<String>,
    outputs: Vec<Artifact>,
    blobs: Vec<Staged>,
}

impl Worker {
    /// Runs it on a thread of its own, and stops it at its time limit.
    pub async fn supervise(self) -> Ended {
        let (limit, cancel) = (self.job.stage.settings.time_limit.map(|limit| limit.0), self.cancel.clone());
        let mut work = tokio::task::spawn_blocking(move || self.run());
        match tokio::time::timeout(limit.unwrap_or(Duration::MAX), &mut work).await {
            Ok(ended) => ended.expect("a worker catches its task's panics"),
            Err(_) => {
                stop(cancel);
                work.await.expect("a worker catches its task's panics").timed_out(limit.unwrap_or_default())
            }
        }
    }

    fn run(self) -> Ended {
        let clock = Instant::now();
        let name = work_name(&self.job.stage.name, self.job.case.as_deref());
        let log = Arc::new(TaskLog::new(self.logs.join(name + ".log")));
        let (outcome, mut written) = match self.attempt(&log) {
            Ok(Ok(written)) => (Outcome::Done, written),
            Ok(Err(stale)) => {
                log.remove();
                return Ended::Stale(stale);
            }
            Err(error) if error.is::<Diverged>() && !self.cancel.is_requested() => {
                (Outcome::Diverged(format!("{error:#}")), Written::default())
            }
            Err(error) => (Outcome::Failed(format!("{error:#}")), Written::default()),
        };
        // On a full disk the failure matters more than its log.
        let kept = log.written().and_then(|path| self.store.stage_file(path).ok());
        log.remove();
        let log = kept.as_ref().map(|blob| blob.digest);
        written.blobs.extend(kept);
        let Job { own, .. } = self.job;
        if outcome == Outcome::Done {
            // Most tasks never make the folder.
            let _ = fs::remove_dir_all(self.store.checkpoints(own.key));
        }
        let cancelled = outcome != Outcome::Done && self.cancel.is_requested();
        let record = Record {
            outcome,
            outputs: written.outputs,
            log,
            ingredients: own.ingredients,
            seconds: clock.elapsed().as_secs_f64(),
        };
        let commit = Commit { blobs: written.blobs, private: self.job.stage.private, ..Commit::of(own.key, record) };
        if cancelled { Ended::Cancelled(commit) } else { Ended::Finished(commit) }
    }

    /// The store must be rehearsing.
    pub fn handover(&self) -> Result<Vec<(String, Bytes)>> {
        let log = TaskLog::new(PathBuf::new());
        let task = Running::new(self, &log)?;
        self.job.stage.kind.handover(&task)?;
        let Written { outputs, blobs, .. } = task.written.into_inner().map_err(|_| anyhow!("a writer panicked"))?;
        self.store.commit(&[Commit { blobs, ..Commit::of(Digest::default(), Record::default()) }])?;
        outputs.into_iter().map(|output| Ok((output.name, self.store.read(output.digest)?))).collect()
    }

    fn attempt(&self, log: &Arc<TaskLog>) -> Result<Result<Written, Vec<Stale>>> {
        let mut task = match Running::new(self, log) {
            Ok(task) => task,
            Err(error) => return Ok(Err(vec![error.downcast()?])),
        };
        for tool in &self.job.shared.tools {
            task.tool(&tool.name)?;
        }
        let shortages = self.store.shortages();
        let result = pool::run(self.cores, log, || self.job.stage.kind.run(&task));
        if let Some(folder) = task.folder.take() {
            self.store.clear(&folder.keep());
            ensure!(
                self.store.shortages() == shortages,
                "the disk was full while it ran, so its outputs may not be whole"
            );
        }
        let Err(error) = result else {
            return Ok(Ok(task.written.into_inner().map_err(|_| anyhow!("a writer panicked"))?));
        };
        let first: Stale = error.downcast()?;
        let Stale::Output { key, place } = first else { return Ok(Err(vec![first])) };
        // Where one case has lost a file others often have, and one more pass should make them all.
        let lost = task.peers_of(key).filter(|outputs| outputs.has_lost(place));
        Ok(Err([first].into_iter().chain(lost.map(|outputs| Stale::Output { key: outputs.key, place })).collect()))
    }
}

/// Asks a task to stop, and kills its program if that does not.
pub fn stop(cancel: Arc<Cancel>) {
    cancel.request();
    tokio::spawn(async move {
        tokio::time::sleep(GRACE).await;
        cancel.kill();
    });
}

impl Ended {
    fn timed_out(self, limit: Duration) -> Self {
        let Self::Cancelled(mut commit) = self else { return self };
        commit.record.outcome =
            Outcome::Failed(format!("it passed its time limit of {}", humantime::format_duration(limit)));
        Self::Finished(commit)
    }
}

impl<'a> Running<'a> {
    fn new(worker: &'a Worker, log: &'a TaskLog) -> Result<Self> {
        let (Job { shared, own, .. }, store) = (&worker.job, &*worker.store);
        let mut inputs = vec![];
        for (name, feed) in shared.inputs.iter().chain(&own.inputs) {
            let load = |task: &'a Result<Digest, String>| match task {
                Ok(key) => Outputs::load(store, *key).map(Ok),
                Err(cause) => Ok(Err(cause.as_str())),
            };
            let input = match feed {
                Feed::One(key) => Input::One(Outputs::load(store, *key)?),
                Feed::All { rows, tasks } => {
                    let mut cases: Vec<_> = tasks.iter().map(load).collect::<Result<_>>()?;
                    Outputs::read_together(cases.iter_mut().flatten().collect());
                    Input::All(rows, cases)
                }
            };
            inputs.push((name.as_str(), input));
        }
        let files =
            ProjectFiles { root: &worker.root, files: Listing::new(shared.files.iter().chain(&own.files).cloned()) };
        Ok(Self { worker, log, files, inputs, folder: OnceLock::new(), written: Mutex::default() })
    }

    /// The tasks that are gathered with the one of this key.
    fn peers_of(&self, key: Digest) -> impl Iterator<Item = &Outputs<'a>> {
        let gathered = self
            .inputs
            .iter()
            .filter_map(|(_, input)| if let Input::All(_, cases) = input { Some(cases) } else { None });
        gathered.filter(move |cases| cases.iter().flatten().any(|outputs| outputs.key == key)).flatten().flatten()
    }

    fn add(&self, name: &str, blob: Staged, executable: bool) -> Result<()> {
        let name = stage::project_path(name)?;
        let mut written = self.written.lock().map_err(|_| anyhow!("a writer panicked"))?;
        ensure!(written.names.insert(name.clone()), "the output `{name}` is written twice");
        written.outputs.push(Artifact { name, digest: blob.digest, size: blob.size, executable });
        written.blobs.push(blob);
        Ok(())
    }
}

impl Task for Running<'_> {
    fn row(&self) -> &Row {
        &self.worker.job.own.row
    }

    fn source(&self, input: &str) -> Result<Source<'_>> {
        let (_, found) = self
            .inputs
            .iter()
            .find(|(name, _)| *name == input)
            .with_context(|| format!("the input `{input}` is not declared"))?;
        Ok(match found {
            Input::One(outputs) => Source::One(outputs),
            Input::All(rows, cases) => {
                let cases = rows.labels.iter().zip(cases).map(|(label, outputs)| Case {
                    label,
                    outputs: outputs.as_ref().map(|outputs| outputs as &dyn Artifacts).map_err(|cause| *cause),
                });
                let tolerant = self.worker.job.stage.settings.min_success.is_some();
                Source::All(Gathered { rows: &rows.table, cases: cases.collect(), tolerant })
            }
        })
    }

    fn files(&self) -> &dyn Artifacts {
        &self.files
    }

    fn folder(&self) -> Result<&Path> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder.path());
        }
        let folder = tempfile::Builder::new().prefix("task-").tempdir_in(self.worker.store.work())?;
        Ok(self.folder.get_or_init(|| folder).path())
    }

    fn checkpoints(&self) -> Result<PathBuf> {
        let folder = self.worker.store.checkpoints(self.worker.job.own.key);
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        Ok(folder)
    }

    fn tool(&self, name: &str) -> Result<&Path> {
        let tool = self.worker.job.shared.tools.iter().find(|tool| tool.name == name);
        tool.with_context(|| format!("the tool `{name}` is not declared"))?
            .path
            .as_deref()
            .map_err(|cause| anyhow!("{cause}"))
    }

    fn device(&self) -> &str {
        &self.worker.device
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.add(name, self.worker.store.stage(bytes.into())?, false)
    }

    fn keep(&self, name: &str, file: &Path) -> Result<()> {
        self.add(name, self.worker.store.stage_file(file)?, is_executable(&fs::metadata(file)?))
    }

    fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(self.folder()?).env_clear().env("LC_ALL", "C.UTF-8").env("TZ", "UTC");
        let devices = DEVICE_LISTS.iter().filter(|_| self.worker.job.stage.settings.gpus > 0);
        command.envs(INHERITED.iter().chain(devices).filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(THREAD_COUNTS.map(|name| (name, self.worker.cores.to_string())));
        command.env("PIPELINE_CHECKPOINTS", self.worker.store.checkpoints(self.worker.job.own.key));
        command.envs(self.worker.job.shared.environment.iter().cloned());
        Ok(command)
    }

    fn execute(&self, command: &mut Command) -> Result<Ending> {
        let log = self.log.file()?;
        let program = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut ending =
            run_process(command, log, &self.worker.cancel).with_context(|| format!("cannot start `{program}`"))?;
        ensure!(!self.cancelled(), "`{program}` was stopped");
        // Messages can end up in keys, which hold no absolute path.
        ending.tail = ending.tail.replace(&format!("{}/", self.folder()?.display()), "");
        Ok(ending)
    }

    fn cancelled(&self) -> bool {
        self.worker.cancel.is_requested()
    }

    fn progress(&self, done: u64, total: u64) {
        self.worker.observer.event(Event::Progress { stage: &self.worker.job.stage.name, done, total });
    }
}
