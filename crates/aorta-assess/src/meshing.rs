//! A measured wall, meshed as the study's are: `aorta-mesh` makes a straight tube of its size, whose nodes then
//! move to their places in the wall.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use aorta::{Shape, Wall};
use aorta_sim::{Meshing, WallMesh};
use mechanics::element_quality;
use stage::{Artifacts, Diverged, Ending, Kind, Row, Source, Task};
use tables::Value;

use crate::held::Held;

/// An element's smallest Jacobian over its largest.
const LEAST_QUALITY: f64 = 0.1;

/// A task with another row, whose outputs are held back.
struct Inner<'a> {
    task: &'a dyn Task,
    row: Row,
    written: Mutex<Held>,
}

pub fn mesher(elements: u32) -> Meshing {
    let settings = serde_json::json!({ "elements": elements, "bend_deg": 0, "out_of_plane_deg": 0 });
    serde_json::from_value(settings).expect("these are its settings")
}

pub fn straight(task: &dyn Task, elements: u32, wall: &Wall) -> Result<WallMesh> {
    let shape = [2.0 * wall.mean_radius(), wall.length(), 0.0, 2.0, 1.0, 0.0, 0.0, 0.0, 0.5].map(Value::Float);
    let row = Row(Shape::COLUMNS.map(str::to_owned).into_iter().zip(shape).collect());
    let inner = Inner { task, row, written: Mutex::default() };
    mesher(elements).run(&inner)?;
    WallMesh::read(&inner.written.into_inner().map_err(|_| anyhow!("a writer panicked"))?)
}

pub fn bent(straight: &WallMesh, wall: &Wall, thickness_mm: f64) -> Result<WallMesh> {
    let mut wall = wall.clone();
    wall.thickness_mm = thickness_mm;
    let (mut mesh, places) = (straight.mesh.clone(), straight.places.clone());
    mesh.positions = places.iter().map(|&place| wall.point(place).into()).collect();
    let sound = |nodes: &[u32; 10]| element_quality(&nodes.map(|node| mesh.positions[node as usize])) >= LEAST_QUALITY;
    match straight.elements().iter().find(|nodes| !sound(nodes)) {
        None => Ok(WallMesh { wall, mesh, places }),
        Some(nodes) => {
            let along = 100.0 * places[nodes[0] as usize].along;
            let cause =
                format!("a wall of {thickness_mm} mm folds into itself {along:.0}% of the way along the segment");
            Err(Diverged(format!("{cause}; move the ends clear of that bend")).into())
        }
    }
}

impl Task for Inner<'_> {
    fn row(&self) -> &Row {
        &self.row
    }
    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.written.lock().map_err(|_| anyhow!("a writer panicked"))?.0.push((name.to_owned(), bytes.into()));
        Ok(())
    }
    fn keep(&self, name: &str, file: &Path) -> Result<()> {
        self.write(name, std::fs::read(file)?)
    }
    fn source(&self, input: &str) -> Result<Source<'_>> {
        self.task.source(input)
    }
    fn files(&self) -> &dyn Artifacts {
        self.task.files()
    }
    fn folder(&self) -> Result<&Path> {
        self.task.folder()
    }
    fn checkpoints(&self) -> Result<PathBuf> {
        self.task.checkpoints()
    }
    fn tool(&self, name: &str) -> Result<&Path> {
        self.task.tool(name)
    }
    fn device(&self) -> &str {
        self.task.device()
    }
    fn command(&self, program: &Path) -> Result<Command> {
        self.task.command(program)
    }
    fn execute(&self, command: &mut Command) -> Result<Ending> {
        self.task.execute(command)
    }
    fn cancelled(&self) -> bool {
        self.task.cancelled()
    }
    fn progress(&self, done: u64, total: u64) {
        self.task.progress(done, total);
    }
}
