//! A perceptron with Swish that carries derivatives by position through to its outputs.

use burn::tensor::Tensor;

use crate::{Gradient, Layout, Slot, Weights, matrix, swish, values};

#[derive(Clone, Default)]
pub struct Architecture {
    /// Inputs that vary with position, and those that do not.
    pub local: usize,
    pub context: usize,
    /// Of the hidden layers.
    pub width: usize,
    pub depth: usize,
    pub outputs: usize,
    /// Hidden layers, counted from 1, that also take the context and the first `raw` local inputs.
    pub skips: Vec<usize>,
    pub raw: usize,
    /// Whether each later hidden layer adds to the one before.
    pub residual: bool,
    /// Makes it a DeepONet: the context has a perceptron of its own, whose outputs multiply the last hidden layer.
    pub branched: bool,
}

/// It starts out giving zero.
pub struct Network {
    layers: Vec<Layer>,
    branch: Option<Box<Network>>,
    last: [Slot; 2],
    residual: bool,
    pub outputs: usize,
}

struct Layer {
    from_previous: Option<Slot>,
    /// With how many of the local inputs it takes.
    from_local: Option<(Slot, usize)>,
    from_context: Option<Slot>,
    bias: Slot,
}

/// Points, each with a jet of local inputs and with a context.
#[derive(Clone)]
pub struct Inputs {
    /// For each stream, one row for each point; see [`crate::PAIRS`] for the order of ten.
    pub local: Vec<Vec<f32>>,
    /// One row for each point, or in a prediction one for them all.
    pub context: Vec<f32>,
    pub points: usize,
}

/// What the backward pass needs of the forward one.
pub(crate) struct Trace {
    streams: usize,
    local: Tensor<2>,
    context: Option<Tensor<2>>,
    /// For each hidden layer, its input and its sum before Swish.
    layers: Vec<(Tensor<2>, Tensor<2>)>,
    /// The last hidden layer, the branch's outputs for each stream, and the branch's trace.
    branch: Option<Box<(Tensor<2>, Tensor<2>, Trace)>>,
    features: Tensor<2>,
}

impl Network {
    pub fn new(architecture: &Architecture, layout: &mut Layout) -> Self {
        Self::starting_at(0.0, architecture, layout)
    }

    fn starting_at(size: f32, shape: &Architecture, layout: &mut Layout) -> Self {
        let (width, context) = (shape.width, if shape.branched { 0 } else { shape.context });
        let bound = |gain: f32, inputs: usize| (gain / inputs as f32).sqrt();
        // Swish halves a signal, which a residual layer can afford.
        let gain = if shape.residual { 3.0 } else { 6.0 };
        let layer = |number: usize| {
            let local = if number == 1 { shape.local } else { shape.raw };
            let entry = number == 1 || shape.skips.contains(&number);
            // Few of a long context's numbers are large.
            let entering = bound(3.0, local.min(64) + context.min(40));
            Layer {
                from_previous: (number > 1).then(|| layout.add(width, width, bound(gain, width))),
                from_local: entry.then(|| (layout.add(local, width, entering), local)),
                from_context: (entry && context > 0).then(|| layout.add(context, width, entering)),
                bias: layout.add(1, width, 0.0),
            }
        };
        let layers = (1..=shape.depth).map(layer).collect();
        let own =
            Architecture { local: shape.context, context: 0, outputs: width, branched: false, skips: vec![], ..*shape };
        Self {
            layers,
            branch: shape.branched.then(|| Box::new(Self::starting_at(1.0, &own, layout))),
            last: [layout.add(width, shape.outputs, size * bound(3.0, width)), layout.add(1, shape.outputs, size)],
            residual: shape.residual,
            outputs: shape.outputs,
        }
    }

    /// One row for each point, for one stream after another.
    pub fn predict(&self, weights: &Weights, inputs: Inputs) -> Vec<f32> {
        self.trace(weights, inputs).0
    }

