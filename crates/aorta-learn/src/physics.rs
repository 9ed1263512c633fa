//! The equations of the wall, in its hoop, axial and radial frame. Lengths are in a case's mean
//! radius, and stresses and moduli in its Laplace stress.

use aorta::{KPA_PER_MMHG, Place};
use glam::{DMat2, DMat3, DVec2};
use mechanics::tensor::{
    Matrix, Symmetric, Vector, apply, cofactor, cross, determinant, deviator, full, shifted, trace, transpose,
};
use mechanics::{Hgo, Real, Volumetric};

use crate::features::{Aorta, Loading};

/// The step of the differences that give the frame's spins.
const STEP: f64 = 1e-6;

/// The frame at a place of a wall.
pub struct Frame {
    pub place: Place,
    /// Its directions, as changes of (around, along, through).
    pub directions: [[f64; 3]; 3],
    /// How fast it turns along the hoop and the axial direction, as vectors in itself.
    pub spins: [Vector<f64>; 2],
}

/// What is the same all around a point.
pub struct Constants<T> {
    pub law: Hgo<T>,
    pub fibres: [Vector<T>; 2],
    /// On the surface that it lies on, if any.
    pub pressure: T,
}

/// Three components of displacement and six of stress, then their derivatives along each of the
/// frame's directions.
pub type Jet<T> = [[T; 9]; 4];

pub struct Residuals<T> {
    /// div σ, in the deformed body.
    pub equilibrium: Vector<T>,
    pub traction: Vector<T>,
    /// dev σ − dev σ_HGO(F F₀)
    pub law: Symmetric<T>,
    /// det(F F₀) − 1 − tr σ / 3K
    pub volume: T,
}

impl Frame {
    pub fn at(aorta: &Aorta, place: Place) -> Self {
        let (wall, axes) = (&aorta.wall, aorta.wall.frame(place));
        let directions = (wall.jacobian(place).inverse() * axes * aorta.radius_mm).to_cols_array_2d();
        let mut frame = Self { place, directions, spins: [[0.0; 3]; 2] };
        frame.spins = [0, 1].map(|direction| {
            let turn: DMat3 = axes.transpose() * wall.frame(frame.moved(direction, STEP)) / STEP;
            [turn.y_axis.z, turn.z_axis.x, turn.x_axis.y]
        });
        frame
    }

    pub fn moved(&self, direction: usize, by: f64) -> Place {
        let (Place { around, along, through }, [a, b, c]) = (self.place, self.directions[direction]);
        Place { around: around + by * a, along: along + by * b, through: through + by * c }
    }

    /// The hoop and axial directions of a frame nearby, in terms of its own.
    pub fn directions_of(&self, other: &Self) -> [[f64; 2]; 2] {
        let within =
            |[hoop, axial, _]: [[f64; 3]; 3]| DMat2::from_cols(DVec2::from_slice(&hoop), DVec2::from_slice(&axial));
        (within(self.directions).inverse() * within(other.directions)).to_cols_array_2d()
    }
}

impl Constants<f64> {
    pub fn numbers(aorta: &Aorta, loading: &Loading, place: Place) -> [f64; Self::COUNT] {
        let (law, unit, [hoop, axial, _]) = (&aorta.tissue.law, loading.stress_kpa, aorta.tissue.fibres()[0]);
        let pressure = if place.through == 0.0 { loading.pressure_mmhg * KPA_PER_MMHG / unit } else { 0.0 };
        [law.mu / unit, law.k1 / unit, law.k2, law.kappa, law.bulk / unit, hoop, axial, pressure]
    }
}

impl<T: Real> Constants<T> {
    pub const COUNT: usize = 8;

    /// From [`Constants::numbers`], at the start of `numbers`.
    pub fn of(numbers: &[T]) -> Self {
        let [mu, k1, k2, kappa, bulk, hoop, axial, pressure] = std::array::from_fn(|index| numbers[index]);
        let (law, zero) = (Hgo { mu, k1, k2, kappa, bulk, volumetric: Volumetric::Quadratic }, mu.constant(0.0));
        Self { law, fibres: [[hoop, axial, zero], [hoop, -axial, zero]], pressure }
    }
}

/// `prestretch` is the diagonal of F₀.
pub fn residuals<T: Real>(
    spins: &[Vector<T>; 2],
    prestretch: Vector<T>,
    constants: &Constants<T>,
    jet: &Jet<T>,
) -> Residuals<T> {
    let [(u, stress), slopes @ ..] = jet.map(|[a, b, c, stress @ ..]| ([a, b, c], stress));
    let f = deformation(spins, &u, &slopes.map(|(u, _)| u));
    let (elastic, per_volume) = (prestretched(&f, prestretch), u[0].constant(1.0) / determinant(&f));
    let (own, by_law) = (deviator(&stress), constants.law.deviatoric_stress(&elastic, &constants.fibres));
    Residuals {
        equilibrium: divergence(spins, &f, &stress, &slopes.map(|(_, stress)| stress)).map(|force| force * per_volume),
        traction: traction(&f, &stress, constants.pressure),
        law: std::array::from_fn(|index| own[index] - by_law[index]),
        volume: determinant(&elastic) + -1.0 - trace(&stress) / (constants.law.bulk * 3.0),
    }
}

