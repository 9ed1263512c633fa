use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use mesh::Shape;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Row, Task};
use template::Reader;

use crate::sources::Sources;

/// The output that a deck includes.
pub const MESH_FILE: &str = "mesh.feb";

/// Meshes a Gmsh script. Physical volumes become parts, and physical surfaces become surfaces and node sets, all by name.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Meshing {
    /// `{{ column }}` is filled in from the row, here and in the scripts that it includes.
    geo: String,
    /// 1 for linear elements, 2 for quadratic.
    #[serde(default = "order")]
    order: u8,
    /// 3 for solids, 2 for shells.
    #[serde(default = "dimension")]
    dimension: u8,
    /// Other files and folders that the script reads, such as a STEP file. They may hold `{{ column }}`.
    #[serde(default)]
    files: Vec<String>,
}

fn order() -> u8 {
    2
}

fn dimension() -> u8 {
    3
}

impl Kind for Meshing {
    const NAME: &str = "mesh";

    fn needs(&self, project: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((1..=2).contains(&self.order), "order", "1 or 2")?;
        Invalid::unless((2..=3).contains(&self.dimension), "dimension", "2 or 3")?;
        let mut needs = Needs { tools: vec![gmsh::tool()], memory_mb: 200, ..Needs::default() };
        self.sources().declare(project, &self.files, &mut needs)?;
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(&self.files, row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let sources = self.sources();
        Sources::lay_out(task, &sources.fill(task, &BTreeMap::new())?)?;
        let mut mesh = gmsh::mesh(task, Path::new(&sources.path()?), self.dimension, self.order)?;
        let is_body = |block: &mesh::Block| block.shape.dimension() == usize::from(self.dimension);
        ensure!(
            mesh.blocks.iter().any(is_body),
            "{} has no elements in {} dimensions; with any physical group, Gmsh keeps only physical groups",
            self.geo,
            self.dimension
        );
        let mut ids = std::collections::HashSet::new();
        for block in mesh.blocks.iter().filter(|block| is_body(block)) {
            ensure!(
                block.ids.iter().all(|id| ids.insert(*id)),
                "\"{}\" overlaps another physical group, so its elements would count twice",
                block.name
            );
            let folded = |nodes: &&[u32; 10]| {
                mechanics::element_quality(&nodes.map(|node| mesh.positions[node as usize])) <= 0.0
            };
            let count =
                if block.shape == Shape::Tet10 { block.nodes.as_chunks().0.iter().filter(folded).count() } else { 0 };
            if count > 0 {
                return Err(Diverged(format!(
                    "{count} elements of \"{}\" are folded; refine the mesh or set Mesh.HighOrderOptimize = 2",
                    block.name
                ))
                .into());
            }
        }
        // FEBio wants the elements numbered without gaps, in the order of their parts.
        mesh.blocks.iter_mut().flat_map(|block| &mut block.ids).zip(1..).for_each(|(id, number)| *id = number);
        mesh.node_ids = (1..=mesh.positions.len() as i64).collect();
        let section = febio::mesh_section(&mesh)?;
        mesh.blocks.retain(is_body);
        mesh.tables("")?.iter().try_for_each(|(name, table)| task.write_table(name, table))?;
        task.write(MESH_FILE, section.into())
    }
}

impl Meshing {
    fn sources(&self) -> Sources<'_> {
        Sources { parameter: "geo", main: &self.geo, includes, nested: true, reader: Reader::Script }
    }
}

fn includes(script: &str) -> Vec<&str> {
    let statements = script.lines().flat_map(|line| line.split("//").next().unwrap_or_default().split(';'));
    statements
        .filter_map(|statement| statement.trim().strip_prefix("Include")?.trim().strip_prefix('"')?.strip_suffix('"'))
        .collect()
}
