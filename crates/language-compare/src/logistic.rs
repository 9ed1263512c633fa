//! Multinomial logistic regression, by Newton's method.

use anyhow::{Context, Result};
use language::Advice;

const CLASSES: usize = Advice::ALL.len();
/// On standardised inputs, against the summed loss.
const RIDGE: f64 = 1.0;
const STEPS: usize = 12;

pub struct Logistic {
    /// The mean and standard deviation of each input.
    scales: Vec<[f64; 2]>,
    /// Class after class.
    weights: Vec<f64>,
}

impl Logistic {
    pub fn fit(examples: &[(Vec<f64>, Advice)]) -> Result<Self> {
        let scale = |input: usize| {
            let column: Vec<f64> = examples.iter().map(|(inputs, _)| inputs[input]).collect();
            [dense::mean(&column), statistics::standard_deviation(&column).unwrap_or(0.0).max(1e-9)]
        };
        let scales: Vec<_> = (0..examples[0].0.len()).map(scale).collect();
        let (width, size) = (scales.len() + 1, CLASSES * (scales.len() + 1));
        let mut model = Self { scales, weights: vec![0.0; size] };
        for _ in 0..STEPS {
            let (mut step, mut hessian) =
                (model.weights.iter().map(|w| RIDGE * w).collect::<Vec<_>>(), vec![0.0; size * size]);
            (0..size).for_each(|index| hessian[index * (size + 1)] = RIDGE);
            for (inputs, label) in examples {
                let (x, p) = model.shares(inputs);
                for (index, row) in hessian.chunks_mut(size).enumerate() {
                    let (class, own) = (index / width, x[index % width]);
                    step[index] += (p[class] - f64::from(class == *label as usize)) * own;
                    for (other, cells) in row.chunks_mut(width).enumerate() {
                        let factor = own * p[class] * (f64::from(class == other) - p[other]);
                        cells.iter_mut().zip(&x).for_each(|(cell, x)| *cell += factor * x);
                    }
                }
            }
            dense::Cholesky::new(size, &hessian).context("the logistic regression diverged")?.solve(&mut step);
            model.weights.iter_mut().zip(step).for_each(|(weight, step)| *weight -= step);
        }
        Ok(model)
    }

    pub fn predict(&self, inputs: &[f64]) -> Advice {
        let (_, p) = self.shares(inputs);
        Advice::ALL[(0..CLASSES).fold(0, |best, class| if p[class] > p[best] { class } else { best })]
    }

    /// The standardised inputs with a constant, and each class's probability.
    fn shares(&self, inputs: &[f64]) -> (Vec<f64>, [f64; CLASSES]) {
        let x: Vec<f64> =
            inputs.iter().zip(&self.scales).map(|(x, [mean, spread])| (x - mean) / spread).chain([1.0]).collect();
        let scores: [f64; CLASSES] = std::array::from_fn(|class| dense::dot(&self.weights[class * x.len()..], &x));
        let odds = scores.map(|score| (score - scores.into_iter().fold(f64::MIN, f64::max)).exp());
        (x, odds.map(|odd| odd / odds.iter().sum::<f64>()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_steps_of_a_staircase_beside_a_constant_input() {
        let example = |index: usize| (vec![index as f64, 7.0], Advice::ALL[index / 100]);
        let model = Logistic::fit(&(0..400).map(example).collect::<Vec<_>>()).unwrap();
        let right = (0..400).map(example).filter(|(inputs, label)| model.predict(inputs) == *label).count();
        assert!(right >= 385, "{right}");
    }
}
