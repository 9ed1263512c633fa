//! Tensors as [`Real`]s, so that a loss can use the solver's own material laws.

use std::ops::{Add, Div, Mul, Neg, Sub};

use burn::tensor::Tensor;
use mechanics::Real;
use typed_arena::Arena;

/// An untrained network can ask for any strain; its stress must stay finite all the same.
const LARGEST_EXPONENT: f64 = 12.0;
const SMALLEST_VOLUME: f64 = 0.05;

/// Owns the tensors behind [`Variable`]s, which can then be `Copy`.
#[derive(Default)]
pub struct Tape(Arena<Tensor<2>>);

/// One value for each point of a batch, as a row.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    tape: &'a Tape,
    tensor: &'a Tensor<2>,
}

impl Tape {
    /// Each column of a matrix that has one row for each point.
    pub fn columns(&self, matrix: Tensor<2>) -> Vec<Variable<'_>> {
        let [points, width] = matrix.dims();
        // Flattening copies it, so that each row lies together in memory.
        let rows = matrix.transpose().reshape([width * points]).reshape([width, points]);
        (0..width).map(|row| self.keep(rows.clone().narrow(0, row, 1))).collect()
    }

    fn keep(&self, tensor: Tensor<2>) -> Variable<'_> {
        Variable { tape: self, tensor: self.0.alloc(tensor) }
    }
}

impl Variable<'_> {
    pub fn tensor(self) -> Tensor<2> {
        self.tensor.clone()
    }

    fn map(self, change: impl FnOnce(Tensor<2>) -> Tensor<2>) -> Self {
        self.tape.keep(change(self.tensor()))
    }
}

impl Real for Variable<'_> {
    fn constant(self, value: f64) -> Self {
        self.map(|like| Tensor::full(like.dims(), value, &like.device()))
    }
    fn exp(self) -> Self {
        self.map(|x| x.clamp_max(LARGEST_EXPONENT).exp())
    }
    fn ln(self) -> Self {
        self.map(|x| x.clamp_min(SMALLEST_VOLUME).log())
    }
    fn inverse_cbrt(self) -> Self {
        (self.ln() * (-1.0 / 3.0)).map(Tensor::exp)
    }
    fn positive(self) -> Self {
        self.map(|x| x.clamp_min(0.0))
    }
    fn step(self) -> Self {
        self.map(|x| x.greater_equal_elem(0.0).float())
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Variable<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.map(|x| $name::$method(x, other.tensor()))
            }
        }
        impl $name<f64> for Variable<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                self.map(|x| $name::$method(x, other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Variable<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Tensor::neg)
    }
}

#[cfg(test)]
mod tests {
    use mechanics::{Hgo, Volumetric};

    use super::*;

    #[test]
    fn hgo_on_tensors_gives_the_solver_s_stress() {
        let law = Hgo { mu: 50.0, k1: 20.0, k2: 8.0, kappa: 0.25, bulk: 1e3, volumetric: Volumetric::Quadratic };
        let (f, fibres) =
            ([[1.4, 0.1, 0.0], [0.05, 1.1, 0.02], [0.0, -0.1, 0.66]], [[0.8, 0.6, 0.0], [0.8, -0.6, 0.0]]);
        let tape = Tape::default();
        let one = tape.columns(crate::matrix(vec![1.0], 1, &crate::device()))[0];
        let stress =
            law.like(one).stress(&f.map(|row| row.map(|x| one * x)), &fibres.map(|fibre| fibre.map(|x| one * x)));
        for (found, wanted) in stress.into_iter().zip(law.stress(&f, &fibres)) {
            assert!((f64::from(crate::values(found.tensor()).unwrap()[0]) - wanted).abs() < 0.01);
        }
    }
}
