//! What the network is told. All of it is free of dimensions, of order one, and taken from the
//! wall itself and not from the generator's parameters, so an imported wall is described alike.

use std::array::from_fn;
use std::sync::OnceLock;

use anyhow::Result;
use aorta::{Place, Tissue, Wall, grid, harmonics};
use stage::Artifacts;

/// Slenderness, length, and the bend of each half.
pub const SIZES: usize = 4;
/// Up to degree 4, without the mean radius.
pub const HARMONICS: usize = 24;
/// The last of these is the pressure.
const MATERIAL: usize = 9;
pub const LOCAL: usize = 16;
/// A case's description starts with its sizes, its low harmonics and its material,
pub const BRIEF: usize = SIZES + HARMONICS + MATERIAL;
/// and goes on with the other harmonics, and last the mean radius.
pub const DESCRIPTION: usize = SIZES + MATERIAL + harmonics::COUNT;
/// Spans between the stations at which the prestretch is worked out.
const STATIONS: usize = 64;

/// A wall with its tissue.
pub struct Aorta {
    pub wall: Wall,
    pub tissue: Tissue,
    pub radius_mm: f64,
    pub length_mm: f64,
    /// The sizes, then the harmonics.
    pub shape: [f32; SIZES + harmonics::COUNT],
    /// For each column of the grid.
    pub columns: Vec<[f32; LOCAL]>,
    prestretches: OnceLock<Vec<[f64; 3]>>,
}

/// One case under one pressure.
pub struct Loading {
    pub pressure_mmhg: f64,
    /// Laplace's hoop stress at the mean radius: the network's unit of stress.
    pub stress_kpa: f64,
    /// Its unit of displacement: about how far such a tube would swell.
    pub displacement_mm: f64,
    /// The shear modulus of a linear tube that would swell as far.
    pub shear_kpa: f64,
    pub description: [f32; DESCRIPTION],
}

impl Aorta {
    pub fn new(wall: Wall, tissue: Tissue) -> Self {
        let harmonics = harmonics::encode(&wall).coefficients;
        Self::with_harmonics(wall, tissue, &harmonics)
    }

