//! What a plan leaves for the record of its run.

use std::collections::BTreeMap;

use store::{Manifest, ManifestTask, Read, Run, StageRun};

use super::{Plan, Slot};
use crate::Edge;
use crate::run::busy::Busy;
use crate::run::job::TaskId;
use crate::run::{Report, Status};

/// For each stage, in the record of its run.
const FAILURES_KEPT: usize = 10;

impl Plan<'_> {
    pub fn into_report(self) -> Report {
        let (mut run, mut manifests, mut order) = (Run::default(), BTreeMap::new(), vec![]);
        for &id in &self.context.stages {
            let (name, state) = (&self.context.project.graph[id].name, &self.stages[id.0]);
            let mut counts = state.counts;
            counts.pending += if state.opened { state.unsettled } else { 1 };
            let seconds = self.executed.seconds.get(&id).copied().unwrap_or_default();
            let graph = &self.context.project.graph;
            let read =
                |edge: &Edge| Read { name: edge.name.clone(), stage: graph[edge.from].name.clone(), link: edge.link };
            let (forced, reads) = (self.context.forced.contains(&id), graph[id].edges.iter().map(read).collect());
            let (private, busy) = (graph[id].private, self.executed.busy.get(&id).map(Busy::spans).unwrap_or_default());
            let failures = self.failures.iter().filter(|failure| failure.stage == *name).take(FAILURES_KEPT);
            let failures = failures.map(|failure| (failure.case.clone(), format!("{:.2000}", failure.cause))).collect();
            let stage =
                StageRun { counts, seconds, forced, manifest: None, target: false, reads, private, busy, failures };
            run.stages.insert(name.clone(), stage);
            if let Some(shared) =
                state.shared.as_ref().filter(|_| !self.context.options.dry_run || self.context.options.explain)
            {
                let task = |(row, slot): (usize, &Slot)| ManifestTask {
                    case: self.label(TaskId { stage: id, row }),
                    key: slot.key,
                    result: matches!(slot.status, Some(Status::Cached | Status::Ran | Status::Diverged))
                        .then_some(slot.result),
                    crashed: slot.status == Some(Status::Crashed),
                };
                manifests.insert(
                    name.clone(),
                    Manifest {
                        recipe: shared.recipe.clone(),
                        tasks: state.tasks.iter().enumerate().map(task).collect(),
                    },
                );
            }
            order.push(name.clone());
        }
        Report {
            run,
            order,
            failures: self.failures,
            exported: vec![],
            interrupted: false,
            manifests,
            to_run: self.to_run,
        }
    }
}
