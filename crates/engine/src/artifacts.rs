//! Cached outputs and declared files, as tasks see them. Tasks get copies, checked against the
//! digests in their keys, so they can neither alter the cache nor read what their key does not name.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use stage::Artifacts;
use store::{Artifact, Digest, Record, Store, StoreError};

/// Something that a key was made from is no longer there. The run plans again.
#[derive(Debug, thiserror::Error)]
pub enum Stale {
    #[error("a cached file is missing or corrupt")]
    Output { key: Digest },
    #[error("{0} changed during the run")]
    File(String),
}

/// What one task wrote.
pub struct Outputs<'a> {
    store: &'a Store,
    pub(crate) key: Digest,
    pub(crate) files: Listing,
}

pub struct ProjectFiles<'a> {
    pub root: &'a Path,
    pub files: Listing,
}

/// Artifacts in order, found by name.
pub struct Listing {
    pub all: Vec<Artifact>,
    places: HashMap<String, usize>,
}

impl Listing {
    pub fn new(files: impl IntoIterator<Item = Artifact>) -> Self {
        let mut listing = Self { all: vec![], places: HashMap::new() };
        for file in files {
            listing.places.entry(file.name.clone()).or_insert_with(|| {
                listing.all.push(file);
                listing.all.len() - 1
            });
        }
        listing
    }

    fn names(&self) -> Vec<&str> {
        self.all.iter().map(|file| file.name.as_str()).collect()
    }

    pub fn get(&self, name: &str) -> Result<&Artifact> {
        let missing = || format!("there is no file `{name}` among {}", self.names().join(", "));
        Ok(&self.all[*self.places.get(name).with_context(missing)?])
    }
}

impl<'a> Outputs<'a> {
    pub fn load(store: &'a Store, key: Digest) -> Result<Self> {
        Ok(Self::of(store, key, store.record(key)?.ok_or(Stale::Output { key })?))
    }

    pub(crate) fn of(store: &'a Store, key: Digest, record: Record) -> Self {
        Self { store, key, files: Listing::new(record.outputs) }
    }

    pub fn size(&self, name: &str) -> Option<u64> {
        self.files.get(name).ok().map(|file| file.size)
    }

    pub(crate) fn is_intact(&self) -> bool {
        self.files.all.iter().all(|file| self.store.copy(file.digest, std::io::sink(), Path::new("")).is_ok())
    }

    pub(crate) fn stream(&self, file: &Artifact, to: &mut File, path: &Path) -> Result<()> {
        self.store.copy(file.digest, to, path).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: StoreError) -> anyhow::Error {
        match error {
            StoreError::Lost(_) => Stale::Output { key: self.key }.into(),
            other => other.into(),
        }
    }
}

impl Artifacts for Outputs<'_> {
    fn names(&self) -> Vec<&str> {
        self.files.names()
    }

    fn read(&self, name: &str) -> Result<Bytes> {
        self.store.read(self.files.get(name)?.digest).map_err(|error| self.blame(error))
    }

    fn copy(&self, name: &str, to: &Path) -> Result<()> {
        let file = self.files.get(name)?;
        self.stream(file, &mut create(to, file.executable)?, to)
    }
}

impl ProjectFiles<'_> {
    fn stream(&self, file: &Artifact, to: impl std::io::Write) -> Result<()> {
        let changed = || Stale::File(file.name.clone());
        let source = File::open(self.root.join(&file.name)).map_err(|_| changed())?;
        let (digest, _) = Digest::of_copy(source, to).with_context(|| file.name.clone())?;
        if digest == file.digest { Ok(()) } else { Err(changed().into()) }
    }
}

impl Artifacts for ProjectFiles<'_> {
    fn names(&self) -> Vec<&str> {
        self.files.names()
    }

    fn read(&self, name: &str) -> Result<Bytes> {
        let mut bytes = vec![];
        self.stream(self.files.get(name)?, &mut bytes)?;
        Ok(bytes.into())
    }

    fn copy(&self, name: &str, to: &Path) -> Result<()> {
        let file = self.files.get(name)?;
        self.stream(file, create(to, file.executable)?)
    }
}

fn mode(executable: bool) -> u32 {
    if executable { 0o777 } else { 0o666 }
}

fn create(path: &Path, executable: bool) -> Result<File> {
    let open = || File::options().write(true).create_new(true).mode(mode(executable)).open(path);
    let with_folders = |_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| open());
    open().or_else(with_folders).with_context(|| path.display().to_string())
}

/// Readers of `path` see the old file or the new one, never a part.
pub fn replace(path: &Path, executable: bool, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let attempt = || -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(mode(executable))).tempfile_in(folder)?;
        write(file.as_file_mut())?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
