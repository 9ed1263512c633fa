//! Hyperelastic laws: Cauchy stress and the spatial elasticity tensor.

use crate::Real;
use crate::tensor::{
    Matrix, Symmetric, Vector, add_scaled, apply, determinant, deviator, dot, dyad, gram, scale, scaled, shifted, trace,
};

/// The spatial elasticity tensor, in the order of [`Symmetric`], for engineering shear strains.
pub type Elasticity<T> = [[T; 6]; 6];

/// The Holzapfel-Gasser-Ogden law with two dispersed fibre families:
///
/// Ψ = μ/2 (Ī₁ − 3) + Σᵢ k₁/(2k₂) [exp(k₂ ⟨Ēᵢ⟩²) − 1] + U(J),
/// where Ēᵢ = κ Ī₁ + (1 − 3κ) Ī₄ᵢ − 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hgo<T> {
    pub mu: T,
    pub k1: T,
    pub k2: T,
    pub kappa: T,
    pub bulk: T,
    pub volumetric: Volumetric,
}

/// The energy U(J) of a change in volume, for a bulk modulus K.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volumetric {
    /// K/2 (J − 1)²
    Quadratic,
    /// K/2 (ln J)²
    Logarithmic,
    /// K/4 (J² − 1 − 2 ln J)
    Mixed,
}

/// The terms that stress and tangent share.
struct Isochoric<T> {
    volume: T,
    /// The Kirchhoff stress before its deviator is taken.
    stress: Symmetric<T>,
    /// For each family, its structure tensor h and the modulus of dev h ⊗ dev h.
    fibres: [(Symmetric<T>, T); 2],
}

impl<T: Real> Hgo<T> {
    /// Cauchy stress at the deformation `f`, for unit fibre directions before it.
    #[inline(always)]
    pub fn stress(&self, f: &Matrix<T>, fibres: &[Vector<T>; 2]) -> Symmetric<T> {
        let Isochoric { volume: j, stress, .. } = self.isochoric(f, fibres);
        shifted(&scaled(&deviator(&stress), j.constant(1.0) / j), self.volume_response(j).0)
    }

    /// The deviator of [`Self::stress`], which the bulk modulus does not enter.
    pub fn deviatoric_stress(&self, f: &Matrix<T>, fibres: &[Vector<T>; 2]) -> Symmetric<T> {
        let Isochoric { volume: j, stress, .. } = self.isochoric(f, fibres);
        scaled(&deviator(&stress), j.constant(1.0) / j)
    }

    /// c += [⅔ tr s (𝕀 − ⅓ I⊗I) − ⅔ (s'⊗I + I⊗s') + Σ γ h'⊗h'] / J + (p + J U'') I⊗I − 2p 𝕀,
    /// where a prime marks a deviator.
    #[inline(always)]
    pub(crate) fn add_tangent(&self, f: &Matrix<T>, fibres: &[Vector<T>; 2], c: &mut Elasticity<T>) {
        let Isochoric { volume: j, stress, fibres } = self.isochoric(f, fibres);
        let per_j = j.constant(1.0) / j;
        let (p, stiffness) = self.volume_response(j);
        let shear = trace(&stress) * per_j * (1.0 / 3.0);
        add_isotropic(c, p + j * stiffness - shear * (2.0 / 3.0), shear - p);
        let s = scaled(&deviator(&stress), per_j * (-2.0 / 3.0));
        for (row, &entry) in c.iter_mut().zip(&s) {
            for c in &mut row[..3] {
                *c = *c + entry;
            }
        }
        for row in &mut c[..3] {
            add_scaled(row, &s, j.constant(1.0));
        }
        for (structure, modulus) in &fibres {
            let h = deviator(structure);
            for (row, &entry) in c.iter_mut().zip(&h) {
                add_scaled(row, &h, entry * *modulus * per_j);
            }
        }
    }

    #[inline(always)]
    fn isochoric(&self, f: &Matrix<T>, fibres: &[Vector<T>; 2]) -> Isochoric<T> {
        let j = determinant(f);
        let root = j.inverse_cbrt();
        let b = scaled(&gram(f), root * root);
        let aligned = self.kappa * -3.0 + 1.0;
        let mut stress = scaled(&b, self.mu);
        let mut families = [(b, j); 2];
        for (family, direction) in families.iter_mut().zip(fibres) {
            let a = scale(&apply(f, direction), root);
            let strain = self.kappa * trace(&b) + aligned * dot(&a, &a) + -1.0;
            let e = strain.positive();
            let exponent = self.k2 * e * e;
            let modulus = self.k1 * exponent.exp() * 2.0;
            let mut h = scaled(&b, self.kappa);
            add_scaled(&mut h, &dyad(&a), aligned);
            add_scaled(&mut stress, &h, modulus * e);
            *family = (h, modulus * (exponent * 4.0 + 2.0) * strain.step());
        }
        Isochoric { volume: j, stress, fibres: families }
    }

