//! Four elements at a time, one in each lane of a SIMD register.

use std::f64::consts::LOG2_E;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{f64x4, prelude::*};

use crate::Real;

pub const LANES: usize = 4;

/// One value for each lane, as it is stored.
pub type Packed = [f64; LANES];

#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(f64x4<S>);

/// Adding this to a small whole number leaves that number in the low bits of the mantissa.
const SHIFT: f64 = (1u64 << 52) as f64;

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(f64x4::splat(simd, value))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &Packed) -> Self {
        Self(f64x4::load_array_ref(simd, values))
    }

    /// One row of three values for each lane, transposed.
    #[inline(always)]
    pub fn gather(simd: S, rows: &[[f64; 3]], indices: &[u32; LANES]) -> [Self; 3] {
        let [a, b] = [rows[indices[0] as usize], rows[indices[1] as usize]];
        let [c, d] = [rows[indices[2] as usize], rows[indices[3] as usize]];
        [
            Self::load(simd, &[a[0], b[0], c[0], d[0]]),
            Self::load(simd, &[a[1], b[1], c[1], d[1]]),
            Self::load(simd, &[a[2], b[2], c[2], d[2]]),
        ]
    }

    #[inline(always)]
    pub fn load_matrix(simd: S, rows: &[[Packed; 3]; 3]) -> [[Self; 3]; 3] {
        [Self::load_vector(simd, &rows[0]), Self::load_vector(simd, &rows[1]), Self::load_vector(simd, &rows[2])]
    }

    #[inline(always)]
    pub fn load_vector(simd: S, values: &[Packed; 3]) -> [Self; 3] {
        [Self::load(simd, &values[0]), Self::load(simd, &values[1]), Self::load(simd, &values[2])]
    }

    #[inline(always)]
    pub fn packed(self) -> Packed {
        self.0.to_array()
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

/// The indices of batch `batch` among `count` items. Spare lanes repeat the last item.
pub fn members(batch: usize, count: usize) -> [usize; LANES] {
    std::array::from_fn(|lane| (batch * LANES + lane).min(count - 1))
}

impl<S: Simd> Real for Lanes<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0.simd, value)
    }

    /// exp(x) = 2^k exp(r) with |r| <= ln(2)/2, and exp(r) from its Taylor series.
    #[inline(always)]
    fn exp(self) -> Self {
        const LN_2_HIGH: f64 = 0.693_359_375;
        const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;
        let x = self.0.max(-700.0).min(700.0);
        let k = (x * LOG2_E).round_ties_even();
        let r = x - k * LN_2_HIGH - k * LN_2_LOW;
        let mut coefficient = 1.0 / 479_001_600.0;
        let mut sum = self.constant(coefficient).0;
        let mut order = 12.0;
        for _ in 0..12 {
            coefficient *= order;
            order -= 1.0;
            sum = sum.mul_add(r, coefficient);
        }
        Self(sum * f64x4::from_bits((k + (SHIFT + 1023.0)).to_bits() << 52))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self::load(self.0.simd, &self.packed().map(f64::ln))
    }

    /// A float's bits are nearly its logarithm, so a third of them is a guess within 4%, which
    /// Newton's method refines.
    #[inline(always)]
    fn inverse_cbrt(self) -> Self {
        const BIAS: f64 = 4.0 / 3.0 * (1023.0 - 0.0505) * (1u64 << 40) as f64;
        let log = f64x4::from_bits((self.0.to_bits() >> 12) | SHIFT.to_bits()) - SHIFT;
        let mut y = f64x4::from_bits((log * (-1.0 / 3.0) + (BIAS + SHIFT)).to_bits() << 12);
        let third = self.0 * (-1.0 / 3.0);
        for _ in 0..4 {
            y *= (y * y).mul_add(y * third, 4.0 / 3.0);
        }
        Self(y)
    }

    #[inline(always)]
    fn positive(self) -> Self {
        Self(self.0.max(0.0))
    }

    #[inline(always)]
    fn step(self) -> Self {
        Self(self.0.simd_ge(0.0).select(self.constant(1.0).0, self.constant(0.0).0))
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        Self(self.0.mul_add(factor.0, addend.0))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
        impl<S: Simd> $name<f64> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn functions_match_the_standard_library() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let x: Packed = std::array::from_fn(|_| random.random_range(-40.0..40.0));
            let y = x.map(f64::exp);
            let (exp, root) = dispatch!(Level::new(), simd => (
                Lanes::load(simd, &x).exp().packed(),
                Lanes::load(simd, &y).inverse_cbrt().packed(),
            ));
            for lane in 0..LANES {
                assert!((exp[lane] / y[lane] - 1.0).abs() < 1e-14, "exp({})", x[lane]);
                assert!((root[lane] * y[lane].cbrt() - 1.0).abs() < 1e-14, "cbrt({})", y[lane]);
            }
        }
    }
}
