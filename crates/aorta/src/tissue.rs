//! The wall's material, and the strain that it already bears when it is imaged.

use anyhow::{Result, ensure};
use glam::{DMat2, DVec2};
use mechanics::tensor::{Matrix, Vector};
use mechanics::{Hgo, Volumetric};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Row, Task};
use tables::{IntoArray, Schema, Type};

use crate::{Wall, laplace_kpa};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tissue {
    pub law: Hgo<f64>,
    /// From the hoop direction.
    pub fibre_angle_deg: f64,
    /// The pressure that the wall bears in its given shape: 0 if that shape is free of stress.
    pub reference_mmhg: f64,
}

/// The state of the wall in its given shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    /// Under the pressure at which it was imaged.
    #[default]
    Imaged,
    /// Free of stress, as in the paper.
    Unloaded,
}

impl Tissue {
    /// What the study takes for what a case's row does not say.
    pub const FIBRE_ANGLE_DEG: f64 = 40.0;
    pub const BULK_MPA: f64 = 10.0;
    pub const IMAGING_MMHG: f64 = 80.0;

    /// The columns of a case that hold its material.
    pub const COLUMNS: [&str; 4] = ["mu_kpa", "k1_kpa", "k2", "kappa"];

    pub const SCHEMA: Schema = Schema {
        name: "tissue",
        about: "The HGO parameters, and the pressure that the given shape already bears",
        columns: &[
            Type::Float64.column("mu_kpa", "kPa"),
            Type::Float64.column("k1_kpa", "kPa"),
            Type::Float64.column("k2", "1"),
            Type::Float64.column("kappa", "1"),
            Type::Float64.column("bulk_kpa", "kPa"),
            Type::Float64.column("fibre_angle_deg", "deg"),
            Type::Float64.column("reference_mmhg", "mmHg"),
        ],
    };

    pub fn from_row(row: &Row, bulk_kpa: f64, fibre_angle_deg: f64, reference_mmhg: f64) -> Result<Self> {
        let [mu, k1, k2, kappa] = row.numbers(Self::COLUMNS)?;
        ensure!(mu > 0.0 && k1 > 0.0 && k2 > 0.0, "`mu_kpa`, `k1_kpa` and `k2` must be above 0");
        ensure!((0.0..=1.0 / 3.0).contains(&kappa), "`kappa` must be from 0 to 1/3");
        Ok(Self {
            law: Hgo { mu, k1, k2, kappa, bulk: bulk_kpa, volumetric: Volumetric::Quadratic },
            fibre_angle_deg,
            reference_mmhg,
        })
    }

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        let Hgo { mu, k1, k2, kappa, bulk, .. } = self.law;
        task.write_columns(
            &Self::SCHEMA,
            [mu, k1, k2, kappa, bulk, self.fibre_angle_deg, self.reference_mmhg].map(|value| vec![value].into_array()),
        )
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let row = Row::of(&outputs.table(Self::SCHEMA.name)?, 0);
        let [bulk, angle, reference] = row.numbers(["bulk_kpa", "fibre_angle_deg", "reference_mmhg"])?;
        Self::from_row(&row, bulk, angle, reference)
    }

    /// In the hoop, axial and radial frame.
    pub fn fibres(&self) -> [Vector<f64>; 2] {
        let (sin, cos) = self.fibre_angle_deg.to_radians().sin_cos();
        [[cos, sin, 0.0], [cos, -sin, 0.0]]
    }

    /// The hoop, axial and radial stretches of the given shape at one station.
    pub fn prestretch(&self, wall: &Wall, along: f64) -> Vector<f64> {
        self.membrane_stretch(laplace_kpa(self.reference_mmhg, wall.radius(along), wall.thickness_mm))
    }

    /// The stretches at which the stress is `hoop_kpa`, half of that and zero, as in a closed tube.
    pub fn membrane_stretch(&self, hoop_kpa: f64) -> Vector<f64> {
        if hoop_kpa <= 0.0 {
            return [1.0; 3];
        }
        let swelling = (1.0 + hoop_kpa / 2.0 / self.law.bulk).cbrt();
        let stretches = |log: DVec2| [log.x, log.y, -log.x - log.y].map(|log| log.exp() * swelling);
        // Stress grows about exponentially with strain, so its logarithm suits Newton's method.
        let miss = |log: DVec2| {
            let [a, b, c] = stretches(log);
            let f: Matrix<f64> = [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]];
            let [hoop, axial, radial, ..] = self.law.deviatoric_stress(&f, &self.fibres());
            let mu = self.law.mu;
            DVec2::new(
                ((hoop - radial) / mu).asinh() - (hoop_kpa / mu).asinh(),
                ((axial - radial) / mu).asinh() - (hoop_kpa / 2.0 / mu).asinh(),
            )
        };
        let mut log = DVec2::ZERO;
        for _ in 0..100 {
            let now = miss(log);
            let slope = DMat2::from_cols(miss(log + 1e-7 * DVec2::X) - now, miss(log + 1e-7 * DVec2::Y) - now) / 1e-7;
            let step = (slope.inverse() * now).clamp_length_max(0.2);
            let shorter = (0..30)
                .map(|halvings| log - step * 0.5_f64.powi(halvings))
                .find(|&next| miss(next).length() < now.length());
            match shorter {
                Some(next) if now.length() > 1e-12 => log = next,
                _ => break,
            }
        }
        stretches(log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stretches_give_the_membrane_stresses_at_every_corner_of_the_ranges() {
        for corner in 0..32 {
            let pick = |bit: u32, low: f64, high: f64| if corner >> bit & 1 == 0 { low } else { high };
            let (mu, k1, k2, kappa) =
                (pick(0, 15.0, 95.0), pick(1, 0.5, 45.0), pick(2, 0.1, 20.0), pick(3, 0.226, 0.333));
            let tissue = Tissue {
                law: Hgo { mu, k1, k2, kappa, bulk: 1e4, volumetric: Volumetric::Quadratic },
                fibre_angle_deg: 40.0,
                reference_mmhg: 80.0,
            };
            let hoop = pick(4, 40.0, 800.0);
            let [a, b, c] = tissue.membrane_stretch(hoop);
            let stress = tissue.law.stress(&[[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]], &tissue.fibres());
            for (found, wanted) in stress.iter().zip([hoop, hoop / 2.0, 0.0]) {
                assert!((found - wanted).abs() < 1e-6 * hoop, "{stress:?} for {tissue:?}");
            }
        }
    }
}
