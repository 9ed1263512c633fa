//! Gauss-Newton steps, damped after Levenberg and Marquardt.

use dense::{Cholesky, dot};

use crate::Problem;

const FIRST_DAMPING: f64 = 1e-2;
const MOST_DAMPING: f64 = 1e4;
/// A step that gains less than this share of the loss is the last.
const LEAST_GAIN: f64 = 1e-3;

/// Moves `point` downhill and returns its loss. It stops early if `proceed` is false for the point that a step reached.
pub fn minimise(problem: &Problem, point: &mut Vec<f64>, steps: usize, mut proceed: impl FnMut(&[f64]) -> bool) -> f64 {
    let (mut residuals, mut damping) = (problem.residuals(point), FIRST_DAMPING);
    for _ in 0..steps {
        let (jacobian, loss) = (problem.jacobian(point), dot(&residuals, &residuals));
        let slope = matrices::product(jacobian.transpose(), matrices::column(&residuals));
        let mut normal = matrices::gram(jacobian.as_ref());
        let diagonal: Vec<f64> = normal.iter().step_by(point.len() + 1).copied().collect();
        (*point, residuals) = loop {
            normal.iter_mut().step_by(point.len() + 1).zip(&diagonal).for_each(|(entry, own)| *entry = own + damping);
            let found = Cholesky::new(point.len(), &normal).and_then(|factor| {
                let mut step = slope.col_as_slice(0).to_vec();
                factor.solve(&mut step);
                // A shorter step costs far less than another factorisation.
                [1.0, 0.5, 0.25, 0.1].into_iter().find_map(|length| {
                    let tried: Vec<f64> = point.iter().zip(&step).map(|(x, step)| x - length * step).collect();
                    let residuals = problem.residuals(&tried);
                    (dot(&residuals, &residuals) < loss).then_some((tried, residuals, length))
                })
            });
            damping *= found.as_ref().map_or(30.0, |(.., length)| if *length == 1.0 { 0.25 } else { 3.0 });
            match found {
                Some((tried, residuals, _)) => break (tried, residuals),
                None if damping > MOST_DAMPING => return loss,
                None => {}
            }
        };
        if !proceed(point) || dot(&residuals, &residuals) > (1.0 - LEAST_GAIN) * loss {
            break;
        }
    }
    dot(&residuals, &residuals)
}
