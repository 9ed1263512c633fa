//! AdamW with a short warm-up and cosine decay, on a loss of several terms.

use std::f64::consts::PI;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use burn::tensor::Device;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Adam, Gradient, Inputs, Layout, Network, Tape, Variable, Weights, checkpoint, matrix};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const REPORTS: u32 = 20;
const DECAYS: [f32; 2] = [0.9, 0.99];

pub struct Schedule {
    pub steps: u32,
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub seed: u64,
    /// The weight of each term of the loss.
    pub emphasis: Vec<f32>,
    pub balance: Option<Balance>,
}

/// Scales the weight of each of `terms` by the norm of the anchor's gradient over that of its own, as a moving average.
#[derive(Clone, Copy)]
pub struct Balance {
    pub anchor: usize,
    pub terms: &'static [usize],
    /// In steps.
    pub interval: u32,
}

/// What is to be learned.
pub trait Lesson: Sync {
    /// How many parts of a batch can be worked on side by side. It must not depend on the machine.
    fn shards(&self) -> usize;
    /// Draws one part with `random`, and enters the means of its terms.
    fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng);
}

/// The terms of one part of a batch, and the gradient of their weighted sum.
pub struct Tally<'a> {
    pub weights: &'a Weights,
    pub emphasis: &'a [f32],
    pub terms: Vec<f32>,
    pub gradient: Gradient<'a>,
}

pub struct Trainer<'a> {
    layout: &'a Layout,
    schedule: &'a Schedule,
    device: Device,
    state: State,
}

/// All that a checkpoint holds.
#[derive(Serialize, Deserialize)]
struct State {
    step: u32,
    skipped: u32,
    adam: Adam,
    scales: Vec<f32>,
    curve: Vec<Vec<f32>>,
}

impl<'a> Tally<'a> {
    pub fn new(layout: &'a Layout, weights: &'a Weights, emphasis: &'a [f32]) -> Self {
        Self { weights, emphasis, terms: vec![0.0; emphasis.len()], gradient: Gradient::new(layout) }
    }

    /// Whether any of these terms counts.
    pub fn wants(&self, terms: &[usize]) -> bool {
        terms.iter().any(|&term| self.emphasis[term] != 0.0)
    }

    /// `loss` gets the network's outputs for each stream, and gives each point's part in some terms.
    /// Those are summed, and divided by `count`.
    pub fn add<L>(&mut self, network: &Network, inputs: Inputs, count: usize, loss: L)
    where
        L: for<'t> FnOnce(&'t Tape, &[Vec<Variable<'t>>]) -> Vec<(usize, Variable<'t>)>,
    {
        let (tape, plane) = (Tape::new(inputs.points), inputs.points * network.outputs);
        let (outputs, trace) = network.trace(self.weights, inputs);
        let outputs: Vec<Vec<Variable>> = outputs.chunks(plane).map(|stream| tape.columns(stream, true)).collect();
        let mut seeds = vec![];
        for (term, parts) in loss(&tape, &outputs) {
            self.terms[term] += parts.sum() / count as f32;
            seeds.push((parts, self.emphasis[term] / count as f32));
        }
        let by_outputs = matrix(tape.gradient(&seeds, &outputs), network.outputs, &self.weights.device);
        network.backward(self.weights, trace, by_outputs, &mut self.gradient);
    }
}

impl<'a> Trainer<'a> {
    pub fn new(layout: &'a Layout, schedule: &'a Schedule, device: &Device) -> Self {
        let (adam, scales) = (Adam::new(layout.initial(schedule.seed), DECAYS), vec![1.0; schedule.emphasis.len()]);
        let state = State { step: 0, skipped: 0, adam, scales, curve: vec![] };
        Self { layout, schedule, device: device.clone(), state }
    }

