//! The PINN's loss: solved fields, the wall's equations between them, and the clamps.

use std::f64::consts::TAU;

use aorta::{Place, grid};
use burn::tensor::{Device, Tensor};
use glam::DMat3;
use learning::{Network, Tape, Variable, matrix};
use mechanics::{Hgo, Volumetric};
use rand::Rng;
use rand::seq::IndexedRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cases::Case;
use crate::features::{INPUTS, LOCAL, Loading};
use crate::physics::{Jet, Point, residuals};
use crate::pinn::{OUTPUTS, PRIOR, layer_weights, target};

/// The step of the differences that give the inputs' and the frame's derivatives.
const STEP_MM: f64 = 1e-3;
/// Numbers that describe one collocation point to the equations.
const GIVENS: usize = 21;

/// The weight of each term. That of the data on stress is 1.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Weights {
    /// The data on displacement, and the clamped ends.
    pub displacement: f64,
    pub equilibrium: f64,
    /// Pressure on the lumen, and none on the outer surface.
    pub traction: f64,
    /// Stress against HGO's for the predicted displacement, and the change in volume.
    pub material: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self { displacement: 0.15, equilibrium: 0.002, traction: 0.01, material: 0.003 }
    }
}

pub struct Loss<'a> {
    pub cases: &'a [Case],
    pub weights: Weights,
    pub data_points: usize,
    pub collocation_points: usize,
    pub device: Device,
}

