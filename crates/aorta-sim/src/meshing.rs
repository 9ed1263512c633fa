use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Result, ensure};
use aorta::{Course, Place, Shape, Wall};
use mechanics::TET10_EDGES;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Task};
use tables::{IntoArray, Schema, Type};

use crate::wall_mesh::{PLACES, WallMesh};

/// A cell's width around the wall over its length. Wider ones misjudge bending in so curved a wall.
const ASPECT: f64 = 0.8;
/// Cells at the clamps are this much shorter than the mean.
const GRADING: f64 = 0.4;

const QUALITY: Schema = Schema {
    name: "quality",
    about: "The mesh's size, and each element's smallest Jacobian over its largest",
    columns: &[
        Type::Int64.column("elements", ""),
        Type::Int64.column("nodes", ""),
        Type::Float64.column("least_quality", "1"),
        Type::Float64.column("mean_quality", "1"),
    ],
};

/// Builds a row's wall and meshes it with Gmsh, in quadratic tetrahedra.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Meshing {
    /// About how many tetrahedra.
    pub elements: u32,
    /// Through the wall.
    pub layers: u32,
    /// How far the axis turns in its plane.
    pub bend_deg: f64,
    /// How far it leaves that plane.
    pub out_of_plane_deg: f64,
    /// A case fails if an element's smallest Jacobian over its largest is below this.
    pub min_quality: f64,
}

impl Default for Meshing {
    fn default() -> Self {
        let Course { bend_deg, out_of_plane_deg } = Course::default();
        Self { elements: 2304, layers: 1, bend_deg, out_of_plane_deg, min_quality: 0.1 }
    }
}

impl Kind for Meshing {
    const NAME: &str = "aorta-mesh";
    const TABLES: &[&Schema] = &[&QUALITY, &PLACES, &Wall::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((1..=8).contains(&self.layers), "layers", "from 1 to 8")?;
        Invalid::unless(
            (400 * self.layers..=1_000_000).contains(&self.elements),
            "elements",
            "from 400 for each layer to 1000000",
        )?;
        let mut needs =
            Needs { tools: vec![gmsh::tool()], memory_mb: 80 + u64::from(self.elements) / 200, ..Needs::default() };
        needs.read_columns("for_each", Shape::COLUMNS);
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let wall = Shape::from_row(task.row())?
            .wall(Course { bend_deg: self.bend_deg, out_of_plane_deg: self.out_of_plane_deg });
        let meshed = self.mesh(task, wall)?;
        let qualities = meshed.qualities();
        let least = dense::quantile(&qualities, 0.0);
        if least.is_nan() || least < self.min_quality {
            let advice = if least > 0.0 { "use more elements" } else { "this wall folds into itself" };
            return Err(Diverged(format!("an element's quality is {least:.3}, below `min_quality`; {advice}")).into());
        }
        let counts = [qualities.len(), meshed.places.len()].map(|count| vec![count as i64].into_array());
        task.write_columns(
            &QUALITY,
            counts.into_iter().chain([least, dense::mean(&qualities)].map(|quality| vec![quality].into_array())),
        )?;
        meshed.write(task)
    }
}

impl Meshing {
    /// Gmsh meshes the wall straightened, and each node is then moved to its place in the real one.
    /// Meshed in place, a wall this thin gets slivers, and edges through it that ignore its curve.
    pub fn mesh(&self, task: &dyn Task, wall: Wall) -> Result<WallMesh> {
        let (inner, length) = (wall.mean_radius(), wall.length());
        std::fs::write(task.folder()?.join("wall.geo"), self.script(inner, wall.thickness_mm, length))?;
        let tube = gmsh::mesh(task, Path::new("wall.geo"), 3, 2)?;
        ensure!(
            matches!(&tube.blocks[..], [block] if block.shape == mesh::Shape::Tet10),
            "Gmsh made something other than quadratic tetrahedra"
        );

        // Gmsh spaces nodes to about nine digits; surfaces and ends must come out as exactly 0 and 1.
        let snap = |value: f64| (value * 1e6).round() / 1e6 + 0.0;
        let place = |&[x, y, z]: &[f64; 3]| Place {
            around: snap(y.atan2(x) / TAU).rem_euclid(1.0) * TAU,
            along: snap(z / length),
            through: snap((x.hypot(y) - inner) / wall.thickness_mm),
        };
        let mut places: Vec<Place> = tube.positions.iter().map(place).collect();
        for element in tube.blocks[0].elements() {
            for (&middle, ends) in element[4..].iter().zip(TET10_EDGES) {
                places[middle as usize] = Place::mean(&ends.map(|end| places[element[end] as usize]));
            }
        }
        Ok(WallMesh { mesh: tube, wall: wall.clone(), places }.moved_into(wall))
    }

    fn script(&self, inner: f64, thickness: f64, length: f64) -> String {
        let (layers, outer) = (self.layers, inner + thickness);
        let cells = f64::from(self.elements) / f64::from(6 * layers);
        let quarter = ((cells * TAU * inner / length / ASPECT).sqrt() / 4.0).round().max(3.0);
        let along = (cells / (4.0 * quarter)).round().max(4.0);
        let height = |cell: u32| f64::from(cell) / along - GRADING * (TAU * f64::from(cell) / along).sin() / TAU;
        let heights: Vec<String> = (1..=along as u32).map(|cell| format!("{:.9}", height(cell))).collect();
        let (ones, heights) = (vec!["1"; heights.len()].join(", "), heights.join(", "));
        let sizes =
            format!("inner = {inner}; outer = {outer}; length = {length}; quarter = {quarter}; layers = {layers};");
        format!("{sizes}\nones[] = {{{ones}}};\nheights[] = {{{heights}}};\n{}", include_str!("tube.geo"))
    }
}
