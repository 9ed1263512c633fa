//! The aorta that is spoken of.

use anyhow::Result;
use aorta::{Standard, Wall};
use aorta_learn::{Aorta, Model, metrics};
use language::Facts;
use stage::Artifacts;

pub struct Subject {
    pub(crate) facts: Facts,
    /// In place of the strength that the model was tuned with.
    pub(crate) strength_kpa: Option<f64>,
    pub(crate) wall: Wall,
    /// Von Mises stress on the reference grid, at a pressure.
    pub(crate) stress: Box<dyn Fn(f64) -> Vec<f64>>,
}

impl Subject {
    /// With a surrogate's stress. `fields` are the outputs of the case's `aorta-standardize` task, and `surrogate` of an `aorta-train` task.
    pub fn predicted(facts: Facts, fields: &dyn Artifacts, surrogate: &dyn Artifacts) -> Result<Self> {
        let (aorta, model) = (Aorta::read(fields)?, Model::load(surrogate, "")?);
        let wall = aorta.wall.clone();
        Ok(Self::new(facts, wall, Box::new(move |pressure| model.predict(&aorta, &aorta.loading(pressure)).von_mises)))
    }

    /// With solved stress, taken as linear between the pressures that were solved.
    pub fn solved(facts: Facts, Standard { wall, pressures_mmhg, fields, .. }: Standard, strength_kpa: f64) -> Self {
        let stress = move |pressure: f64| {
            let above = pressures_mmhg.partition_point(|&solved| solved < pressure).clamp(1, pressures_mmhg.len() - 1);
            let share = (pressure - pressures_mmhg[above - 1]) / (pressures_mmhg[above] - pressures_mmhg[above - 1]);
            let [low, high] = [above - 1, above].map(|index| metrics::von_mises(&fields[index]));
            low.into_iter().zip(high).map(|(low, high)| low + share * (high - low)).collect()
        };
        Self { strength_kpa: Some(strength_kpa), ..Self::new(facts, wall, Box::new(stress)) }
    }

    fn new(facts: Facts, wall: Wall, stress: Box<dyn Fn(f64) -> Vec<f64>>) -> Self {
        Self { facts: Facts { length_mm: wall.length(), ..facts }, strength_kpa: None, wall, stress }
    }
}
