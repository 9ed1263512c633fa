//! How a run went: its graph, its failures and its timeline.

use serde_json::json;
use store::{Counts, Link};

use super::stage::{Stage, counts};
use super::{STAGES_SHOWN, Stages};
use crate::page::Page;

pub fn draw(page: &mut Page, Stages(stages): &Stages) {
    let mut failures = Page::default();
    for stage in stages.iter().filter(|stage| !stage.run.failures.is_empty()).take(STAGES_SHOWN) {
        for (case, cause) in &stage.run.failures {
            let case = case.as_ref().map_or(String::new(), |case| format!("[{case}]"));
            failures.text("pre.failed", &format!("{}{case}: {cause}", stage.name));
        }
        if stage.run.counts.failed > stage.run.failures.len() {
            failures.text(
                "p.note",
                &format!("`pipeline logs {} --failed` lists all {}.", stage.name, stage.run.counts.failed),
            );
        }
    }
    page.section("Failures", failures);

    let shown = &stages[..stages.len().min(STAGES_SHOWN)];
    let node = |stage: &Stage| {
        let reads: Vec<_> = stage.run.reads.iter().map(|read| (&read.stage, read.link == Link::Rows)).collect();
        json!({ "name": stage.name, "counts": counts(stage.run.counts, "not started"), "state": state(stage.run.counts), "reads": reads })
    };
    let cut = if shown.len() < stages.len() {
        format!(" These are the first {STAGES_SHOWN} of {}.", stages.len())
    } else {
        String::new()
    };
    let caption =
        format!("Each stage points to those that read it. A dashed arrow gives the rows that a stage runs over.{cut}");
    page.text("h2", "The run").figure("graph", "Stages", &caption, &shown.iter().map(node).collect());

    let mut busy: Vec<&Stage> = shown.iter().filter(|stage| !stage.run.busy.is_empty()).collect();
    busy.sort_by(|a, b| a.run.busy[0][0].total_cmp(&b.run.busy[0][0]));
    if !busy.is_empty() {
        let lanes = busy
            .iter()
            .map(|stage| json!({ "name": stage.name, "state": state(stage.run.counts), "busy": stage.run.busy }));
        page.figure(
            "timeline",
            "Timeline",
            "When each stage had a task running. Cached stages took no time.",
            &lanes.collect(),
        );
    } else if stages.iter().all(|stage| stage.run.counts.ran == 0) {
        page.text("p", "No task ran, so there is no timeline.");
    }
}

fn state(counts: Counts) -> &'static str {
    let states =
        [(counts.failed, "failed"), (counts.blocked, "blocked"), (counts.pending, "not started"), (counts.ran, "ran")];
    states.into_iter().find(|(count, _)| *count > 0).map_or("cached", |(_, state)| state)
}
