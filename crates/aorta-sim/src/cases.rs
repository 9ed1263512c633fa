use std::path::Path;

use anyhow::Result;
use sampling::{Samples, latin_hypercube, split, tidy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task};
use tables::{IntoArray, Schema, Type};

const SPLITS: [(&str, f64); 3] = [("train", 0.7), ("validation", 0.1), ("test", 0.2)];

const CASES: Schema = Schema {
    name: "cases",
    about: "Each geometry with its material. `split` is train, validation, test or bicuspid",
    columns: &[
        Type::Text.column("case", ""),
        Type::Text.column("split", ""),
        Type::Float64.column("diameter_mm", "mm"),
        Type::Float64.column("length_mm", "mm"),
        Type::Float64.column("eccentricity", "1"),
        Type::Float64.column("thickness_mm", "mm"),
        Type::Float64.column("stj_ratio", "1"),
        Type::Float64.column("curvature_asymmetry", "1"),
        Type::Float64.column("mu_kpa", "kPa"),
        Type::Float64.column("k1_kpa", "kPa"),
        Type::Float64.column("k2", "1"),
        Type::Float64.column("kappa", "1"),
        Type::Float64.column("bulge", "1"),
        Type::Float64.column("bulge_angle_deg", "deg"),
        Type::Float64.column("bulge_position", "1"),
    ],
};

/// A Latin hypercube of shapes and materials, split by geometry, and a test-only set of bicuspid-like shapes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    /// To grow the design and keep its cases, list each size that it has had.
    samples: Samples,
    /// Shapes with a large bulge, off the outer curve and nearer the valve.
    #[serde(default)]
    bicuspid: u16,
    /// Of the random numbers.
    #[serde(default)]
    seed: u64,
    /// Each is `[low, high]`.
    #[serde(default)]
    ranges: Ranges,
}

/// The defaults are the paper's.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Ranges {
    /// The lumen's longest chord.
    diameter_mm: [f64; 2],
    /// Along the axis.
    length_mm: [f64; 2],
    /// Of the elliptic cross-section.
    eccentricity: [f64; 2],
    /// Of the wall.
    thickness_mm: [f64; 2],
    /// The radius at the ends over that in the middle.
    stj_ratio: [f64; 2],
    /// How far the curvature at the far end lies above its mean.
    curvature_asymmetry: [f64; 2],
    /// The HGO law's shear modulus.
    mu_kpa: [f64; 2],
    /// Its fibres' stiffness.
    k1_kpa: [f64; 2],
    /// Their stiffening.
    k2: [f64; 2],
    /// Their dispersion.
    kappa: [f64; 2],
    /// The bulge's height over a quarter of the diameter.
    bulge: [f64; 2],
}

impl Default for Ranges {
    fn default() -> Self {
        Self {
            diameter_mm: [35.0, 70.0],
            length_mm: [60.0, 120.0],
            eccentricity: [0.0, 0.4],
            thickness_mm: [1.2, 3.0],
            stj_ratio: [0.7, 1.0],
            curvature_asymmetry: [-0.3, 0.3],
            mu_kpa: [15.0, 95.0],
            k1_kpa: [0.5, 45.0],
            k2: [0.1, 20.0],
            kappa: [0.226, 0.333],
            bulge: [0.0, 0.5],
        }
    }
}

impl Cases {
    /// In the order of the table's columns.
    fn ranges(&self, bicuspid: bool) -> [[f64; 2]; 13] {
        let r = &self.ranges;
        let [bulge, angle, position] =
            if bicuspid { [[0.35, 0.6], [45.0, 90.0], [0.35, 0.45]] } else { [r.bulge, [0.0; 2], [0.5; 2]] };
        [
            r.diameter_mm,
            r.length_mm,
            r.eccentricity,
            r.thickness_mm,
            r.stj_ratio,
            r.curvature_asymmetry,
            r.mu_kpa,
            r.k1_kpa,
            r.k2,
            r.kappa,
            bulge,
            angle,
            position,
        ]
    }

    fn sample(&self, bicuspid: bool, totals: &[usize]) -> Vec<Vec<f64>> {
        let unit = latin_hypercube(13, totals, self.seed ^ (u64::from(bicuspid) << 63));
        unit.into_iter()
            .zip(self.ranges(bicuspid))
            .map(|(column, [low, high])| column.iter().map(|share| tidy(low + share * (high - low))).collect())
            .collect()
    }
}

impl Kind for Cases {
    const NAME: &str = "aorta-cases";
    const TABLES: &[&Schema] = &[&CASES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        for ([low, high], column) in self.ranges(false).into_iter().zip(&CASES.columns[2..]) {
            Invalid::unless(low <= high, &format!("ranges.{}", column.name), "[low, high]")?;
        }
        Ok(Needs::design(&CASES))
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (usual, bicuspid) = (self.sample(false, self.samples.totals()), self.sample(true, &[self.bicuspid.into()]));
        let names = (1..=self.samples.count())
            .map(|number| format!("a{number:04}"))
            .chain((1..=self.bicuspid).map(|number| format!("bav{number:02}")));
        let splits = split(&usual[0], self.samples.totals(), &SPLITS.map(|(_, share)| share))
            .into_iter()
            .map(|part| SPLITS[part].0);
        let splits = splits.chain(std::iter::repeat_n("bicuspid", self.bicuspid.into()));
        let numbers = usual.into_iter().zip(bicuspid).map(|(usual, bicuspid)| [usual, bicuspid].concat().into_array());
        task.write_columns(
            &CASES,
            [names.collect::<Vec<_>>().into_array(), splits.collect::<Vec<_>>().into_array()]
                .into_iter()
                .chain(numbers),
        )
    }
}
