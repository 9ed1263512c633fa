use std::path::Path;

use anyhow::{Result, ensure};
use records::{Record, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task, Upstream};
use voice::{Folds, Model, Motion, Profiles, Progress};

use crate::search::Search;
use crate::{Problem, Unknown};

/// Modes times Fourier terms. The normal equations are dense.
const TERM_LIMIT: usize = 5000;
/// See [`voice::Larynx::sharpness`].
const SHARPNESS: f64 = 100.0;

/// Fits one periodic cycle to the profiles and the equations of motion, by Gauss-Newton.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    folds: Folds,
    /// A `voice-camera` or `voice-recording` stage.
    profiles: Upstream,
    #[serde(default)]
    model: Model,
    /// What to find from the profiles, starting from `model`.
    #[serde(default)]
    estimate: Vec<Estimate>,
    /// Of each mode's Fourier series, from 1 to 32.
    #[serde(default = "harmonics")]
    harmonics: usize,
    /// Of the equations beside the profiles. With 0 the profiles alone count.
    #[serde(default = "equation_weight")]
    equation_weight: f64,
    /// At most, in each descent.
    #[serde(default = "steps")]
    steps: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Estimate {
    /// A scale for each fold.
    Stiffness,
    Pressure,
    /// How far from the midline each fold rests, at either end.
    Gap,
}

fn harmonics() -> usize {
    10
}

fn equation_weight() -> f64 {
    10.0
}

fn steps() -> usize {
    20
}

impl Kind for Fit {
    const NAME: &str = "voice-fit";
    const TABLES: &[&Schema] = records::schemas![&Motion::TABLES, &[&Progress::SCHEMA]];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((1..=32).contains(&self.harmonics), "harmonics", "from 1 to 32")?;
        Invalid::unless((1..=1000).contains(&self.steps), "steps", "from 1 to 1000")?;
        Invalid::unless((0.0..=1e4).contains(&self.equation_weight), "equation_weight", "from 0 to 10000")?;
        let has_equations = self.equation_weight > 0.0 || self.estimate.is_empty();
        Invalid::unless(has_equations, "equation_weight", "above 0 for anything to be estimated")?;
        Ok(Needs { memory_mb: 800, ..self.model.needs(&self.folds, Some(&self.profiles))? })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let ((mut larynx, assumed), profiles) =
            (self.model.build(&self.folds, task)?, Profiles::read(task.input("profiles")?)?);
        let terms = larynx.modes() * (2 * self.harmonics + 1);
        ensure!(
            terms <= TERM_LIMIT,
            "{terms} terms exceed the limit of {TERM_LIMIT}; lower `harmonics` or `model.modes`"
        );
        larynx.sharpness = SHARPNESS;
        let problem = Problem {
            larynx: &larynx,
            profiles: &profiles,
            assumed: &assumed,
            unknowns: &self.unknowns(larynx.sides.len()),
            harmonics: self.harmonics,
            weight: self.equation_weight,
        };
        let (motion, curve) = Search { problem, steps: self.steps, cancelled: &|| task.cancelled() }.run()?;
        self.folds.write(task, &motion)?;
        Progress::write(task, &curve)
    }
}

impl Fit {
    fn unknowns(&self, sides: usize) -> Vec<Unknown> {
        let each = [
            (Estimate::Pressure, vec![Unknown::Pressure]),
            (Estimate::Stiffness, (0..sides).map(|side| Unknown::Stiffness { side }).collect()),
            (Estimate::Gap, (0..sides).flat_map(|side| [0, 1].map(|end| Unknown::Shift { side, end })).collect()),
        ];
        each.into_iter().filter(|(name, _)| self.estimate.contains(name)).flat_map(|(_, unknowns)| unknowns).collect()
    }
}
