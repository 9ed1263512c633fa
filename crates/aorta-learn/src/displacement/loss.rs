//! The paper's loss: mean squares of Div P, of the tractions, of the displacement against the data
//! and at the clamps, and of J − 1. Lengths are in a case's mean radius and stresses in its Laplace stress.

use std::array::from_fn;
use std::f64::consts::TAU;

use aorta::{Place, grid, zone};
use learning::{Dual, Inputs, Lesson, PAIRS, Root, Tally, Variable};
use mechanics::tensor::{Symmetric, Vector};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::Displacement;
use super::strain::{self, Geometry};
use crate::cases::{Case, draw};
use crate::features::{Aorta, Loading};
use crate::form;
use crate::physics::{self, Constants, Frame, square};
use crate::recipe::Law;

/// The step, in mean radii, of the differences that give the frame's derivatives.
const STEP: f64 = 1e-3;
/// Numbers that change from place to place: two spins, the state of rest, and two directions.
const VARYING: usize = 13;

pub struct Loss<'a> {
    form: &'a Displacement,
    cases: &'a [Case],
    thinnest_mm: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    /// Points of the grid.
    Data,
    Clamps,
    /// The lumen and the outer surface.
    Surfaces,
    Inside,
}

/// Places of one kind, with all that the loss needs there.
pub struct Points {
    pub inputs: Inputs,
    /// For each point: its place, and the frame's directions as changes of that.
    pub places: Vec<(Place, [[f64; 3]; 3])>,
    /// A row for each point. For data and clamps the target; else the unit of displacement, the
    /// [`Constants`], the numbers that vary, and inside the wall their slopes along each direction.
    pub givens: Vec<f32>,
}

impl Lesson for Loss<'_> {
    fn shards(&self) -> usize {
        self.form.recipe.shards()
    }

    fn enter(&self, tally: &mut Tally, random: &mut ChaCha8Rng) {
        for (site, total) in self.batch() {
            let (total, (terms, most)) = (total.div_ceil(self.shards()), site.terms());
            for count in form::pieces(if tally.wants(terms) { total } else { 0 }, most, tally.weights) {
                self.add(tally, site, self.draw(site, count, random), total);
            }
        }
    }
}

impl Site {
    /// The terms that it enters, and how many of its points fit the CPU's cache.
    fn terms(self) -> (&'static [usize], usize) {
        match self {
            Self::Data => (&[form::DISPLACEMENT], 1024),
            Self::Clamps => (&[form::CLAMPS], 1024),
            Self::Surfaces => (&[form::TRACTION], 256),
            Self::Inside => (&[form::EQUILIBRIUM, form::MATERIAL], 96),
        }
    }
}

impl<'a> Loss<'a> {
    pub fn new(form: &'a Displacement, cases: &'a [Case]) -> Self {
        Self {
            form,
            cases,
            thinnest_mm: cases.iter().map(|case| case.aorta.wall.thickness_mm).fold(f64::INFINITY, f64::min),
        }
    }

    /// The number of points of each kind in one step.
    pub fn batch(&self) -> [(Site, usize); 4] {
        let [data, inside] = [self.form.recipe.data_points, self.form.recipe.collocation_points].map(usize::from);
        [(Site::Data, data), (Site::Clamps, data.div_ceil(16)), (Site::Surfaces, inside / 2), (Site::Inside, inside)]
    }

    pub fn draw(&self, site: Site, count: usize, random: &mut impl Rng) -> Points {
        let streams = [1, 1, 4, 10][site as usize];
        let inputs = Inputs { local: vec![vec![]; streams], context: vec![], points: count };
        let mut points = Points { inputs, places: vec![], givens: vec![] };
        while points.places.len() < count {
            let (aorta, loading, field) = draw(self.cases, random);
            let (around, unit) = (random.random_range(0.0..TAU), self.form.unit(aorta, loading));
            let (place, directions) = match site {
                Site::Data => {
                    let point = random.random_range(0..grid::POINTS);
                    points.givens.extend(field[point][..3].iter().map(|u| u / (unit * aorta.radius_mm) as f32));
                    (grid::place(point), [[0.0; 3]; 3])
                }
                Site::Clamps => {
                    points.givens.extend([0.0; 3]);
                    (Place { around, along: random.random::<bool>().into(), through: random.random() }, [[0.0; 3]; 3])
                }
                // A wall has one thickness, so thin walls get more points.
                _ if random.random::<f64>() * aorta.wall.thickness_mm > self.thinnest_mm => continue,
                _ => {
                    // At a clamp's edge the stress is singular.
                    let far =
                        if random.random_bool(self.form.recipe.paper.junction_share) { zone::JUNCTION } else { 0.99 };
                    let through = if site == Site::Inside { random.random() } else { random.random::<bool>().into() };
                    let frame = Frame::at(aorta, Place { around, along: random.random_range(0.01..far), through });
                    points
                        .givens
                        .extend(self.givens(aorta, loading, &frame, site).into_iter().map(|value| value as f32));
                    (frame.place, frame.directions)
                }
            };
            points.inputs.context.extend(self.form.context(loading));
            self.form.position.push(place, &directions, &mut points.inputs.local);
            points.places.push((place, directions));
        }
        points
    }

