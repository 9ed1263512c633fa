//! From displacement and its derivatives to stress, in the wall's frame.

use std::array::from_fn;

use learning::{Dual, Root};
use mechanics::Hgo;
use mechanics::tensor::{Symmetric, Vector, determinant, shifted, trace};

use crate::physics::{Constants, deformation, prestretched};
use crate::recipe::Law;

pub struct Geometry<T> {
    pub spins: [Vector<T>; 2],
    /// The stretches of the given shape or, for the linear law, its stresses.
    pub rest: Vector<T>,
}

/// Cauchy stress, and the change in volume. `slopes` are the derivatives of `u`'s components along the frame's directions.
pub fn stress<T: Root, const N: usize>(
    law: Law,
    geometry: &Geometry<Dual<T, N>>,
    constants: &Constants<T>,
    u: Vector<Dual<T, N>>,
    slopes: [Vector<Dual<T, N>>; 3],
) -> (Symmetric<Dual<T, N>>, T) {
    let (f, Hgo { mu, k1, k2, kappa, bulk, volumetric }) = (deformation(&geometry.spins, &u, &slopes), constants.law);
    let [mu, k1, k2, kappa, bulk] = [mu, k1, k2, kappa, bulk].map(Dual::level);
    if law == Law::Hgo {
        let (elastic, fibres) = (prestretched(&f, geometry.rest), constants.fibres.map(|fibre| fibre.map(Dual::level)));
        let volume = determinant(&elastic.map(|row| row.map(|entry| entry.value)));
        return (Hgo { mu, k1, k2, kappa, bulk, volumetric }.stress(&elastic, &fibres), volume + -1.0);
    }
    // σ = σ₀ + 2 μ dev ε + K tr ε I
    let twice_strain = learning::PAIRS.map(|(i, j)| f[i][j] + f[j][i] + if i == j { -2.0 } else { 0.0 });
    let swelling = trace(&twice_strain) * 0.5;
    let stress = shifted(&twice_strain.map(|strain| strain * mu), swelling * (bulk + mu * (-2.0 / 3.0)));
    (from_fn(|index| if index < 3 { stress[index] + geometry.rest[index] } else { stress[index] }), swelling.value)
}
