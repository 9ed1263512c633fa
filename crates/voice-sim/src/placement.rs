use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::Invalid;

/// How a mesh lies in the larynx.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Placement {
    /// The file's axes that point away from the midline, with the flow, and along the fold.
    axes: [Axis; 3],
    /// The file's unit of length.
    unit_mm: f64,
    /// From the midline to the nearest tissue, at rest.
    half_gap_mm: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Axis {
    X,
    Y,
    Z,
    #[serde(rename = "-x")]
    MinusX,
    #[serde(rename = "-y")]
    MinusY,
    #[serde(rename = "-z")]
    MinusZ,
}

impl Default for Placement {
    fn default() -> Self {
        Self { axes: [Axis::X, Axis::Y, Axis::Z], unit_mm: 1.0, half_gap_mm: 0.1 }
    }
}

impl Placement {
    pub fn check(&self) -> Result<(), Invalid> {
        let distinct = (0..3).all(|index| self.axes.iter().any(|&axis| axis as usize % 3 == index));
        Invalid::unless(distinct, "placement.axes", "three different axes")?;
        Invalid::unless(self.unit_mm > 0.0, "placement.unit_mm", "above 0")?;
        Invalid::unless((-1.0..=5.0).contains(&self.half_gap_mm), "placement.half_gap_mm", "from -1 to 5")
    }

    pub fn turn(&self, vector: [f64; 3]) -> [f64; 3] {
        self.axes.map(|axis| vector[axis as usize % 3] * if axis as usize > 2 { -1.0 } else { 1.0 })
    }

    /// Into our axes, in mm, with y and z starting at 0.
    pub fn apply(&self, positions: &mut [[f64; 3]]) -> Result<()> {
        positions.iter_mut().for_each(|position| *position = self.turn(*position).map(|x| x * self.unit_mm));
        ensure!(positions.as_flattened().iter().all(|x| x.is_finite()), "a node's position is not a number");
        for (axis, start) in [self.half_gap_mm, 0.0, 0.0].into_iter().enumerate() {
            let least = positions.iter().map(|position| position[axis]).fold(f64::INFINITY, f64::min);
            positions.iter_mut().for_each(|position| position[axis] += start - least);
        }
        let length = positions.iter().map(|position| position[2]).fold(0.0, f64::max);
        ensure!((0.5..=200.0).contains(&length), "the fold would be {length} mm long; check `placement.unit_mm`");
        Ok(())
    }
}
