//! Reverse-mode differentiation of a formula at many points at once.
//!
//! A loss that holds a material law is thousands of operations on short rows. As tensors, each would
//! cost a hundred times its arithmetic.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use mechanics::Real;

use crate::Root;
use crate::dual::{LARGEST_EXPONENT, SMALLEST_VOLUME};

pub struct Tape {
    points: usize,
    record: RefCell<Record>,
}

#[derive(Default)]
struct Record {
    /// One row for each node.
    values: Vec<f32>,
    /// For each node, those that it depends on and that depend on the network.
    parents: Vec<[Option<(usize, Slope)>; 2]>,
    live: Vec<bool>,
}

/// The derivative of a node by a parent.
#[derive(Clone, Copy)]
enum Slope {
    Fixed(f32),
    /// The values of this node.
    Row(usize),
}

/// One value for each point.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    tape: &'a Tape,
    node: usize,
}

impl Tape {
    pub fn new(points: usize) -> Self {
        Self { points, record: RefCell::default() }
    }

    /// Each column of a matrix that has one row for each point. Nothing is differentiated by them.
    pub fn givens(&self, rows: &[f32]) -> Vec<Variable<'_>> {
        self.columns(rows, false)
    }

    pub(crate) fn columns(&self, rows: &[f32], live: bool) -> Vec<Variable<'_>> {
        let (width, record) = (rows.len() / self.points, &mut *self.record.borrow_mut());
        let column = |column: usize| {
            record.values.extend(rows[column..].iter().step_by(width));
            record.parents.push([None; 2]);
            record.live.push(live);
            Variable { tape: self, node: record.live.len() - 1 }
        };
        (0..width).map(column).collect()
    }

    /// The gradient of the weighted sum of `seeds` over all points, by each of `matrices`, in their shape.
    pub(crate) fn gradient(&self, seeds: &[(Variable, f32)], matrices: &[Vec<Variable>]) -> Vec<f32> {
        let (record, n) = (self.record.borrow(), self.points);
        let mut adjoints = vec![0.0; record.values.len()];
        for (seed, weight) in seeds {
            adjoints[seed.node * n..][..n].iter_mut().for_each(|adjoint| *adjoint += weight);
        }
        for (node, parents) in record.parents.iter().enumerate().rev() {
            let (earlier, own) = adjoints.split_at_mut(node * n);
            for &(parent, slope) in parents.iter().flatten() {
                let pairs = earlier[parent * n..][..n].iter_mut().zip(&own[..n]);
                match slope {
                    Slope::Fixed(slope) => pairs.for_each(|(sum, own)| *sum += own * slope),
                    Slope::Row(row) => {
                        pairs.zip(&record.values[row * n..][..n]).for_each(|((sum, own), slope)| *sum += own * slope)
                    }
                }
            }
        }
        let mut rows = Vec::with_capacity(matrices.iter().map(Vec::len).sum::<usize>() * n);
        for (columns, point) in matrices.iter().flat_map(|columns| (0..n).map(move |point| (columns, point))) {
            rows.extend(columns.iter().map(|column| adjoints[column.node * n + point]));
        }
        rows
    }
}

impl Variable<'_> {
    pub fn sum(self) -> f32 {
        self.tape.record.borrow().values[self.node * self.tape.points..][..self.tape.points].iter().sum()
    }

    /// The same values, as givens.
    pub fn detached(self) -> Self {
        self.given(|x| x)
    }

    pub fn ln_1p(self) -> Self {
        self.within(0.0, 1e20).map(f32::ln_1p, |x, _| 1.0 / (1.0 + x))
    }

    fn given(self, value: impl Fn(f32) -> f32) -> Self {
        self.push(self, |x, _| value(x), [None; 2])
    }

    /// `slope` takes the argument and the value.
    fn map(self, value: impl Fn(f32) -> f32, slope: impl Fn(f32, f32) -> f32) -> Self {
        let value = self.given(value);
        let slope = self.push(value, slope, [None; 2]);
        value.push(value, |x, _| x, [Some((self.node, Slope::Row(slope.node))), None])
    }

    #[inline]
    fn push(self, other: Self, value: impl Fn(f32, f32) -> f32, parents: [Option<(usize, Slope)>; 2]) -> Self {
        let (record, n) = (&mut *self.tape.record.borrow_mut(), self.tape.points);
        let start = record.values.len();
        record.values.extend_from_within(self.node * n..(self.node + 1) * n);
        let (earlier, new) = record.values.split_at_mut(start);
        new.iter_mut().zip(&earlier[other.node * n..][..n]).for_each(|(own, other)| *own = value(*own, *other));
        let parents = parents.map(|parent| parent.filter(|(node, _)| record.live[*node]));
        record.live.push(parents.iter().any(Option::is_some));
        record.parents.push(parents);
        Self { node: start / n, ..self }
    }

    fn by(self, slope: Slope) -> Option<(usize, Slope)> {
        Some((self.node, slope))
    }
}