    /// U'(J) and U''(J).
    #[inline(always)]
    fn volume_response(&self, j: T) -> (T, T) {
        let k = self.bulk;
        match self.volumetric {
            Volumetric::Quadratic => (k * (j + -1.0), k),
            Volumetric::Logarithmic => {
                let log = j.ln();
                (k * log / j, k * (-log + 1.0) / (j * j))
            }
            Volumetric::Mixed => ((k * j - k / j) * 0.5, (k + k / (j * j)) * 0.5),
        }
    }
}

impl Hgo<f64> {
    /// The same law with each parameter converted.
    #[inline(always)]
    pub fn like<T: Real>(&self, shape: T) -> Hgo<T> {
        Hgo {
            mu: shape.constant(self.mu),
            k1: shape.constant(self.k1),
            k2: shape.constant(self.k2),
            kappa: shape.constant(self.kappa),
            bulk: shape.constant(self.bulk),
            volumetric: self.volumetric,
        }
    }
}

/// The compressible neo-Hookean law, σ = [μ (b − I) + λ ln J I] / J.
#[derive(Clone, Copy, Debug)]
pub struct NeoHookean {
    lambda: f64,
    mu: f64,
}

impl NeoHookean {
    pub fn new(young: f64, poisson: f64) -> Self {
        Self { lambda: young * poisson / ((1.0 + poisson) * (1.0 - 2.0 * poisson)), mu: young / (2.0 + 2.0 * poisson) }
    }

    #[inline(always)]
    pub fn stress<T: Real>(&self, f: &Matrix<T>) -> Symmetric<T> {
        let j = determinant(f);
        let kirchhoff = shifted(&scaled(&gram(f), j.constant(self.mu)), -self.shear(j));
        scaled(&kirchhoff, j.constant(1.0) / j)
    }

    #[inline(always)]
    pub fn add_tangent<T: Real>(&self, f: &Matrix<T>, c: &mut Elasticity<T>) {
        let j = determinant(f);
        add_isotropic(c, j.constant(self.lambda) / j, self.shear(j) / j);
    }

    /// μ − λ ln J
    #[inline(always)]
    fn shear<T: Real>(&self, j: T) -> T {
        if self.lambda == 0.0 { j.constant(self.mu) } else { j.ln() * -self.lambda + self.mu }
    }
}

/// c += λ I⊗I + 2μ 𝕀
#[inline(always)]
fn add_isotropic<T: Real>(c: &mut Elasticity<T>, lambda: T, mu: T) {
    for i in 0..3 {
        for entry in &mut c[i][..3] {
            *entry = *entry + lambda;
        }
        c[i][i] = c[i][i] + mu * 2.0;
        c[i + 3][i + 3] = c[i + 3][i + 3] + mu;
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::tensor::{IDENTITY, full, product, transpose};

    /// Equation 2 of the aorta paper, written without the code under test.
    fn energy(law: &Hgo<f64>, f: &Matrix<f64>, fibres: &[Vector<f64>; 2]) -> f64 {
        let j = determinant(f);
        let i1 = f.as_flattened().iter().map(|x| x * x).sum::<f64>() * j.powf(-2.0 / 3.0);
        let family = |direction: &Vector<f64>| {
            let a = apply(f, direction);
            let e = (law.kappa * i1 + (1.0 - 3.0 * law.kappa) * dot(&a, &a) * j.powf(-2.0 / 3.0) - 1.0).max(0.0);
            law.k1 / (2.0 * law.k2) * (law.k2 * e * e).exp_m1()
        };
        let volume = match law.volumetric {
            Volumetric::Quadratic => (j - 1.0).powi(2) / 2.0,
            Volumetric::Logarithmic => j.ln().powi(2) / 2.0,
            Volumetric::Mixed => (j * j - 1.0 - 2.0 * j.ln()) / 4.0,
        };
        law.mu / 2.0 * (i1 - 3.0) + fibres.iter().map(family).sum::<f64>() + law.bulk * volume
    }

    #[test]
    fn hgo_stress_is_the_derivative_of_its_energy() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        let fibres = [[0.8, 0.6, 0.0], [0.8, -0.6, 0.0]];
        for volumetric in [Volumetric::Quadratic, Volumetric::Logarithmic, Volumetric::Mixed].repeat(50) {
            let kappa = random.random_range(0.0..1.0 / 3.0);
            let law = Hgo { mu: 0.05, k1: 0.02, k2: 3.0, kappa, bulk: 1.0, volumetric };
            let f = IDENTITY.map(|row| row.map(|x| x + random.random_range(-0.2..0.2)));
            let piola: Matrix<f64> = std::array::from_fn(|i| {
                std::array::from_fn(|k| {
                    let at = |h: f64| {
                        let mut moved = f;
                        moved[i][k] += h;
                        energy(&law, &moved, &fibres)
                    };
                    (at(1e-6) - at(-1e-6)) / 2e-6 / determinant(&f)
                })
            });
            let expected = product(&piola, &transpose(&f));
            for (a, b) in full(&law.stress(&f, &fibres)).as_flattened().iter().zip(expected.as_flattened()) {
                assert!((a - b).abs() < 1e-7 * (1.0 + b.abs()), "{a} against {b} for {law:?}");
            }
        }
    }
}
