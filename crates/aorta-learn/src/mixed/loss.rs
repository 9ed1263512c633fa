//! The loss of the mixed form: solved fields, the wall's equations between them, and the clamps.
//!
//! Stress taken from displacement alone magnifies a network's error by the bulk modulus and the
//! fibres' exponential. Here the law ties the two together, and equilibrium needs only first derivatives.

use std::array::from_fn;
use std::f64::consts::TAU;

use aorta::{Place, grid};
use learning::{Inputs, Lesson, Root, Tally, Variable};
use mechanics::Real;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{ESTIMATE_SHIFT, FIELDS, Mixed};
use crate::cases::{Case, draw};
use crate::form::{self, FLOOR, PRIOR};
use crate::physics::{self, Constants, Frame, Jet, square};

/// The step, in mean radii, of the differences that give the inputs' derivatives.
const STEP: f64 = 5e-5;

pub struct Loss<'a> {
    pub form: &'a Mixed,
    pub cases: &'a [Case],
}

impl Lesson for Loss<'_> {
    fn shards(&self) -> usize {
        self.form.recipe.shards()
    }

    fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng) {
        let recipe = &self.form.recipe;
        let [data, collocation] =
            [recipe.data_points, recipe.collocation_points].map(|count| usize::from(count).div_ceil(self.shards()));
        form::pieces(data, 1024, tally.weights).for_each(|count| self.data(tally, count, data, random));
        if tally.wants(&[form::EQUILIBRIUM, form::TRACTION, form::MATERIAL]) {
            form::pieces(collocation, 256, tally.weights)
                .for_each(|count| self.equations(tally, count, collocation, random));
        }
    }
}

impl Loss<'_> {
    /// Columns of the grid, then a few places on the clamped ends, in one pass.
    fn data(&self, tally: &mut Tally, count: usize, total: usize, random: &mut impl Rng) {
        let clamps = count.div_ceil(16);
        let (mut local, mut context, mut givens) = (vec![], vec![], vec![]);
        for index in 0..count + clamps {
            let (aorta, loading, field) = draw(self.cases, random);
            context.extend(self.form.context(loading));
            if index < count {
                let column = random.random_range(0..grid::COLUMNS);
                local.extend(self.form.column(aorta, column));
                field[column * grid::THROUGH..][..grid::THROUGH]
                    .iter()
                    .for_each(|values| givens.extend(loading.target(values)));
                givens.extend([1.0, 0.0]);
            } else {
                let place = Place {
                    around: random.random_range(0.0..TAU),
                    along: random.random::<bool>().into(),
                    through: 0.0,
                };
                local.extend(self.form.local(aorta, place).map(|value| value as f32));
                givens.extend([0.0; FIELDS + 1].into_iter().chain([count as f32 / clamps as f32]));
            }
        }
        let inputs = Inputs { local: vec![local], context, points: count + clamps };
        tally.add(&self.form.network, inputs, total, |tape, outputs| {
            let (outputs, givens) = (&outputs[0], tape.givens(&givens));
            let misses: [Variable; FIELDS] = from_fn(|index| outputs[index] - givens[index]);
            let (mut moved, mut stressed) = (vec![], vec![]);
            for layer in misses.chunks(9) {
                moved.push(robust(square(&layer[..3])));
                // Each shear stands for two entries.
                stressed.push(robust(square(&layer[3..6]) + square(&layer[6..]) * 2.0));
            }
            let [moved, stressed] = [moved, stressed].map(|layers| (layers[0] + layers[1] + layers[2]) * (1.0 / 3.0));
            // Least where the estimate is the mean of the error.
            let estimate = outputs[FIELDS] + -ESTIMATE_SHIFT;
            let surprise = (stressed + -FLOOR.sqrt() * 0.9).detached() * (-estimate).exp() + estimate;
            let (solved, clamped) = (givens[FIELDS], givens[FIELDS + 1]);
            vec![
                (form::STRESS, stressed * solved),
                (form::DISPLACEMENT, moved * solved),
                (form::CLAMPS, moved * clamped),
                (form::ESTIMATE, surprise * solved),
            ]
        });
    }

    /// Half the points lie inside the wall, and a quarter on each of its surfaces.
    fn equations(&self, tally: &mut Tally, count: usize, total: usize, random: &mut impl Rng) {
        let (mut inputs, mut givens) = (Inputs { local: vec![vec![]; 3], context: vec![], points: count }, vec![]);
        for index in 0..count {
            let (aorta, loading, _) = draw(self.cases, random);
            let through = [0.0, 1.0].get(index % 4).copied().unwrap_or_else(|| random.random());
            // At a clamp's edge the stress is singular.
            let place =
                Place { around: random.random_range(0.0..TAU), along: random.random_range(0.02..0.98), through };
            let (frame, here) = (Frame::at(aorta, place), self.form.local(aorta, place));
            inputs.context.extend(self.form.context(loading));
            inputs.local[0].extend(here.map(|value| value as f32));
            for direction in 0..2 {
                let there = self.form.local(aorta, frame.moved(direction, STEP));
                inputs.local[1 + direction]
                    .extend(there.iter().zip(here).map(|(there, here)| ((there - here) / STEP) as f32));
            }
            let ([level, steepness], radius) = (layer_weights(through), aorta.radius_mm);
            let own = [
                level,
                steepness.map(|weight| weight * radius / aorta.wall.thickness_mm),
                aorta.prestretch(place.along),
            ];
            let marks = [loading.displacement_mm / radius, f64::from(index % 4 < 2)];
            let constants = Constants::numbers(aorta, loading, place);
            let all = own.iter().chain(&frame.spins).flatten().chain(&marks).chain(&constants);
            givens.extend(all.map(|&value| value as f32));
        }
        tally.add(&self.form.network, inputs, total, |tape, outputs| {
            let givens = tape.givens(&givens);
            let [level, steepness, prestretch, hoop_spin, axial_spin] =
                from_fn(|row| from_fn::<_, 3, _>(|index| givens[3 * row + index]));
            let (unit, on_surface, constants) = (givens[15], givens[16], Constants::of(&givens[17..]));
            // From the three layers to each point's own depth, with displacement in mean radii.
            let mut jet: Jet<Variable> =
                [(0, level), (1, level), (2, level), (0, steepness)].map(|(stream, weights)| {
                    let blend = |index: usize| {
                        mechanics::tensor::dot(&from_fn(|layer| outputs[stream][9 * layer + index]), &weights)
                    };
                    from_fn(|index| if index < 3 { blend(index) * unit } else { blend(index) })
                });
            (3..5).for_each(|index| jet[0][index] = jet[0][index] + f64::from(PRIOR[index]));
            let found = physics::residuals(&[hoop_spin, axial_spin], prestretch, &constants, &jet);
            // Far from a solution HGO's stress is exponentially wrong, so its error is taken by its logarithm.
            let material = (square(&found.law) + found.volume * found.volume * 9.0).ln_1p();
            vec![
                (form::EQUILIBRIUM, robust(square(&found.equilibrium)) * (-on_surface + 1.0) * 2.0),
                (form::TRACTION, robust(square(&found.traction)) * on_surface * 2.0),
                (form::MATERIAL, robust(material)),
            ]
        });
    }
}

