use std::path::Path;

use anyhow::{Result, ensure};
use aorta::{STANDARD_TABLES, Tissue};
use mesh::{DISPLACEMENT, STRESS};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::Schema;

use crate::wall_mesh::WallMesh;

/// Puts a solve's displacement and smoothed stress on the reference grid, and encodes its lumen as spherical harmonics.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Standardize {
    /// An `aorta-mesh` stage.
    mesh: Upstream,
    /// The `aorta-solve` stage on that mesh.
    solve: Upstream,
}

impl Kind for Standardize {
    const NAME: &str = "aorta-standardize";
    const TABLES: &[&Schema] = STANDARD_TABLES;

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Ok(Needs {
            inputs: vec![self.mesh.input("mesh", Reads::One), self.solve.input("solve", Reads::One)],
            memory_mb: 100,
            ..Needs::default()
        })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (meshed, solved) = (WallMesh::read(task.input("mesh")?)?, task.input("solve")?);
        let (displacement, stress) = (solved.table("displacement")?, solved.table("stress")?);
        let mut pressures = stress.column("pressure_mmhg")?.numbers()?;
        pressures.dedup();
        let (nodes, elements) = (meshed.places.len(), meshed.elements().len());
        ensure!(
            displacement.rows() == nodes * pressures.len() && stress.rows() == elements * pressures.len(),
            "`solve` was not solved on `mesh`"
        );
        let displacements: Vec<_> = displacement.vectors(DISPLACEMENT)?.chunks(nodes).map(<[_]>::to_vec).collect();
        let stresses: Vec<_> = stress.vectors(STRESS)?.chunks(elements).map(<[_]>::to_vec).collect();
        meshed.standard(Tissue::read(solved)?, pressures, &displacements, &stresses)?.write(task)
    }
}
