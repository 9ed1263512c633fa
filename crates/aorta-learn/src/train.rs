use std::path::Path;

use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::Tensor;
use learning::{Lesson, Network, Schedule};
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{IntoArray, Schema, Type};

use crate::cases::{Case, of_split};
use crate::loss::{Loss, Weights};
use crate::{metrics, pinn};

/// Validation cases that the training curve follows.
const WATCHED: usize = 24;

const CURVE: Schema = Schema {
    name: "curve",
    about: "The loss of one batch and its terms, and the mean relative error on validation cases",
    columns: &[
        Type::Float32.column("step", ""),
        Type::Float32.column("loss", "1"),
        Type::Float32.column("stress", "1"),
        Type::Float32.column("displacement", "1"),
        Type::Float32.column("clamps", "1"),
        Type::Float32.column("equilibrium", "1"),
        Type::Float32.column("traction", "1"),
        Type::Float32.column("material", "1"),
        Type::Float32.column("validation_mae_pct", "%"),
    ],
};

/// Trains a physics-informed network on the cases of the `train` split. It resumes if it is stopped or killed.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Train {
    /// An `aorta-standardize` stage.
    fields: Upstream,
    /// An `aorta-import` stage, all of whose cases join the training.
    imported: Option<Upstream>,
    steps: u32,
    /// Of the hidden layers.
    width: u16,
    depth: u8,
    learning_rate: f64,
    #[serde(default)]
    weight_decay: f64,
    /// Columns of the grid in each step.
    data_points: u16,
    /// Places in each step at which the equations are tested.
    collocation_points: u16,
    #[serde(default)]
    weights: Weights,
    #[serde(default)]
    seed: u64,
}

struct Course<'a> {
    task: &'a dyn Task,
    steps: u32,
    loss: Loss<'a>,
    validation: Vec<Case>,
}

impl Kind for Train {
    const NAME: &str = "aorta-train";
    const TABLES: &[&Schema] = &[&CURVE, &pinn::SIZES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let Weights { displacement, equilibrium, traction, material } = self.weights;
        Invalid::unless((1..=10_000_000).contains(&self.steps), "steps", "from 1 to 10000000")?;
        Invalid::unless((1..=4096).contains(&self.width), "width", "from 1 to 4096")?;
        Invalid::unless((1..=64).contains(&self.depth), "depth", "from 1 to 64")?;
        Invalid::unless(self.learning_rate > 0.0, "learning_rate", "above 0")?;
        Invalid::unless(self.weight_decay >= 0.0, "weight_decay", "0 or more")?;
        Invalid::unless(self.data_points > 0, "data_points", "above 0")?;
        Invalid::unless(self.collocation_points >= 4, "collocation_points", "4 or more")?;
        Invalid::unless(
            [displacement, equilibrium, traction, material].iter().all(|&weight| weight >= 0.0),
            "weights",
            "0 or more",
        )?;
        let imported = self.imported.iter().map(|stage| stage.input("imported", Reads::All));
        Ok(Needs {
            inputs: imported.chain([self.fields.input("fields", Reads::All)]).collect(),
            memory_mb: 2000,
            ..Needs::default()
        })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let fields = task.gathered("fields")?;
        let mut cases: Vec<Case> =
            of_split(&fields, Some("train"))?.take_while(|_| !task.cancelled()).collect::<Result<_>>()?;
        if self.imported.is_some() {
            cases.extend(of_split(&task.gathered("imported")?, None)?.collect::<Result<Vec<_>>>()?);
        }
        ensure!(!cases.is_empty(), "no case is in the `train` split");
        tracing::info!("training on {} cases", cases.len());
        let validation = of_split(&fields, Some("validation"))?.take(WATCHED).collect::<Result<_>>()?;

        let (device, width, depth) = (learning::device().autodiff(), self.width.into(), self.depth.into());
        let network = pinn::network(width, depth, self.seed, &device);
        let loss = Loss {
            cases: &cases,
            weights: self.weights,
            data_points: self.data_points.into(),
            collocation_points: self.collocation_points.into(),
            device,
        };
        let schedule = Schedule {
            steps: self.steps,
            learning_rate: self.learning_rate,
            weight_decay: self.weight_decay,
            seed: self.seed,
        };
        let (network, curve) = learning::train(
            network,
            &schedule,
            &Course { task, steps: self.steps, loss, validation },
            &task.checkpoints()?,
        )?;
        task.write_columns(
            &CURVE,
            (0..CURVE.columns.len())
                .map(|column| curve.iter().map(|row| row[column]).collect::<Vec<f32>>().into_array()),
        )?;
        pinn::save(task, &network, width, depth)
    }
}

impl Lesson for Course<'_> {
    fn loss(&self, network: &Network, random: &mut ChaCha8Rng) -> (Tensor<1>, Vec<Tensor<1>>) {
        self.loss.on_batch(network, random)
    }

    /// Each case at one of its pressures, in turn.
    fn assess(&self, network: &Network) -> Result<Vec<f32>> {
        let network = network.valid();
        let error = |(index, case): (usize, &Case)| {
            let pressure = index % case.loadings.len();
            let predicted = pinn::predict(&network, &case.features, &case.loadings[pressure])?;
            Ok(metrics::errors(&metrics::von_mises(&case.standard.fields[pressure]), &metrics::von_mises(&predicted))
                .relative_mae_pct)
        };
        Ok(vec![dense::mean(&self.validation.iter().enumerate().map(error).collect::<Result<Vec<_>>>()?) as f32])
    }

    fn proceed(&self, step: u32) -> bool {
        self.task.progress(step.into(), self.steps.into());
        !self.task.cancelled()
    }
}
