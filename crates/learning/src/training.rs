use std::f64::consts::PI;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::{AdamWConfig, GradientsParams};
use burn::tensor::{Bytes, Tensor};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use serde::{Deserialize, Serialize};

use crate::Network;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const REPORTS: u32 = 20;

/// AdamW, with a short warm-up and then cosine decay.
pub struct Schedule {
    pub steps: u32,
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub seed: u64,
}

/// What is to be learned.
pub trait Lesson {
    /// The loss on a batch drawn with `random`, and figures about it.
    fn loss(&self, network: &Network, random: &mut ChaCha8Rng) -> (Tensor<1>, Vec<Tensor<1>>);
    /// Further figures for the training curve, such as the error on validation cases.
    fn assess(&self, network: &Network) -> Result<Vec<f32>>;
    /// Called before each step. False stops the training, after a checkpoint.
    fn proceed(&self, step: u32) -> bool;
}

/// Returns the network and its curve: rows of the step, the loss, its figures and the assessment.
/// It resumes from `checkpoints`, to the same bytes, since each step draws from a stream of its own.
pub fn train(
    mut network: Network,
    schedule: &Schedule,
    lesson: &impl Lesson,
    checkpoints: &Path,
) -> Result<(Network, Vec<Vec<f32>>)> {
    let config =
        AdamWConfig::new().with_beta_2(0.99).with_epsilon(1e-8).with_weight_decay(schedule.weight_decay as f32);
    let mut optimizer = config.with_grad_clipping(Some(GradientClippingConfig::Norm(1.0))).init();
    let (mut start, mut curve) = (0, vec![]);
    let path = checkpoints.join("training");
    if let Some(saved) = Checkpoint::read(&path) {
        network = network.load(saved.network)?;
        optimizer = optimizer
            .from_bytes(Bytes::from_bytes_vec(saved.optimizer))
            .map_err(|error| anyhow!("cannot resume: {error}"))?;
        (start, curve) = (saved.step, saved.curve);
        tracing::info!("resuming from step {start}");
    }
    let mut saved_at = Instant::now();
    for step in start..schedule.steps {
        let proceed = lesson.proceed(step);
        if step > start && (!proceed || saved_at.elapsed() >= CHECKPOINT_INTERVAL) {
            let optimizer =
                optimizer.into_bytes().map_err(|error| anyhow!("cannot save the optimizer: {error}"))?.to_vec();
            Checkpoint { step, network: network.to_bytes()?, optimizer, curve: curve.clone() }
                .write(&path)
                .context("cannot write a checkpoint")?;
            saved_at = Instant::now();
        }
        ensure!(proceed, "training was stopped at step {step}");
        let mut random = ChaCha8Rng::seed_from_u64(schedule.seed);
        random.set_stream(1 + u64::from(step));
        let (loss, figures) = lesson.loss(&network, &mut random);
        let value: f32 = loss.clone().into_scalar();
        ensure!(value.is_finite(), "the loss is {value} at step {step}; lower the learning rate");
        let gradients = GradientsParams::from_grads(loss.backward(), &network);
        network = optimizer.step(schedule.rate(step), network, gradients);
        if (step + 1) % schedule.steps.div_ceil(REPORTS) == 0 || step + 1 == schedule.steps {
            let row: Vec<f32> = [(step + 1) as f32, value]
                .into_iter()
                .chain(figures.into_iter().map(Tensor::into_scalar))
                .chain(lesson.assess(&network)?)
                .collect();
            tracing::info!("step {}: {:.4?}", step + 1, &row[1..]);
            curve.push(row);
        }
    }
    Ok((network, curve))
}

impl Schedule {
    fn rate(&self, step: u32) -> f64 {
        let done = (f64::from(step) + 0.5) / f64::from(self.steps);
        self.learning_rate * (done / 0.02).min(1.0) * (1.0 + (PI * done).cos()) / 2.0
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    step: u32,
    #[serde(with = "serde_bytes")]
    network: Vec<u8>,
    #[serde(with = "serde_bytes")]
    optimizer: Vec<u8>,
    curve: Vec<Vec<f32>>,
}

impl Checkpoint {
    /// One that cannot be read costs only time.
    fn read(path: &Path) -> Option<Self> {
        ciborium::from_reader(&fs::read(path).ok()?[..]).ok()
    }

    fn write(&self, path: &Path) -> Result<()> {
        let (mut bytes, draft) = (vec![], path.with_extension("draft"));
        ciborium::into_writer(self, &mut bytes)?;
        let mut file = fs::File::create(&draft)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        Ok(fs::rename(draft, path)?)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::{device, matrix};

    struct Square {
        stop_at: u32,
    }

    impl Lesson for Square {
        fn loss(&self, network: &Network, random: &mut ChaCha8Rng) -> (Tensor<1>, Vec<Tensor<1>>) {
            let x = matrix((0..32).map(|_| random.random_range(-1.0..1.0)).collect(), 1, &device().autodiff());
            ((network.forward(x.clone()) - x.square()).square().mean(), vec![])
        }
        fn assess(&self, _: &Network) -> Result<Vec<f32>> {
            Ok(vec![])
        }
        fn proceed(&self, step: u32) -> bool {
            step != self.stop_at
        }
    }

    #[test]
    fn training_learns_and_resumes_to_the_same_bytes() {
        let schedule = Schedule { steps: 300, learning_rate: 0.02, weight_decay: 0.0, seed: 1 };
        let run = |folder: &Path, stop_at| {
            train(Network::new(&[1, 16, 16, 1], 1, &device().autodiff()), &schedule, &Square { stop_at }, folder)
        };
        let [whole, broken] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (network, curve) = run(whole.path(), u32::MAX).unwrap();
        assert!(curve[19][1] < 1e-3, "{curve:?}");
        assert!(run(broken.path(), 130).is_err());
        // Were it to start again, it would stop at step 5.
        let (resumed, resumed_curve) = run(broken.path(), 5).unwrap();
        assert_eq!(resumed_curve, curve);
        assert!(resumed.to_bytes().unwrap() == network.to_bytes().unwrap());
    }
}
