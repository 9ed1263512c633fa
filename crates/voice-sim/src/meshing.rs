use std::path::Path;

use anyhow::{Context, Result, ensure};
use mesh::{Mesh, Shape};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Row, Task};
use voice::{Bounded, Number};

use crate::placement::Placement;

/// The physical surface that cannot move.
pub const FIXED: &str = "fixed";
/// Gmsh's tetrahedra in a cube of their nominal size, in a fold of about 20,000.
const PACKING: f64 = 4.9;

/// Meshes a fold of two layers, `cover` and `body`, in linear tetrahedra; or takes yours.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Meshing {
    /// A Gmsh mesh or script of your own, with a physical volume for each tissue and the physical surface `fixed`. It
    /// may hold `{{ column }}`.
    file: Option<String>,
    placement: Placement,
    /// About how many tetrahedra.
    elements: Number,
    /// Of the fold.
    length_mm: Number,
    /// From the medial face to the fixed one.
    depth_mm: Number,
    /// Of the medial face, along the flow.
    thickness_mm: Number,
    /// The thickness of the outer layer.
    cover_mm: Number,
}

impl Default for Meshing {
    fn default() -> Self {
        let [elements, length_mm, depth_mm, thickness_mm, cover_mm] = [2e4, 15.0, 5.0, 3.0, 0.5].map(Number::Given);
        Self { file: None, placement: Placement::default(), elements, length_mm, depth_mm, thickness_mm, cover_mm }
    }
}

impl Kind for Meshing {
    const NAME: &str = "voice-mesh";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        self.placement.check()?;
        let mut needs = Needs { tools: vec![gmsh::tool()], memory_mb: 200, ..Needs::default() };
        voice::declare(&self.numbers(), &mut needs)?;
        template::declare_files("file", self.file.as_slice(), &mut needs)?;
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(self.file.as_slice(), row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let name = match &self.file {
            Some(file) => template::fill_path(file, task.row())?,
            None => "fold.geo".into(),
        };
        match self.file {
            Some(_) => task.files().copy_all(task.folder()?)?,
            None => std::fs::write(task.folder()?.join(&name), self.script(task)?)?,
        }
        let mesh = self.mesh(task, &name).context(name)?;
        mesh.tables("mm")?.iter().try_for_each(|(name, table)| task.write_table(name, table))
    }
}

impl Meshing {
    fn numbers(&self) -> [Bounded<'_>; 5] {
        [
            ("elements", &self.elements, 500.0..=500_000.0),
            ("length_mm", &self.length_mm, 2.0..=50.0),
            ("depth_mm", &self.depth_mm, 2.0..=20.0),
            ("thickness_mm", &self.thickness_mm, 1.2..=10.0),
            ("cover_mm", &self.cover_mm, 0.1..=0.9),
        ]
    }

    fn script(&self, task: &dyn Task) -> Result<String> {
        let [elements, length, depth, thickness, cover] = voice::resolve(self.numbers(), task)?;
        let volume = length * depth * (thickness + 0.7 + 0.42 * depth);
        let size = (PACKING * volume / elements).cbrt();
        let sizes = format!("length = {length}; depth = {depth}; thickness = {thickness}; cover = {cover};");
        Ok(format!("{sizes} size = {size:.4};\n{}", include_str!("fold.geo")))
    }

    fn mesh(&self, task: &dyn Task, name: &str) -> Result<Mesh> {
        let mut mesh = gmsh::mesh(task, Path::new(name), 3, 1)?;
        mesh.blocks.retain(|block| block.shape.dimension() == 3 || block.name.eq_ignore_ascii_case(FIXED));
        for block in &mut mesh.blocks {
            let linear = block.shape.linear();
            (block.nodes, block.shape) =
                (block.elements().flat_map(|nodes| &nodes[..linear.nodes()]).copied().collect(), linear);
        }
        let solids = || mesh.blocks.iter().filter(|block| block.shape.dimension() == 3);
        ensure!(solids().count() > 0, "it has no physical volume");
        ensure!(solids().all(|block| block.shape == Shape::Tet4), "it has solids other than tetrahedra");
        let mut ids = std::collections::HashSet::new();
        ensure!(solids().flat_map(|block| &block.ids).all(|id| ids.insert(id)), "its physical volumes overlap");
        ensure!(solids().count() < mesh.blocks.len(), "it has no physical surface `{FIXED}` to hold the fold");
        self.placement.apply(&mut mesh.positions)?;
        Ok(mesh)
    }
}
