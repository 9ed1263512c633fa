//! Why a stage will run, or why it last did.

use std::sync::Arc;

use anyhow::Result;
use store::{Manifest, ManifestTask, Run, Store};

use super::changes::{Change, changes};
use crate::{Options, Project, Report, RunError};

pub struct Explanation {
    pub stage: String,
    pub verdict: Verdict,
    /// None where there is no earlier run to compare with.
    pub changes: Option<Vec<Change>>,
}

pub enum Verdict {
    WillRun {
        tasks: usize,
        of: usize,
        /// Further tasks, whose keys are not known until their inputs have run.
        waiting: usize,
        crashed_before: bool,
    },
    /// Its keys are not known until these stages have run.
    Waits {
        on: Vec<String>,
    },
    Cannot {
        cause: String,
    },
    /// All its tasks are cached, and this run was the last to execute any.
    Ran {
        run: i64,
        tasks: usize,
        forced: bool,
    },
    /// All its tasks are cached, and no run executed them under this name.
    Cached,
}

/// The stages that `names` stand for, and before them those that will run, or ran, on their account.
pub fn explain(project: &Project, names: &[String]) -> Result<Vec<Explanation>, RunError> {
    let options = Options { targets: names.to_vec(), dry_run: true, explain: true, ..Options::default() };
    let report = crate::run(project, &options, Arc::new(()))?;
    let store = Project::open_store(&project.root)?;
    let runs: Vec<Run> = store.runs().collect::<Result<_, _>>()?;
    let targets = project.targets(names)?;
    let mut all = vec![];
    for id in project.graph.upstream(&targets) {
        let stage = &project.graph[id];
        let unsettled = |name: &&String| {
            report.run.stages[*name].counts.pending
                + report.run.stages[*name].counts.failed
                + report.run.stages[*name].counts.blocked
                > 0
        };
        let mut on: Vec<String> =
            stage.edges.iter().map(|edge| &project.graph[edge.from].name).filter(unsettled).cloned().collect();
        on.dedup();
        all.push((targets.contains(&id), explain_stage(&store, &runs, &report, &stage.name, on)?));
    }
    let last_run =
        |explanation: &Explanation| if let Verdict::Ran { run, .. } = explanation.verdict { Some(run) } else { None };
    let target_runs: Vec<i64> =
        all.iter().filter(|(target, _)| *target).filter_map(|(_, explanation)| last_run(explanation)).collect();
    let relevant = |explanation: &Explanation| match explanation.verdict {
        Verdict::Ran { run, .. } => target_runs.contains(&run),
        Verdict::Cached => false,
        _ => true,
    };
    Ok(all
        .into_iter()
        .filter(|(target, explanation)| *target || relevant(explanation))
        .map(|(_, explanation)| explanation)
        .collect())
}

fn explain_stage(store: &Store, runs: &[Run], report: &Report, name: &str, on: Vec<String>) -> Result<Explanation> {
    let ingredients = |task: &ManifestTask| match task.key.and_then(|key| report.to_run.get(&key)) {
        Some(own) => Ok(Some(own.clone())),
        None => Ok(store.outcome_of(task)?.map(|record| record.ingredients)),
    };
    let history: Vec<_> =
        runs.iter().filter_map(|run| Some((run.id, run.stages.get(name)?, run.stages[name].manifest?))).collect();
    let manifest = |index: usize| history.get(index).map(|(.., digest)| store.manifest(*digest)).transpose();
    let compare = |before: Option<Manifest>, after: &Manifest| {
        before.map(|before| changes(&before, after, ingredients)).transpose()
    };
    let explanation = |verdict, changes| Ok(Explanation { stage: name.to_owned(), verdict, changes });

    let Some(now) = report.manifests.get(name) else {
        return match report.failures.iter().find(|failure| failure.stage == name) {
            Some(failure) => explanation(Verdict::Cannot { cause: failure.cause.clone() }, None),
            None => explanation(Verdict::Waits { on }, None),
        };
    };
    let tasks = now.tasks.iter().filter(|task| task.key.is_some_and(|key| report.to_run.contains_key(&key))).count();
    if tasks > 0 {
        let (before, waiting) = (manifest(0)?, now.tasks.iter().filter(|task| task.key.is_none()).count());
        let crashed_before = before.as_ref().is_some_and(|before| before.tasks.iter().any(|task| task.crashed));
        return explanation(
            Verdict::WillRun { tasks, of: now.tasks.len(), waiting, crashed_before },
            compare(before, now)?,
        );
    }
    if report.run.stages[name].counts.pending > 0 {
        return explanation(Verdict::Waits { on }, compare(manifest(0)?, now)?);
    }
    // A run with other settings may have come since the one that made today's results.
    for (index, (run, stage, digest)) in history.iter().enumerate().filter(|(_, (_, stage, _))| stage.seconds > 0.0) {
        let then = store.manifest(*digest)?;
        if then.recipe == now.recipe {
            let tasks = stage.counts.ran + stage.counts.failed;
            return explanation(
                Verdict::Ran { run: *run, tasks, forced: stage.forced },
                compare(manifest(index + 1)?, &then)?,
            );
        }
    }
    explanation(Verdict::Cached, None)
}
