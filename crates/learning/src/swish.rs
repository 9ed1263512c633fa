//! Swish, f(z) = z σ(z), on jets, and its adjoint.
//!
//! A jet has S streams: a value, its slopes along D directions and, if S is 10, its second
//! derivatives along the [`PAIRS`] of three. A matrix holds all its points' values, then each further
//! stream. The rules are written once, for SIMD lanes and for tensors. On the CPU a whole jet is
//! computed in one pass over memory, where burn's operations would take about a hundred.

use std::f32::consts::LOG2_E;
use std::ops::{Add, Mul, Sub};

use burn::tensor::{Tensor, TensorData};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::is_cpu;

/// The directions of each second derivative.
pub const PAIRS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)];
const LANES: usize = 16;

trait Numbers: Clone + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// self * factor + addend
    fn affine(self, factor: f32, addend: f32) -> Self;
    fn sigmoid(self) -> Self;
}

/// f and its first three derivatives: with q = σ (1 − σ) and h = 1 − 2σ,
/// f′ = σ + z q, f″ = q (2 + z h), f‴ = q (3 h + z (1 − 6 q)).
#[inline(always)]
fn derivatives<T: Numbers>(z: &T) -> [T; 4] {
    let (z, s) = (|| z.clone(), z.clone().sigmoid());
    let (q, h) = (s.clone() * s.clone().affine(-1.0, 1.0), s.clone().affine(-2.0, 1.0));
    [
        z() * s.clone(),
        s + z() * q.clone(),
        q.clone() * (z() * h.clone()).affine(1.0, 2.0),
        q.clone() * (h.affine(3.0, 0.0) + z() * q.affine(-6.0, 1.0)),
    ]
}

/// y = f(z), yᵢ = f′ zᵢ, yᵢⱼ = f′ zᵢⱼ + f″ zᵢ zⱼ
#[inline(always)]
fn forward_rule<T: Numbers, const S: usize>(z: &[T; S]) -> [T; S] {
    let ([f, f1, f2, _], mut y) = (derivatives(&z[0]), z.clone());
    y[0] = f;
    for stream in 1..S {
        y[stream] = f1.clone() * z[stream].clone();
    }
    for stream in 4..S {
        let (i, j) = PAIRS[stream - 4];
        y[stream] = y[stream].clone() + f2.clone() * z[1 + i].clone() * z[1 + j].clone();
    }
    y
}

/// From the loss's gradient by y to that by z.
#[inline(always)]
fn backward_rule<T: Numbers, const S: usize>(z: &[T; S], by_y: &[T; S]) -> [T; S] {
    let ([_, f1, f2, f3], mut by_z) = (derivatives(&z[0]), by_y.clone());
    for stream in 0..S {
        by_z[stream] = f1.clone() * by_y[stream].clone();
    }
    for stream in 1..S {
        let bent = f2.clone() * by_y[stream].clone();
        by_z[0] = by_z[0].clone() + bent.clone() * z[stream].clone();
        if stream >= 4 {
            let (i, j) = (1 + PAIRS[stream - 4].0, 1 + PAIRS[stream - 4].1);
            by_z[0] = by_z[0].clone() + f3.clone() * by_y[stream].clone() * z[i].clone() * z[j].clone();
            by_z[i] = by_z[i].clone() + bent.clone() * z[j].clone();
            by_z[j] = by_z[j].clone() + bent * z[i].clone();
        }
    }
    by_z
}

macro_rules! by_streams {
    ($streams:expr, $function:ident $arguments:tt) => {
        match $streams {
            1 => $function::<1> $arguments,
            3 => $function::<3> $arguments,
            4 => $function::<4> $arguments,
            10 => $function::<10> $arguments,
            other => panic!("no jet has {other} streams"),
        }
    };
}

/// Adds `offset`, which has one row or one for each point, to the values of `z`. Returns that sum, and its Swish.
pub fn forward(z: Tensor<2>, offset: Tensor<2>, streams: usize) -> (Tensor<2>, Tensor<2>) {
    if is_cpu(&z.device()) {
        by_streams!(streams, fused_forward(z, offset))
    } else {
        by_streams!(streams, plain_forward(z, offset))
    }
}

pub fn backward(z: Tensor<2>, by_y: Tensor<2>, streams: usize) -> Tensor<2> {
    if is_cpu(&z.device()) {
        by_streams!(streams, fused_backward(z, by_y))
    } else {
        by_streams!(streams, plain_backward(z, by_y))
    }
}

fn plain_forward<const S: usize>(z: Tensor<2>, offset: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
    let mut z: [Tensor<2>; S] = split(z);
    z[0] = z[0].clone() + offset;
    (Tensor::cat(z.to_vec(), 0), Tensor::cat(forward_rule(&z).to_vec(), 0))
}

fn plain_backward<const S: usize>(z: Tensor<2>, by_y: Tensor<2>) -> Tensor<2> {
    Tensor::cat(backward_rule::<_, S>(&split(z), &split(by_y)).to_vec(), 0)
}

