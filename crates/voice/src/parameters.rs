//! Parameters that several of the study's kinds take.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Needs, Reads, Task, Upstream};

use crate::{Fold, Folds, Larynx, Setting, Side};

/// A number, or the name of the row's column that holds it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number, or the name of a column")]
pub enum Number {
    Given(f64),
    Column(String),
}

/// A parameter's name, its value, and the values that it may have.
pub type Bounded<'a> = (&'static str, &'a Number, RangeInclusive<f64>);

/// What a simulation or a reconstruction takes to be so.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Model {
    /// Of each fold: the lowest so many, at most.
    modes: Number,
    /// Below the folds.
    pressure_kpa: Number,
    /// Multiplies every modulus.
    stiffness: Number,
    /// Multiplies those of the second of two folds once more.
    right_stiffness: Number,
}

/// Checks the numbers that are given, and declares the columns of the others.
pub fn declare(numbers: &[Bounded], needs: &mut Needs) -> Result<(), Invalid> {
    for (name, number, range) in numbers {
        match number {
            Number::Given(value) => Invalid::unless(range.contains(value), name, &span(range))?,
            Number::Column(column) => needs.read_columns(name, [column]),
        }
    }
    Ok(())
}

pub fn resolve<const N: usize>(numbers: [Bounded; N], task: &dyn Task) -> Result<[f64; N]> {
    let mut values = [0.0; N];
    for (value, (name, number, range)) in values.iter_mut().zip(numbers) {
        *value = match number {
            Number::Given(value) => *value,
            Number::Column(column) => task.row().number(column)?,
        };
        ensure!(range.contains(value), "`{name}` is {value} in this row, and must be {}", span(&range));
    }
    Ok(values)
}

fn span(range: &RangeInclusive<f64>) -> String {
    format!("from {} to {}", range.start(), range.end())
}

impl Default for Model {
    fn default() -> Self {
        let [modes, pressure_kpa, stiffness, right_stiffness] = [2000.0, 1.0, 1.0, 1.0].map(Number::Given);
        Self { modes, pressure_kpa, stiffness, right_stiffness }
    }
}

impl Model {
    /// With those of the folds, and of the profiles if it reads any.
    pub fn needs(&self, folds: &Folds, profiles: Option<&Upstream>) -> Result<Needs, Invalid> {
        let mut needs = folds.needs()?;
        needs.inputs.extend(profiles.map(|stage| stage.input("profiles", Reads::One)));
        declare(&self.numbers(), &mut needs)?;
        Ok(needs)
    }

    fn numbers(&self) -> [Bounded<'_>; 4] {
        [
            ("model.modes", &self.modes, 1.0..=2000.0),
            ("model.pressure_kpa", &self.pressure_kpa, 0.01..=20.0),
            ("model.stiffness", &self.stiffness, 0.01..=100.0),
            ("model.right_stiffness", &self.right_stiffness, 0.01..=100.0),
        ]
    }

    pub fn build(&self, folds: &Folds, task: &dyn Task) -> Result<(Larynx, Setting)> {
        let ([modes, pressure_kpa, stiffness, right], folds) = (resolve(self.numbers(), task)?, folds.read(task)?);
        ensure!(folds.len() == 2 || right == 1.0, "`model.right_stiffness` needs two stages in `folds`");
        let side = |(fold, stiffness): (&Fold, f64)| Side {
            modes: fold.frequencies.len().min(modes as usize),
            stiffness,
            shift_mm: [0.0; 2],
        };
        let setting =
            Setting { pressure_kpa, sides: folds.iter().zip([stiffness, stiffness * right]).map(side).collect() };
        Ok((Larynx::new(&folds, &setting)?, setting))
    }
}