    /// From the outputs of a task that wrote its wall and tissue.
    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        Ok(Self::new(Wall::read(outputs)?, Tissue::read(outputs)?))
    }

    pub fn with_harmonics(wall: Wall, tissue: Tissue, harmonics: &[f64]) -> Self {
        let (radius_mm, length_mm) = (wall.mean_radius(), wall.length());
        let heading = |along: f64| wall.centre(along + 0.05) - wall.centre(along - 0.05);
        let turn = |from: f64, to: f64| 5.0 * (heading(from).angle_between(heading(to)) - 0.5);
        let sizes = [
            2.0 * (radius_mm / wall.thickness_mm / 12.0).ln(),
            2.0 * (length_mm / radius_mm / 3.7).ln(),
            turn(0.05, 0.5),
            turn(0.5, 0.95),
        ];
        let higher = harmonics[1..].iter().map(|harmonic| 6.0 * harmonic / harmonics[0]);
        let all: Vec<f64> = sizes.into_iter().chain(higher).chain([3.0 * (radius_mm / 23.0).ln()]).collect();
        let (shape, prestretches) = (from_fn(|index| all[index] as f32), OnceLock::new());
        let mut aorta = Self { wall, tissue, radius_mm, length_mm, shape, columns: vec![], prestretches };
        let local = |column: usize| aorta.local(grid::place(column * grid::THROUGH)).map(|value| value as f32);
        aorta.columns = (0..grid::COLUMNS).map(local).collect();
        aorta
    }

    /// The same wall of another tissue.
    pub fn of_tissue(self, tissue: Tissue) -> Self {
        Self { tissue, prestretches: OnceLock::new(), ..self }
    }

    /// The stretches of the given shape, linear between stations.
    pub fn prestretch(&self, along: f64) -> [f64; 3] {
        let station = |index: usize| self.tissue.prestretch(&self.wall, index as f64 / STATIONS as f64);
        let (all, place) =
            (self.prestretches.get_or_init(|| (0..=STATIONS).map(station).collect()), along * STATIONS as f64);
        let first = (place as usize).min(STATIONS - 1);
        from_fn(|axis| all[first][axis] + (place - first as f64) * (all[first + 1][axis] - all[first][axis]))
    }

    /// Smooth in `around` and `along`, and the same through the wall.
    pub fn local(&self, place: Place) -> [f64; LOCAL] {
        let (wall, Place { around, along, .. }) = (&self.wall, place);
        let (radius, [hoop, axial, twist]) = (wall.radius(along), wall.curvatures(place));
        let flare = (wall.radius(along + 0.01) - wall.radius(along - 0.01)) / (0.02 * self.length_mm);
        let stretch = wall.jacobian(Place { through: 0.0, ..place }).y_axis.length() / self.length_mm;
        // A clamp's effect dies away over a few times √(r t).
        let clamp = |share: f64, reach: f64| {
            2.0 * (-share * self.length_mm / (reach * (self.radius_mm * wall.thickness_mm).sqrt())).exp()
        };
        [
            around.cos(),
            around.sin(),
            (2.0 * around).cos(),
            (2.0 * around).sin(),
            3.0 * (along - 0.5),
            clamp(along, 0.4),
            clamp(1.0 - along, 0.4),
            clamp(along, 1.5),
            clamp(1.0 - along, 1.5),
            8.0 * (radius / self.radius_mm).ln(),
            4.0 * flare,
            3.0 * stretch.ln(),
            8.0 * (hoop * radius - 1.0),
            (3.0 * axial * radius).asinh(),
            8.0 * twist * radius,
            (std::f64::consts::TAU * along).cos(),
        ]
    }

    pub fn loading(&self, pressure_mmhg: f64) -> Loading {
        let tissue = &self.tissue;
        let laplace = |mmhg: f64| aorta::laplace_kpa(mmhg, self.radius_mm, self.wall.thickness_mm);
        let stress_kpa = laplace(pressure_mmhg);
        // How a plain tube of this tissue would stretch says more than its parameters do.
        let [before, after] =
            [tissue.reference_mmhg, pressure_mmhg].map(|mmhg| tissue.membrane_stretch(laplace(mmhg)).map(f64::ln));
        let stiffer = tissue.membrane_stretch(1.2 * stress_kpa)[0].ln() - after[0];
        let law = &tissue.law;
        let material = [
            (law.mu / stress_kpa).ln() + 1.2,
            0.5 * (law.k1 / stress_kpa).ln() + 1.2,
            law.k2.sqrt() - 3.0,
            25.0 * (law.kappa - 0.28),
            6.0 * (before[0] - 0.35),
            20.0 * (after[0] - before[0] - 0.06),
            20.0 * (after[1] - before[1]),
            2.0 * (stiffer / 0.02).ln(),
            3.0 * (pressure_mmhg / 130.0).ln(),
        ];
        let (low, high) = self.shape.split_at(SIZES + HARMONICS);
        let description = [low, &material.map(|value| value as f32), high].concat();
        // An incompressible closed tube has a hoop strain of a quarter of its hoop stress over the shear modulus.
        let (rise, strain) = (stress_kpa - laplace(tissue.reference_mmhg), after[0] - before[0]);
        Loading {
            pressure_mmhg,
            stress_kpa,
            displacement_mm: self.radius_mm * (0.04 + strain.abs()),
            shear_kpa: if strain.abs() > 1e-6 { rise / strain } else { 0.2 * stress_kpa / stiffer } / 4.0,
            description: from_fn(|index| description[index]),
        }
    }
}

impl Loading {
    /// The description, with zeros for what a network is not told.
    pub fn told(&self, harmonics: bool, tissue: bool) -> [f32; DESCRIPTION] {
        let is_tissue = |index: usize| index == 0 || (SIZES + HARMONICS..BRIEF - 1).contains(&index);
        from_fn(|index| {
            self.description[index] * f32::from((harmonics || !is_harmonic(index)) && (tissue || !is_tissue(index)))
        })
    }
}

/// Whether this entry of a description is a harmonic other than the mean radius.
pub fn is_harmonic(index: usize) -> bool {
    (SIZES..SIZES + HARMONICS).contains(&index) || (BRIEF..DESCRIPTION - 1).contains(&index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::tests::{aneurysm, case};

    #[test]
    fn a_network_that_is_not_told_the_tissue_learns_nothing_of_it() {
        let one = case(aneurysm()).aorta;
        let (mut wall, mut tissue) = (one.wall.clone(), one.tissue);
        (wall.thickness_mm, tissue.law.mu, tissue.law.k1, tissue.law.k2, tissue.law.kappa) = (3.0, 20.0, 5.0, 2.0, 0.3);
        let [a, b] = [one, Aorta::new(wall, tissue)].map(|aorta| aorta.loading(120.0));
        assert!(a.told(true, false) == b.told(true, false) && a.told(true, true) != b.told(true, true));
    }
}
