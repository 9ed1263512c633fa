//! Each task's log: what its programs print, and what its threads send to `tracing`.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use store::Store;

thread_local! {
    static CURRENT: RefCell<Option<Arc<TaskLog>>> = const { RefCell::new(None) };
}

/// A file that is made when something is first written.
pub struct TaskLog {
    path: PathBuf,
    file: OnceLock<File>,
}

/// For a `tracing` subscriber: writes to the log of the task whose thread this is, else to stderr.
pub struct LogWriter;

impl TaskLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new() }
    }

    /// For as long as this thread lives.
    pub fn capture_thread(self: Arc<Self>) {
        CURRENT.set(Some(self));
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
        CURRENT.with_borrow(|log| match log {
            Some(log) => log.file()?.write(bytes),
            None => io::stderr().write(bytes),
        })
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
    let entries = fs::read_dir(store.work()).into_iter().flatten().flatten();
    let mut logs: Vec<_> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_prefix(&start)?.strip_suffix(".log")?.to_owned(), entry.path()))
        })
        .collect();
    logs.sort();
    logs
}
