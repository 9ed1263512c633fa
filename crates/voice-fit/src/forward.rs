use std::path::Path;

use anyhow::Result;
use records::Schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Task, Upstream};
use voice::{Folds, Larynx, Model, Motion, Profiles, even_phases};

const DURATION_MS: f64 = 200.0;
/// The phases that are tried as the start of a cycle.
const DELAYS: usize = 512;

/// A plain simulation with the assumed parameters. The profiles only say where its cycle starts.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    folds: Folds,
    /// A `voice-camera` or `voice-recording` stage.
    profiles: Upstream,
    #[serde(default)]
    model: Model,
}

impl Kind for Forward {
    const NAME: &str = "voice-forward";
    const TABLES: &[&Schema] = &Motion::TABLES;

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        self.model.needs(&self.folds, Some(&self.profiles))
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (larynx, setting) = self.model.build(&self.folds, task)?;
        let motion = voice::simulate(&larynx, &setting, DURATION_MS).map_err(|why| Diverged(why.into()))?.motion;
        self.folds.write(task, &aligned(&motion, &larynx, &Profiles::read(task.input("profiles")?)?))
    }
}

/// The motion from the phase at which its opening best follows that of the profiles.
pub fn aligned(motion: &Motion, larynx: &Larynx, profiles: &Profiles) -> Motion {
    let silhouettes = larynx.silhouettes(&motion.setting, motion.at(&even_phases(DELAYS)).as_ref());
    let widths: Vec<f64> =
        silhouettes.iter().map(|edges| edges.iter().map(|[left, right]| (left.1 + right.1).max(0.0)).sum()).collect();
    let seen: Vec<f64> = profiles.frames.iter().map(|frame| frame.width_mm()).collect();
    let (means, phases) = ([dense::mean(&widths).max(1e-9), dense::mean(&seen)], profiles.phases());
    let mismatch = |delay: usize| -> f64 {
        let simulated = phases.iter().map(|phase| widths[((phase * DELAYS as f64).round() as usize + delay) % DELAYS]);
        simulated.zip(&seen).map(|(simulated, seen)| (simulated / means[0] - seen / means[1]).powi(2)).sum()
    };
    let delay = (0..DELAYS).min_by(|&a, &b| mismatch(a).total_cmp(&mismatch(b))).unwrap_or(0) as f64 / DELAYS as f64;
    let later: Vec<f64> = even_phases(DELAYS).iter().map(|phase| phase + delay).collect();
    Motion { series: Motion::series_of(motion.at(&later).as_ref(), motion.harmonics()), ..motion.clone() }
}
