//! The identity of outside programs, and `pipeline.lock`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use stage::{Cancel, Tool, run_process};
use store::{Digest, Store};

use crate::DefinitionError;
use crate::definition::Node;
use crate::files::Fingerprints;

const LOCK: &str = "pipeline.lock";

/// The tools of one run.
pub struct Toolbox {
    root: PathBuf,
    lock: Lock,
    /// By program.
    found: BTreeMap<String, Found>,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub name: String,
    /// Where it is, or why it cannot run.
    pub path: Result<PathBuf, String>,
    /// Its version and a digest of its files; from the lock if it is not installed.
    pub identity: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lock {
    version: u32,
    tools: BTreeMap<String, String>,
}

impl Toolbox {
    pub fn new<'a>(
        root: &Path,
        store: &Store,
        tools: impl IntoIterator<Item = &'a Tool>,
    ) -> Result<Self, DefinitionError> {
        let lock: Lock = match fs::read_to_string(root.join(LOCK)) {
            Ok(text) => Node::document(LOCK, text)?.parse(&[])?,
            Err(error) if error.kind() == ErrorKind::NotFound => Lock { version: 1, ..Lock::default() },
            Err(error) => return Err(DefinitionError::new(format!("{LOCK}: {error}"))),
        };
        if lock.version != 1 {
            return Err(DefinitionError::new(format!("{LOCK} has format {}, but this release reads 1", lock.version))
                .hint("upgrade pipeline"));
        }
        let mut fingerprints = Fingerprints::new(store);
        let mut found = BTreeMap::new();
        for tool in tools {
            found.entry(tool.program.clone()).or_insert_with(|| {
                let name = tool.name.clone();
                let Ok(path) = which::which_in(&tool.program, std::env::var_os("PATH"), root) else {
                    let path = Err(format!("`{}` is not installed. {}", tool.program, tool.hint));
                    return Found { path, identity: lock.tools.get(&name).cloned(), name };
                };
                match identify(&mut fingerprints, tool, &path) {
                    Ok(identity) => Found { name, path: Ok(path), identity: Some(identity) },
                    Err(error) => Found {
                        name,
                        path: Err(format!("`{}` cannot be used: {error:#}", tool.program)),
                        identity: None,
                    },
                }
            });
        }
        Ok(Self { root: root.to_owned(), lock, found })
    }

    pub fn get(&self, tool: &Tool) -> &Found {
        &self.found[&tool.program]
    }

    pub fn all(&self) -> impl Iterator<Item = &Found> {
        self.found.values()
    }

    /// The identity in the lock, where the installed tool has another.
    pub fn locked_otherwise(&self, found: &Found) -> Option<&str> {
        let locked = self.lock.tools.get(&found.name).map_or("nothing", String::as_str);
        found.identity.as_deref().is_some_and(|identity| identity != locked).then_some(locked)
    }

    pub(crate) fn require_locked(&self) -> Result<(), DefinitionError> {
        let Some((found, locked)) = self.all().find_map(|found| Some((found, self.locked_otherwise(found)?))) else {
            return Ok(());
        };
        let message =
            format!("`{}` is {}, but {LOCK} has {locked}", found.name, found.identity.as_deref().unwrap_or_default());
        Err(DefinitionError::new(message).hint("install the locked version, or run without --locked to use this one"))
    }

    pub(crate) fn save(&self) -> Result<()> {
        let mut lock = self.lock.clone();
        lock.tools.extend(self.all().filter_map(|found| Some((found.name.clone(), found.identity.clone()?))));
        if lock != self.lock {
            let text = format!(
                "# The tools behind this project's results. `pipeline run` writes it; commit it.\n{}",
                toml::to_string(&lock)?
            );
            crate::artifacts::replace(&self.root.join(LOCK), false, |file| Ok(file.write_all(text.as_bytes())?))?;
        }
        Ok(())
    }
}

fn identify(fingerprints: &mut Fingerprints, tool: &Tool, program: &Path) -> Result<String> {
    let real = fs::canonicalize(program)?;
    let folder = real.parent().unwrap_or(&real);
    let mut libraries = vec![];
    for entry in [folder.to_owned(), folder.join("../lib")]
        .iter()
        .filter(|_| !tool.libraries.is_empty())
        .flat_map(fs::read_dir)
        .flatten()
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_file() && tool.libraries.iter().any(|start| name.starts_with(start)) {
            libraries.push(entry.path());
        }
    }
    libraries.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    let files: Vec<&Path> = [real.as_path()].into_iter().chain(libraries.iter().map(PathBuf::as_path)).collect();
    let digests: Vec<Digest> = files.iter().map(|file| fingerprints.digest(file)).collect::<Result<_>>()?;
    let digest = format!("{:.24}", Digest::of_parts(digests));
    if tool.version_arguments.is_empty() {
        return Ok(digest);
    }
    // A script may hand over to a program that we cannot see, so only a binary's answer is kept.
    let mut start = [0; 2];
    std::io::Read::read_exact(&mut fs::File::open(&real)?, &mut start)?;
    let ask = || version(tool, program);
    Ok(format!("{} {digest}", if &start == b"#!" { ask()? } else { fingerprints.memoised("version", &files, ask)? }))
}

fn version(tool: &Tool, program: &Path) -> Result<String> {
    let (folder, log, cancel) = (tempfile::tempdir()?, tempfile::tempfile()?, &Cancel::default());
    let ending = std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || ended.recv_timeout(Duration::from_secs(30)).map_err(|_| cancel.kill()));
        run_process(Command::new(program).args(tool.version_arguments).current_dir(folder.path()), &log, cancel)
    })?;
    let numbered = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let version =
        ending.tail.split_whitespace().find(numbered).filter(|_| ending.status.code().is_some_and(|code| code < 126));
    version
        .map(str::to_owned)
        .with_context(|| format!("it {ending} without printing its version: {}", ending.last_lines(3)))
}
