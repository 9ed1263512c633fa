//! A matrix in 8 bits a weight. Writing one token reads every weight once, so memory sets the pace of decoding.
//!
//! A 32-bit lane holds four weights. Each is read by shifting it to the top and converting the whole lane, so
//! the bytes below it count as its fraction. They are chosen first, and it is rounded with that fraction known.

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use rayon::prelude::*;

const LANES: usize = 16;
/// Weights that share a scale.
const BLOCK: usize = 4 * LANES;
/// A lane's value, if its top byte is 1.
const UNIT: f32 = (1 << 24) as f32;
/// How many blocks ahead weights are fetched.
const AHEAD: usize = 32;
/// Outputs that one thread takes at a time.
const SHARE: usize = 96;

pub struct Quantized {
    /// Output after output.
    blocks: Vec<[i32; LANES]>,
    scales: Vec<f32>,
    per_output: usize,
}

impl Quantized {
    /// None unless `inputs` is a whole number of blocks.
    pub fn new(weights: &[f32], inputs: usize) -> Option<Self> {
        let block = |weights: &[f32; BLOCK]| {
            let scale = weights.iter().fold(1e-20, |most: f32, weight| most.max(weight.abs())) / 126.0;
            let pack = |packed: [i32; LANES], weights: &[f32; LANES]| {
                std::array::from_fn(|lane| {
                    let below = (packed[lane] as u32 >> 8) as i32;
                    // The offset makes the conversion, which truncates, round to the nearest.
                    let byte = (weights[lane] / scale - below as f32 / UNIT + 128.5) as i32 - 128;
                    byte << 24 | below
                })
            };
            (weights.as_chunks().0.iter().fold([0; LANES], pack), scale / UNIT)
        };
        inputs.is_multiple_of(BLOCK).then(|| {
            let (blocks, scales) = weights.as_chunks().0.par_iter().map(block).unzip();
            Self { blocks, scales, per_output: inputs / BLOCK }
        })
    }

    /// `x` and the result hold one row after another.
    pub fn apply(&self, x: &[f32]) -> Vec<f32> {
        let (x, level) = (x.as_chunks::<LANES>().0.as_chunks().0, Level::new());
        let rows = x.len() / self.per_output;
        let mut by_output = vec![0.0; rows * self.blocks.len() / self.per_output];
        by_output.par_chunks_mut(SHARE * rows).enumerate().for_each(|(share, sums)| {
            dispatch!(level, simd => for (output, sums) in (share * SHARE..).zip(sums.chunks_mut(rows)) {
                for (sum, x) in sums.iter_mut().zip(x.chunks(self.per_output)) {
                    *sum = self.dot(simd, output * self.per_output, x);
                }
            });
        });
        (0..rows).flat_map(|row| by_output[row..].iter().step_by(rows).copied()).collect()
    }

    #[inline(always)]
    fn dot<L: Simd>(&self, simd: L, first: usize, x: &[[[f32; LANES]; 4]]) -> f32 {
        let mut sum = f32x16::splat(simd, 0.0);
        for (index, ((block, &scale), x)) in
            (first..).zip(self.blocks[first..].iter().zip(&self.scales[first..]).zip(x))
        {
            prefetch_index::prefetch_index(&self.blocks, index + AHEAD);
            let (packed, mut part) = (i32x16::load_array_ref(simd, block), f32x16::splat(simd, 0.0));
            for (x, shift) in x.iter().zip([24, 16, 8, 0]) {
                part = (packed << shift).to_float::<f32x16<L>>().mul_add(f32x16::load_array_ref(simd, x), part);
            }
            sum = part.mul_add(scale, sum);
        }
        let lanes = sum.to_array();
        let quarters: [f32; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
        (quarters[0] + quarters[2]) + (quarters[1] + quarters[3])
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn each_weight_comes_back_within_half_a_step() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (inputs, outputs) in [(BLOCK, 1), (3 * BLOCK, SHARE + 5)] {
            let mut weights: Vec<f32> = (0..inputs * outputs).map(|_| random.random_range(-3.0..3.0)).collect();
            weights[..2].copy_from_slice(&[3.0, -3.0]);
            weights.iter_mut().skip(BLOCK).take(BLOCK).for_each(|weight| *weight = 0.0);
            let identity: Vec<f32> = (0..inputs * inputs).map(|cell| f32::from(cell % (inputs + 1) == 0)).collect();
            let transposed = Quantized::new(&weights, inputs).unwrap().apply(&identity);
            for (index, weight) in weights.iter().enumerate() {
                assert!((transposed[index % inputs * outputs + index / inputs] - weight).abs() < 0.501 * 3.0 / 126.0);
            }
        }
        assert!(Quantized::new(&[0.0; 96], 96).is_none());
    }
}
