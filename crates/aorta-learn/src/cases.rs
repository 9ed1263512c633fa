//! Solved cases, ready for a network.

use anyhow::{Context, Result};
use aorta::Standard;
use aorta::grid::Values;
use rand::Rng;
use rand::seq::IndexedRandom;
use stage::{Artifacts, Gathered, Task};

use crate::features::{Aorta, Loading};

pub struct Case {
    pub label: String,
    pub aorta: Aorta,
    /// For each of its pressures.
    pub loadings: Vec<Loading>,
    pub fields: Vec<Vec<Values>>,
}

impl Case {
    /// With the pressures that are `wanted`.
    pub fn read(label: &str, outputs: &dyn Artifacts, wanted: &dyn Fn(f64) -> bool) -> Result<Self> {
        let Standard { wall, tissue, pressures_mmhg, fields } =
            Standard::read(outputs).with_context(|| format!("case {label}"))?;
        let aorta = Aorta::with_harmonics(wall, tissue, &Standard::read_harmonics(outputs)?);
        let solved = pressures_mmhg.into_iter().zip(fields).filter(|(pressure, _)| wanted(*pressure));
        let (loadings, fields) = solved.map(|(pressure, field)| (aorta.loading(pressure), field)).unzip();
        Ok(Self { label: label.to_owned(), aorta, loadings, fields })
    }

    /// The place of a pressure among its own.
    pub fn place_of(&self, pressure_mmhg: f64) -> Result<usize> {
        let place = self.loadings.iter().position(|loading| loading.pressure_mmhg == pressure_mmhg);
        place.with_context(|| format!("case {} was not solved at {pressure_mmhg} mmHg", self.label))
    }
}

/// The cases whose `split` is this one, or all of them. Each is read when it is asked for.
pub fn of_split<'a>(
    task: &'a dyn Task,
    gathered: &'a Gathered,
    split: Option<&'a str>,
    wanted: &'a dyn Fn(f64) -> bool,
) -> Result<impl Iterator<Item = Result<Case>> + 'a> {
    let chosen = split.map_or_else(|| Ok(gathered.successes().collect()), |split| gathered.of_split(split))?;
    Ok(chosen.into_iter().map(|(row, outputs)| {
        task.proceed()?;
        Case::read(gathered.cases[row].label, outputs, wanted)
    }))
}

/// A case, with one of its loadings and the field for that.
pub fn draw<'a>(cases: &'a [Case], random: &mut impl Rng) -> (&'a Aorta, &'a Loading, &'a [Values]) {
    let case = cases.choose(random).expect("there are training cases");
    let pressure = random.random_range(0..case.loadings.len());
    (&case.aorta, &case.loadings[pressure], &case.fields[pressure])
}

#[cfg(test)]
pub mod tests {
    use aorta::{Course, Shape, Tissue, Wall, grid};
    use glam::DVec3;
    use mechanics::{Hgo, Volumetric};

    use super::*;
    use crate::form::PRIOR;

    /// At its imaging pressure, with a field that is a tenth above Laplace's.
    pub fn case(wall: Wall) -> Case {
        let law = Hgo { mu: 50.0, k1: 20.0, k2: 8.0, kappa: 0.25, bulk: 1e4, volumetric: Volumetric::Quadratic };
        let aorta = Aorta::new(wall, Tissue { law, fibre_angle_deg: 40.0, reference_mmhg: 80.0 });
        let loadings = vec![aorta.loading(80.0)];
        let fields = vec![vec![PRIOR.map(|value| value * 1.1 * loadings[0].stress_kpa as f32); grid::POINTS]];
        Case { label: String::new(), aorta, loadings, fields }
    }

    pub fn tube() -> Wall {
        Wall::new(|along| move |around: f64| DVec3::new(20.0 * around.cos(), 20.0 * around.sin(), 80.0 * along), 2.0)
    }

    pub fn aneurysm() -> Wall {
        let values = [55.0, 85.0, 0.3, 2.0, 0.8, 0.2, 0.4, 40.0, 0.45].map(tables::Value::Float);
        let row = stage::Row(Shape::COLUMNS.map(str::to_owned).into_iter().zip(values).collect());
        Shape::from_row(&row).unwrap().wall(Course::default())
    }
}
