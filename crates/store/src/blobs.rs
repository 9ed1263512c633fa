//! Bytes by their digest. Small blobs live in the database, where many share one sync.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::{Digest, Result, Store, StoreError, at, hold};

const INLINE_LIMIT: u64 = 32 * 1024;

/// A blob that is on disk, or will be with the commit that it is handed to.
#[derive(Clone)]
pub struct Staged {
    pub digest: Digest,
    pub size: u64,
    pub(crate) inline: Option<Bytes>,
}

impl Store {
    pub fn stage(&self, bytes: Bytes) -> Result<Staged> {
        let size = bytes.len() as u64;
        if size <= INLINE_LIMIT || self.rehearsal.is_some() {
            return Ok(Staged { digest: Digest::of(&bytes), size, inline: Some(bytes) });
        }
        self.publish(&bytes[..])
    }

    pub fn stage_file(&self, path: &Path) -> Result<Staged> {
        let file = File::open(path).map_err(at(path))?;
        if file.metadata().map_err(at(path))?.len() <= INLINE_LIMIT || self.rehearsal.is_some() {
            return self.stage(fs::read(path).map_err(at(path))?.into());
        }
        self.publish(file)
    }

    pub fn read(&self, digest: Digest) -> Result<Bytes> {
        let mut bytes = vec![];
        self.copy(digest, &mut bytes, &self.root)?;
        Ok(bytes.into())
    }

    /// Streams a blob to `to`, which `path` names in errors. After an error, `to` holds rubbish.
    pub fn copy(&self, digest: Digest, to: impl Write, path: &Path) -> Result<()> {
        let rehearsed = self.rehearsal.as_ref().and_then(|rehearsal| hold(rehearsal).blobs.get(&digest).cloned());
        let inline = if rehearsed.is_some() { rehearsed } else { self.inline_blob(digest)? };
        let blob = self.blob_path(digest);
        let (found, _) = match inline {
            Some(bytes) => Digest::of_copy(&bytes[..], to),
            None => match File::open(&blob) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(StoreError::Lost(digest)),
                file => Digest::of_copy(file.map_err(at(&blob))?, to),
            },
        }
        .map_err(at(path))?;
        if found == digest { Ok(()) } else { Err(StoreError::Lost(digest)) }
    }

    pub(crate) fn blob_path(&self, digest: Digest) -> PathBuf {
        self.root.join("blobs").join(format!("{digest:.2}")).join(digest.to_string())
    }

    /// Always replaces a blob that is there, because that one may be corrupt.
    fn publish(&self, from: impl Read) -> Result<Staged> {
        let work = self.work();
        fs::create_dir_all(&work).map_err(at(&work))?;
        let read_only = fs::Permissions::from_mode(0o444);
        let mut file = tempfile::Builder::new().permissions(read_only).tempfile_in(&work).map_err(at(&work))?;
        let (digest, size) = Digest::of_copy(from, &mut file).map_err(at(&work))?;
        let (blobs, path) = (self.root.join("blobs"), self.blob_path(digest));
        let folder = path.parent().unwrap_or(&blobs);
        let sync = |folder: &Path| File::open(folder)?.sync_all();
        let place = || -> io::Result<()> {
            file.as_file().sync_all()?;
            if !folder.exists() {
                fs::create_dir_all(folder)?;
                sync(&blobs)?;
            }
            file.persist(&path)?;
            sync(folder)
        };
        place().map_err(at(&path))?;
        Ok(Staged { digest, size, inline: None })
    }
}
