//! A wall with its mesh of quadratic tetrahedra.

use anyhow::{Result, ensure};
use aorta::{Place, Wall};
use mechanics::TET10_FACES;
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

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        self.mesh.tables("mm")?.iter().try_for_each(|(name, table)| task.write_table(name, table))?;
        let coordinate = |read: fn(&Place) -> f64| self.places.iter().map(read).collect::<Vec<_>>().into_array();
        let coordinates =
            [coordinate(|place| place.around), coordinate(|place| place.along), coordinate(|place| place.through)];
        task.write_columns(&PLACES, [self.mesh.node_ids.clone().into_array()].into_iter().chain(coordinates))?;
        task.write_table(Wall::SCHEMA.name, &self.wall.table()?)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let places = outputs.table(PLACES.name)?.vectors(["around", "along", "through"])?;
        let mesh = Mesh::from_tables(&outputs.table("nodes")?, &outputs.table("elements")?)?;
        ensure!(
            matches!(&mesh.blocks[..], [block] if block.shape == Shape::Tet10),
            "a wall's mesh is one part of tet10"
        );
        let places = places.into_iter().map(|[around, along, through]| Place { around, along, through }).collect();
        Ok(Self { wall: Wall::from_table(&outputs.table(Wall::SCHEMA.name)?)?, mesh, places })
    }
}