fn robust(squares: Variable) -> Variable {
    (squares + FLOOR).sqrt()
}

/// The weights of the three layers at `through`, and their derivatives by it.
fn layer_weights(through: f64) -> [[f64; grid::THROUGH]; 2] {
    let z = through;
    [
        [(1.0 - z) * (1.0 - 2.0 * z), 4.0 * z * (1.0 - z), z * (2.0 * z - 1.0)],
        [4.0 * z - 3.0, 4.0 - 8.0 * z, 4.0 * z - 1.0],
    ]
}

#[cfg(test)]
mod tests {
    use learning::Trainer;

    use super::*;
    use crate::Recipe;
    use crate::cases::tests::{case, tube};

    /// An untrained network gives Laplace's stresses and no displacement. In a straight tube at its
    /// imaging pressure that satisfies the law, but has no radial stress to bear the pressure.
    #[test]
    fn the_terms_of_an_untrained_network_are_those_of_a_thin_tube() {
        let recipe = Recipe { width: 8, depth: 2, data_points: 16, collocation_points: 400, ..Recipe::default() };
        let ((form, layout), cases) = (crate::model::network(&recipe).unwrap(), [case(tube())]);
        let terms = Trainer::new(&layout, &recipe.schedule(), &learning::cpu()).step(&*form.lesson(&cases)).unwrap();
        let floor = FLOOR.sqrt() as f32;
        // The hoop stress over r, with r at mid-wall; and t / r on half of the surface points.
        let expected = [0.1 * 1.25_f32.sqrt(), floor, floor, 20.0 / 21.0, (0.1 + floor) / 2.0, floor];
        for (found, expected) in terms.into_iter().zip(expected) {
            assert!((found / expected - 1.0).abs() < 0.01, "{found} against {expected}");
        }
    }
}
