//! Numbers that bring their slopes along N directions, so that a material law gives a stress's too.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use mechanics::Real;

/// δ of the smoothed Macaulay bracket.
const SMOOTHING: f64 = 1e-4;
/// An untrained network can ask for any strain; its stress must stay finite all the same.
pub const LARGEST_EXPONENT: f64 = 12.0;
pub const SMALLEST_VOLUME: f64 = 0.05;

pub trait Root: Real {
    fn sqrt(self) -> Self;
    /// Clamped.
    fn within(self, low: f64, high: f64) -> Self;
}

impl Root for f64 {
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn within(self, low: f64, high: f64) -> Self {
        self.clamp(low, high)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dual<T, const N: usize> {
    pub value: T,
    pub slopes: [T; N],
}

impl<T: Root, const N: usize> Dual<T, N> {
    /// The same everywhere.
    pub fn level(value: T) -> Self {
        Self { value, slopes: [value.constant(0.0); N] }
    }

    /// A function of it that has this value and derivative.
    fn chain(self, value: T, derivative: T) -> Self {
        Self { value, slopes: self.slopes.map(|slope| slope * derivative) }
    }
}

impl<T: Root, const N: usize> Real for Dual<T, N> {
    fn constant(self, value: f64) -> Self {
        Self::level(self.value.constant(value))
    }

    fn exp(self) -> Self {
        let value = self.value.within(f64::MIN, LARGEST_EXPONENT).exp();
        self.chain(value, value)
    }

    fn ln(self) -> Self {
        self.chain(self.value.ln(), self.value.constant(1.0) / self.value)
    }

    fn inverse_cbrt(self) -> Self {
        let root = self.value.within(SMALLEST_VOLUME, f64::MAX).inverse_cbrt();
        self.chain(root, root * root * root * root * (-1.0 / 3.0))
    }

    /// ⟨x⟩ = (x + √(x² + δ²)) / 2, whose slope has no jump.
    fn positive(self) -> Self {
        let size = (self.value * self.value + SMOOTHING * SMOOTHING).sqrt();
        let value = (self.value + size) * 0.5;
        self.chain(value, value / size)
    }

    fn step(self) -> Self {
        Self::level(self.value.step())
    }
}

impl<T: Root, const N: usize> Add for Dual<T, N> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, slopes: from_fn(|i| self.slopes[i] + other.slopes[i]) }
    }
}

impl<T: Root, const N: usize> Sub for Dual<T, N> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { value: self.value - other.value, slopes: from_fn(|i| self.slopes[i] - other.slopes[i]) }
    }
}

impl<T: Root, const N: usize> Mul for Dual<T, N> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let slopes = from_fn(|i| self.slopes[i].times_plus(other.value, self.value * other.slopes[i]));
        Self { value: self.value * other.value, slopes }
    }
}

impl<T: Root, const N: usize> Div for Dual<T, N> {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let inverse = other.value.constant(1.0) / other.value;
        Mul::mul(self, other.chain(inverse, -(inverse * inverse)))
    }
}

impl<T: Root, const N: usize> Neg for Dual<T, N> {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<T: Root, const N: usize> Add<f64> for Dual<T, N> {
    type Output = Self;
    fn add(self, addend: f64) -> Self {
        Self { value: self.value + addend, ..self }
    }
}

impl<T: Root, const N: usize> Mul<f64> for Dual<T, N> {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, slopes: self.slopes.map(|slope| slope * factor) }
    }
}
