//! What the network is told. All of it is free of dimensions, of order one, and taken from the
//! wall itself and not from the generator's parameters, so an imported wall is described alike.

use aorta::{KPA_PER_MMHG, Place, Tissue, Wall, grid};

/// Harmonics up to degree 4, without the mean radius.
const HARMONICS: usize = 24;
const SHAPE: usize = HARMONICS + 4;
const MATERIAL: usize = 9;
pub const LOCAL: usize = 16;
pub const INPUTS: usize = LOCAL + SHAPE + MATERIAL;

pub struct Features {
    pub radius_mm: f64,
    length_mm: f64,
    thickness_mm: f64,
    shape: [f32; SHAPE],
    /// For each column of the grid.
    pub columns: Vec<[f32; LOCAL]>,
}

/// One case under one pressure.
pub struct Loading {
    pub pressure_kpa: f64,
    /// Laplace's hoop stress at the mean radius: the network's unit of stress.
    pub stress_kpa: f64,
    /// Its unit of displacement: about how far such a tube would swell.
    pub displacement_mm: f64,
    /// The inputs after the local ones.
    pub inputs: [f32; SHAPE + MATERIAL],
}

impl Features {
    pub fn new(wall: &Wall, harmonics: &[f64]) -> Self {
        let (radius_mm, length_mm, thickness_mm) = (wall.mean_radius(), wall.length(), wall.thickness_mm);
        let heading = |along: f64| wall.centre(along + 0.05) - wall.centre(along - 0.05);
        let turn = |from: f64, to: f64| 5.0 * (heading(from).angle_between(heading(to)) - 0.5);
        let sizes = [
            2.0 * (radius_mm / thickness_mm / 12.0).ln(),
            2.0 * (length_mm / radius_mm / 3.7).ln(),
            turn(0.05, 0.5),
            turn(0.5, 0.95),
        ];
        let shape = std::array::from_fn(
            |index| if index < 4 { sizes[index] } else { 6.0 * harmonics[index - 3] / harmonics[0] } as f32,
        );
        let mut features = Self { radius_mm, length_mm, thickness_mm, shape, columns: vec![] };
        features.columns = (0..grid::COLUMNS)
            .map(|column| features.local(wall, grid::place(column * grid::THROUGH)).map(|value| value as f32))
            .collect();
        features
    }

    /// Smooth in `around` and `along`, and the same through the wall.
    pub fn local(&self, wall: &Wall, place: Place) -> [f64; LOCAL] {
        let Place { around, along, .. } = place;
        let (radius, [hoop, axial, twist]) = (wall.radius(along), wall.curvatures(place));
        let flare = (wall.radius(along + 0.01) - wall.radius(along - 0.01)) / (0.02 * self.length_mm);
        let stretch = wall.jacobian(Place { through: 0.0, ..place }).y_axis.length() / self.length_mm;
        // A clamp's effect dies away over a few times √(r t).
        let clamp = |share: f64, reach: f64| {
            2.0 * (-share * self.length_mm / (reach * (self.radius_mm * self.thickness_mm).sqrt())).exp()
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

    pub fn loading(&self, tissue: &Tissue, pressure_mmhg: f64) -> Loading {
        let laplace = |mmhg: f64| aorta::laplace_kpa(mmhg, self.radius_mm, self.thickness_mm);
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
        let inputs =
            std::array::from_fn(|index| if index < SHAPE { self.shape[index] } else { material[index - SHAPE] as f32 });
        Loading {
            pressure_kpa: pressure_mmhg * KPA_PER_MMHG,
            stress_kpa,
            displacement_mm: self.radius_mm * (0.04 + (after[0] - before[0]).abs()),
            inputs,
        }
    }
}