    fn givens(&self, aorta: &Aorta, loading: &Loading, frame: &Frame, site: Site) -> Vec<f64> {
        let varying = |there: &Frame| {
            let vectors = [there.spins[0], there.spins[1], self.form.rest(aorta, loading, there.place.along)];
            [vectors.as_flattened(), frame.directions_of(there).as_flattened()].concat()
        };
        let constants = self.form.constants(aorta, loading, frame.place);
        let mut numbers = [&[self.form.unit(aorta, loading)][..], &constants, &varying(frame)].concat();
        for direction in (0..3).filter(|_| site == Site::Inside) {
            let [ahead, behind] = [STEP, -STEP].map(|step| varying(&Frame::at(aorta, frame.moved(direction, step))));
            numbers.extend(ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / (2.0 * STEP)));
        }
        numbers
    }

    /// `total` is the number of such points in the batch.
    pub fn add(&self, tally: &mut Tally, site: Site, Points { inputs, givens, .. }: Points, total: usize) {
        let (law, term) = (self.form.recipe.paper.law, site.terms().0[0]);
        tally.add(&self.form.network, inputs, total, |tape, outputs| {
            let givens = tape.givens(&givens);
            match site {
                Site::Data | Site::Clamps => {
                    vec![(term, square(&from_fn::<Variable, 3, _>(|axis| outputs[0][axis] - givens[axis])))]
                }
                Site::Surfaces => {
                    let state = State::<_, 0>::new(law, outputs, &givens);
                    vec![(term, square(&physics::traction(&state.f, &state.stress.map(|s| s.value), state.pressure)))]
                }
                Site::Inside => {
                    let state = State::<_, 3>::new(law, outputs, &givens);
                    vec![(term, square(&state.divergence())), (form::MATERIAL, state.swelling * state.swelling)]
                }
            }
        });
    }
}

/// The wall at a point, with the stress's slopes along N of the frame's directions.
struct State<T, const N: usize> {
    spins: [Vector<T>; 2],
    /// The identity, for small strains.
    f: [Vector<T>; 3],
    stress: Symmetric<Dual<T, N>>,
    swelling: T,
    pressure: T,
}

impl<T: Root, const N: usize> State<T, N> {
    /// The network's streams follow straight lines in the wall's coordinates, from which the frame's
    /// own directions turn away; the last four of the numbers that vary say how.
    fn new(law: Law, outputs: &[Vec<T>], givens: &[T]) -> Self {
        let (unit, constants, varying) = (givens[0], Constants::of(&givens[1..]), &givens[1 + Constants::<T>::COUNT..]);
        let given = |index: usize| Dual {
            value: varying[index],
            slopes: from_fn(|along| varying[VARYING * (1 + along) + index]),
        };
        let vector = |value: usize, slope: &dyn Fn(usize) -> usize| -> Vector<Dual<T, N>> {
            from_fn(|axis| Dual {
                value: outputs[value][axis] * unit,
                slopes: from_fn(|along| outputs[slope(along)][axis] * unit),
            })
        };
        let second =
            |i: usize, j: usize| 4 + PAIRS.iter().position(|&pair| pair == (i.min(j), i.max(j))).expect("it is a pair");
        let (u, lines) =
            (vector(0, &|along| 1 + along), [0, 1, 2].map(|line| vector(1 + line, &|along| second(line, along))));
        let within = |direction: usize| {
            from_fn(|axis| given(9 + 2 * direction) * lines[0][axis] + given(10 + 2 * direction) * lines[1][axis])
        };
        let [hoop_spin, axial_spin, rest] = from_fn(|row| from_fn(|index| given(3 * row + index)));
        let (geometry, slopes) = (Geometry { spins: [hoop_spin, axial_spin], rest }, [within(0), within(1), lines[2]]);
        let (stress, swelling) = strain::stress(law, &geometry, &constants, u, slopes);

        let values = |vector: Vector<Dual<T, N>>| vector.map(|entry| entry.value);
        let spins = geometry.spins.map(values);
        let f = match law {
            Law::Hgo => physics::deformation(&spins, &values(u), &slopes.map(values)),
            Law::Linear => mechanics::tensor::IDENTITY.map(|row| row.map(|entry| unit.constant(entry))),
        };
        Self { spins, f, stress, swelling, pressure: constants.pressure }
    }
}