    pub(crate) fn trace(&self, weights: &Weights, Inputs { local, context, points }: Inputs) -> (Vec<f32>, Trace) {
        let first = &self.branch.as_deref().unwrap_or(self).layers[0];
        let taker = if self.branch.is_some() { first.from_local.map(|(slot, _)| slot) } else { first.from_context };
        let context = taker.map(|slot| matrix(context, weights.get(slot).dims()[0], &weights.device));
        let (streams, local) = (local.len(), matrix(local.concat(), local[0].len() / points, &weights.device));
        let (outputs, trace) = self.forward(weights, local, context, streams);
        (values(outputs), trace)
    }

    fn forward(
        &self,
        weights: &Weights,
        local: Tensor<2>,
        context: Option<Tensor<2>>,
        streams: usize,
    ) -> (Tensor<2>, Trace) {
        let (mut x, mut layers) = (local.clone(), vec![]);
        for layer in &self.layers {
            let previous = layer.from_previous.map(|slot| x.clone().matmul(weights.get(slot)));
            let entering =
                layer.from_local.map(|(slot, count)| local.clone().narrow(1, 0, count).matmul(weights.get(slot)));
            let z = previous.into_iter().chain(entering).reduce(|a, b| a + b).expect("a layer has an input");
            let given =
                layer.from_context.zip(context.clone()).map(|(slot, context)| context.matmul(weights.get(slot)));
            let (z, y) =
                swish::forward(z, given.into_iter().fold(weights.get(layer.bias), |bias, given| given + bias), streams);
            layers.push((x.clone(), z));
            x = if self.residual && layer.from_previous.is_some() { y + x } else { y };
        }
        let [rows, width] = x.dims();
        let branch = self.branch.as_ref().zip(context.clone()).map(|(branch, context)| {
            let (factors, trace) = branch.forward(weights, context, None, 1);
            let factors = factors.unsqueeze::<3>().expand([streams, rows / streams, width]).reshape([rows, width]);
            Box::new((x.clone(), factors, trace))
        });
        let features = branch.iter().fold(x, |x, branch| x * branch.1.clone());
        let bias = value_marks(rows, streams, weights).matmul(weights.get(self.last[1]));
        let outputs = features.clone().matmul(weights.get(self.last[0])) + bias;
        (outputs, Trace { streams, local, context, layers, branch, features })
    }

    /// `by_outputs` is the loss's gradient by what the trace gave.
    pub(crate) fn backward(&self, weights: &Weights, trace: Trace, by_outputs: Tensor<2>, gradient: &mut Gradient) {
        let Trace { streams, local, context, layers, branch, features } = trace;
        let [rows, width] = features.dims();
        let (points, marks) = (rows / streams, value_marks(rows, streams, weights).transpose());
        gradient.add(self.last[0], features.transpose().matmul(by_outputs.clone()));
        gradient.add(self.last[1], marks.matmul(by_outputs.clone()));
        let mut by_x = by_outputs.matmul(weights.get(self.last[0]).transpose());
        if let Some((network, (hidden, factors, trace))) = self.branch.as_ref().zip(branch.map(|branch| *branch)) {
            let by_factors =
                (hidden * by_x.clone()).reshape([streams, points, width]).sum_dim(0).reshape([points, width]);
            network.backward(weights, trace, by_factors, gradient);
            by_x = by_x * factors;
        }
        for (layer, (x, z)) in self.layers.iter().zip(layers).rev() {
            let carried = self.residual.then(|| by_x.clone());
            let by_z = swish::backward(z, by_x, streams);
            let by_values = by_z.clone().narrow(0, 0, points);
            if let Some((slot, context)) = layer.from_context.zip(context.clone()) {
                gradient.add(slot, context.transpose().matmul(by_values.clone()));
            }
            gradient.add(layer.bias, by_values.sum_dim(0));
            if let Some((slot, count)) = layer.from_local {
                gradient.add(slot, local.clone().narrow(1, 0, count).transpose().matmul(by_z.clone()));
            }
            let Some(slot) = layer.from_previous else { break };
            gradient.add(slot, x.transpose().matmul(by_z.clone()));
            by_x = carried.into_iter().fold(by_z.matmul(weights.get(slot).transpose()), |sum, carried| sum + carried);
        }
    }
}

