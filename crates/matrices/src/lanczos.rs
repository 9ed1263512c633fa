//! K x = λ M x by block Lanczos on K⁻¹ M, reorthogonalised.
//!
//! Blocks turn the solves and the orthogonalisation, which single vectors leave bound by memory, into matrix products.

use anyhow::{Result, ensure};
use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::pencil::eigenpairs;
use crate::{Matrix, Modes, Pencil, View, add_scaled, entries, product};

const BLOCK: usize = 8;
/// Of the basis: so many vectors are still in the cache when they are read the second time.
const PANEL: usize = 16;
/// Of a Ritz pair's residual, relative to its value. The error of that value is about the square of this.
const TOLERANCE: f64 = 1e-6;

impl Pencil {
    pub fn lowest_modes(&self, count: usize) -> Result<Modes> {
        let (size, mut random) = (self.size(), ChaCha8Rng::seed_from_u64(0));
        let mut block = Matrix::from_fn(size, BLOCK, |_, _| random.random_range(-1.0..1.0));
        let (mut heavy, _) = self.normalise(&mut block)?;
        // V, and the upper triangle of Vᵀ M K⁻¹ M V.
        let (mut basis, mut projected, mut next_check) = (vec![], Matrix::new(), 3 * count + 6 * BLOCK);
        loop {
            basis.extend(entries(block.as_ref()));
            let width = basis.len() / size;
            ensure!(width + BLOCK <= size, "{size} unknowns are too few for {count} modes");
            let vectors = View::from_column_major_slice(&basis, size, width);
            block = self.solved(heavy);
            projected.resize_with(width, width, |_, _| 0.0);
            // The recurrence removes the last two blocks. What rounding leaves of the others grows by way of the
            // newest block, so a pass over them all at every second step holds it down.
            let recent = width.saturating_sub(2 * BLOCK);
            for first in [recent, if width % (2 * BLOCK) == 0 { 0 } else { recent }] {
                let rows = self.weighted(&block).transpose().to_owned();
                for start in (first..width).step_by(PANEL) {
                    let known = vectors.subcols(start, PANEL.min(width - start));
                    let part = product(rows.as_ref(), known);
                    matmul(&mut block, Accum::Add, known, part.transpose(), -1.0, Par::Seq);
                    let mut place = projected.submatrix_mut(start, width - BLOCK, known.ncols(), BLOCK);
                    place += part.transpose();
                }
            }
            let coupling;
            (heavy, coupling) = self.normalise(&mut block)?;
            if width < next_check {
                continue;
            }
            next_check = width + count / 3;
            let pairs = eigenpairs(&projected)?;
            let ritz = Matrix::from_fn(width, count, |row, mode| pairs[mode].1[row]);
            let residuals = product(coupling.as_ref(), ritz.subrows(width - BLOCK, BLOCK));
            if (0..count).all(|mode| residuals.col(mode).norm_l2() <= TOLERANCE * pairs[mode].0) {
                let values = pairs[..count].iter().map(|(inverse, _)| 1.0 / inverse).collect();
                return Ok(Modes { values, vectors: product(vectors, ritz.as_ref()) });
            }
        }
    }

    /// Replaces X by Q, where X = Q R and Qᵀ M Q = I, and returns M Q and R.
    fn normalise(&self, block: &mut Matrix) -> Result<(Matrix, Matrix)> {
        let (mut heavy, mut triangle) = (self.weighted(block), Matrix::zeros(BLOCK, BLOCK));
        for index in 0..BLOCK {
            let (mut x, mut mx) = (block.col_as_slice(index).to_vec(), heavy.col_as_slice(index).to_vec());
            for earlier in (0..index).chain(0..index) {
                let part = dense::dot(heavy.col_as_slice(earlier), &x);
                add_scaled(&mut x, -part, block.col_as_slice(earlier));
                add_scaled(&mut mx, -part, heavy.col_as_slice(earlier));
                triangle[(earlier, index)] += part;
            }
            let norm = dense::dot(&x, &mx).sqrt();
            ensure!(norm.is_normal(), "the mass matrix is not positive definite");
            triangle[(index, index)] = norm;
            for (matrix, values) in [(&mut *block, x), (&mut heavy, mx)] {
                matrix.col_as_slice_mut(index).iter_mut().zip(values).for_each(|(entry, value)| *entry = value / norm);
            }
        }
        Ok((heavy, triangle))
    }
}
