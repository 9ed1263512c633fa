//! The state of a training, in its task's folder of checkpoints.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FILE: &str = "training";

/// One that cannot be read costs only time.
pub fn read<T: DeserializeOwned>(folder: &Path) -> Option<T> {
    ciborium::from_reader(&fs::read(folder.join(FILE)).ok()?[..]).ok()
}

/// A kill leaves the last one whole.
pub fn write(folder: &Path, state: &impl Serialize) -> Result<()> {
    let (mut bytes, draft) = (vec![], folder.join(FILE).with_extension("draft"));
    ciborium::into_writer(state, &mut bytes)?;
    fs::File::create(&draft)
        .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()))
        .and_then(|()| fs::rename(&draft, folder.join(FILE)))
        .context("cannot write a checkpoint")
}