    /// Returns the weights and the curve: rows of the step, the loss, its terms and what `assess` says.
    /// It stops, after a checkpoint, when `proceed` is false for a step. It resumes from `checkpoints`
    /// to the same bytes, since each step draws from a stream of its own.
    pub fn train(
        mut self,
        lesson: &dyn Lesson,
        checkpoints: &Path,
        assess: impl Fn(&Weights) -> f32,
        proceed: impl Fn(u32) -> bool,
    ) -> Result<(Vec<f32>, Vec<Vec<f32>>)> {
        let steps = self.schedule.steps;
        if let Some(saved) = checkpoint::read::<State>(checkpoints) {
            tracing::info!("resuming from step {}", saved.step);
            self.state = saved;
        }
        let (start, mut saved_at) = (self.state.step, Instant::now());
        for step in start..steps {
            let proceed = proceed(step);
            if step > start && (!proceed || saved_at.elapsed() >= CHECKPOINT_INTERVAL) {
                checkpoint::write(checkpoints, &self.state)?;
                saved_at = Instant::now();
            }
            ensure!(proceed, "training was stopped at step {step}");
            let terms = self.step(lesson)?;
            if (step + 1) % steps.div_ceil(REPORTS) == 0 || step + 1 == steps {
                let loss = terms.iter().zip(self.emphasis()).map(|(term, weight)| term * weight).sum();
                let row = [vec![(step + 1) as f32, loss], terms, vec![assess(&self.weights())]].concat();
                tracing::info!("step {}: {:.4?}", step + 1, &row[1..]);
                tracing::debug!("weights of the terms: {:?}", self.emphasis());
                self.state.curve.push(row);
            }
        }
        Ok((self.state.adam.weights, self.state.curve))
    }

    /// Returns the terms of its batch.
    pub fn step(&mut self, lesson: &dyn Lesson) -> Result<Vec<f32>> {
        let (weights, step) = (self.weights(), self.state.step);
        // With the last layer at zero, the first step's gradients say little.
        if let Some(balance) = self.schedule.balance.filter(|balance| step % balance.interval == 1) {
            self.rebalance(lesson, &weights, balance, if step == 1 { 1.0 } else { 0.1 });
        }
        let (terms, gradient) = self.measure(lesson, &weights, &self.emphasis());
        let size = norm(&gradient);
        self.state.step += 1;
        // One point with a wild strain can overflow, which is no reason to lose hours of training.
        if !size.is_finite() {
            self.state.skipped += 1;
            ensure!(
                self.state.skipped <= 3 + step / 100,
                "the gradient is {size} at step {step}; lower the learning rate"
            );
            return Ok(terms);
        }

        let done = (f64::from(step) + 0.5) / f64::from(self.schedule.steps);
        let rate = self.schedule.learning_rate * (done / 0.02).min(1.0) * (1.0 + (PI * done).cos()) / 2.0;
        let (clip, kept) = (1.0 / size.max(1.0), (1.0 - rate * self.schedule.weight_decay) as f32);
        self.state.adam.step(step + 1, gradient.into_iter().map(|slope| slope * clip), rate as f32, kept);
        Ok(terms)
    }

    fn weights(&self) -> Weights {
        self.layout.load(&self.state.adam.weights, &self.device)
    }

    fn emphasis(&self) -> Vec<f32> {
        self.schedule.emphasis.iter().zip(&self.state.scales).map(|(weight, scale)| weight * scale).collect()
    }

