//! A templated input file of another program, with the files that it includes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use stage::{Invalid, Needs, Task, project_path};
use template::Reader;

pub struct Sources<'a> {
    /// The parameter that names the main file.
    pub parameter: &'static str,
    pub main: &'a str,
    /// The names that a file includes.
    pub includes: fn(&str) -> Vec<&str>,
    /// Whether those are relative to the file that names them, and not to the main one.
    pub nested: bool,
    pub reader: Reader,
}

impl Sources<'_> {
    /// Declares every file that is in the project now, and the columns that they read. One that is
    /// not may still come from another stage.
    pub fn declare(&self, project: &Path, extra: &[String], needs: &mut Needs) -> Result<(), Invalid> {
        let invalid = |error: &dyn std::fmt::Display| Invalid::new(self.parameter, error);
        let (_, main) = Needs::file(self.parameter, self.main)?;
        let (mut seen, mut queue) = (BTreeSet::new(), vec![main.clone()]);
        while let Some(path) = queue.pop() {
            let bytes = fs::read(project.join(&path));
            if !seen.insert(path.clone()) || bytes.is_err() && path != main {
                continue;
            }
            needs.files.push((self.parameter, path.clone()));
            let bytes = bytes.unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            needs.read_columns(self.parameter, template::columns(&path, &text).map_err(|error| invalid(&error))?);
            for name in (self.includes)(&text).into_iter().filter(|name| !template::is_templated(name)) {
                queue.push(self.resolve(&path, name).map_err(|message| invalid(&format!("{path}: {message}")))?);
            }
        }
        template::declare_files("files", extra, needs)
    }

    /// The filled-in text of the main file and all that it includes, by their paths in the project.
    /// `provided` are further files by path, which are not templates.
    pub fn fill(&self, task: &dyn Task, provided: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
        let (mut texts, mut queue) = (BTreeMap::new(), vec![(self.path()?, String::new())]);
        while let Some((path, parent)) = queue.pop() {
            if texts.contains_key(&path) {
                continue;
            }
            let text = match provided.get(&path) {
                Some(text) => text.clone(),
                None => {
                    anyhow::ensure!(
                        task.files().names().contains(&path.as_str()),
                        "{parent} includes {path}, which is not there; if a row chooses it, list it in `files`"
                    );
                    template::fill(
                        &path,
                        &String::from_utf8_lossy(&task.files().read(&path)?),
                        task.row(),
                        self.reader,
                    )?
                }
            };
            for name in (self.includes)(&text) {
                queue.push((self.resolve(&path, name).context(path.clone())?, path.clone()));
            }
            texts.insert(path, text);
        }
        Ok(texts)
    }

    /// Puts `texts` and the other declared files into the task's folder.
    pub fn lay_out(task: &dyn Task, texts: &BTreeMap<String, String>) -> Result<()> {
        let folder = task.folder()?;
        for name in task.files().names().into_iter().filter(|name| !texts.contains_key(*name)) {
            task.files().copy(name, &folder.join(name))?;
        }
        for (name, text) in texts {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    pub fn path(&self) -> Result<String> {
        project_path(self.main)
    }

    /// The path in the project of what the file at `path` calls `name`.
    pub fn resolve(&self, path: &str, name: &str) -> Result<String> {
        let base = Path::new(if self.nested { path } else { self.main }).parent().unwrap_or(Path::new(""));
        project_path(&base.join(name).to_string_lossy())
    }
}