/// F = I + Grad u. A vector's derivative is that of its components plus ω × v, and the frame is the
/// same through the wall.
pub fn deformation<T: Real>(spins: &[Vector<T>; 2], u: &Vector<T>, slopes: &[Vector<T>; 3]) -> Matrix<T> {
    let mut f = transpose(&[plus(slopes[0], cross(&spins[0], u)), plus(slopes[1], cross(&spins[1], u)), slopes[2]]);
    (0..3).for_each(|i| f[i][i] = f[i][i] + 1.0);
    f
}

/// F F₀
pub fn prestretched<T: Real>(f: &Matrix<T>, [a, b, c]: Vector<T>) -> Matrix<T> {
    f.map(|row| [row[0] * a, row[1] * b, row[2] * c])
}

/// J div σ = Σₘ (∂ₘσ) cof(F) eₘ, where ∂ₘσ a = σ′a + ω × (σ a) − σ (ω × a).
pub fn divergence<T: Real>(
    spins: &[Vector<T>; 2],
    f: &Matrix<T>,
    stress: &Symmetric<T>,
    slopes: &[Symmetric<T>; 3],
) -> Vector<T> {
    let (sigma, areas) = (full(stress), transpose(&cofactor(f)));
    let mut sum = apply(&full(&slopes[2]), &areas[2]);
    for ((spin, area), slope) in spins.iter().zip(&areas).zip(slopes) {
        let turned = plus(cross(spin, &apply(&sigma, area)), apply(&sigma, &cross(area, spin)));
        sum = plus(sum, plus(apply(&full(slope), area), turned));
    }
    sum
}

/// (σ + p I) cof(F) N, which vanishes on the lumen and, with p = 0, on the outer surface.
pub fn traction<T: Real>(f: &Matrix<T>, stress: &Symmetric<T>, pressure: T) -> Vector<T> {
    let [hoop, axial, _] = transpose(f);
    apply(&full(&shifted(stress, pressure)), &cross(&hoop, &axial))
}

/// The sum of the squares of one or more numbers.
pub fn square<T: Real>(values: &[T]) -> T {
    values[1..].iter().fold(values[0] * values[0], |sum, &value| value.times_plus(value, sum))
}

fn plus<T: Real>(a: Vector<T>, b: Vector<T>) -> Vector<T> {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An incompressible neo-Hookean tube, inflated at fixed length, at the radius `big_r` of its
    /// unloaded shape: the closed-form solution, and the pressure on that radius.
    fn tube(big_r: f64) -> [f64; 9] {
        let (mu, swelling, outer) = (50.0, 60.0, 12.0);
        let stretch = |big_r: f64| (big_r * big_r + swelling).sqrt() / big_r;
        let primitive = |stretch: f64| mu * (stretch.ln() - 0.5 / stretch.powi(2));
        let (lambda, radial) = (stretch(big_r), primitive(stretch(outer)) - primitive(stretch(big_r)));
        [
            0.0,
            0.0,
            big_r * (lambda - 1.0),
            radial + mu * (lambda.powi(2) - lambda.powi(-2)),
            radial + mu * (1.0 - lambda.powi(-2)),
            radial,
            0.0,
            0.0,
            0.0,
        ]
    }

    fn largest_residuals(big_r: f64, spoil: impl Fn(&mut Jet<f64>)) -> [f64; 4] {
        let law = Hgo { mu: 50.0, k1: 0.0, k2: 1.0, kappa: 0.2, bulk: 1e12, volumetric: Volumetric::Quadratic };
        // Along the hoop, the radial direction turns towards the hoop: about the axial one.
        let spins = [[0.0, 1.0 / big_r, 0.0], [0.0; 3]];
        let constants = Constants { law, fibres: [[1.0, 0.0, 0.0]; 2], pressure: -tube(big_r)[5] };
        let mut jet = [
            tube(big_r),
            [0.0; 9],
            [0.0; 9],
            std::array::from_fn(|index| (tube(big_r + 1e-5)[index] - tube(big_r - 1e-5)[index]) / 2e-5),
        ];
        spoil(&mut jet);
        let Residuals { equilibrium, traction, law, volume } = residuals(&spins, [1.0; 3], &constants, &jet);
        [&equilibrium[..], &traction, &law, &[volume]]
            .map(|values| values.iter().fold(0.0, |most, value| value.abs().max(most)))
    }

    #[test]
    fn the_exact_tube_has_no_residual_and_a_wrong_one_does() {
        for big_r in [10.0, 11.0, 12.0] {
            assert!(
                largest_residuals(big_r, |_| ()).iter().all(|&residual| residual < 1e-6),
                "{:?}",
                largest_residuals(big_r, |_| ())
            );
        }
        let [equilibrium, traction, law, _] = largest_residuals(10.0, |jet| jet[0][5] += 1.0);
        assert!(equilibrium > 0.01 && traction > 0.1 && law > 0.1);
        assert!(largest_residuals(10.0, |jet| jet[0][2] += 0.1)[3] > 1e-3);
    }
}