    /// The means over this step's shards, summed in order, so that the number of threads changes nothing.
    fn measure(&self, lesson: &dyn Lesson, weights: &Weights, emphasis: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let shards = lesson.shards();
        let shares: Vec<f32> = emphasis.iter().map(|weight| weight / shards as f32).collect();
        let shard = |shard: usize| {
            let mut random = ChaCha8Rng::seed_from_u64(self.schedule.seed);
            random.set_stream((shard as u64) << 32 | (1 + u64::from(self.state.step)));
            let mut tally = Tally::new(self.layout, weights, &shares);
            lesson.enter(&mut tally, &mut random);
            [tally.terms.iter().map(|term| term / shards as f32).collect(), tally.gradient.into_values()]
        };
        let parts: Vec<[Vec<f32>; 2]> = (0..shards).into_par_iter().map(shard).collect();
        let add = |mut sums: [Vec<f32>; 2], part: [Vec<f32>; 2]| {
            sums.iter_mut().zip(part).for_each(|(sums, part)| sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x));
            sums
        };
        parts.into_iter().reduce(add).expect("a batch has a shard").into()
    }

    fn rebalance(&mut self, lesson: &dyn Lesson, weights: &Weights, Balance { anchor, terms, .. }: Balance, pace: f32) {
        let count = self.schedule.emphasis.len();
        let alone = |term: usize| (0..count).map(|other| f32::from(other == term)).collect::<Vec<_>>();
        let used = |term: &usize| self.schedule.emphasis[*term] != 0.0 && (*term == anchor || terms.contains(term));
        let size = |term: usize| if used(&term) { norm(&self.measure(lesson, weights, &alone(term)).1) } else { 0.0 };
        let sizes: Vec<f32> = (0..count).map(size).collect();
        for (scale, size) in self.state.scales.iter_mut().zip(&sizes) {
            // In logarithms, because one wild batch can be off by orders of magnitude.
            let wanted = sizes[anchor] / size;
            if wanted.is_normal() {
                *scale *= (wanted / *scale).powf(pace);
            }
        }
    }
}

fn norm(values: &[f32]) -> f32 {
    let (whole, rest) = values.as_chunks::<8>();
    let square = |value: &f32| f64::from(*value).powi(2);
    let sums =
        whole.iter().fold([0.0; 8], |sums, values| std::array::from_fn(|lane| sums[lane] + square(&values[lane])));
    (sums.iter().sum::<f64>() + rest.iter().map(square).sum::<f64>()).sqrt() as f32
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::{Architecture, cpu};

    /// y = x², from its slope and from one value, which is scaled down so far that only balancing makes it count.
    struct Square(Network);

    impl Lesson for Square {
        fn shards(&self) -> usize {
            3
        }

        fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng) {
            let x: Vec<f32> = (0..16).map(|_| random.random_range(-1.0..1.0)).collect();
            let inputs = Inputs { local: vec![x.clone(), vec![1.0; 16], vec![0.0; 16]], context: vec![], points: 16 };
            tally.add(&self.0, inputs, 16, |tape, y| {
                let miss = y[1][0] - tape.givens(&x)[0] * 2.0;
                vec![(0, miss * miss)]
            });
            let origin = Inputs { local: vec![vec![0.0]], context: vec![], points: 1 };
            tally.add(&self.0, origin, 1, |_, y| vec![(1, (y[0][0] + -1.0) * (y[0][0] + -1.0) * 1e-12)]);
        }
    }

    #[test]
    fn training_learns_and_resumes_to_the_same_bytes_on_any_number_of_threads() {
        let mut layout = Layout::default();
        let lesson = Square(Network::new(
            &Architecture { local: 1, width: 16, depth: 2, outputs: 1, ..Default::default() },
            &mut layout,
        ));
        let run = |folder: &Path, stop_at: u32, threads: usize, balance: Option<Balance>| {
            let schedule = Schedule {
                steps: 400,
                learning_rate: 0.02,
                weight_decay: 0.0,
                seed: 1,
                emphasis: vec![1.0; 2],
                balance,
            };
            let at_half = |weights: &Weights| {
                lesson.0.predict(weights, Inputs { local: vec![vec![0.5]], context: vec![], points: 1 })[0]
            };
            let train =
                || Trainer::new(&layout, &schedule, &cpu()).train(&lesson, folder, at_half, |step| step != stop_at);
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(train)
        };
        let ([whole, broken], balance) =
            ([(); 2].map(|()| tempfile::tempdir().unwrap()), Some(Balance { anchor: 0, terms: &[1], interval: 20 }));
        let (weights, curve) = run(whole.path(), u32::MAX, 1, balance).unwrap();
        assert!((curve[19][4] - 1.25).abs() < 0.02, "{curve:?}");
        assert!((run(whole.path(), u32::MAX, 1, None).unwrap().1[19][4] - 1.25).abs() > 0.2);
        assert!(run(broken.path(), 130, 2, balance).is_err());
        // Were it to start again, it would stop at step 5.
        assert!(run(broken.path(), 5, 3, balance).unwrap() == (weights, curve));
    }
}
