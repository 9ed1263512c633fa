//! A 3D U-Net on the reference grid, trained on the data alone.

use aorta::grid::{self, ALONG, AROUND, THROUGH};
use burn::tensor::Tensor;
use burn::tensor::activation::silu;
use burn::tensor::module::{conv_transpose3d, conv3d};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};
use learning::{Layout, Lesson, Slot, Tally, Weights, matrix};
use rand_chacha::ChaCha8Rng;

use crate::Recipe;
use crate::cases::{Case, draw};
use crate::features::{Aorta, DESCRIPTION, LOCAL, Loading};
use crate::form::{self, FLOOR, Form, Prediction};

/// The wall's local shape, and the depth in it.
const CHANNELS: usize = LOCAL + 1;

/// Tensors are [1, channels, through, along, around]. Only the last two are halved from level to level.
pub struct Unet {
    first: Slot,
    /// On the way down; each but the first starts by halving the grid.
    down: Vec<(Option<Slot>, Block)>,
    /// On the way up, from the top level; each starts by doubling the grid.
    up: Vec<(Slot, Block)>,
    last: Slot,
    fields_per_step: usize,
}

/// A residual 3 x 3 x 3 convolution, whose bias comes from the case's description.
struct Block {
    kernel: Slot,
    bias: Slot,
}

struct Loss<'a>(&'a Unet, &'a [Case]);

impl Unet {
    pub fn new(recipe: &Recipe, layout: &mut Layout) -> Self {
        let (channels, levels) = (|level: usize| usize::from(recipe.width) << level, usize::from(recipe.depth));
        let dense =
            |layout: &mut Layout, rows: usize, inputs: usize| layout.add(rows, inputs, (3.0 / inputs as f32).sqrt());
        let block = |layout: &mut Layout, level: usize| Block {
            kernel: dense(layout, channels(level), 27 * channels(level)),
            bias: layout.add(DESCRIPTION + 1, channels(level), 0.15),
        };
        let first = dense(layout, channels(0), CHANNELS);
        let halve = |layout: &mut Layout, level: usize| {
            (level > 0).then(|| dense(layout, channels(level), 4 * channels(level - 1)))
        };
        let down = (0..levels).map(|level| (halve(layout, level), block(layout, level))).collect();
        let up = (0..levels - 1)
            .map(|level| (dense(layout, channels(level + 1), 4 * channels(level)), block(layout, level)))
            .collect();
        Self { first, down, up, last: layout.add(9, channels(0), 0.0), fields_per_step: recipe.data_points.into() }
    }

    /// Nine outputs for each point of the grid.
    fn forward(&self, weights: &Weights, aorta: &Aorta, loading: &Loading) -> Tensor<2> {
        let voxel = |layer: usize| {
            aorta.columns.iter().flat_map(move |local| local.iter().copied().chain([layer as f32 - 1.0]))
        };
        let inputs = matrix((0..THROUGH).flat_map(voxel).collect(), CHANNELS, &weights.device);
        let description = matrix([&loading.description[..], &[1.0]].concat(), DESCRIPTION + 1, &weights.device);
        let x = weights.get(self.first).matmul(inputs.transpose());
        let (mut x, mut skips) = (x.clone().reshape([1, x.dims()[0], THROUGH, ALONG, AROUND]), vec![]);
        let kernel = |slot: Slot| {
            let [rows, columns] = weights.get(slot).dims();
            weights.get(slot).reshape([rows, columns / 4, 1, 2, 2])
        };
        for (halve, block) in &self.down {
            if let Some(slot) = halve {
                skips.push(x.clone());
                x = conv3d(x, kernel(*slot), None, ConvOptions::new([1, 2, 2], [0; 3], [1; 3], 1));
            }
            x = block.apply(weights, x, &description);
        }
        for ((double, block), skip) in self.up.iter().zip(skips).rev() {
            let doubled = conv_transpose3d(
                x,
                kernel(*double),
                None,
                ConvTransposeOptions::new([1, 2, 2], [0; 3], [0; 3], [1; 3], 1),
            );
            x = block.apply(weights, doubled + skip, &description);
        }
        let outputs = weights.get(self.last).matmul(x.clone().reshape([x.dims()[1], grid::POINTS]));
        outputs.reshape([9, THROUGH, grid::COLUMNS]).permute([2, 1, 0]).reshape([grid::POINTS, 9])
    }
}

impl Block {
    fn apply(&self, weights: &Weights, x: Tensor<5>, description: &Tensor<2>) -> Tensor<5> {
        let [_, channels, _, _, around] = x.dims();
        // The wall is closed around.
        let closed = Tensor::cat(vec![x.clone().narrow(4, around - 1, 1), x.clone(), x.clone().narrow(4, 0, 1)], 4);
        let kernel = weights.get(self.kernel).reshape([channels, channels, 3, 3, 3]);
        let bias = description.clone().matmul(weights.get(self.bias)).reshape([channels]);
        x + silu(conv3d(closed, kernel, Some(bias), ConvOptions::new([1; 3], [1, 1, 0], [1; 3], 1)))
    }
}

impl Form for Unet {
    fn predict(&self, weights: &Weights, aorta: &Aorta, loading: &Loading, columns: &[usize]) -> Prediction {
        let outputs = learning::values(self.forward(weights, aorta, loading));
        Prediction::of(form::points(columns).map(|point| loading.values(&outputs[9 * point..])).collect())
    }

    fn lesson<'a>(&'a self, cases: &'a [Case]) -> Box<dyn Lesson + 'a> {
        Box::new(Loss(self, cases))
    }
}

impl Lesson for Loss<'_> {
    fn shards(&self) -> usize {
        self.0.fields_per_step
    }

    fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng) {
        let ((aorta, loading, field), terms) = (draw(self.1, random), [form::DISPLACEMENT, form::STRESS]);
        let mut sizes = vec![];
        tally.gradient.add_by_autodiff(tally.weights, |weights| {
            let targets = matrix(field.iter().flat_map(|values| loading.target(values)).collect(), 9, &weights.device);
            // Sums over displacement and over stress, where each shear stands for two entries.
            let sums =
                matrix([[1.0, 0.0].repeat(3), [0.0, 1.0].repeat(3), [0.0, 2.0].repeat(3)].concat(), 2, &weights.device);
            let means =
                ((self.0.forward(weights, aorta, loading) - targets).square().matmul(sums) + FLOOR).sqrt().mean_dim(0);
            sizes = learning::values(means.clone());
            (means * matrix(terms.map(|term| tally.emphasis[term]).to_vec(), 2, &weights.device)).sum()
        });
        terms.into_iter().zip(sizes).for_each(|(term, size)| tally.terms[term] = size);
    }
}
