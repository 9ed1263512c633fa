use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Result, ensure};
use burn::tensor::{Device, Tensor};
use learning::{Gradient, Layout, Weights, checkpoint};
use matrices::{Matrix, View, entries};
use records::{Record, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Task, Upstream};
use voice::{Folds, Larynx, Model, Motion, Profiles, Progress, STATIONS, Setting};

use crate::cycle::one_cycle;
use crate::loss::{HARMONICS, tensor};
use crate::optimiser::Optimiser;
use crate::{Loss, Network, PHASES};

/// Rows of the curve.
const REPORTS: usize = 100;
/// Of the outputs. The last layer sums many inputs, each of whose weights Adam first moves by the whole rate.
const GAIN: f64 = 0.03;
const CHECKPOINT_STEPS: usize = 1000;

/// Trains the paper's network on one cycle of profiles, and keeps the motion that it then gives.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Train {
    folds: Folds,
    /// A `voice-camera` or `voice-recording` stage.
    profiles: Upstream,
    #[serde(default)]
    model: Model,
    /// Of the optimiser.
    steps: usize,
    /// Of the LSTMs and the MLP.
    #[serde(default = "width")]
    width: usize,
    /// At first. It halves when a fortieth of the steps bring no gain.
    #[serde(default = "learning_rate")]
    learning_rate: f32,
    /// Of the equations beside the profiles. With 0 the profiles alone count.
    #[serde(default = "equation_weight")]
    equation_weight: f64,
    /// Of the first weights.
    #[serde(default)]
    seed: u64,
}

fn width() -> usize {
    128
}

fn learning_rate() -> f32 {
    0.01
}

fn equation_weight() -> f64 {
    1.0
}

impl Kind for Train {
    const NAME: &str = "voice-lstm";
    const TABLES: &[&Schema] = records::schemas![&Motion::TABLES, &[&Progress::SCHEMA]];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((1..=10_000_000).contains(&self.steps), "steps", "from 1 to 10000000")?;
        Invalid::unless((2..=1024).contains(&self.width), "width", "from 2 to 1024")?;
        Invalid::unless(self.learning_rate > 0.0, "learning_rate", "above 0")?;
        Invalid::unless(self.equation_weight >= 0.0, "equation_weight", "0 or more")?;
        self.model.needs(&self.folds, Some(&self.profiles))
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (larynx, setting) = self.model.build(&self.folds, task)?;
        let (cycle, device) = (one_cycle(&Profiles::read(task.input("profiles")?)?)?, learning::device(task.device())?);
        let (mut layout, (inputs, units)) = (Layout::default(), scales(&larynx, &setting, &cycle));
        let network = Network::new(&mut layout, inputs.ncols(), self.width, larynx.modes());
        let predict = |weights: &Weights| {
            network.forward(weights, tensor(inputs.as_ref(), &weights.device)) * tensor(units.as_ref(), &weights.device)
        };
        let loss = Loss::new(&larynx, &setting, &cycle, &device.clone().autodiff());
        let (best, curve) = self.train(task, &layout, &device, |weights| loss.terms(predict(weights)))?;

        let states: Vec<f64> =
            learning::values(predict(&layout.load(&best, &device))).into_iter().map(f64::from).collect();
        let series = Motion::series_of(View::from_column_major_slice(&states, larynx.modes(), PHASES), HARMONICS);
        self.folds.write(task, &Motion { method: "lstm".into(), frequency_hz: cycle.frequency_hz, setting, series })?;
        Progress::write(task, &curve)
    }
}

impl Train {
    /// The weights with the least loss, and the curve. It resumes from a checkpoint to the same bytes.
    fn train(
        &self,
        task: &dyn Task,
        layout: &Layout,
        device: &Device,
        terms: impl Fn(&Weights) -> [Tensor<1>; 2],
    ) -> Result<(Vec<f32>, Vec<Progress>)> {
        let checkpoints = task.checkpoints()?;
        let fresh =
            || (Optimiser::new(layout.initial(self.seed), self.learning_rate, (self.steps / 40).max(10)), vec![]);
        let (mut optimiser, mut curve): (Optimiser, Vec<Progress>) =
            checkpoint::read(&checkpoints).unwrap_or_else(fresh);
        for step in optimiser.steps + 1..=self.steps {
            ensure!(!task.cancelled(), "training was stopped at step {step}");
            let (mut gradient, mut parts) = (Gradient::new(layout), [0.0_f32; 2]);
            let loss = gradient.add_by_autodiff(&layout.load(&optimiser.adam.weights, device), |weights| {
                let [data, equations] = terms(weights);
                parts = [&data, &equations].map(|term| term.clone().into_scalar());
                data + equations * self.equation_weight
            });
            if !loss.is_finite() {
                return Err(Diverged(format!("the loss is {loss} at step {step}; lower `learning_rate`")).into());
            }
            optimiser.step(loss, gradient.into_values());
            if step % self.steps.div_ceil(REPORTS) == 0 || step == self.steps {
                let [data_loss, equation_loss] = parts.map(f64::from);
                tracing::info!(
                    "step {step}: data {data_loss:.3e}, equations {equation_loss:.3e}, rate {}",
                    optimiser.rate
                );
                curve.push(Progress { step, data_loss, equation_loss });
                task.progress(step as u64, self.steps as u64);
            }
            if step % CHECKPOINT_STEPS == 0 {
                checkpoint::write(&checkpoints, &(&optimiser, &curve))?;
            }
        }
        Ok((optimiser.best, curve))
    }
}

/// The standardised profiles, and each mode's unit of output: a share of the profiles' spread, and less for a mode too stiff to follow.
fn scales(larynx: &Larynx, setting: &Setting, cycle: &Profiles) -> (Matrix, Matrix) {
    let sides = larynx.sides.len();
    let edges = Matrix::from_fn(PHASES, sides * STATIONS, |phase, at| {
        cycle.frames[phase].target(at % STATIONS, at / STATIONS, sides).unwrap_or(0.0)
    });
    let all = Vec::from_iter(entries(edges.as_ref()));
    let (mean, spread) = (dense::mean(&all), dense::spread(&all));
    let (square, oscillators) = ((TAU * cycle.frequency_hz / 1000.0).powi(2), larynx.oscillators(setting));
    let unit = |_, mode: usize| GAIN * spread * larynx.mass_mg.sqrt() * (square / oscillators[mode][0]).min(1.0);
    let inputs = Matrix::from_fn(PHASES, edges.ncols(), |phase, at| (edges[(phase, at)] - mean) / spread);
    (inputs, Matrix::from_fn(1, larynx.modes(), unit))
}
