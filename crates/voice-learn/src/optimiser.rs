//! Adam, with a learning rate that halves on each plateau of the loss.

use serde::{Deserialize, Serialize};

const DECAYS: [f32; 2] = [0.9, 0.999];
const LEAST_RATE: f32 = 5e-5;
/// The share by which a loss must beat the best so far to end a plateau.
const THRESHOLD: f32 = 1e-3;

#[derive(Serialize, Deserialize)]
pub struct Optimiser {
    pub weights: Vec<f32>,
    /// Those with the least loss so far.
    pub best: Vec<f32>,
    pub steps: usize,
    pub rate: f32,
    moments: [Vec<f32>; 2],
    least_loss: f32,
    waited: usize,
    patience: usize,
}

impl Optimiser {
    /// `patience` is the length of a plateau, in steps.
    pub fn new(weights: Vec<f32>, rate: f32, patience: usize) -> Self {
        let moments = [(); 2].map(|()| vec![0.0; weights.len()]);
        Self { best: weights.clone(), weights, steps: 0, rate, moments, least_loss: f32::MAX, waited: 0, patience }
    }

    /// Takes the loss and its gradient at the present weights.
    pub fn step(&mut self, loss: f32, gradient: &[f32]) {
        (self.steps, self.waited) = (self.steps + 1, self.waited + 1);
        if loss < (1.0 - THRESHOLD) * self.least_loss {
            (self.least_loss, self.waited) = (loss, 0);
            self.best.copy_from_slice(&self.weights);
        } else if self.waited > self.patience {
            (self.rate, self.waited) = ((self.rate / 2.0).max(LEAST_RATE), 0);
        }
        let [first, second] = DECAYS.map(|decay| 1.0 / (1.0 - decay.powi(self.steps as i32)));
        let (pace, [means, squares]) = (self.rate * first, &mut self.moments);
        for (((weight, mean), square), slope) in self.weights.iter_mut().zip(means).zip(squares).zip(gradient) {
            // The addend keeps the moments of a dead unit clear of slow denormals.
            let slope = slope + 1e-15;
            *mean += (1.0 - DECAYS[0]) * (slope - *mean);
            *square += (1.0 - DECAYS[1]) * (slope * slope - *square);
            *weight -= pace * *mean / ((second * *square).sqrt() + 1e-8);
        }
    }
}
