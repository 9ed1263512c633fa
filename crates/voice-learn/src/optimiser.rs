//! Adam, with a learning rate that halves on each plateau of the loss.

use learning::Adam;
use serde::{Deserialize, Serialize};

const DECAYS: [f32; 2] = [0.9, 0.999];
const LEAST_RATE: f32 = 5e-5;
/// The share by which a loss must beat the best so far to end a plateau.
const THRESHOLD: f32 = 1e-3;

#[derive(Serialize, Deserialize)]
pub struct Optimiser {
    pub adam: Adam,
    /// Those with the least loss so far.
    pub best: Vec<f32>,
    pub steps: usize,
    pub rate: f32,
    least_loss: f32,
    waited: usize,
    patience: usize,
}

impl Optimiser {
    /// `patience` is the length of a plateau, in steps.
    pub fn new(weights: Vec<f32>, rate: f32, patience: usize) -> Self {
        let adam = Adam::new(weights.clone(), DECAYS);
        Self { best: weights, adam, steps: 0, rate, least_loss: f32::MAX, waited: 0, patience }
    }

    /// Takes the loss and its gradient at the present weights.
    pub fn step(&mut self, loss: f32, gradient: Vec<f32>) {
        (self.steps, self.waited) = (self.steps + 1, self.waited + 1);
        if loss < (1.0 - THRESHOLD) * self.least_loss {
            (self.least_loss, self.waited) = (loss, 0);
            self.best.copy_from_slice(&self.adam.weights);
        } else if self.waited > self.patience {
            (self.rate, self.waited) = ((self.rate / 2.0).max(LEAST_RATE), 0);
        }
        self.adam.step(self.steps as u32, gradient, self.rate, 1.0);
    }
}
