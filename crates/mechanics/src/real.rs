use std::ops::{Add, Div, Mul, Neg, Sub};

/// A number, or many numbers that move together.
///
/// The material laws are written once against this trait and run on `f64`, on SIMD lanes and on a
/// learning framework's tensors.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// `value` in the shape of `self`.
    fn constant(self, value: f64) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    /// x^(-1/3)
    fn inverse_cbrt(self) -> Self;
    /// The Macaulay bracket, max(x, 0).
    fn positive(self) -> Self;
    /// The bracket's slope: 1 from zero upwards, else 0.
    fn step(self) -> Self;

    /// self * factor + addend
    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }
}

impl Real for f64 {
    fn constant(self, value: f64) -> Self {
        value
    }
    fn exp(self) -> Self {
        f64::exp(self)
    }
    fn ln(self) -> Self {
        f64::ln(self)
    }
    fn inverse_cbrt(self) -> Self {
        self.cbrt().recip()
    }
    fn positive(self) -> Self {
        self.max(0.0)
    }
    fn step(self) -> Self {
        f64::from(self >= 0.0)
    }
}