impl<T: Root> State<T, 3> {
    /// Div P, which is J div σ.
    fn divergence(&self) -> Vector<T> {
        let slopes = [0, 1, 2].map(|along| self.stress.map(|s| s.slopes[along]));
        physics::divergence(&self.spins, &self.f, &self.stress.map(|s| s.value), &slopes)
    }
}

#[cfg(test)]
mod tests {
    use glam::{DMat3, DVec3};
    use learning::Layout;
    use mechanics::tensor::full;
    use rand::SeedableRng;

    use super::*;
    use crate::cases::tests::{aneurysm, case};
    use crate::{Method, Recipe};

    /// The reference takes the network's plain values alone, and differences of them in x, y and z.
    #[test]
    fn stress_and_its_divergence_match_finite_differences_in_space() {
        let paper = crate::recipe::Paper { fourier_scale: 0.5, ..Default::default() };
        let recipe = Recipe { method: Method::Displacement, width: 12, depth: 6, paper, ..Recipe::default() };
        let (mut layout, mut random, cases) = (Layout::default(), ChaCha8Rng::seed_from_u64(3), [case(aneurysm())]);
        let form = Displacement::new(&recipe, &mut layout);
        let (aorta, loading, loss) = (&cases[0].aorta, &cases[0].loadings[0], Loss::new(&form, &cases));
        let values: Vec<f32> = (0..layout.count()).map(|_| random.random_range(-0.35..0.35)).collect();
        let (weights, radius) = (layout.load(&values, &learning::cpu()), aorta.radius_mm);

        // A smooth displacement that has the network's jet at one place, and can be had in double precision.
        for _ in 0..4 {
            let Points { inputs, places, givens } = loss.draw(Site::Inside, 1, &mut random);
            let (place, directions) = places[0];
            let jet: Vec<f64> = form.network.predict(&weights, inputs).into_iter().map(f64::from).collect();
            let to_lines = DMat3::from_cols_array_2d(&directions).inverse();
            let offset = |at: Place| {
                to_lines * DVec3::new(at.around - place.around, at.along - place.along, at.through - place.through)
            };
            let taylor = |a: DVec3, axis: usize| {
                let bends = PAIRS
                    .iter()
                    .enumerate()
                    .map(|(pair, &(i, j))| jet[12 + 3 * pair + axis] * a[i] * a[j] / if i == j { 2.0 } else { 1.0 });
                jet[axis] + (0..3).map(|line| jet[3 + 3 * line + axis] * a[line]).sum::<f64>() + bends.sum::<f64>()
            };
            for line in 0..3 {
                let moved = Frame::at(aorta, place).moved(line, 0.05);
                let mut inputs = Inputs { local: vec![vec![]], context: form.context(loading).to_vec(), points: 1 };
                form.position.push(moved, &directions, &mut inputs.local);
                let (exact, a) = (f64::from(form.network.predict(&weights, inputs)[0]), offset(moved));
                let bend = (taylor(a, 0) - jet[0] - jet[3 + 3 * line] * 0.05).abs();
                assert!((exact - taylor(a, 0)).abs() < 0.2 * bend + 2e-6, "the jet is not the network's");
            }

            let u = |x: DVec3| {
                let at = aorta.wall.locate(x * radius, place);
                aorta.wall.frame(at) * DVec3::from_array(from_fn(|axis| 0.1 * taylor(offset(at), axis)))
            };
            let piola = |x: DVec3| {
                let at = aorta.wall.locate(x * radius, place);
                let [a, b, c] = DVec3::AXES.map(|axis| axis + (u(x + 1e-5 * axis) - u(x - 1e-5 * axis)) / 2e-5);
                let (f, frame) = (DMat3::from_cols(a, b, c), aorta.wall.frame(at));
                let elastic = f * frame * DMat3::from_diagonal(aorta.prestretch(at.along).into());
                let stress = aorta.tissue.law.stress(&elastic.transpose().to_cols_array_2d(), &aorta.tissue.fibres());
                DMat3::from_cols_array_2d(&full(&stress))
                    * f.inverse().transpose()
                    * (f.determinant() / loading.stress_kpa)
            };
            let x = aorta.wall.point(place) / radius;
            let slope = |axis: DVec3| (piola(x + 3e-4 * axis) - piola(x - 3e-4 * axis)) * axis / 6e-4;
            let wanted = aorta.wall.frame(place).transpose() * DVec3::AXES.map(slope).iter().sum::<DVec3>();

            let outputs: Vec<Vec<f64>> = jet.chunks(3).map(<[f64]>::to_vec).collect();
            let state =
                State::<f64, 3>::new(Law::Hgo, &outputs, &givens.into_iter().map(f64::from).collect::<Vec<_>>());
            let found = DVec3::from_array(state.divergence());
            assert!(
                wanted.length() > 0.5 && found.distance(wanted) < 0.01 * wanted.length(),
                "{found} against {wanted}"
            );
        }
    }
}
