//! A model's weights: one list of numbers, which a layout cuts into matrices.

use burn::tensor::{Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{matrix, values};

/// The rows and columns of each matrix, and the bound of its first values.
#[derive(Clone, Default)]
pub struct Layout(Vec<(usize, usize, f32)>);

/// One matrix of a [`Layout`].
#[derive(Clone, Copy)]
pub struct Slot(usize);

pub struct Weights {
    matrices: Vec<Tensor<2>>,
    pub device: Device,
}

/// A sum for each matrix.
pub struct Gradient<'a> {
    layout: &'a Layout,
    sums: Vec<Option<Tensor<2>>>,
}

impl Layout {
    pub fn add(&mut self, rows: usize, columns: usize, bound: f32) -> Slot {
        self.0.push((rows, columns, bound));
        Slot(self.0.len() - 1)
    }

    /// The number of weights.
    pub fn count(&self) -> usize {
        self.0.iter().map(|(rows, columns, _)| rows * columns).sum()
    }

    pub fn initial(&self, seed: u64) -> Vec<f32> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let bounds = self.0.iter().flat_map(|&(rows, columns, bound)| std::iter::repeat_n(bound, rows * columns));
        bounds.map(|bound| bound * random.random_range(-1.0..1.0)).collect()
    }

    pub fn load(&self, mut values: &[f32], device: &Device) -> Weights {
        let take = |&(rows, columns, _): &(usize, usize, f32)| {
            matrix(values.split_off(..rows * columns).expect("the weights fit their layout").to_vec(), columns, device)
        };
        Weights { matrices: self.0.iter().map(take).collect(), device: device.clone() }
    }
}

impl Weights {
    pub fn get(&self, slot: Slot) -> Tensor<2> {
        self.matrices[slot.0].clone()
    }
}

impl<'a> Gradient<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, sums: vec![None; layout.0.len()] }
    }

    pub fn add(&mut self, slot: Slot, part: Tensor<2>) {
        let sum = &mut self.sums[slot.0];
        *sum = Some(match sum.take() {
            Some(sum) => sum + part,
            None => part,
        });
    }

    /// Adds the gradient of a loss that burn itself differentiates, and returns that loss.
    pub fn add_by_autodiff(&mut self, weights: &Weights, loss: impl FnOnce(&Weights) -> Tensor<1>) -> f32 {
        let matrices = weights.matrices.iter().map(|matrix| matrix.clone().autodiff().require_grad()).collect();
        let tracked = Weights { matrices, device: weights.device.clone().autodiff() };
        let loss = loss(&tracked);
        let mut gradients = loss.backward();
        for (index, matrix) in tracked.matrices.iter().enumerate() {
            matrix.grad_remove(&mut gradients).into_iter().for_each(|part| self.add(Slot(index), part));
        }
        loss.into_scalar()
    }

    /// In the order of the weights.
    pub fn into_values(self) -> Vec<f32> {
        let mut all = Vec::with_capacity(self.layout.count());
        for (sum, (rows, columns, _)) in self.sums.into_iter().zip(&self.layout.0) {
            all.extend(sum.map_or_else(|| vec![0.0; rows * columns], values));
        }
        all
    }
}
