//! One stage of a run: its tables, and what went into its keys.

use anyhow::{Context, Result};
use bytes::Bytes;
use store::{Artifact, Counts, Manifest, ManifestTask, Outcome, StageRun, Store};
use tables::Table;

use crate::page::Page;

/// Of a target's first table, and of any other.
const ROWS_SHOWN: [usize; 2] = [200, 12];
/// A longer table is not worth reading for its first rows.
const TABLE_BYTES: u64 = 1 << 20;
/// Outputs of a task, and ingredients of a key.
const ITEMS_SHOWN: usize = 40;

pub struct Stage<'a> {
    pub name: &'a str,
    pub run: &'a StageRun,
    pub manifest: Option<&'a Manifest>,
    pub store: &'a Store,
}

/// One that succeeded.
pub struct Task<'a> {
    pub case: Option<&'a str>,
    outputs: Vec<Artifact>,
    store: &'a Store,
}

/// `unstarted` is what to call the tasks that were not started.
pub fn counts(counts: Counts, unstarted: &str) -> String {
    let Counts { ran, cached, failed, blocked, pending } = counts;
    let parts = [(ran, "ran"), (cached, "cached"), (failed, "failed"), (blocked, "blocked"), (pending, unstarted)];
    let parts: Vec<String> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() { "no tasks".into() } else { parts.join(", ") }
}

impl<'a> Stage<'a> {
    pub fn kind(&self) -> &str {
        let mut recipe = self.manifest.iter().flat_map(|manifest| &manifest.recipe);
        recipe.find(|ingredient| ingredient.0 == "kind").map_or("", |kind| &kind.1)
    }

    pub fn tasks(&self) -> impl Iterator<Item = Task<'a>> {
        let task = |task: &'a ManifestTask| {
            let record = self.store.outcome_of(task).ok()?.filter(|record| record.outcome == Outcome::Done)?;
            Some(Task { case: task.case.as_deref(), outputs: record.outputs, store: self.store })
        };
        let any = self.run.counts.ran + self.run.counts.cached > 0;
        self.manifest.filter(|_| any).into_iter().flat_map(|manifest| &manifest.tasks).filter_map(task)
    }

    /// Its task, if it has no `for_each`.
    pub fn only(&self) -> Option<Task<'a>> {
        self.tasks().next().filter(|task| task.case.is_none())
    }

    /// What it adds to the run's results, and then all the tables of its first task.
    pub fn tables(&self) -> [Page; 2] {
        let (mut result, mut all) = (Page::default(), Page::default());
        let Some(task) = self.tasks().next() else { return [result, all] };
        task.case.inspect(|case| _ = all.text("p", &format!("The outputs of its first case, {case}:")));
        for file in task.outputs.iter().take(ITEMS_SHOWN) {
            all.text("h4", &format!("{} ({} bytes)", file.name, file.size));
            let Some(name) = tables::table_name(&file.name) else { continue };
            let show = format!("`pipeline show {} {name}` prints it.", self.name);
            match (file.size <= TABLE_BYTES).then(|| task.read(file)) {
                None => _ = all.text("p.note", &format!("It is too long for this page; {show}")),
                Some(Err(error)) => _ = all.text("p.note", &format!("Not shown: {error:#}; {show}")),
                // A long table is data for another stage or for a figure.
                Some(Ok(table))
                    if self.run.target
                        && task.case.is_none()
                        && result.bytes() == 0
                        && table.rows() <= ROWS_SHOWN[0] =>
                {
                    result.text("h3", self.name).table(&table, ROWS_SHOWN[0]);
                    all.text("p.note", "It is among the results above.");
                }
                Some(Ok(table)) => _ = all.table(&table, ROWS_SHOWN[1]),
            }
        }
        [result, all]
    }

    pub fn describe(&self, page: &mut Page, tables: Page) {
        page.within("details", |details| {
            details.within("summary", |summary| {
                let private = if self.run.private { ", not shared" } else { "" };
                summary
                    .text("b", self.name)
                    .text("span", &format!(" {}: {}{private}", self.kind(), counts(self.run.counts, "not started")));
            });
            let recipe = self.manifest.iter().flat_map(|manifest| &manifest.recipe).take(ITEMS_SHOWN);
            let recipe = recipe.map(|ingredient| (ingredient.0.as_str(), format!("{:.300}", ingredient.1)));
            details
                .terms([("seconds in tasks", format!("{:.2}", self.run.seconds))].into_iter().chain(recipe))
                .append(tables);
        });
    }
}

impl Task<'_> {
    pub fn table(&self, name: &str) -> Result<Table> {
        let file = self.outputs.iter().find(|file| tables::table_name(&file.name) == Some(name));
        self.read(file.with_context(|| format!("there is no table `{name}`"))?)
    }

    pub fn bytes(&self, name: &str) -> Result<Bytes> {
        let file =
            self.outputs.iter().find(|file| file.name == name).with_context(|| format!("there is no file `{name}`"))?;
        self.store.read(file.digest).ok().with_context(|| format!("{name} is not on this machine"))
    }

    fn read(&self, file: &Artifact) -> Result<Table> {
        Ok(tables::read(&file.name, self.bytes(&file.name)?, &Default::default())?)
    }
}
