//! Files in memory, for code that reads a task's outputs.

use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use stage::Artifacts;

pub struct Held(pub Vec<(String, Bytes)>);

impl Artifacts for Held {
    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn read(&self, name: &str) -> Result<Bytes> {
        let found = self.0.iter().find(|(own, _)| own == name);
        Ok(found.with_context(|| format!("there is no file `{name}`"))?.1.clone())
    }

    fn copy(&self, name: &str, to: &Path) -> Result<()> {
        std::fs::create_dir_all(to.parent().unwrap_or(to))?;
        Ok(std::fs::write(to, self.read(name)?)?)
    }
}
