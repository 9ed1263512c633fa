//! The page of one run.

mod aorta;
mod course;
mod language;
mod stage;
mod voice;

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use rayon::prelude::*;
use store::{Manifest, Run, Store};

use self::stage::Stage;
pub use self::stage::counts;
use crate::page::Page;

/// Stages past this many, and tables past this much of the page, are only named.
const STAGES_SHOWN: usize = 300;
const BYTES_OF_TABLES: usize = 4 << 20;

/// The stages of a run, each after those it reads.
struct Stages<'a>(Vec<Stage<'a>>);

/// Adds figures to a page, if the run has their stages.
type Figures = fn(&mut Page, &Stages) -> Result<()>;

/// It reads what `store` has, so one that is not shared downloads nothing.
pub fn run(store: &Store, run: &Run, manifests: &BTreeMap<String, Manifest>) -> String {
    let stages = Stages::of(store, run, manifests);
    let branches: [(&str, &[Figures]); 3] =
        [("Wall stress", aorta::FIGURES), ("Language", language::FIGURES), ("Voice", voice::FIGURES)];
    let draw = |figures: &Figures| {
        let mut part = Page::default();
        if let Err(error) = figures(&mut part, &stages) {
            part.text("p.note", &format!("A figure is left out: {error:#}."));
        }
        part
    };
    let (figures, parts): (Vec<Vec<Page>>, Vec<[Page; 2]>) = rayon::join(
        || branches.par_iter().map(|(_, all)| all.par_iter().map(draw).collect()).collect(),
        || stages.0.par_iter().take(STAGES_SHOWN).map(Stage::tables).collect(),
    );

    let mut page = Page::default();
    run.note.as_ref().inspect(|note| _ = page.text("p.warning", note));
    if stages.0.iter().any(|stage| stage.run.private) {
        page.text("p.warning", "This page holds results that are kept out of shared caches.");
    }
    course::draw(&mut page, &stages);
    for ((heading, _), parts) in branches.iter().zip(figures) {
        let mut all = Page::default();
        parts.into_iter().for_each(|part| all.append(part));
        if all.bytes() > 0 {
            page.text("h2", heading).within("div.figures", |figures| figures.append(all));
        }
    }
    let (mut results, mut all, mut parts) = (Page::default(), Page::default(), parts.into_iter());
    for stage in &stages.0 {
        let [result, tables] =
            parts.next().filter(|_| results.bytes() + all.bytes() < BYTES_OF_TABLES).unwrap_or_default();
        results.append(result);
        stage.describe(&mut all, tables);
    }
    page.section("Results", results);
    page.text("h2", "Provenance").terms(provenance(run));
    page.section("Stages, with their keys and tables", all);
    let verdict = run.verdict();
    let profile = run.profile.as_ref().map_or(String::new(), |profile| format!(", profile {profile}"));
    let subtitle = format!("{verdict} in {:.2} s{profile}: {}", run.seconds, counts(run.counts(), "not started"));
    page.finish(&format!("Run {}: {:.80}", run.id, run.targets.join(" ")), &subtitle)
}

fn provenance(run: &Run) -> Vec<(&'static str, String)> {
    let traffic = run.traffic.map(|traffic| format!("{} results taken and {} stored", traffic.hits, traffic.stored));
    let terms = [
        ("started", Some(humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(run.started)).to_string())),
        ("pipeline", run.version.clone()),
        ("targets", Some(run.targets.join(" "))),
        ("profile", run.profile.clone()),
        ("settings", (!run.settings.is_empty()).then(|| run.settings.join(" "))),
        ("shared cache", run.cache.as_ref().map(|cache| cache.url.clone())),
        ("its traffic", traffic),
    ];
    terms.into_iter().filter_map(|(term, value)| Some((term, value?))).collect()
}

impl<'a> Stages<'a> {
    fn of(store: &'a Store, run: &'a Run, manifests: &'a BTreeMap<String, Manifest>) -> Self {
        // Depth first, on a stack of our own, since a chain of stages may be long.
        let (mut waiting, mut path, mut placed) = (run.stages.iter().collect::<BTreeMap<_, _>>(), vec![], vec![]);
        while let Some((name, stage)) = path.pop().or_else(|| waiting.pop_first()) {
            match stage.reads.iter().find_map(|read| waiting.remove_entry(&read.stage)) {
                Some(upstream) => path.extend([(name, stage), upstream]),
                None => placed.push(Stage { name, run: stage, manifest: manifests.get(name), store }),
            }
        }
        Self(placed)
    }

    fn named(&self, name: &str) -> Option<&Stage<'a>> {
        self.0.iter().find(|stage| stage.name == name)
    }

    /// The first few.
    fn of_kind(&self, kind: &'a str) -> impl Iterator<Item = &Stage<'a>> {
        self.0.iter().filter(move |stage| stage.kind() == kind).take(4)
    }
}
