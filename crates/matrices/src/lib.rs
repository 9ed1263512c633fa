//! Dense products and sparse eigenproblems. faer's generic kernels are slow to compile, so they are built once, here.

mod lanczos;
mod pencil;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Par};

pub use pencil::{Entry, Modes, Pencil};

/// Stored by columns.
pub type Matrix = faer::Mat<f64>;
pub type View<'a> = faer::MatRef<'a, f64>;

#[inline(never)]
pub fn product(a: View, b: View) -> Matrix {
    let mut result = Matrix::zeros(a.nrows(), b.ncols());
    faer::linalg::matmul::matmul(&mut result, Accum::Replace, a, b, 1.0, Par::Seq);
    result
}

/// AᵀA, as [`dense::Cholesky`] reads it: each row up to its diagonal.
pub fn gram(a: View) -> Vec<f64> {
    let (size, whole) = (a.ncols(), BlockStructure::Rectangular);
    let mut rows = vec![0.0; size * size];
    let (result, half) =
        (faer::MatMut::from_column_major_slice_mut(&mut rows, size, size), BlockStructure::TriangularUpper);
    triangular::matmul(result, half, Accum::Replace, a.transpose(), whole, a, whole, 1.0, Par::Seq);
    rows
}

pub fn column(values: &[f64]) -> View<'_> {
    View::from_column_major_slice(values, values.len(), 1)
}

/// One column after another.
pub fn entries(matrix: View<'_>) -> impl Iterator<Item = f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied())
}

/// Adds `factor` times `addend` to `sum`.
#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, addend: &[f64]) {
    sum.iter_mut().zip(addend).for_each(|(sum, addend)| *sum += factor * addend);
}
