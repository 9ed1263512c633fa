//! A fold's lowest 100 modes beside SciPy's ARPACK, on the same matrices and one thread. Arguments are numbers of
//! elements. `PYTHON` names a Python that has SciPy.
#![expect(dead_code, reason = "it uses part of the tests' harness")]

#[path = "../tests/project.rs"]
mod project;
mod python;

use std::time::Instant;

use matrices::{Entry, Pencil};
use mesh::Mesh;
use project::Project;
use voice_sim::{Matrices, Modes};

const COUNT: usize = 100;
const REPEATS: usize = 3;

fn main() {
    let sizes: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| if sizes.is_empty() { vec![20_000] } else { sizes }.into_iter().for_each(compare));
}

fn compare(elements: usize) {
    let project = Project::new(&format!("stages.mesh = {{ kind = 'voice-mesh', elements = {elements} }}"));
    project.run("p.mesh");
    let mesh = Mesh::from_tables(&project.table("p.mesh nodes"), &project.table("p.mesh elements")).unwrap();
    let Matrices { free, stiffness, mass } = Matrices::assemble(&mesh, &Modes::layers()).unwrap();
    let (mut ours, mut values) = (f64::INFINITY, vec![]);
    for _ in 0..REPEATS {
        let clock = Instant::now();
        values = Pencil::new(3 * free.len(), &stiffness, &mass).unwrap().lowest_modes(COUNT).unwrap().values;
        ours = ours.min(clock.elapsed().as_secs_f64());
    }
    println!("{elements} elements, {} unknowns: pipeline {ours:.3} s", 3 * free.len());

    for (name, entries) in [("stiffness", stiffness), ("mass", mass)] {
        let numbers = entries.into_iter().flat_map(|(row, column, value): Entry| [row as f64, column as f64, value]);
        project.write(name, Vec::from_iter(numbers.flat_map(f64::to_le_bytes)));
    }
    let mut script = python::script("arpack.py");
    script.arg(project.path("")).args([COUNT, REPEATS].map(|n| n.to_string()));
    script.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1");
    let Some(peers) = python::measure::<Vec<(String, f64, Vec<f64>)>>("ARPACK", &mut script) else { return };
    for (name, seconds, theirs) in peers {
        let apart = values.iter().zip(&theirs).map(|(a, b)| ((a / b).sqrt() - 1.0).abs()).fold(0.0, f64::max);
        println!("  ARPACK, {name}: {seconds:.3} s; ratio {:.1}. Frequencies agree within {apart:.0e}", seconds / ours);
        assert!(theirs.len() == COUNT && apart < 1e-6, "the two did not find the same modes");
    }
}
