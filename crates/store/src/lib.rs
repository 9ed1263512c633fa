//! The content-addressed cache: blobs, the records that name them, and the history of runs.
//!
//! A blob is on disk before the record that names it, and is hashed whenever it is read. A blob
//! that is missing or corrupt is reported as [`StoreError::Lost`], never returned.

mod blobs;
mod database;
mod digest;
mod history;
mod record;

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use rusqlite::Connection;

pub use blobs::Staged;
pub use database::{Commit, Hit};
pub use digest::Digest;
pub use history::{Counts, Manifest, ManifestTask, Run, StageRun};
pub use record::{Artifact, Ingredient, Outcome, Record};

/// The layout of the folder and its database. A change needs a migration from every older one.
pub const FORMAT_VERSION: u32 = 1;

pub struct Store {
    root: PathBuf,
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    /// Present in a dry run, whose results are never written.
    rehearsal: Option<Mutex<Rehearsal>>,
}

#[derive(Default)]
struct Rehearsal {
    blobs: HashMap<Digest, Bytes>,
    records: HashMap<Digest, Record>,
}

/// The right to run tasks in a project. The kernel takes it back when the process ends.
pub struct RunLock {
    _file: File,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the cached file {0} is missing or corrupt")]
    Lost(Digest),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the cache's database: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("a record in the cache cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{} has format {found}, but this release reads up to {FORMAT_VERSION}; upgrade pipeline", path.display())]
    Newer { path: PathBuf, found: u32 },
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

impl Store {
    pub fn open(root: &Path) -> Result<Self> {
        fs::create_dir_all(root.join("blobs")).map_err(at(root))?;
        let ignore = root.join(".gitignore");
        if !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(at(&ignore))?;
        }
        // SQLite does not wait for another process that is creating the database.
        let _creating = locked(&root.join("open.lock"), || ())?;
        let path = root.join("store.db");
        let (writer, reader) = (database::connect(&path)?, database::connect(&path)?);
        Ok(Self { root: root.to_owned(), reader: reader.into(), writer: writer.into(), rehearsal: None })
    }

    /// From now on, new blobs and records stay in memory.
    pub fn rehearsing(self) -> Self {
        Self { rehearsal: Some(Mutex::default()), ..self }
    }

    /// Calls `waiting` first if another run holds the lock. Clears what a killed run left behind.
    pub fn lock(&self, waiting: impl FnOnce()) -> Result<RunLock> {
        let file = locked(&self.root.join("run.lock"), waiting)?;
        let work = self.work();
        // A program that outlived a killed run may still be writing there.
        let _ = fs::remove_dir_all(&work);
        fs::create_dir_all(&work).map_err(at(&work))?;
        Ok(RunLock { _file: file })
    }

    /// Where running tasks keep their folders and logs.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn checkpoints(&self, key: Digest) -> PathBuf {
        self.root.join("checkpoints").join(key.to_string())
    }
}

fn locked(path: &Path, waiting: impl FnOnce()) -> Result<File> {
    let file = File::create(path).map_err(at(path))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            waiting();
            file.lock().map_err(at(path))?;
        }
        Err(TryLockError::Error(cause)) => return Err(at(path)(cause)),
    }
    Ok(file)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), cause }
}

/// A panic elsewhere cannot leave these half changed: SQLite rolls back.
fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(store: &Store, key: Digest, bytes: Vec<u8>) -> Digest {
        let staged = store.stage(bytes.into()).unwrap();
        let digest = staged.digest;
        let outputs = vec![Artifact { name: "out".into(), digest, size: staged.size, executable: false }];
        let record = Record { outcome: Outcome::Done, outputs, ..Record::default() };
        store.commit(&[Commit { key, record, blobs: vec![staged] }]).unwrap();
        digest
    }

    #[test]
    fn what_is_committed_survives_reopening_and_a_rehearsal_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let (kept, rehearsed) = (Digest::of(b"kept"), Digest::of(b"rehearsed"));
        let digest = commit(&Store::open(folder.path()).unwrap(), kept, vec![7; 100_000]);
        let rehearsal = Store::open(folder.path()).unwrap().rehearsing();
        let passing = commit(&rehearsal, rehearsed, vec![8; 100_000]);
        assert_eq!(rehearsal.read(passing).unwrap().len(), 100_000);
        let store = Store::open(folder.path()).unwrap();
        assert_eq!(store.record(kept).unwrap().unwrap().outputs[0].digest, digest);
        assert_eq!(store.read(digest).unwrap(), vec![7; 100_000]);
        assert!(store.lookup(rehearsed).unwrap().is_none());
        assert!(matches!(store.read(passing), Err(StoreError::Lost(_))));
    }

    #[test]
    fn a_corrupt_blob_is_lost_until_it_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        for size in [10, 100_000] {
            let digest = commit(&store, Digest::of(b"key"), vec![1; size]);
            hold(&store.writer).execute("UPDATE blobs SET bytes = x'00'", []).unwrap();
            if fs::remove_file(store.blob_path(digest)).is_ok() {
                fs::write(store.blob_path(digest), vec![2; size]).unwrap();
            }
            assert!(matches!(store.read(digest), Err(StoreError::Lost(_))));
            commit(&store, Digest::of(b"key"), vec![1; size]);
            assert_eq!(store.read(digest).unwrap(), vec![1; size]);
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        hold(&Store::open(folder.path()).unwrap().writer).pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Store::open(folder.path()), Err(StoreError::Newer { found: 99, .. })));
    }
}