impl Loss<'_> {
    /// The total, and its terms: stress, displacement, clamps, equilibrium, traction and material.
    pub fn on_batch(&self, network: &Network, random: &mut impl Rng) -> (Tensor<1>, Vec<Tensor<1>>) {
        let terms = [self.data(network, random), self.equations(network, random)].concat();
        let Weights { displacement, equilibrium, traction, material } = self.weights;
        let weighted = terms
            .iter()
            .zip([1.0, displacement, displacement / 8.0, equilibrium, traction, material])
            .map(|(term, weight)| term.clone() * weight);
        (Tensor::cat(weighted.collect(), 0).sum(), terms)
    }

    fn draw(&self, random: &mut impl Rng) -> (&Case, usize, &Loading) {
        let case = self.cases.choose(random).expect("there are training cases");
        let pressure = random.random_range(0..case.loadings.len());
        (case, pressure, &case.loadings[pressure])
    }

    /// Columns of the grid, then a few places on the clamped ends, in one pass.
    fn data(&self, network: &Network, random: &mut impl Rng) -> Vec<Tensor<1>> {
        let (count, clamps) = (self.data_points, self.data_points.div_ceil(16));
        let (mut inputs, mut targets) = (vec![], vec![]);
        for _ in 0..count {
            let ((case, pressure, loading), column) = (self.draw(random), random.random_range(0..grid::COLUMNS));
            inputs.extend(case.features.columns[column].iter().chain(&loading.inputs));
            targets.extend(
                case.standard.fields[pressure][column * grid::THROUGH..][..grid::THROUGH]
                    .iter()
                    .flat_map(|values| target(values, loading)),
            );
        }
        for _ in 0..clamps {
            let (case, _, loading) = self.draw(random);
            let place = Place {
                around: random.random_range(0.0..TAU),
                along: f64::from(random.random::<bool>()),
                through: 0.0,
            };
            inputs.extend(
                case.features.local(&case.standard.wall, place).map(|value| value as f32).iter().chain(&loading.inputs),
            );
            targets.extend([0.0; OUTPUTS]);
        }
        let errors = network.forward(matrix(inputs, INPUTS, &self.device)) - matrix(targets, OUTPUTS, &self.device);
        let squares = errors.square().reshape([(count + clamps) * grid::THROUGH, 9]);
        // Sums over displacement and over stress, where each shear stands for two entries.
        let sums = squares.matmul(matrix(
            vec![1., 0., 1., 0., 1., 0., 0., 1., 0., 1., 0., 1., 0., 2., 0., 2., 0., 2.],
            2,
            &self.device,
        ));
        let part = |rows: std::ops::Range<usize>, column: usize| {
            robust(sums.clone().slice([rows.start * grid::THROUGH..rows.end * grid::THROUGH, column..column + 1]))
                .mean()
        };
        vec![part(0..count, 1), part(0..count, 0), part(count..count + clamps, 0)]
    }

    /// Half the points lie inside the wall, and a quarter on each of its surfaces.
    fn equations(&self, network: &Network, random: &mut impl Rng) -> Vec<Tensor<1>> {
        let count = self.collocation_points;
        let mut batch = Collocation::default();
        for index in 0..count {
            let (case, _, loading) = self.draw(random);
            let through = [0.0, 1.0].get(index % 4).copied().unwrap_or_else(|| random.random());
            // At a clamp's edge the stress is singular.
            batch.push(
                case,
                loading,
                Place { around: random.random_range(0.0..TAU), along: random.random_range(0.02..0.98), through },
            );
        }
        let tangents = matrix(batch.tangents.concat(), INPUTS, &self.device).reshape([2, count, INPUTS]);
        let (outputs, slopes) =
            network.forward_with_tangents(matrix(batch.inputs, INPUTS, &self.device), Some(tangents));
        let slopes = slopes.expect("tangents went in").chunk(2, 0);

        // From the three layers to each point's own depth, with displacement in mean radii.
        let tape = Tape::default();
        let [level, steepness] =
            batch.layers.map(|weights| matrix(weights, 1, &self.device).reshape([count, grid::THROUGH, 1]));
        let units = matrix(batch.units, 9, &self.device);
        let blend = |layers: Tensor<3>, weights: &Tensor<3>| {
            (layers.reshape([count, grid::THROUGH, 9]) * weights.clone()).sum_dim(1).reshape([count, 9]) * units.clone()
        };
        let outputs = outputs.unsqueeze_dim::<3>(0);
        let values = blend(outputs.clone(), &level) + matrix(PRIOR.to_vec(), 9, &self.device);
        let parts =
            [values, blend(slopes[0].clone(), &level), blend(slopes[1].clone(), &level), blend(outputs, &steepness)];
        let jet: Jet<Variable> =
            parts.map(|part| tape.columns(part)).map(|columns| std::array::from_fn(|index| columns[index]));

        let givens = tape.columns(matrix(batch.givens, GIVENS, &self.device));
        let vector = |start: usize| [givens[start], givens[start + 1], givens[start + 2]];
        let ([mu, k1, k2], [kappa, bulk, pressure], fibre, [inside, on_surface, _]) =
            (vector(9), vector(12), vector(15), vector(18));
        let law = Hgo { mu, k1, k2, kappa, bulk, volumetric: Volumetric::Quadratic };
        let point = Point {
            spins: [vector(0), vector(3)],
            prestretch: vector(6),
            law,
            fibres: [fibre, [fibre[0], -fibre[1], fibre[2]]],
            pressure,
        };
        let found = residuals(&point, &jet);
        let squares = |values: &[Variable]| {
            Tensor::cat(values.iter().map(|value| value.tensor()).collect(), 0).square().sum_dim(0)
        };
        // Far from a solution HGO's stress is exponentially wrong, so its error is taken by its logarithm.
        let material = squares(&[&found.law[..], &[found.volume * 3.0]].concat()).clamp_max(1e20).log1p();
        vec![
            (robust(squares(&found.equilibrium)) * inside.tensor()).mean() * 2.0,
            (robust(squares(&found.traction)) * on_surface.tensor()).mean() * 2.0,
            robust(material).mean(),
        ]
    }
}

/// From a squared error to about its size, so that the few wild ones at the clamps do not rule.
fn robust(squares: Tensor<2>) -> Tensor<2> {
    (squares + 1e-5).sqrt()
}

/// Collocation points, with lengths in the case's mean radius and stresses in its Laplace stress.
#[derive(Default)]
struct Collocation {
    inputs: Vec<f32>,
    /// The inputs' derivatives along the hoop and the axial direction.
    tangents: [Vec<f32>; 2],
    /// The three layers' weights for a value, and for its derivative through the wall.
    layers: [Vec<f32>; 2],
    units: Vec<f32>,
    givens: Vec<f32>,
}

