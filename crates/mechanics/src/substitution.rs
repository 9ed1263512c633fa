//! Forward and back substitution with a supernodal factor.
//!
//! It is bound by memory, so it takes a node's three columns in each pass. A supernode never splits
//! a node, because a node's columns have one pattern.

use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;
use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use crate::cholesky::Precision;

/// The same on any number of threads, so that the sums are too.
const BRANCHES: usize = 2;

/// The factor's supernodes: sets of whole subtrees, which share no unknown of their own, and the
/// trunk that joins them.
pub struct Substitution {
    branches: [Vec<usize>; BRANCHES],
    trunk: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Triangle<'a, T> {
    pub symbolic: &'a SymbolicSupernodalCholesky<u32>,
    pub values: &'a [T],
}

/// Columns that share their rows below the diagonal block.
struct Supernode<'a, T> {
    columns: std::ops::Range<usize>,
    below: &'a [u32],
    values: &'a [T],
}

impl Substitution {
    pub fn new(symbolic: &SymbolicSupernodalCholesky<u32>) -> Self {
        let count = symbolic.n_supernodes();
        let parent = |index| {
            symbolic
                .supernode(index)
                .pattern()
                .first()
                .map(|row| symbolic.supernode_end().partition_point(|end| end <= row))
        };
        let parents: Vec<Option<usize>> = (0..count).map(parent).collect();
        let mut weights: Vec<u64> =
            symbolic.col_ptr_for_val().windows(2).map(|ends| (ends[1] - ends[0]).into()).collect();
        for index in 0..count {
            parents[index].inspect(|&parent| weights[parent] += weights[index]);
        }
        // From the roots down: a subtree goes whole to the lighter branch once it is small enough.
        let (mut loads, mut owners) = ([0; BRANCHES], vec![None; count]);
        let in_trunk = |index: usize| weights[index] > symbolic.len_val() as u64 / 4;
        let mut tops: Vec<usize> =
            (0..count).filter(|&index| !in_trunk(index) && parents[index].is_none_or(in_trunk)).collect();
        tops.sort_by_key(|&index| std::cmp::Reverse(weights[index]));
        for top in tops {
            let lighter = (0..BRANCHES).min_by_key(|&branch| loads[branch]).unwrap_or(0);
            loads[lighter] += weights[top];
            owners[top] = Some(lighter);
        }
        for index in (0..count).rev() {
            owners[index] = owners[index].or(parents[index].and_then(|parent| owners[parent]));
        }
        let owned = |owner: Option<usize>| (0..count).filter(|&index| owners[index] == owner).collect();
        Self { branches: std::array::from_fn(|branch| owned(Some(branch))), trunk: owned(None) }
    }

    /// x = (L Lᵀ)⁻¹ x
    pub fn solve<T: Precision>(&self, factor: Triangle<T>, x: &mut [T]) {
        let columns =
            |indices: &'_ [usize]| indices.iter().map(|&index| factor.supernode(index).columns).collect::<Vec<_>>();
        let branch = |indices: &Vec<usize>| {
            let mut own = vec![T::default(); x.len()];
            columns(indices).into_iter().for_each(|range| own[range.clone()].copy_from_slice(&x[range]));
            factor.forward(indices, &mut own);
            own
        };
        let mut parts: Vec<Vec<T>> = self.branches.par_iter().map(branch).collect();
        let trunk = columns(&self.trunk);
        for row in trunk.iter().cloned().flatten() {
            parts.iter().for_each(|part| x[row] += part[row]);
        }
        factor.forward(&self.trunk, x);
        factor.backward(&self.trunk, x);
        parts.par_iter_mut().zip(&self.branches).for_each(|(own, indices)| {
            trunk.iter().for_each(|range| own[range.clone()].copy_from_slice(&x[range.clone()]));
            factor.backward(indices, own);
        });
        for (own, indices) in parts.iter().zip(&self.branches) {
            columns(indices).into_iter().for_each(|range| x[range.clone()].copy_from_slice(&own[range]));
        }
    }
}