fn split<const S: usize>(jet: Tensor<2>) -> [Tensor<2>; S] {
    let points = jet.dims()[0] / S;
    std::array::from_fn(|stream| jet.clone().narrow(0, stream * points, points))
}

fn fused_forward<const S: usize>(z: Tensor<2>, offset: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
    let (device, shape, mut sums, mut offset) = (z.device(), z.dims(), z.into_data(), offset.into_data());
    let (z, offset) = (floats(&mut sums), floats(&mut offset));
    let (plane, mut y) = (z.len() / S, vec![0.0; z.len()]);
    dispatch!(Level::new(), simd => {
        for values in z[..plane].chunks_exact_mut(offset.len()) {
            values.iter_mut().zip(&*offset).for_each(|(value, offset)| *value += offset);
        }
        for start in (0..plane).step_by(LANES) {
            store(&forward_rule::<_, S>(&load(simd, z, plane, start)), &mut y, plane, start);
        }
    });
    (Tensor::from_data(sums, &device), Tensor::from_data(TensorData::new(y, shape), &device))
}

fn fused_backward<const S: usize>(z: Tensor<2>, by_y: Tensor<2>) -> Tensor<2> {
    let (device, mut z, mut gradient) = (z.device(), z.into_data(), by_y.into_data());
    let (z, by) = (floats(&mut z), floats(&mut gradient));
    let plane = z.len() / S;
    dispatch!(Level::new(), simd => for start in (0..plane).step_by(LANES) {
        store(&backward_rule::<_, S>(&load(simd, z, plane, start), &load(simd, by, plane, start)), by, plane, start);
    });
    Tensor::from_data(gradient, &device)
}

fn floats(data: &mut TensorData) -> &mut [f32] {
    data.as_mut_slice().expect("weights are f32")
}

#[inline(always)]
fn load<L: Simd, const S: usize>(simd: L, jet: &[f32], plane: usize, start: usize) -> [f32x16<L>; S] {
    let mut streams = [f32x16::splat(simd, 0.0); S];
    for (stream, lanes) in streams.iter_mut().enumerate() {
        let values = &jet[stream * plane..][start..plane];
        *lanes = match values.first_chunk() {
            Some(whole) => f32x16::load_array_ref(simd, whole),
            None => {
                let mut padded = [0.0; LANES];
                padded[..values.len()].copy_from_slice(values);
                f32x16::load_array_ref(simd, &padded)
            }
        };
    }
    streams
}

#[inline(always)]
fn store<L: Simd, const S: usize>(streams: &[f32x16<L>; S], jet: &mut [f32], plane: usize, start: usize) {
    for (stream, lanes) in streams.iter().enumerate() {
        let values = &mut jet[stream * plane..][start..plane];
        match values.first_chunk_mut() {
            Some(whole) => *whole = lanes.to_array(),
            None => values.copy_from_slice(&lanes.to_array()[..plane - start]),
        }
    }
}

impl<L: Simd> Numbers for f32x16<L> {
    #[inline(always)]
    fn affine(self, factor: f32, addend: f32) -> Self {
        self.mul_add(factor, addend)
    }

    /// exp(x) = 2^k exp(r) with |r| <= ln(2)/2. The clamp keeps products clear of slow denormals.
    #[inline(always)]
    fn sigmoid(self) -> Self {
        let x = (-self).max(-25.0).min(25.0);
        let k = (x * LOG2_E).round_ties_even();
        let r = k.mul_add(2.121_944_4e-4, k.mul_add(-0.693_359_4, x));
        let mut series = Self::splat(self.simd, 1.0 / 720.0);
        for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = series.mul_add(r, coefficient);
        }
        let power = Self::from_bits((k + (8_388_608.0 + 127.0)).to_bits() << 23);
        Self::splat(self.simd, 1.0) / series.mul_add(power, 1.0)
    }
}

impl Numbers for Tensor<2> {
    fn affine(self, factor: f32, addend: f32) -> Self {
        self * factor + addend
    }

    fn sigmoid(self) -> Self {
        burn::tensor::activation::sigmoid(self)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::{cpu, matrix, values};

    /// Other devices take the plain way.
    #[test]
    fn the_fused_pass_gives_what_tensor_operations_give() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut any = |rows: usize| matrix((0..rows * 7).map(|_| random.random_range(-6.0..6.0)).collect(), 7, &cpu());
        for (streams, offsets) in [(1, 1), (3, 5), (4, 1), (10, 5)] {
            let (z, by_y, offset) = (any(5 * streams), any(5 * streams), any(offsets));
            let (fused, plain) =
                (forward(z.clone(), offset.clone(), streams), by_streams!(streams, plain_forward(z.clone(), offset)));
            let adjoints = (backward(z.clone(), by_y.clone(), streams), by_streams!(streams, plain_backward(z, by_y)));
            for (fused, plain) in [(fused.0, plain.0), (fused.1, plain.1), adjoints] {
                assert!(values(fused - plain).iter().all(|difference| difference.abs() < 2e-4), "{streams} streams");
            }
        }
    }
}
