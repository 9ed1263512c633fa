//! From a result back to the parameters, files, tools and code behind it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use serde::Serialize;
use store::{Digest, Ingredient, Read, Run, Store};

/// One stage of a run.
#[derive(Serialize)]
pub struct Origin {
    pub stage: String,
    pub tasks: usize,
    pub reads: Vec<Read>,
    /// What all its keys share.
    pub recipe: BTreeMap<String, String>,
    /// Its only task, or the one for the case that was asked about.
    pub task: Option<TaskOrigin>,
}

#[derive(Serialize)]
pub struct TaskOrigin {
    pub case: Option<String>,
    pub key: Digest,
    pub ingredients: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, Digest>,
}

/// `stages` and everything that they read in `run`, nearest first.
pub fn lineage(store: &Store, run: &Run, stages: &[String], case: Option<&str>) -> Result<Vec<Origin>> {
    let (mut origins, mut seen, mut queue) = (vec![], BTreeSet::new(), stages.iter().collect::<VecDeque<_>>());
    let named = |all: Vec<Ingredient>| all.into_iter().map(|Ingredient(name, value)| (name, value)).collect();
    while let Some(name) = queue.pop_front() {
        let Some(stage) = run.stages.get(name).filter(|_| seen.insert(name)) else { continue };
        queue.extend(stage.reads.iter().map(|read| &read.stage));
        let manifest = stage.manifest.map(|digest| store.manifest(digest)).transpose()?.unwrap_or_default();
        let chosen = manifest.tasks.iter().find(|task| task.case.is_none() || task.case.as_deref() == case);
        let record = chosen.map(|task| store.outcome_of(task)).transpose()?.flatten();
        let task = chosen.zip(record).and_then(|(task, record)| {
            let outputs = record.outputs.into_iter().map(|output| (output.name, output.digest)).collect();
            Some(TaskOrigin {
                case: task.case.clone(),
                key: task.key?,
                ingredients: named(record.ingredients),
                outputs,
            })
        });
        let (tasks, recipe) = (manifest.tasks.len(), named(manifest.recipe));
        origins.push(Origin { stage: name.clone(), tasks, reads: stage.reads.clone(), recipe, task });
    }
    Ok(origins)
}
