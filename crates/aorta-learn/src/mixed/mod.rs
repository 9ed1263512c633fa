//! Networks that give, for a place on the lumen, displacement and stress at the lumen, mid-wall and
//! outer surface. Between those they are quadratic.

mod loss;

use aorta::{Place, grid};
use learning::{Architecture, Inputs, Layout, Lesson, Network, Weights};
use rayon::prelude::*;

use crate::features::{Aorta, BRIEF, DESCRIPTION, LOCAL, Loading};
use crate::form::{Form, Prediction};
use crate::{Case, Method, Recipe};

const FIELDS: usize = 9 * grid::THROUGH;
/// The last output is the logarithm of the error to expect in stress, plus this.
const ESTIMATE_SHIFT: f64 = 4.0;
const COLUMNS_AT_ONCE: usize = 256;

pub struct Mixed {
    network: Network,
    recipe: Recipe,
}

impl Mixed {
    pub fn new(recipe: &Recipe, layout: &mut Layout) -> Self {
        let branched = recipe.method == Method::DeepOnet;
        let architecture = Architecture {
            local: LOCAL,
            context: if branched { DESCRIPTION } else { BRIEF },
            width: recipe.width.into(),
            depth: recipe.depth.into(),
            outputs: FIELDS + 1,
            residual: true,
            branched,
            ..Architecture::default()
        };
        Self { network: Network::new(&architecture, layout), recipe: recipe.clone() }
    }

    /// A DeepONet's trunk sees only where a place is, and its branch only the case.
    fn is_operator(&self) -> bool {
        self.recipe.method == Method::DeepOnet
    }

    fn local(&self, aorta: &Aorta, place: Place) -> [f64; LOCAL] {
        if self.is_operator() { position(place) } else { aorta.local(place) }
    }

    fn column(&self, aorta: &Aorta, column: usize) -> [f32; LOCAL] {
        if self.is_operator() {
            position(grid::place(column * grid::THROUGH)).map(|x| x as f32)
        } else {
            aorta.columns[column]
        }
    }

    fn context<'a>(&self, loading: &'a Loading) -> &'a [f32] {
        &loading.description[..if self.is_operator() { DESCRIPTION } else { BRIEF }]
    }
}

impl Form for Mixed {
    fn predict(&self, weights: &Weights, aorta: &Aorta, loading: &Loading, columns: &[usize]) -> Prediction {
        let predict = |columns: &[usize]| {
            let local = vec![columns.iter().flat_map(|&column| self.column(aorta, column)).collect()];
            self.network
                .predict(weights, Inputs { local, context: self.context(loading).to_vec(), points: columns.len() })
        };
        let outputs: Vec<f32> = columns.par_chunks(COLUMNS_AT_ONCE).flat_map_iter(predict).collect();
        let rows = || outputs.chunks(FIELDS + 1);
        let error = |row: &[f32]| [(f64::from(row[FIELDS]) - ESTIMATE_SHIFT).exp() * loading.stress_kpa; grid::THROUGH];
        Prediction {
            error_kpa: (!self.is_operator()).then(|| rows().flat_map(error).collect()),
            ..Prediction::of(
                rows().flat_map(|row| row.chunks_exact(9)).map(|outputs| loading.values(outputs)).collect(),
            )
        }
    }

    fn lesson<'a>(&'a self, cases: &'a [Case]) -> Box<dyn Lesson + 'a> {
        Box::new(loss::Loss { form: self, cases })
    }
}

/// Waves around and along, and the layers at the clamps.
fn position(Place { around, along, .. }: Place) -> [f64; LOCAL] {
    std::array::from_fn(|index| match index {
        0..6 => ((index / 2 + 1) as f64 * around - (index % 2) as f64 * std::f64::consts::FRAC_PI_2).cos(),
        6..12 => ((index - 5) as f64 * std::f64::consts::PI * along).cos(),
        _ => 2.0 * (-[along, 1.0 - along][index % 2] / [0.03, 0.11][index / 14]).exp(),
    })
}
