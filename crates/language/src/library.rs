//! The geometries of one split, from which patients are drawn.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rand::Rng;
use rand::seq::IndexedRandom;
use records::Record;
use stage::{Invalid, Needs, Reads, Task, Upstream};

use crate::tokens::{self, Load};
use crate::views::Feature;
use crate::{Facts, MechTokens, Rubric, Scene, Setting};

/// The shares of patients with each condition, and with growth from 3 to 7 mm a year. The rest grow up to 2.5.
const MARFAN: f64 = 0.1;
const BICUSPID: f64 = 0.2;
const HYPERTENSION: f64 = 0.6;
const FAST_GROWTH: f64 = 0.2;
/// The share of those with hypertension in whom it is not controlled.
const UNCONTROLLED: f64 = 0.8;
/// Systolic pressures from the first value on are drawn, and from the second on are hypertensive.
const PRESSURES_MMHG: [f64; 2] = [100.0, 140.0];

pub struct Geometry {
    /// Its place among the rows of the cases.
    pub row: usize,
    name: String,
    loads: Vec<(Load, MechTokens)>,
    view: Arc<[f32]>,
}

pub fn needs(tokens: &Upstream, views: &Upstream, rubric: &str) -> Result<Needs, Invalid> {
    Ok(Needs {
        inputs: vec![tokens.input("tokens", Reads::All), views.input("views", Reads::All)],
        files: vec![Needs::file("rubric", rubric)?],
        memory_mb: 300,
        ..Needs::default()
    })
}

/// For a task that declared [`needs`]. There is at least one geometry.
pub fn gather(task: &dyn Task, split: &str) -> Result<(Vec<Geometry>, Setting)> {
    let (tokens, views, mut all) = (task.gathered("tokens")?, task.gathered("views")?, vec![]);
    ensure!(
        tokens.cases.iter().map(|case| case.label).eq(views.cases.iter().map(|case| case.label)),
        "`tokens` and `views` must run over the same cases"
    );
    for (row, outputs) in tokens.of_split(split)? {
        let Ok(view) = views.cases[row].outputs else { continue };
        let mut loads = tokens::read(outputs)?;
        loads.retain(|(load, _)| load.pressure_mmhg >= PRESSURES_MMHG[0]);
        ensure!(!loads.is_empty(), "the cases must be solved at a pressure of {} mmHg or more", PRESSURES_MMHG[0]);
        let view = Feature::read(view)?.into_iter().map(|feature| feature.value).collect();
        all.push(Geometry { row, name: tokens.cases[row].label.to_owned(), loads, view });
    }
    ensure!(!all.is_empty(), "no case is in the `{split}` split");
    let file = task.files().names()[0];
    let setting = Setting {
        strength_kpa: all[0].loads[0].0.strength_kpa,
        rubric: Rubric::parse(file, &task.files().read(file)?)?,
    };
    Ok((all, setting))
}

/// A patient on the first of `geometries` that gives one who is `discordant`, if that is asked for and one can be found.
pub fn draw<'a>(
    geometries: impl Iterator<Item = &'a Geometry>,
    (discordant, rubric): (Option<bool>, &Rubric),
    random: &mut impl Rng,
) -> (&'a Geometry, Scene) {
    let mut drawn = None;
    for geometry in geometries.flat_map(|geometry| [geometry; 4]).take(400) {
        let (facts, tokens) = geometry.patient(random);
        let fits = discordant.is_none_or(|wanted| wanted == facts.truth(rubric).discordant());
        drawn = Some((geometry, facts, tokens));
        if fits {
            break;
        }
    }
    let (geometry, facts, tokens) = drawn.expect("there is a geometry");
    (geometry, Scene { facts, tokens: Some(tokens.clone()), view: geometry.view.clone() })
}

impl Geometry {
    pub fn diameter_mm(&self) -> f64 {
        self.loads[0].0.diameter_mm
    }

    fn patient(&self, random: &mut impl Rng) -> (Facts, &MechTokens) {
        let hypertension = random.random_bool(HYPERTENSION);
        let high = hypertension && random.random_bool(UNCONTROLLED);
        let fitting: Vec<_> =
            self.loads.iter().filter(|(load, _)| (load.pressure_mmhg >= PRESSURES_MMHG[1]) == high).collect();
        let (load, tokens) = fitting.choose(random).copied().unwrap_or(&self.loads[0]);
        let tenths = if random.random_bool(FAST_GROWTH) { 30..=70 } else { 0..=25 };
        let facts = Facts {
            geometry: self.name.clone(),
            diameter_mm: load.diameter_mm,
            length_mm: load.length_mm,
            growth_mm_per_year: f64::from(random.random_range(tenths)) / 10.0,
            marfan: random.random_bool(MARFAN),
            hypertension,
            bicuspid: random.random_bool(BICUSPID),
            pressure_mmhg: load.pressure_mmhg,
            reference_ratio: load.reference_peak_kpa / load.strength_kpa,
            reference_zone: load.reference_zone,
        };
        (facts, tokens)
    }
}