impl Real for Variable<'_> {
    fn constant(self, value: f64) -> Self {
        self.given(|_| value as f32)
    }
    fn exp(self) -> Self {
        self.within(f64::MIN, LARGEST_EXPONENT).map(f32::exp, |_, y| y)
    }
    fn ln(self) -> Self {
        self.within(SMALLEST_VOLUME, f64::MAX).map(f32::ln, |x, _| 1.0 / x)
    }
    fn inverse_cbrt(self) -> Self {
        (self.ln() * (-1.0 / 3.0)).exp()
    }
    fn positive(self) -> Self {
        self * self.step()
    }
    fn step(self) -> Self {
        self.given(|x| f32::from(x >= 0.0))
    }
}

impl Root for Variable<'_> {
    fn sqrt(self) -> Self {
        self.map(f32::sqrt, |_, y| 0.5 / y)
    }

    fn within(self, low: f64, high: f64) -> Self {
        self.map(|x| x.clamp(low as f32, high as f32), |x, y| f32::from(x == y))
    }
}

impl Add for Variable<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.push(other, |a, b| a + b, [self.by(Slope::Fixed(1.0)), other.by(Slope::Fixed(1.0))])
    }
}

impl Sub for Variable<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.push(other, |a, b| a - b, [self.by(Slope::Fixed(1.0)), other.by(Slope::Fixed(-1.0))])
    }
}

impl Mul for Variable<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.push(other, |a, b| a * b, [self.by(Slope::Row(other.node)), other.by(Slope::Row(self.node))])
    }
}

impl Div for Variable<'_> {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        Mul::mul(self, other.map(f32::recip, |_, y| -y * y))
    }
}

impl Neg for Variable<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Add<f64> for Variable<'_> {
    type Output = Self;
    fn add(self, addend: f64) -> Self {
        self.push(self, |x, _| x + addend as f32, [self.by(Slope::Fixed(1.0)), None])
    }
}

impl Mul<f64> for Variable<'_> {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        self.push(self, |x, _| x * factor as f32, [self.by(Slope::Fixed(factor as f32)), None])
    }
}

#[cfg(test)]
mod tests {
    use mechanics::{Hgo, Volumetric};

    use super::*;
    use crate::Dual;

    const F: [f64; 9] = [1.4, 0.1, 0.0, 0.05, 1.1, 0.02, 0.0, -0.1, 0.66];

    fn hoop_stress<T: Real>(f: [T; 9]) -> T {
        let law = Hgo { mu: 50.0, k1: 20.0, k2: 8.0, kappa: 0.25, bulk: 1e3, volumetric: Volumetric::Quadratic };
        let fibres = [[0.8, 0.6, 0.0], [0.8, -0.6, 0.0]].map(|fibre| fibre.map(|x| f[0].constant(x)));
        law.like(f[0]).stress(&[0, 3, 6].map(|row| [f[row], f[row + 1], f[row + 2]]), &fibres)[0]
    }

    #[test]
    fn both_modes_give_the_solver_s_stress_and_its_finite_differences() {
        let tape = Tape::new(1);
        let f = tape.columns(&F.map(|x| x as f32), true);
        let stress = hoop_stress(std::array::from_fn(|index| f[index]));
        assert!((f64::from(stress.sum()) - hoop_stress(F)).abs() < 0.01);
        for (index, reverse) in tape.gradient(&[(stress, 1.0)], &[f]).into_iter().enumerate() {
            let unit = |other: usize| f64::from(other == index);
            let moved = |by: f64| hoop_stress(std::array::from_fn(|other| F[other] + by * unit(other)));
            let difference = (moved(1e-6) - moved(-1e-6)) / 2e-6;
            let forward =
                hoop_stress(std::array::from_fn(|other| Dual { value: F[other], slopes: [unit(other)] })).slopes[0];
            assert!((f64::from(reverse) - difference).abs() < 0.05 && (forward - difference).abs() < 1e-3, "{index}");
        }
    }
}
