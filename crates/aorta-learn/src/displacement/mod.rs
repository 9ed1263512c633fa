//! The paper's PINN: a network gives displacement, and the material law gives stress from its gradient.

mod loss;
mod position;
mod strain;

use std::array::from_fn;

use aorta::{Place, grid};
use learning::{Architecture, Dual, Inputs, Layout, Lesson, Network, Weights};
use rayon::prelude::*;

pub use loss::{Loss, Points, Site};

use crate::features::{Aorta, DESCRIPTION, Loading};
use crate::form::{self, Form, Prediction};
use crate::physics::{Constants, Frame};
use crate::recipe::Law;
use crate::{Case, Recipe};
use position::Position;
use strain::Geometry;

const COLUMNS_AT_ONCE: usize = 64;

pub struct Displacement {
    network: Network,
    pub position: Position,
    recipe: Recipe,
}

impl Displacement {
    pub fn new(recipe: &Recipe, layout: &mut Layout) -> Self {
        let position = Position::new(recipe.paper.fourier_scale, recipe.seed);
        let architecture = Architecture {
            local: position.count(),
            context: DESCRIPTION,
            width: recipe.width.into(),
            depth: recipe.depth.into(),
            outputs: 3,
            skips: recipe.paper.skips.iter().map(|&layer| layer.into()).collect(),
            raw: position::RAW,
            ..Architecture::default()
        };
        Self { network: Network::new(&architecture, layout), position, recipe: recipe.clone() }
    }

    fn context(&self, loading: &Loading) -> [f32; DESCRIPTION] {
        loading.told(self.recipe.paper.harmonics, self.recipe.paper.tissue)
    }

    /// The network's unit of displacement, in mean radii. It must not betray a tissue that the network is not told.
    fn unit(&self, aorta: &Aorta, loading: &Loading) -> f64 {
        if self.recipe.paper.tissue { loading.displacement_mm / aorta.radius_mm } else { 0.1 }
    }

    /// The stretches of the given shape or, for the linear law, its stresses.
    fn rest(&self, aorta: &Aorta, loading: &Loading, along: f64) -> [f64; 3] {
        if self.recipe.paper.law == Law::Hgo {
            return aorta.prestretch(along);
        }
        let hoop = aorta::laplace_kpa(aorta.tissue.reference_mmhg, aorta.wall.radius(along), aorta.wall.thickness_mm);
        [1.0, 0.5, 0.0].map(|share| share * hoop / loading.stress_kpa)
    }

    fn constants(&self, aorta: &Aorta, loading: &Loading, place: Place) -> [f64; Constants::<f64>::COUNT] {
        let mut numbers = Constants::numbers(aorta, loading, place);
        if self.recipe.paper.law == Law::Linear {
            numbers[0] = loading.shear_kpa / loading.stress_kpa;
        }
        numbers
    }
}

impl Form for Displacement {
    fn predict(&self, weights: &Weights, aorta: &Aorta, loading: &Loading, columns: &[usize]) -> Prediction {
        let unit = self.unit(aorta, loading);
        let predict = |columns: &[usize]| {
            let frames: Vec<Frame> = form::points(columns).map(|point| Frame::at(aorta, grid::place(point))).collect();
            let mut inputs =
                Inputs { local: vec![vec![]; 4], context: self.context(loading).to_vec(), points: frames.len() };
            frames.iter().for_each(|frame| self.position.push(frame.place, &frame.directions, &mut inputs.local));
            let outputs = self.network.predict(weights, inputs);
            let values = |(point, frame): (usize, &Frame)| {
                let plain = |vector: [f64; 3]| vector.map(Dual::<f64, 0>::level);
                let stream = |stream: usize| {
                    from_fn(|axis| unit * f64::from(outputs[3 * (stream * frames.len() + point) + axis]))
                };
                let geometry = Geometry {
                    spins: frame.spins.map(plain),
                    rest: plain(self.rest(aorta, loading, frame.place.along)),
                };
                let (constants, u) = (Constants::of(&self.constants(aorta, loading, frame.place)), stream(0));
                let (stress, _) = strain::stress(
                    self.recipe.paper.law,
                    &geometry,
                    &constants,
                    plain(u),
                    [1, 2, 3].map(stream).map(plain),
                );
                from_fn(|index| if index < 3 { u[index] * aorta.radius_mm } else { stress[index - 3].value * loading.stress_kpa } as f32)
            };
            frames.iter().enumerate().map(values).collect::<Vec<_>>()
        };
        Prediction::of(columns.par_chunks(COLUMNS_AT_ONCE).flat_map_iter(predict).collect())
    }

    fn lesson<'a>(&'a self, cases: &'a [Case]) -> Box<dyn Lesson + 'a> {
        Box::new(Loss::new(self, cases))
    }
}
