//! A sparse stiffness matrix K, factorised, with its mass matrix M.

use anyhow::{Context, Result, anyhow, ensure};
use faer::Side;
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::Llt;
use faer::sparse::{SparseColMat, Triplet};

use crate::{Matrix, add_scaled, entries, product};

/// Columns that one pass over M multiplies.
const LANES: usize = 8;
/// A direction whose energy is less than this share of the first's is rounding.
const LEAST_ENERGY: f64 = 1e-12;

/// Row, column and value. Entries at the same place add up.
pub type Entry = (usize, usize, f64);

pub struct Pencil {
    factor: Llt<usize, f64>,
    mass: SparseColMat<usize, f64>,
}

/// Vectors with XᵀMX = I and XᵀKX diagonal.
pub struct Modes {
    /// That diagonal, rising.
    pub values: Vec<f64>,
    /// One in each column.
    pub vectors: Matrix,
}

impl Pencil {
    /// Both matrices are symmetric and positive definite, and are given by their lower triangles.
    pub fn new(size: usize, stiffness: &[Entry], mass: &[Entry]) -> Result<Self> {
        let sparse = |entries: &[Entry]| {
            let triplets: Vec<_> =
                entries.iter().map(|&(row, column, value)| Triplet::new(row, column, value)).collect();
            SparseColMat::try_new_from_triplets(size, size, &triplets).map_err(|error| anyhow!("{error}"))
        };
        let factor = sparse(stiffness)?.sp_cholesky(Side::Lower).ok();
        Ok(Self { factor: factor.context("the stiffness matrix is not positive definite")?, mass: sparse(mass)? })
    }

    /// The `count` principal directions of the static deflections under `loads` that `modes` leave out.
    pub fn static_shapes(&self, modes: &Modes, loads: &Matrix, count: usize) -> Result<Modes> {
        let (known, heavy) = (modes.vectors.as_ref(), self.weighted(&modes.vectors));
        let loads = loads - product(heavy.as_ref(), product(known.transpose(), loads.as_ref()).as_ref());
        let mut deflections = self.solved(loads.clone());
        deflections -= product(known, product(heavy.transpose(), deflections.as_ref()).as_ref());
        let principal = eigenpairs(&product(deflections.transpose(), self.weighted(&deflections).as_ref()))?;
        let distinct = principal.iter().take_while(|(energy, _)| *energy > LEAST_ENERGY * principal[0].0).count();
        ensure!(count <= distinct, "the loads give only {distinct} distinct static shapes, not {count}");
        let mix = Matrix::from_fn(loads.ncols(), count, |load, at| principal[at].1[load] / principal[at].0.sqrt());
        let (shapes, forces) = (product(deflections.as_ref(), mix.as_ref()), product(loads.as_ref(), mix.as_ref()));
        let mut ritz = eigenpairs(&product(shapes.transpose(), forces.as_ref()))?;
        ritz.reverse();
        let vectors = product(shapes.as_ref(), Matrix::from_fn(count, count, |row, at| ritz[at].1[row]).as_ref());
        Ok(Modes { values: ritz.iter().map(|(value, _)| *value).collect(), vectors })
    }

    pub(crate) fn size(&self) -> usize {
        self.mass.nrows()
    }

    /// K⁻¹ X
    pub(crate) fn solved(&self, mut block: Matrix) -> Matrix {
        self.factor.solve_in_place(block.as_mut());
        block
    }

    /// M X
    pub(crate) fn weighted(&self, block: &Matrix) -> Matrix {
        let mut result = Matrix::zeros(block.nrows(), block.ncols());
        for first in (0..block.ncols()).step_by(LANES) {
            let lanes = LANES.min(block.ncols() - first);
            let row = |row: usize| std::array::from_fn(|lane| block[(row, first + lane.min(lanes - 1))]);
            let rows: Vec<[f64; LANES]> = (0..block.nrows()).map(row).collect();
            let mut sums = vec![[0.0; LANES]; rows.len()];
            for column in 0..rows.len() {
                for (row, &value) in self.mass.row_idx_of_col(column).zip(self.mass.val_of_col(column)) {
                    add_scaled(&mut sums[row], value, &rows[column]);
                    if row != column {
                        add_scaled(&mut sums[column], value, &rows[row]);
                    }
                }
            }
            for lane in 0..lanes {
                result.col_as_slice_mut(first + lane).iter_mut().zip(&sums).for_each(|(entry, sum)| *entry = sum[lane]);
            }
        }
        result
    }
}

/// From the upper triangle, and from the largest value down.
pub(crate) fn eigenpairs(matrix: &Matrix) -> Result<Vec<(f64, Vec<f64>)>> {
    dense::eigenpairs(matrix.ncols(), &Vec::from_iter(entries(matrix.as_ref())))
        .context("an eigenproblem has no solution")
}
