//! Adam, with decoupled weight decay, on one flat list of weights.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Adam {
    pub weights: Vec<f32>,
    /// Of the mean gradient and of its mean square.
    decays: [f32; 2],
    moments: [Vec<f32>; 2],
}

impl Adam {
    pub fn new(weights: Vec<f32>, decays: [f32; 2]) -> Self {
        Self { moments: [(); 2].map(|()| vec![0.0; weights.len()]), weights, decays }
    }

    /// `number` counts the steps from 1. Each weight is first multiplied by `kept`.
    pub fn step(&mut self, number: u32, gradient: impl IntoIterator<Item = f32>, rate: f32, kept: f32) {
        let Self { weights, decays, moments: [means, squares] } = self;
        let ([a, b], [first, second]) = (*decays, decays.map(|decay| 1.0 / (1.0 - decay.powi(number as i32))));
        for (((weight, mean), square), slope) in weights.iter_mut().zip(means).zip(squares).zip(gradient) {
            // The addend keeps the moments of an unused weight clear of slow denormals.
            let slope = slope + 1e-15;
            *mean = a * *mean + (1.0 - a) * slope;
            *square = b * *square + (1.0 - b) * slope * slope;
            *weight = *weight * kept - rate * first * *mean / ((second * *square).sqrt() + 1e-8);
        }
    }
}
