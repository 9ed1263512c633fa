//! Each task's log: what its programs print, and what its threads send to `tracing`.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use store::Store;

thread_local! {
    static CURRENT: OnceCell<Arc<LogSlot>> = const { OnceCell::new() };
}

/// The log of the task that a pool of threads is running.
#[derive(Default)]
pub struct LogSlot(Mutex<Option<Arc<TaskLog>>>);

/// A file that is made when something is first written.
pub struct TaskLog {
    path: PathBuf,
    file: OnceLock<File>,
}

/// For a `tracing` subscriber: writes to the log of the task whose thread this is, else to stderr.
pub struct LogWriter;

impl LogSlot {
    /// For as long as this thread lives.
    pub fn capture_thread(self: Arc<Self>) {
        CURRENT.with(|current| drop(current.set(self)));
    }

    pub fn set(&self, log: Option<Arc<TaskLog>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = log;
    }
}

impl TaskLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new() }
    }

    pub fn file(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = File::options().read(true).append(true).create(true).open(&self.path)?;
        Ok(self.file.get_or_init(|| file))
    }

    pub fn written(&self) -> Option<&Path> {
        self.file
            .get()
            .filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
            .map(|_| self.path.as_path())
    }

    pub fn remove(&self) {
        if self.file.get().is_some() {
            // The next run clears what is left.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match CURRENT.with(|current| current.get()?.0.lock().ok()?.clone()) {
            Some(log) => log.file()?.write(bytes),
            None => io::stderr().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a running task's folder and log are called.
pub fn work_name(stage: &str, case: Option<&str>) -> String {
    format!("{stage}@{}", stage::file_name(case.unwrap_or_default()))
}

/// The case and log of each task of `stage` that is running, or was when its run was killed.
pub fn live_logs(store: &Store, stage: &str) -> Vec<(String, PathBuf)> {
    let start = work_name(stage, None);
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let arrays = list(store.root().join(super::slurm::FOLDER)).map(|array| array.path());
    let entries = arrays.chain([store.work()]).flat_map(list);
    let mut logs: Vec<_> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_prefix(&start)?.strip_suffix(".log")?.to_owned(), entry.path()))
        })
        .collect();
    logs.sort();
    logs
}
