use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use matrices::{Matrix, Pencil};
use mesh::Mesh;
use records::Schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use voice::{Bounded, Eigenfrequency, Fold, Number, Physics};

use crate::elasticity::tissue_of;
use crate::{Matrices, Tissue, solid};

const LOOSE: &str = "a part of the mesh is loose; `fixed` must hold all of it";

/// The lowest modes of a meshed fold, mass-normalised.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Modes {
    /// A `voice-mesh` stage.
    mesh: Upstream,
    /// Of vectors in all.
    count: Number,
    /// The share of them that are no modes, but stand for all the higher ones: they are what those add to the
    /// deflection under the air's pressure and under contact.
    #[serde(default)]
    static_share: f64,
    /// For each physical volume. The default has a `cover`, and a `body` that is twice as stiff.
    #[serde(default = "Modes::layers")]
    tissues: BTreeMap<String, Tissue>,
    #[serde(default)]
    physics: Physics,
}

impl Modes {
    fn numbers(&self) -> [Bounded<'_>; 1] {
        [("count", &self.count, 10.0..=1000.0)]
    }

    pub fn layers() -> BTreeMap<String, Tissue> {
        let tissue = |scale: f64| Tissue {
            transverse_kpa: 2.0 * scale,
            longitudinal_kpa: 40.0 * scale,
            shear_kpa: 10.0 * scale,
            poisson: 0.9,
            longitudinal_poisson: 0.0,
            density_kg_per_m3: 1043.0,
        };
        [("cover".into(), tissue(1.0)), ("body".into(), tissue(2.0))].into()
    }
}

impl Kind for Modes {
    const NAME: &str = "voice-modes";
    const TABLES: &[&Schema] = Fold::TABLES;

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((0.0..=0.9).contains(&self.static_share), "static_share", "from 0 to 0.9")?;
        self.physics.check()?;
        for (name, tissue) in &self.tissues {
            let requirement = "stable: moduli and density above 0, and Poisson's ratios below their limits";
            Invalid::unless(tissue.is_stable(), &format!("tissues.{name}"), requirement)?;
        }
        let mut needs = Needs { inputs: vec![self.mesh.input("mesh", Reads::One)], memory_mb: 800, ..Needs::default() };
        voice::declare(&self.numbers(), &mut needs)?;
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let [count] = voice::resolve(self.numbers(), task)?;
        let static_shapes = (count * self.static_share).round() as usize;
        let meshed = task.input("mesh")?;
        let mut mesh = Mesh::from_tables(&meshed.table("nodes")?, &meshed.table("elements")?)?;
        let Matrices { free, stiffness, mass } = Matrices::assemble(&mesh, &self.tissues)?;
        mesh.blocks.retain(|block| block.shape.dimension() == 3);
        let tissues = mesh.blocks.iter().map(|block| tissue_of(block, &self.tissues)).collect::<Result<Vec<_>>>()?;
        let pieces = solid::pieces(&mesh);
        let nodes = solid::nodes(&mesh, &pieces, |block| tissues[block].density_kg_per_m3 / 1000.0);
        let (shapes, triangles) = (Matrix::zeros(3 * nodes.len(), 0), solid::surface(&pieces));
        let mut fold = Fold { nodes, triangles, frequencies: vec![], shapes, physics: self.physics };

        let rows: Vec<usize> = free.iter().flat_map(|node| 3 * node..3 * node + 3).collect();
        let pencil = Pencil::new(rows.len(), &stiffness, &mass).context(LOOSE)?;
        let modes = pencil.lowest_modes(count as usize - static_shapes).context("refine the mesh, or lower `count`")?;
        append(&mut fold, &rows, &modes, false);
        ensure!(fold.frequencies[0].frequency_hz > 0.1, LOOSE);
        if static_shapes > 0 {
            let loads = voice::likely_loads(&fold);
            let loads = Matrix::from_fn(rows.len(), loads.ncols(), |row, load| loads[(rows[row], load)]);
            let shapes = pencil.static_shapes(&modes, &loads, static_shapes).context("lower `static_share`")?;
            append(&mut fold, &rows, &shapes, true);
        }
        fold.write(task)
    }
}

/// `rows` are the places of the unknowns among those of all nodes.
fn append(fold: &mut Fold, rows: &[usize], modes: &matrices::Modes, is_static: bool) {
    fold.shapes.resize_with(fold.shapes.nrows(), fold.frequencies.len() + modes.values.len(), |_, _| 0.0);
    for (index, square) in modes.values.iter().enumerate() {
        fold.frequencies.push(Eigenfrequency { frequency_hz: 1000.0 * square.sqrt() / TAU, is_static });
        let shape = fold.shapes.col_as_slice_mut(fold.frequencies.len() - 1);
        rows.iter().zip(modes.vectors.col_as_slice(index)).for_each(|(&row, &value)| shape[row] = value);
    }
}
