//! The factorised stiffness matrix. It only steers the iteration, so single precision usually
//! serves, at half the time and memory.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::SymbolicSupernodalParams;
use faer::sparse::linalg::cholesky::simplicial;
use faer::sparse::linalg::cholesky::supernodal::{self, SymbolicSupernodalCholesky};
use faer::traits::RealField;
use fearless_simd::{Level, SimdFloatElement, dispatch, prelude::*};

use crate::pattern::Pattern;

pub trait Precision: SimdFloatElement + RealField {
    fn narrowed(value: f64) -> Self;
    fn widened(self) -> f64;
}

impl Precision for f32 {
    #[inline(always)]
    fn narrowed(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn widened(self) -> f64 {
        self.into()
    }
}

impl Precision for f64 {
    #[inline(always)]
    fn narrowed(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn widened(self) -> f64 {
        self
    }
}

/// The shape of the factor.
pub struct Structure(SymbolicSupernodalCholesky<u32>);

pub struct Factor<T> {
    /// The matrix to factorise, laid out by the [`Pattern`].
    pub matrix: Vec<T>,
    values: Vec<T>,
    unknowns: Vec<T>,
    front: Vec<T>,
}

impl Structure {
    /// None if the factor would outgrow 32-bit indices.
    pub fn new(pattern: &Pattern) -> Option<Self> {
        let upper = pattern.upper();
        let upper = upper.as_ref();
        let n = upper.ncols();
        let (mut parents, mut counts) = (vec![0; n], vec![0; n]);
        let mut scratch = MemBuffer::new(supernodal::factorize_supernodal_symbolic_cholesky_scratch::<u32>(n));
        let stack = MemStack::new(&mut scratch);
        let tree = simplicial::prefactorize_symbolic_cholesky(&mut parents, &mut counts, upper, stack);
        let params = SymbolicSupernodalParams::default();
        supernodal::factorize_supernodal_symbolic_cholesky(upper, tree, &counts, stack, params).ok().map(Self)
    }

    pub fn entries(&self) -> usize {
        self.0.len_val()
    }

    /// Multiplications in one factorisation.
    pub fn work(&self) -> f64 {
        let supernode = |index| {
            let (_, columns, below) = self.supernode(index);
            (0..columns).map(|column| ((below.len() + column) as f64).powi(2) / 2.0).sum::<f64>()
        };
        (0..self.0.n_supernodes()).map(supernode).sum()
    }

    /// Its first column, its number of columns, and its rows below them.
    #[inline(always)]
    fn supernode(&self, index: usize) -> (usize, usize, &[u32]) {
        let node = self.0.supernode(index);
        (node.start(), self.0.supernode_end()[index] as usize - node.start(), node.pattern())
    }
}

impl<T: Precision> Factor<T> {
    pub fn new(pattern: &Pattern, structure: &Structure) -> Self {
        let zeros = |len| vec![T::default(); len];
        let n = structure.0.nrows();
        Self {
            matrix: zeros(pattern.entries()),
            values: zeros(structure.entries()),
            unknowns: zeros(n),
            front: zeros(n),
        }
    }

    /// False if the matrix is not positive definite.
    pub fn factorise(&mut self, pattern: &Pattern, structure: &Structure) -> bool {
        let needs =
            supernodal::factorize_supernodal_numeric_llt_scratch::<u32, T>(&structure.0, Par::Seq, Default::default());
        supernodal::factorize_supernodal_numeric_llt(
            &mut self.values,
            SparseColMatRef::new(pattern.lower(), &self.matrix),
            Default::default(),
            &structure.0,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needs)),
            Default::default(),
        )
        .is_ok()
    }

    /// x = K⁻¹ x, where the matrix holds `scale` K.
    pub fn solve(&mut self, structure: &Structure, scale: f64, x: &mut [f64]) {
        let largest = x.iter().fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
        let inward = scale.sqrt() / largest.max(1e-200);
        for (unknown, x) in self.unknowns.iter_mut().zip(&*x) {
            *unknown = T::narrowed(x * inward);
        }
        dispatch!(Level::new(), simd => {
            self.forward(simd, structure);
            self.backward(simd, structure);
        });
        for (x, unknown) in x.iter_mut().zip(&self.unknowns) {
            *x = unknown.widened() * (scale / inward);
        }
    }

    // These two are bound by memory, and take a node's three columns in each pass over the front.
    // A supernode never splits a node, because a node's columns have one pattern.
    #[inline(always)]
    fn forward<S: Simd>(&mut self, _: S, structure: &Structure) {
        for index in 0..structure.0.n_supernodes() {
            let (start, columns, below) = structure.supernode(index);
            let rows = columns + below.len();
            let block = &self.values[structure.0.col_ptr_for_val()[index] as usize..][..rows * columns];
            let front = &mut self.front[..rows];
            front[..columns].copy_from_slice(&self.unknowns[start..][..columns]);
            front[columns..].fill(T::default());
            for (node, triple) in block.chunks_exact(3 * rows).enumerate() {
                let j = 3 * node;
                let (a, b, c) = (&triple[j..rows], &triple[rows + j..2 * rows], &triple[2 * rows + j..]);
                let x = front[j] / a[0];
                let y = (front[j + 1] - a[1] * x) / b[1];
                let z = (front[j + 2] - a[2] * x - b[2] * y) / c[2];
                self.unknowns[start + j..][..3].copy_from_slice(&[x, y, z]);
                for (((entry, &a), &b), &c) in front[j + 3..].iter_mut().zip(&a[3..]).zip(&b[3..]).zip(&c[3..]) {
                    *entry -= a * x + b * y + c * z;
                }
            }
            for (&row, &change) in below.iter().zip(&front[columns..]) {
                self.unknowns[row as usize] += change;
            }
        }
    }

    #[inline(always)]
    fn backward<S: Simd>(&mut self, simd: S, structure: &Structure) {
        for index in (0..structure.0.n_supernodes()).rev() {
            let (start, columns, below) = structure.supernode(index);
            let rows = columns + below.len();
            let block = &self.values[structure.0.col_ptr_for_val()[index] as usize..][..rows * columns];
            let front = &mut self.front[..rows];
            front[..columns].copy_from_slice(&self.unknowns[start..][..columns]);
            for (entry, &row) in front[columns..].iter_mut().zip(below) {
                *entry = self.unknowns[row as usize];
            }
            for (node, triple) in block.chunks_exact(3 * rows).enumerate().rev() {
                let j = 3 * node;
                let (a, b, c) = (&triple[j..rows], &triple[rows + j..2 * rows], &triple[2 * rows + j..]);
                let sums = dots(simd, [&a[3..], &b[3..], &c[3..]], &front[j + 3..]);
                let z = (front[j + 2] - sums[2]) / c[2];
                let y = (front[j + 1] - sums[1] - b[2] * z) / b[1];
                let x = (front[j] - sums[0] - a[1] * y - a[2] * z) / a[0];
                front[j..j + 3].copy_from_slice(&[x, y, z]);
            }
            self.unknowns[start..][..columns].copy_from_slice(&front[..columns]);
        }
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
