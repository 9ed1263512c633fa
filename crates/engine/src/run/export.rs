//! Copies a target's outputs to `out/<pipeline>/<stage>/`, with CSV and Markdown beside its tables.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use stage::Artifacts;
use store::Digest;
use tables::Table;

use super::{Context, Event};
use crate::artifacts::{Stale, replace};
use crate::files::Fingerprints;
use crate::{Outputs, StageId};

/// The most rows that a spreadsheet opens. Longer tables are exported as Parquet alone.
const CSV_ROW_LIMIT: usize = 1_048_575;
const MARKDOWN_ROWS: usize = 200;

pub struct Exported {
    pub stage: String,
    /// In the project.
    pub folder: String,
    /// The key of its only task, if it has no `for_each`.
    pub key: Option<Digest>,
}

/// What the last export wrote.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    source: Digest,
    files: BTreeMap<String, Digest>,
}

struct Export<'a> {
    context: &'a Context<'a>,
    hashes: Fingerprints<'a>,
    before: Receipt,
    after: Receipt,
}

/// `results` are the label, key and result of each task that succeeded.
pub fn export(
    context: &Context,
    stage: StageId,
    results: &[(Option<String>, Digest, Digest)],
) -> Result<Option<Exported>> {
    let (root, store, name) = (&context.project.root, &context.store, &context.project.graph[stage].name);
    let folder = format!("out/{}", name.replace('.', "/"));
    let parts =
        results.iter().flat_map(|(case, _, result)| [case.as_deref().unwrap_or_default().as_bytes(), result.as_ref()]);
    let source = Digest::of_parts(parts.chain(context.project.note.as_deref().map(str::as_bytes)));
    let subject = format!("export {name}");
    let before: Receipt =
        store.memo(&subject, "")?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let mut export =
        Export { context, hashes: Fingerprints::new(store), before, after: Receipt { source, files: BTreeMap::new() } };

    let intact =
        |(path, digest): (&String, &Digest)| export.hashes.digest(&root.join(path)).is_ok_and(|found| found == *digest);
    if export.before.source != source || !export.before.files.iter().all(intact) {
        let written = export.write_all(&folder, results);
        if written.is_ok() {
            export.remove_leftovers()?;
        } else {
            export.after.source = Digest::default();
            export.before.files.append(&mut export.after.files);
            export.after.files = export.before.files;
        }
        store.keep_memos(&[[subject, String::new(), serde_json::to_string(&export.after)?]])?;
        written?;
    }
    let key = results.first().filter(|(case, ..)| case.is_none()).map(|(_, key, _)| *key);
    Ok((!results.is_empty()).then(|| Exported { stage: name.clone(), folder, key }))
}

impl Export<'_> {
    fn write_all(&mut self, folder: &str, results: &[(Option<String>, Digest, Digest)]) -> Result<()> {
        let mut lost = vec![];
        for (case, key, _) in results {
            let folder = case.as_ref().map_or(folder.to_owned(), |case| format!("{folder}/{}", stage::file_name(case)));
            match self.write_task(&folder, *key, case.is_none()) {
                Err(error) if error.is::<Stale>() => lost.push(*key),
                other => other?,
            }
        }
        let Some(&key) = lost.first() else { return Ok(()) };
        self.context.store.forget(&lost)?;
        Err(Stale::Output { key }.into())
    }

    fn write_task(&mut self, folder: &str, key: Digest, with_text: bool) -> Result<()> {
        let outputs = Outputs::load(&self.context.store, key)?;
        for file in &outputs.files.all {
            let path = format!("{folder}/{}", file.name);
            self.write(&path, file.executable, |to| outputs.stream(file, to, Path::new(&path)))?;
            let Some(stem) = file.name.strip_suffix(".parquet").filter(|_| with_text) else { continue };
            // A command may write Parquet that is not a plain table.
            let Ok(mut table) = Table::from_parquet(outputs.read(&file.name)?) else { continue };
            let notes: Vec<&str> = table.note.iter().chain(&self.context.project.note).map(String::as_str).collect();
            table.note = (!notes.is_empty()).then(|| notes.join(" "));
            let free = |ending: &str| outputs.files.get(&format!("{stem}.{ending}")).is_err();
            if free("csv") && table.rows() <= CSV_ROW_LIMIT {
                self.write(&format!("{folder}/{stem}.csv"), false, |to| Ok(table.write_csv(BufWriter::new(to))?))?;
            }
            if free("md") {
                self.write(&format!("{folder}/{stem}.md"), false, |to| {
                    Ok(to.write_all(table.to_markdown(MARKDOWN_ROWS).as_bytes())?)
                })?;
            }
        }
        Ok(())
    }

    fn write(&mut self, name: &str, executable: bool, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let path = self.context.project.root.join(name);
        self.rescue(name)?;
        replace(&path, executable, write)?;
        self.after.files.insert(name.to_owned(), self.hashes.digest(&path)?);
        Ok(())
    }

    /// Files of an earlier export would pass for results of this one.
    fn remove_leftovers(&mut self) -> Result<()> {
        let leftovers: Vec<String> =
            self.before.files.keys().filter(|name| !self.after.files.contains_key(*name)).cloned().collect();
        for name in leftovers {
            self.rescue(&name)?;
            let path = self.context.project.root.join(&name);
            // It may be gone already, and its folder goes only if it is empty.
            let _ = fs::remove_file(&path).and_then(|()| fs::remove_dir(path.parent().unwrap_or(&path)));
        }
        Ok(())
    }

    /// Moves a file aside if someone has edited it since it was exported.
    fn rescue(&mut self, name: &str) -> Result<()> {
        let root = &self.context.project.root;
        let (Some(exported), Ok(found)) = (self.before.files.get(name), self.hashes.digest(&root.join(name))) else {
            return Ok(());
        };
        if *exported != found {
            let aside = format!("{name}.edited-{found:.8}");
            fs::rename(root.join(name), root.join(&aside))?;
            self.context.observer.event(Event::Note(&format!("{name} was edited; that version is now {aside}")));
        }
        Ok(())
    }
}
