use anyhow::{Result, anyhow};
use burn::module::{Module, Param, ParamId};
use burn::store::ModuleRecord;
use burn::tensor::activation::{sigmoid, silu};
use burn::tensor::{Bytes, Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A perceptron with Swish, whose later hidden layers are residual. It starts out giving zero.
#[derive(Module, Debug)]
pub struct Network {
    layers: Vec<Layer>,
}

#[derive(Module, Debug)]
struct Layer {
    weight: Param<Tensor<2>>,
    bias: Param<Tensor<2>>,
}

impl Network {
    /// `sizes` runs from the inputs through the hidden layers, all equally wide, to the outputs.
    /// Weights and their ids come from `seed` alone, so equal training gives equal bytes.
    pub fn new(sizes: &[usize], seed: u64, device: &Device) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut ids = 0_u64..;
        let mut parameter = |values: Vec<f32>, width: usize| {
            Param::initialized(
                ParamId::from(ids.next().unwrap_or(0)),
                crate::matrix(values, width, device).set_require_grad(device.is_autodiff()),
            )
        };
        let layers = sizes.windows(2).enumerate().map(|(index, pair)| {
            let bound = if index + 2 == sizes.len() { 0.0 } else { (3.0 / pair[0] as f32).sqrt() };
            let weights = (0..pair[0] * pair[1]).map(|_| bound * random.random_range(-1.0..1.0)).collect();
            Layer { weight: parameter(weights, pair[1]), bias: parameter(vec![0.0; pair[1]], pair[1]) }
        });
        Self { layers: layers.collect() }
    }

    /// One row for each point.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.forward_with_tangents(inputs, None).0
    }

    /// Also carries derivatives of the inputs through to the outputs, since burn differentiates only
    /// once and training needs that for the weights. `tangents` is direction by point by input.
    pub fn forward_with_tangents(
        &self,
        inputs: Tensor<2>,
        tangents: Option<Tensor<3>>,
    ) -> (Tensor<2>, Option<Tensor<3>>) {
        let (mut x, mut dx) = (inputs, tangents);
        for (index, layer) in self.layers.iter().enumerate() {
            let z = x.clone().matmul(layer.weight.val()) + layer.bias.val();
            let dz = dx.clone().map(|dx| {
                let [directions, points, width] = dx.dims();
                dx.reshape([directions * points, width]).matmul(layer.weight.val()).reshape([
                    directions,
                    points,
                    z.dims()[1],
                ])
            });
            if index + 1 == self.layers.len() {
                return (z, dz);
            }
            let (y, dy) = match dz {
                None => (silu(z), None),
                Some(dz) => {
                    // swish′ = σ + swish (1 − σ)
                    let gate = sigmoid(z.clone());
                    let y = z * gate.clone();
                    let slope = y.clone() + gate.clone() - y.clone() * gate;
                    (y, Some(dz * slope.unsqueeze_dim(0)))
                }
            };
            (x, dx) = if index == 0 { (y, dy) } else { (x + y, dx.zip(dy).map(|(dx, dy)| dx + dy)) };
        }
        (x, dx)
    }

    /// In burn's record format.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(self
            .clone()
            .into_record()
            .into_bytes()
            .map_err(|error| anyhow!("cannot save the network: {error}"))?
            .to_vec())
    }

    /// Takes the weights of a network of the same sizes.
    pub fn load(self, bytes: Vec<u8>) -> Result<Self> {
        let record = ModuleRecord::from_bytes(Bytes::from_bytes_vec(bytes));
        record
            .and_then(|record| self.try_load_record(record))
            .map_err(|error| anyhow!("cannot load the network: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{device, matrix, values};

    #[test]
    fn tangents_match_finite_differences() {
        // The last layer starts at zero, so this is a deeper network without it.
        let mut network = Network::new(&[3, 16, 16, 16, 2, 1], 1, &device());
        network.layers.pop();
        let (point, direction) = ([0.3, -0.8, 0.5], [1.0, 2.0, -0.5]);
        let at = |h: f32| matrix(point.iter().zip(direction).map(|(x, d)| x + h * d).collect(), 3, &device());
        let (_, tangents) =
            network.forward_with_tangents(at(0.0), Some(matrix(direction.to_vec(), 3, &device()).unsqueeze_dim(0)));
        let differences = values((network.forward(at(0.01)) - network.forward(at(-0.01))) / 0.02).unwrap();
        for (tangent, difference) in values(tangents.unwrap()).unwrap().into_iter().zip(differences) {
            assert!(difference.abs() > 0.01 && (tangent - difference).abs() < 1e-3, "{tangent} against {difference}");
        }
    }
}
