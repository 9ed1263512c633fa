//! How two runs differ, in what went in and what came out.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use store::{Run, Store};
use tables::Difference;

use super::StageResults;
use super::changes::{Change, changes};

pub struct StageDiff {
    pub stage: String,
    /// The id of the run, if only one of the two knew its tasks.
    pub only_in: Option<i64>,
    pub changes: Vec<Change>,
    /// Of the tasks that succeeded in both runs, those whose outputs differ, and all of them.
    pub outputs: (usize, usize),
    /// For a stage with one task, each table that differs.
    pub tables: Vec<(String, Vec<Difference>)>,
}

/// Only the stages that differ.
pub fn diff(store: &Store, before: &Run, after: &Run) -> Result<Vec<StageDiff>> {
    let mut diffs = vec![];
    for name in before.stages.keys().chain(after.stages.keys()).collect::<BTreeSet<_>>() {
        let mut diff =
            StageDiff { stage: name.clone(), only_in: None, changes: vec![], outputs: (0, 0), tables: vec![] };
        match (StageResults::of(store, before, name)?, StageResults::of(store, after, name)?) {
            (Some(old), Some(new)) => {
                diff.changes = changes(&old.manifest, &new.manifest, |task| {
                    Ok(store.outcome_of(task)?.map(|record| record.ingredients))
                })?;
                let results = |run: &StageResults| -> Result<HashMap<_, _>> {
                    run.successes()
                        .map(|success| success.map(|(case, result, _)| (case.map(str::to_owned), result)))
                        .collect()
                };
                let earlier = results(&old)?;
                let differs: Vec<bool> =
                    results(&new)?.iter().filter_map(|(case, result)| Some(earlier.get(case)? != result)).collect();
                diff.outputs = (differs.iter().filter(|&&differs| differs).count(), differs.len());
                if diff.outputs.0 > 0 && earlier.contains_key(&None) {
                    let known = old.table_names()?;
                    for table in new.table_names()?.into_iter().filter(|table| known.contains(table)) {
                        let differences = tables::compare(&old.table(Some(&table))?, &new.table(Some(&table))?);
                        diff.tables.extend((!differences.is_empty()).then_some((table, differences)));
                    }
                }
            }
            (Some(one), None) | (None, Some(one)) => diff.only_in = Some(one.run.id),
            (None, None) => {}
        }
        if diff.only_in.is_some() || !diff.changes.is_empty() || diff.outputs.0 > 0 {
            diffs.push(diff);
        }
    }
    Ok(diffs)
}
