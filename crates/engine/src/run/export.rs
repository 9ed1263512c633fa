//! Copies a target's outputs to `out/<pipeline>/<stage>/`, with CSV, Markdown and LaTeX beside its tables.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stage::Artifacts;
use store::Digest;
use tables::Table;

use super::{Context, Event, interrupt};
use crate::artifacts::{Draft, Stale};
use crate::files::{Fingerprints, Stamp};
use crate::{Outputs, StageId};

/// The most rows that a spreadsheet opens. Longer tables are exported as Parquet alone.
const CSV_ROW_LIMIT: usize = 1_048_575;
const ROWS_FOR_PEOPLE: usize = 200;
type Render = fn(&Table, usize) -> String;
const RENDERINGS: [(&str, Render); 2] = [("md", Table::to_markdown), ("tex", Table::to_latex)];
/// Tasks whose outputs are downloaded together.
const TASKS_AT_ONCE: usize = 1024;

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

/// `results` are the label, key and result of each task that succeeded. Outputs that turn out to be
/// lost are added to `stale`.
pub fn export(
    context: &Context,
    stage: StageId,
    results: &[(Option<&str>, Digest, Digest)],
    stale: &mut Vec<Stale>,
) -> Result<Option<Exported>> {
    let (root, store, name) = (&context.project.root, &context.store, &context.project.graph[stage].name);
    let folder = format!("out/{}", name.replace('.', "/"));
    let parts = results.iter().flat_map(|(case, _, result)| [case.unwrap_or_default().as_bytes(), result.as_ref()]);
    let extras = RENDERINGS.iter().map(|(ending, _)| *ending).chain(context.project.note.as_deref());
    let source = Digest::of_parts(parts.chain(extras.map(str::as_bytes)));
    let subject = format!("export {name}");
    let before: Receipt =
        store.memo(&subject, "")?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let mut export =
        Export { context, hashes: Fingerprints::new(store), before, after: Receipt { source, files: BTreeMap::new() } };

    if export.before.source != source || !export.is_intact(&format!("exported {name}"), root) {
        let written = export.write_all(&folder, results, stale);
        if matches!(written, Ok(true)) {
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
    /// Whether every file is as it was written. They are read only if one was touched since they last were.
    fn is_intact(&mut self, subject: &str, root: &Path) -> bool {
        let (Self { hashes, before, .. }, mut stamp) = (self, Stamp::default());
        let files: Vec<_> = before.files.iter().collect();
        let stamps: Result<Vec<Stamp>, _> =
            files.par_chunks(4096).map(|files| Stamp::of(files.iter().map(|(name, _)| root.join(name)))).collect();
        let Ok(stamps) = stamps else { return false };
        stamps.into_iter().for_each(|part| stamp.absorb(part));
        let unchanged = |(name, digest): &(&String, &Digest)| {
            Digest::of_file(&root.join(name)).is_ok_and(|found| found == **digest)
        };
        let check = || Ok(if files.par_iter().all(unchanged) { before.source.to_string() } else { String::new() });
        hashes.memoised_by(subject.to_owned(), stamp, check).is_ok_and(|source| source == before.source.to_string())
    }

    /// False if it could not write them all.
    fn write_all(
        &mut self,
        folder: &str,
        results: &[(Option<&str>, Digest, Digest)],
        stale: &mut Vec<Stale>,
    ) -> Result<bool> {
        let (store, known) = (&self.context.store, stale.len());
        for results in results.chunks(TASKS_AT_ONCE) {
            let mut tasks = vec![];
            for (case, key, _) in results {
                let folder = case.map_or(folder.to_owned(), |case| format!("{folder}/{}", stage::file_name(case)));
                match Outputs::load(store, *key) {
                    Ok(outputs) => tasks.push((folder, outputs, case.is_none())),
                    Err(error) => stale.push(error.downcast()?),
                }
            }
            store.prefetch(tasks.iter().flat_map(|(_, outputs, _)| &outputs.files.all).map(|file| file.digest))?;
            for (folder, outputs, with_text) in &tasks {
                if interrupt::has_come() {
                    return Ok(false);
                }
                if let Err(error) = self.write_task(folder, outputs, *with_text) {
                    stale.push(error.downcast()?);
                }
            }
        }
        Ok(stale.len() == known)
    }

    fn write_task(&mut self, folder: &str, outputs: &Outputs, with_text: bool) -> Result<()> {
        for file in &outputs.files.all {
            let name = format!("{folder}/{}", file.name);
            let path = self.context.project.root.join(&name);
            let same_mode =
                fs::metadata(&path).is_ok_and(|found| crate::files::is_executable(&found) == file.executable);
            if same_mode && self.hashes.digest(&path).is_ok_and(|found| found == file.digest) {
                self.after.files.insert(name, file.digest);
            } else {
                let write = |to: &mut File| outputs.stream(file, to, Path::new(&name)).map(|()| file.digest);
                self.write(&name, file.executable, write)?;
            }
            let Some(stem) = file.name.strip_suffix(".parquet").filter(|_| with_text) else { continue };
            // A command may write Parquet that is not a plain table.
            let Ok(mut table) = Table::from_parquet(outputs.read(&file.name)?) else { continue };
            self.context.project.annotate(&mut table);
            let free = |ending: &str| outputs.files.get(&format!("{stem}.{ending}")).is_err();
            if free("csv") && table.rows() <= CSV_ROW_LIMIT {
                let mut text = vec![];
                table.write_csv(&mut text)?;
                self.write_bytes(&format!("{folder}/{stem}.csv"), &text)?;
            }
            for (ending, render) in RENDERINGS.into_iter().filter(|(ending, _)| free(ending)) {
                self.write_bytes(&format!("{folder}/{stem}.{ending}"), render(&table, ROWS_FOR_PEOPLE).as_bytes())?;
            }
        }
        Ok(())
    }

    fn write_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write(name, false, |to| Ok(to.write_all(bytes).map(|()| Digest::of(bytes))?))
    }

    /// `write` returns the digest of what it wrote.
    fn write(&mut self, name: &str, executable: bool, write: impl FnOnce(&mut File) -> Result<Digest>) -> Result<()> {
        let (draft, digest) = Draft::write(&self.context.project.root.join(name), executable, write)?;
        self.rescue(name, Some(digest))?;
        draft.finish()?;
        self.after.files.insert(name.to_owned(), digest);
        Ok(())
    }

    /// Files of an earlier export would pass for results of this one.
    fn remove_leftovers(&mut self) -> Result<()> {
        let leftovers: Vec<String> =
            self.before.files.keys().filter(|name| !self.after.files.contains_key(*name)).cloned().collect();
        for name in leftovers {
            self.rescue(&name, None)?;
            let path = self.context.project.root.join(&name);
            // It may be gone already, and its folder goes only if it is empty.
            let _ = fs::remove_file(&path).and_then(|()| fs::remove_dir(path.parent().unwrap_or(&path)));
        }
        Ok(())
    }

    /// Moves a file aside if someone has edited it since it was exported. One that already holds what
    /// is `coming` was written by a run that was killed.
    fn rescue(&mut self, name: &str, coming: Option<Digest>) -> Result<()> {
        let root = &self.context.project.root;
        let Some(exported) = self.before.files.get(name) else { return Ok(()) };
        let Ok(found) = self.hashes.digest(&root.join(name)) else { return Ok(()) };
        if *exported != found && coming != Some(found) {
            let aside = format!("{name}.edited-{found:.8}");
            fs::rename(root.join(name), root.join(&aside))?;
            self.context.observer.event(Event::Note(&format!("{name} was edited; that version is now {aside}")));
        }
        Ok(())
    }
}
