//! What the networks have in common.

use aorta::grid::{self, Values};
use learning::{Lesson, Weights};

use crate::Case;
use crate::features::{Aorta, Loading};

/// The terms of every loss, by their places. A method leaves those that it lacks at 0.
pub const TERMS: [&str; 7] = ["stress", "displacement", "clamps", "equilibrium", "traction", "material", "estimate"];
pub const STRESS: usize = 0;
pub const DISPLACEMENT: usize = 1;
pub const CLAMPS: usize = 2;
pub const EQUILIBRIUM: usize = 3;
pub const TRACTION: usize = 4;
pub const MATERIAL: usize = 5;
pub const ESTIMATE: usize = 6;

/// Networks give departures from a closed thin tube at rest, in the units of a [`Loading`].
pub const PRIOR: Values = [0.0, 0.0, 0.0, 1.0, 0.5, 0.0, 0.0, 0.0, 0.0];
/// Added to a squared error before its root is taken. That root makes a loss about the error's size,
/// so that the few wild ones at the clamps do not rule.
pub const FLOOR: f64 = 1e-5;

/// A kind of network, without its weights.
pub trait Form: Send + Sync {
    /// At every point of these columns of the grid.
    fn predict(&self, weights: &Weights, aorta: &Aorta, loading: &Loading, columns: &[usize]) -> Prediction;
    fn lesson<'a>(&'a self, cases: &'a [Case]) -> Box<dyn Lesson + 'a>;
}

pub struct Prediction {
    /// In kPa, for each point.
    pub von_mises: Vec<f64>,
    /// In mm and kPa, unless the method gives von Mises stress alone.
    pub fields: Option<Vec<Values>>,
    /// The error to expect in von Mises stress, for each point, if the method estimates it.
    pub error_kpa: Option<Vec<f64>>,
}

impl Prediction {
    pub fn of(fields: Vec<Values>) -> Self {
        Self { von_mises: crate::metrics::von_mises(&fields), fields: Some(fields), error_kpa: None }
    }

    /// The expected error's mean over the mean stress.
    pub fn error_pct(&self) -> Option<f64> {
        Some(100.0 * dense::mean(self.error_kpa.as_ref()?) / dense::mean(&self.von_mises))
    }
}

impl Loading {
    /// What a network should give for these values.
    pub fn target(&self, values: &Values) -> Values {
        std::array::from_fn(|index| values[index] / self.unit(index) - PRIOR[index])
    }

    /// The values that nine outputs stand for.
    pub fn values(&self, outputs: &[f32]) -> Values {
        std::array::from_fn(|index| (outputs[index] + PRIOR[index]) * self.unit(index))
    }

    fn unit(&self, index: usize) -> f32 {
        (if index < 3 { self.displacement_mm } else { self.stress_kpa }) as f32
    }
}

/// The points of these columns of the grid.
pub fn points(columns: &[usize]) -> impl Iterator<Item = usize> {
    columns.iter().flat_map(|column| column * grid::THROUGH..(column + 1) * grid::THROUGH)
}

/// The sizes of the pieces in which `count` points go through a network: on the CPU, small enough for its cache.
pub fn pieces(count: usize, most: usize, weights: &Weights) -> impl Iterator<Item = usize> + use<> {
    let size = if learning::is_cpu(&weights.device) { count.div_ceil(count.div_ceil(most).max(1)) } else { count };
    (0..count).step_by(size.max(1)).map(move |start| size.min(count - start))
}
