//! Dense symmetric systems, and summaries of lists. faer's generic kernels are slow to compile, so they are built once, here.

use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{MatMut, MatRef, Side};

/// A symmetric positive definite matrix, factorised.
pub struct Cholesky(Llt<f64>);

/// The normal equations of a weighted linear fit.
pub struct Normal {
    size: usize,
    matrix: Vec<f64>,
}

impl Cholesky {
    /// Reads each row up to its diagonal. None unless the matrix is positive definite.
    pub fn new(size: usize, rows: &[f64]) -> Option<Self> {
        MatRef::from_row_major_slice(rows, size, size).llt(Side::Lower).ok().map(Self)
    }

    /// `vectors` holds one right-hand side after another, and is overwritten with the solutions.
    pub fn solve(&self, vectors: &mut [f64]) {
        let size = self.0.L().nrows();
        self.0.solve_in_place(MatMut::from_column_major_slice_mut(vectors, size, vectors.len() / size));
    }

    pub fn inverse(&self) -> Vec<f64> {
        let inverse = self.0.inverse();
        (0..inverse.ncols()).flat_map(|column| inverse.col_as_slice(column).to_vec()).collect()
    }
}

impl Normal {
    pub fn new(size: usize) -> Self {
        Self { size, matrix: vec![0.0; size * size] }
    }

    /// Takes in one observation, at which the basis functions have these values.
    #[inline]
    pub fn add(&mut self, basis: &[f64], weight: f64) {
        for (index, (row, &value)) in self.matrix.chunks_exact_mut(self.size).zip(basis).enumerate() {
            for (entry, other) in row[..=index].iter_mut().zip(basis) {
                *entry += weight * value * other;
            }
        }
    }

    /// `ridge` is relative to the largest entry of the diagonal.
    pub fn factorise(mut self, ridge: f64) -> Option<Cholesky> {
        let largest = self.matrix.iter().step_by(self.size + 1).copied().fold(0.0, f64::max);
        self.matrix.iter_mut().step_by(self.size + 1).for_each(|entry| *entry += ridge * largest);
        Cholesky::new(self.size, &self.matrix)
    }
}

/// The eigenvalues of a symmetric matrix from the largest down, each with its unit eigenvector.
pub fn eigenpairs(size: usize, rows: &[f64]) -> Option<Vec<(f64, Vec<f64>)>> {
    let found = MatRef::from_row_major_slice(rows, size, size).self_adjoint_eigen(Side::Lower).ok()?;
    Some((0..size).rev().map(|index| (found.S()[index], found.U().col(index).iter().copied().collect())).collect())
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The value below which `share` of `values` lie, interpolated linearly as NumPy does.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share * (sorted.len() as f64 - 1.0);
    let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(f64::NAN);
    at(place.floor()) + place.fract() * (at(place.ceil()) - at(place.floor()))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The root mean square of the departures from the mean.
pub fn spread(values: &[f64]) -> f64 {
    let centre = mean(values);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

/// Pearson's correlation.
pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|values| {
        let centre = mean(values);
        Vec::from_iter(values.iter().map(|value| value - centre))
    });
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

/// The coefficient of determination of `predicted` against `reference`.
pub fn r_squared(reference: &[f64], predicted: &[f64]) -> f64 {
    let centre = mean(reference);
    let missed: f64 = reference.iter().zip(predicted).map(|(a, b)| (a - b).powi(2)).sum();
    1.0 - missed / reference.iter().map(|a| (a - centre).powi(2)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_fitted_exactly() {
        let (mut normal, mut moments) = (Normal::new(2), [0.0; 2]);
        for x in [0.0, 1.0, 4.0] {
            normal.add(&[1.0, x], 2.0);
            moments = [moments[0] + 2.0 * (3.0 - x), moments[1] + 2.0 * x * (3.0 - x)];
        }
        normal.factorise(0.0).unwrap().solve(&mut moments);
        assert!((moments[0] - 3.0).abs() + (moments[1] + 1.0).abs() < 1e-12);
    }

    #[test]
    fn the_largest_eigenvalue_comes_first() {
        let pairs = eigenpairs(2, &[2.0, 1.0, 1.0, 2.0]).unwrap();
        assert!((pairs[0].0 - 3.0).abs() + (pairs[1].0 - 1.0).abs() + (pairs[0].1[0] - pairs[0].1[1]).abs() < 1e-12);
    }

    #[test]
    fn statistics_have_their_textbook_values() {
        assert_eq!(quantile(&[4.0, 1.0, 2.0, 3.0], 0.5), 2.5);
        assert_eq!(quantile(&[4.0, 1.0, 2.0, 3.0], 1.0), 4.0);
        assert_eq!((spread(&[1.0, 5.0]), correlation(&[1.0, 2.0, 3.0], &[1.0, 3.0, 2.0])), (2.0, 0.5));
        assert_eq!(r_squared(&[1.0, 2.0, 3.0], &[1.0, 2.0, 4.0]), 0.5);
    }
}