impl<'a, T: Precision> Triangle<'a, T> {
    #[inline(always)]
    fn supernode(self, index: usize) -> Supernode<'a, T> {
        let (node, starts) = (self.symbolic.supernode(index), self.symbolic.col_ptr_for_val());
        let columns = node.start()..self.symbolic.supernode_end()[index] as usize;
        let values = &self.values[starts[index] as usize..][..(columns.len() + node.pattern().len()) * columns.len()];
        Supernode { columns, below: node.pattern(), values }
    }

    fn forward(self, indices: &[usize], x: &mut [T]) {
        let mut front = vec![];
        dispatch!(Level::new(), _simd => for &index in indices {
            let Supernode { columns, below, values } = self.supernode(index);
            let rows = columns.len() + below.len();
            front.clear();
            front.extend_from_slice(&x[columns.clone()]);
            front.resize(rows, T::default());
            for (node, triple) in values.chunks_exact(3 * rows).enumerate() {
                let j = 3 * node;
                let (a, b, c) = (&triple[j..rows], &triple[rows + j..2 * rows], &triple[2 * rows + j..]);
                let u = front[j] / a[0];
                let v = (front[j + 1] - a[1] * u) / b[1];
                let w = (front[j + 2] - a[2] * u - b[2] * v) / c[2];
                x[columns.start + j..][..3].copy_from_slice(&[u, v, w]);
                for (((entry, &a), &b), &c) in front[j + 3..].iter_mut().zip(&a[3..]).zip(&b[3..]).zip(&c[3..]) {
                    *entry -= a * u + b * v + c * w;
                }
            }
            for (&row, &change) in below.iter().zip(&front[columns.len()..]) {
                x[row as usize] += change;
            }
        });
    }

    fn backward(self, indices: &[usize], x: &mut [T]) {
        let mut front = vec![];
        dispatch!(Level::new(), simd => for &index in indices.iter().rev() {
            let Supernode { columns, below, values } = self.supernode(index);
            let rows = columns.len() + below.len();
            front.clear();
            front.extend_from_slice(&x[columns.clone()]);
            front.extend(below.iter().map(|&row| x[row as usize]));
            for (node, triple) in values.chunks_exact(3 * rows).enumerate().rev() {
                let j = 3 * node;
                let (a, b, c) = (&triple[j..rows], &triple[rows + j..2 * rows], &triple[2 * rows + j..]);
                let sums = dots(simd, [&a[3..], &b[3..], &c[3..]], &front[j + 3..]);
                let w = (front[j + 2] - sums[2]) / c[2];
                let v = (front[j + 1] - sums[1] - b[2] * w) / b[1];
                let u = (front[j] - sums[0] - a[1] * v - a[2] * w) / a[0];
                front[j..j + 3].copy_from_slice(&[u, v, w]);
            }
            x[columns.clone()].copy_from_slice(&front[..columns.len()]);
        });
    }
}

#[inline(always)]
fn dots<S: Simd, T: Precision>(simd: S, columns: [&[T]; 3], x: &[T]) -> [T; 3] {
    let width = <T::Native<S>>::LEN;
    let whole = x.len() / width * width;
    let mut sums = [<T::Native<S>>::splat(simd, T::default()); 3];
    for at in (0..whole).step_by(width) {
        let x = <T::Native<S>>::from_slice(simd, &x[at..at + width]);
        for (sum, column) in sums.iter_mut().zip(columns) {
            *sum = <T::Native<S>>::from_slice(simd, &column[at..at + width]).mul_add(x, *sum);
        }
    }
    let mut totals = [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()];
    for at in whole..x.len() {
        for (total, column) in totals.iter_mut().zip(columns) {
            *total += column[at] * x[at];
        }
    }
    totals
}
