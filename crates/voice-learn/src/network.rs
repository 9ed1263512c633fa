//! An LSTM encoder and decoder, and a residual MLP from the decoder's states to modal coefficients.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::module::layer_norm;
use learning::{Layout, Slot, Weights};

const DEPTH: usize = 4;

pub struct Network {
    width: usize,
    encoder: Lstm,
    decoder: Lstm,
    /// Each with its norm's gain, less 1, and bias.
    hidden: Vec<(Linear, [Slot; 2])>,
    last: Linear,
}

struct Linear {
    matrix: Slot,
    bias: Slot,
}

/// The input, forget and output gates and the candidate stand side by side, so that a step is one product.
struct Lstm {
    input: Linear,
    recurrent: Slot,
}

impl Network {
    pub fn new(layout: &mut Layout, inputs: usize, width: usize, outputs: usize) -> Self {
        let bound = (width as f32).sqrt().recip();
        let lstm = |layout: &mut Layout| Lstm {
            input: Linear::new(layout, inputs, 4 * width, bound),
            recurrent: layout.add(width, 4 * width, bound),
        };
        let layer = |layout: &mut Layout| {
            (Linear::new(layout, width, width, bound), [(); 2].map(|()| layout.add(1, width, 0.0)))
        };
        Self {
            width,
            encoder: lstm(layout),
            decoder: lstm(layout),
            hidden: (0..DEPTH).map(|_| layer(layout)).collect(),
            last: Linear::new(layout, width, outputs, 0.0),
        }
    }

    /// A row of outputs for each row of `sequence`.
    pub fn forward(&self, weights: &Weights, sequence: Tensor<2>) -> Tensor<2> {
        let mut state = [(); 2].map(|()| Tensor::zeros([1, self.width], &weights.device));
        self.encoder.run(weights, sequence.clone(), &mut state);
        let mut x = Tensor::cat(self.decoder.run(weights, sequence, &mut state), 0);
        for (linear, norm) in &self.hidden {
            let [gain, bias] = norm.map(|slot| weights.get(slot).reshape([self.width]));
            x = layer_norm(x.clone() + relu(linear.apply(weights, x)), gain + 1.0, Some(bias), 1e-5);
        }
        self.last.apply(weights, x)
    }
}

impl Linear {
    fn new(layout: &mut Layout, inputs: usize, outputs: usize, bound: f32) -> Self {
        Self { matrix: layout.add(inputs, outputs, bound), bias: layout.add(1, outputs, bound) }
    }

    fn apply(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        x.matmul(weights.get(self.matrix)) + weights.get(self.bias)
    }
}

impl Lstm {
    /// Advances the hidden state and the cell, and returns each step's hidden state.
    fn run(&self, weights: &Weights, sequence: Tensor<2>, [hidden, cell]: &mut [Tensor<2>; 2]) -> Vec<Tensor<2>> {
        let width = hidden.dims()[1];
        let step = |input: Tensor<2>| {
            let sums = input + hidden.clone().matmul(weights.get(self.recurrent));
            let gates = sigmoid(sums.clone().narrow(1, 0, 3 * width));
            let [admit, keep, show] = [0, 1, 2].map(|gate| gates.clone().narrow(1, gate * width, width));
            *cell = keep * cell.clone() + admit * sums.narrow(1, 3 * width, width).tanh();
            *hidden = show * cell.clone().tanh();
            hidden.clone()
        };
        self.input.apply(weights, sequence).split(1, 0).into_iter().map(step).collect()
    }
}
