//! A wall with its mesh of quadratic tetrahedra.

use anyhow::{Result, ensure};
use aorta::{Place, Standard, Tissue, Wall, grid};
use glam::Vec3;
use mechanics::{TET10_FACES, element_quality};
use mesh::{Mesh, Shape};
use stage::{Artifacts, Task};
use tables::{IntoArray, Schema, Type};

pub const PLACES: Schema = Schema {
    name: "places",
    about: "Each node in the wall's own coordinates",
    columns: &[
        Type::Int64.column("node", ""),
        Type::Float64.column("around", "rad"),
        Type::Float64.column("along", "1"),
        Type::Float64.column("through", "1"),
    ],
};

pub struct WallMesh {
    pub wall: Wall,
    /// One block.
    pub mesh: Mesh,
    /// For each node.
    pub places: Vec<Place>,
}

impl WallMesh {
    pub fn elements(&self) -> &[[u32; 10]] {
        self.mesh.blocks[0].nodes.as_chunks().0
    }

    /// The middle of each element.
    pub fn centres(&self) -> Vec<Place> {
        self.elements()
            .iter()
            .map(|&[a, b, c, d, ..]| Place::mean(&[a, b, c, d].map(|node| self.places[node as usize])))
            .collect()
    }

    /// With normals that point into the blood.
    pub fn lumen(&self) -> Vec<[u32; 6]> {
        let faces = self.elements().iter().flat_map(|element| TET10_FACES.map(|face| face.map(|node| element[node])));
        faces.filter(|face| face.iter().all(|&node| self.places[node as usize].through == 0.0)).collect()
    }

    /// The same mesh, with each node at its place in another wall.
    pub fn moved_into(&self, wall: Wall) -> Self {
        let positions = self.places.iter().map(|&place| wall.point(place).to_array()).collect();
        Self { mesh: Mesh { positions, ..self.mesh.clone() }, wall, places: self.places.clone() }
    }

    /// Each element's smallest Jacobian over its largest.
    pub fn qualities(&self) -> Vec<f64> {
        let quality = |nodes: &[u32; 10]| element_quality(&nodes.map(|node| self.mesh.positions[node as usize]));
        self.elements().iter().map(quality).collect()
    }

    /// Each node's displacement in x, y and z, from a field on the reference grid.
    pub fn displacements(&self, field: &[grid::Values]) -> Vec<[f64; 3]> {
        let local = |place: Place| Vec3::from_slice(&grid::interpolate(field, place)).as_dvec3();
        self.places.iter().map(|&place| (self.wall.frame(place) * local(place)).to_array()).collect()
    }

    /// A solve on the reference grid, from its nodes' displacements and its elements' stresses at each pressure.
    pub fn standard(
        &self,
        tissue: Tissue,
        pressures_mmhg: Vec<f64>,
        displacements: &[Vec<[f64; 3]>],
        stresses: &[Vec<[f64; 6]>],
    ) -> Result<Standard> {
        let (case, cell_mm) = ((self.wall.clone(), tissue, pressures_mmhg), self.wall.cell_mm(self.lumen().len()));
        Standard::recover(case, (self.places.clone(), displacements), (self.centres(), stresses), cell_mm)
    }

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        self.mesh.tables("mm")?.iter().try_for_each(|(name, table)| task.write_table(name, table))?;
        let coordinate = |read: fn(&Place) -> f64| self.places.iter().map(read).collect::<Vec<_>>().into_array();
        let coordinates =
            [coordinate(|place| place.around), coordinate(|place| place.along), coordinate(|place| place.through)];
        task.write_columns(&PLACES, [self.mesh.node_ids.clone().into_array()].into_iter().chain(coordinates))?;
        self.wall.write(task)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let places = outputs.table(PLACES.name)?.vectors(["around", "along", "through"])?;
        let mesh = Mesh::from_tables(&outputs.table("nodes")?, &outputs.table("elements")?)?;
        ensure!(
            matches!(&mesh.blocks[..], [block] if block.shape == Shape::Tet10),
            "a wall's mesh is one part of tet10"
        );
        let places = places.into_iter().map(|[around, along, through]| Place { around, along, through }).collect();
        Ok(Self { wall: Wall::read(outputs)?, mesh, places })
    }
}
