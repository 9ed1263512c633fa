//! The equations of the wall, in its hoop, axial and radial frame.
//!
//! Displacement and stress are both unknowns. Stress taken from displacement alone would magnify
//! the network's error by the bulk modulus and the fibres' exponential; here the law ties the two
//! together, and equilibrium needs only first derivatives.

use mechanics::tensor::{
    Matrix, Symmetric, Vector, apply, cofactor, cross, deviator, dot, full, shifted, trace, transpose,
};
use mechanics::{Hgo, Real};

/// A point of the wall. Stresses and moduli share one unit, and so do lengths.
pub struct Point<T> {
    /// How fast the frame turns along the hoop and the axial direction, as vectors in the frame.
    pub spins: [Vector<T>; 2],
    /// The diagonal of F₀.
    pub prestretch: Vector<T>,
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
    /// (σ + p I) cof(F) N, which vanishes on the lumen and, with p = 0, on the outer surface.
    pub traction: Vector<T>,
    /// dev σ − dev σ_HGO(F F₀)
    pub law: Symmetric<T>,
    /// det(F F₀) − 1 − tr σ / 3K
    pub volume: T,
}

pub fn residuals<T: Real>(point: &Point<T>, jet: &Jet<T>) -> Residuals<T> {
    let [(u, stress), slopes @ ..] = jet.map(|[a, b, c, stress @ ..]| ([a, b, c], stress));
    let plus = |a: Vector<T>, b: Vector<T>| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    // A vector's derivative is that of its components plus ω × v. The frame is the same through the wall.
    let mut f = transpose(&[
        plus(slopes[0].0, cross(&point.spins[0], &u)),
        plus(slopes[1].0, cross(&point.spins[1], &u)),
        slopes[2].0,
    ]);
    (0..3).for_each(|i| f[i][i] = f[i][i] + 1.0);
    let (sigma, areas) = (full(&stress), transpose(&cofactor(&f)));
    let j = dot(&areas[0], &[f[0][0], f[1][0], f[2][0]]);

    // J div σ = Σₘ (∂ₘσ) cof(F) eₘ, where ∂ₘσ a = σ′a + ω × (σ a) − σ (ω × a).
    let mut divergence = apply(&full(&slopes[2].1), &areas[2]);
    for ((spin, area), (_, slope)) in point.spins.iter().zip(&areas).zip(&slopes) {
        let turned = plus(cross(spin, &apply(&sigma, area)), apply(&sigma, &cross(area, spin)));
        divergence = plus(divergence, plus(apply(&full(slope), area), turned));
    }

    let [a, b, c] = point.prestretch;
    let elastic: Matrix<T> = f.map(|row| [row[0] * a, row[1] * b, row[2] * c]);
    let (own, by_law) = (deviator(&stress), point.law.deviatoric_stress(&elastic, &point.fibres));
    Residuals {
        equilibrium: divergence.map(|force| force / j),
        traction: apply(&full(&shifted(&stress, point.pressure)), &areas[2]),
        law: std::array::from_fn(|index| own[index] - by_law[index]),
        volume: j * a * b * c + -1.0 - trace(&stress) / (point.law.bulk * 3.0),
    }
}

#[cfg(test)]
mod tests {
    use mechanics::Volumetric;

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
        let point = Point {
            spins: [[0.0, 1.0 / big_r, 0.0], [0.0; 3]],
            prestretch: [1.0; 3],
            law,
            fibres: [[1.0, 0.0, 0.0]; 2],
            pressure: -tube(big_r)[5],
        };
        let mut jet = [
            tube(big_r),
            [0.0; 9],
            [0.0; 9],
            std::array::from_fn(|index| (tube(big_r + 1e-5)[index] - tube(big_r - 1e-5)[index]) / 2e-5),
        ];
        spoil(&mut jet);
        let Residuals { equilibrium, traction, law, volume } = residuals(&point, &jet);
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