/// A column with 1 in the rows of values and 0 in those of derivatives, which a bias does not enter.
fn value_marks(rows: usize, streams: usize, weights: &Weights) -> Tensor<2> {
    matrix((0..rows).map(|row| f32::from(row < rows / streams)).collect(), 1, &weights.device)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::{PAIRS, cpu};

    /// Each kind, with no weight left at zero.
    fn networks() -> impl Iterator<Item = (Network, Layout, Vec<f32>)> {
        let plain = Architecture { local: 3, context: 2, width: 9, depth: 3, outputs: 2, raw: 2, ..Default::default() };
        let kinds = [
            Architecture { skips: vec![3], ..plain.clone() },
            Architecture { residual: true, ..plain.clone() },
            Architecture { branched: true, ..plain },
        ];
        kinds.into_iter().map(|kind| {
            let (mut layout, mut random) = (Layout::default(), ChaCha8Rng::seed_from_u64(1));
            let network = Network::new(&kind, &mut layout);
            let values = (0..layout.count()).map(|_| random.random_range(-0.7..0.7)).collect();
            (network, layout, values)
        })
    }

    /// One point, whose three local inputs are its coordinates.
    fn at(point: [f32; 3], streams: usize) -> Inputs {
        let stream = |index: usize| {
            (0..3).map(|axis| if index == 0 { point[axis] } else { f32::from(index == axis + 1) }).collect()
        };
        Inputs { local: (0..streams).map(stream).collect(), context: vec![0.4, -0.9], points: 1 }
    }

    #[test]
    fn first_and_second_derivatives_match_finite_differences() {
        for (network, layout, values) in networks() {
            let (weights, point, h) = (layout.load(&values, &cpu()), [0.3, -0.8, 0.5], 0.01);
            let jet = network.predict(&weights, at(point, 10));
            let slope = |axis: usize, of: usize| {
                let moved = |by: f32| {
                    network.predict(&weights, at(std::array::from_fn(|i| point[i] + by * f32::from(i == axis)), 4))
                };
                (moved(h)[2 * of] - moved(-h)[2 * of]) / (2.0 * h)
            };
            let differences = (0..3).map(|axis| slope(axis, 0)).chain(PAIRS.map(|(i, j)| slope(i, 1 + j)));
            let largest = jet[8..].iter().fold(0.0_f32, |most, x| most.max(x.abs()));
            for (stream, difference) in (1..).zip(differences) {
                assert!(
                    largest > 0.005 && (jet[2 * stream] - difference).abs() < 1e-4,
                    "stream {stream}: {jet:?}, {difference}"
                );
            }
        }
    }

    #[test]
    fn the_gradient_of_every_weight_matches_finite_differences() {
        for ((network, layout, values), streams) in networks().zip([10, 3, 4]) {
            let mut random = ChaCha8Rng::seed_from_u64(2);
            let mut any = |count: usize| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let inputs = Inputs { local: (0..streams).map(|_| any(6)).collect(), context: any(4), points: 2 };
            let (factors, weights, mut gradient) =
                (any(4 * streams), layout.load(&values, &cpu()), Gradient::new(&layout));
            network.backward(
                &weights,
                network.trace(&weights, inputs.clone()).1,
                matrix(factors.clone(), 2, &cpu()),
                &mut gradient,
            );
            for (index, found) in gradient.into_values().into_iter().enumerate() {
                let loss = |by: f32| {
                    let mut moved = values.clone();
                    moved[index] += by;
                    network
                        .predict(&layout.load(&moved, &cpu()), inputs.clone())
                        .iter()
                        .zip(&factors)
                        .map(|(a, b)| a * b)
                        .sum::<f32>()
                };
                let difference = (loss(0.01) - loss(-0.01)) / 0.02;
                assert!(
                    found != 0.0 && (found - difference).abs() < 1e-3,
                    "weight {index}: {found} against {difference}"
                );
            }
        }
    }
}
