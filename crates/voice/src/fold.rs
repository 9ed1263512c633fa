//! One fold: its surface, its modes, and the constants of its damping, flow and contact.

use anyhow::Result;
use matrices::{Matrix, entries};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Invalid, Task};

const PHYSICS: &str = "physics.json";

pub struct Fold {
    pub nodes: Vec<Node>,
    pub triangles: Vec<Triangle>,
    /// Rising.
    pub frequencies: Vec<Eigenfrequency>,
    /// A mass-normalised mode in each column: x, y and z of one node after another.
    pub shapes: Matrix,
    pub physics: Physics,
}

/// The constants of damping, flow and contact.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Physics {
    /// Rayleigh damping is alpha M + beta K.
    pub alpha_per_s: f64,
    /// The beta of that damping.
    pub beta_s: f64,
    /// The air's density.
    pub air_kg_per_m3: f64,
    /// The contact pressure at a depth d past the midline is contact d (1 + hardening d²).
    pub contact_kpa_per_mm: f64,
    /// The hardening of that contact.
    pub hardening_per_mm2: f64,
    /// Of the flow.
    pub sections: usize,
}

record! {
    #[derive(Clone, PartialEq)]
    pub struct Eigenfrequency in "frequencies" about "The natural frequencies, and then those of any static shapes" {
        frequency_hz: f64 => "Hz",
        is_static: bool,
    }
}

record! {
    #[derive(Clone, Copy)]
    pub struct Node in "nodes" about "The nodes at rest, each with its share of the mass" {
        x: f64 => "mm",
        y: f64 => "mm",
        z: f64 => "mm",
        mass_mg: f64 => "mg",
    }
}

record! {
    #[derive(Clone, Copy)]
    pub struct Triangle in "triangles" about "The surface, by rows of `nodes` from 0, anticlockwise from outside" {
        a: usize,
        b: usize,
        c: usize,
    }
}

record! {
    struct Shape in "shapes" about "The mass-normalised modes: x, y and z of each node, one mode after another" {
        value: f32 => "mg^-0.5",
    }
}

impl Default for Physics {
    fn default() -> Self {
        Self {
            alpha_per_s: 60.0,
            beta_s: 6e-5,
            air_kg_per_m3: 1.1,
            contact_kpa_per_mm: 10.0,
            hardening_per_mm2: 1.0,
            sections: 100,
        }
    }
}

impl Physics {
    pub fn check(&self) -> Result<(), Invalid> {
        let limits = [
            ("alpha_per_s", self.alpha_per_s, 0.0, 1e4),
            ("beta_s", self.beta_s, 0.0, 0.01),
            ("air_kg_per_m3", self.air_kg_per_m3, 0.1, 10.0),
            ("contact_kpa_per_mm", self.contact_kpa_per_mm, 0.0, 200.0),
            ("hardening_per_mm2", self.hardening_per_mm2, 0.0, 100.0),
            ("sections", self.sections as f64, 10.0, 1000.0),
        ];
        limits.into_iter().try_for_each(|(name, value, least, most)| {
            let holds = (least..=most).contains(&value);
            Invalid::unless(holds, &format!("physics.{name}"), &format!("from {least} to {most}"))
        })
    }
}

impl Node {
    pub fn position(&self) -> [f64; 3] {
        [self.x, self.y, self.z]
    }
}

impl Triangle {
    pub fn corners(&self) -> [usize; 3] {
        [self.a, self.b, self.c]
    }
}

impl Fold {
    pub const TABLES: &[&Schema] = &[&Eigenfrequency::SCHEMA, &Node::SCHEMA, &Triangle::SCHEMA, &Shape::SCHEMA];

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        Eigenfrequency::write(task, &self.frequencies)?;
        Node::write(task, &self.nodes)?;
        Triangle::write(task, &self.triangles)?;
        Shape::write(task, &Vec::from_iter(entries(self.shapes.as_ref()).map(|value| Shape { value: value as f32 })))?;
        task.write(PHYSICS, serde_json::to_vec_pretty(&self.physics)?)
    }

    /// `folder` is empty, or ends with a slash.
    pub fn read(outputs: &dyn Artifacts, folder: &str) -> Result<Self> {
        let table = |schema: Schema| outputs.table(&format!("{folder}{}", schema.name));
        let frequencies = Eigenfrequency::from_table(&table(Eigenfrequency::SCHEMA)?)?;
        let (nodes, values) =
            (Node::from_table(&table(Node::SCHEMA)?)?, table(Shape::SCHEMA)?.column("value")?.numbers()?);
        Ok(Self {
            shapes: matrices::View::from_column_major_slice(&values, 3 * nodes.len(), frequencies.len()).to_owned(),
            nodes,
            triangles: Triangle::from_table(&table(Triangle::SCHEMA)?)?,
            frequencies,
            physics: serde_json::from_slice(&outputs.read(&format!("{folder}{PHYSICS}"))?)?,
        })
    }

    /// The least and the greatest coordinate along an axis.
    pub fn extent(&self, axis: usize) -> [f64; 2] {
        let values = self.nodes.iter().map(|node| node.position()[axis]);
        values.fold([f64::INFINITY, f64::NEG_INFINITY], |[least, most], value| [least.min(value), most.max(value)])
    }
}