impl Collocation {
    fn push(&mut self, case: &Case, loading: &Loading, place: Place) {
        let (wall, tissue, radius) = (&case.standard.wall, &case.standard.tissue, case.features.radius_mm);
        let narrow = |value: &f64| *value as f32;
        let (frame, here) = (wall.frame(place), case.features.local(wall, place));
        self.inputs.extend(here.iter().map(narrow).chain(loading.inputs));
        let steps = wall.jacobian(place).inverse() * frame * STEP_MM;
        for (tangents, step) in self.tangents.iter_mut().zip([steps.x_axis, steps.y_axis]) {
            let next = Place { around: place.around + step.x, along: place.along + step.y, ..place };
            let there = case.features.local(wall, next);
            tangents.extend((0..INPUTS).map(|index| {
                if index < LOCAL { ((there[index] - here[index]) * radius / STEP_MM) as f32 } else { 0.0 }
            }));
            let turn: DMat3 = frame.transpose() * wall.frame(next) * (radius / STEP_MM);
            self.givens.extend([turn.y_axis.z, turn.z_axis.x, turn.x_axis.y].iter().map(narrow));
        }
        let [level, steepness] = layer_weights(place.through);
        self.layers[0].extend(level.iter().map(narrow));
        self.layers[1].extend(steepness.map(|weight| weight * radius / wall.thickness_mm).iter().map(narrow));
        self.units.extend((0..9).map(|index| if index < 3 { (loading.displacement_mm / radius) as f32 } else { 1.0 }));

        let (law, unit) = (&tissue.law, loading.stress_kpa);
        let pressure = if place.through == 0.0 { loading.pressure_kpa / unit } else { 0.0 };
        let on_surface = f64::from(place.through == 0.0 || place.through == 1.0);
        let rest = [
            tissue.prestretch(wall, place.along),
            [law.mu / unit, law.k1 / unit, law.k2],
            [law.kappa, law.bulk / unit, pressure],
            tissue.fibres()[0],
            [1.0 - on_surface, on_surface, 0.0],
        ];
        self.givens.extend(rest.as_flattened().iter().map(narrow));
    }
}

#[cfg(test)]
mod tests {
    use aorta::{Standard, Tissue, Wall, harmonics};
    use glam::DVec3;
    use rand::SeedableRng;

    use super::*;
    use crate::features::Features;

    /// An untrained network gives Laplace's stresses and no displacement. In a straight tube at its
    /// imaging pressure that satisfies the law, but has no radial stress to bear the pressure.
    #[test]
    fn the_terms_of_an_untrained_network_are_those_of_a_thin_tube() {
        let wall = Wall::new(
            |along| move |around: f64| DVec3::new(20.0 * around.cos(), 20.0 * around.sin(), 80.0 * along),
            2.0,
        );
        let law = Hgo { mu: 50.0, k1: 20.0, k2: 8.0, kappa: 0.25, bulk: 1e4, volumetric: Volumetric::Quadratic };
        let (tissue, features) = (
            Tissue { law, fibre_angle_deg: 40.0, reference_mmhg: 80.0 },
            Features::new(&wall, &harmonics::encode(&wall).coefficients),
        );
        let loadings = vec![features.loading(&tissue, 80.0)];
        let field = vec![PRIOR.map(|value| value * 1.1 * loadings[0].stress_kpa as f32); grid::POINTS];
        let cases = [Case {
            label: String::new(),
            standard: Standard { wall, tissue, pressures_mmhg: vec![80.0], fields: vec![field] },
            features,
            loadings,
        }];
        let loss = Loss {
            cases: &cases,
            weights: Weights::default(),
            data_points: 16,
            collocation_points: 400,
            device: learning::device(),
        };
        let (_, terms) =
            loss.on_batch(&crate::pinn::network(8, 2, 0, &loss.device), &mut rand_chacha::ChaCha8Rng::seed_from_u64(0));
        let floor = 1e-5_f32.sqrt();
        // The hoop stress over r, with r at mid-wall; and t / r on half of the surface points.
        let expected = [0.1 * 1.25_f32.sqrt(), floor, floor, 20.0 / 21.0, (0.1 + floor) / 2.0, floor];
        for (found, expected) in terms.into_iter().map(Tensor::into_scalar::<f32>).zip(expected) {
            assert!((found / expected - 1.0).abs() < 0.01, "{found} against {expected}");
        }
    }
}
