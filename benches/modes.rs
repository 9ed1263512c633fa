//! A fold's lowest 100 modes beside SciPy's ARPACK, on the same matrices and one thread. Its parts are numbers of
//! elements. `PYTHON` names a Python that has SciPy.

use matrices::{Entry, Pencil};
use mesh::Mesh;
use voice_sim::{Matrices, Modes};

use crate::measure::timed;
use crate::project::Project;
use crate::{python, ratios};

const COUNT: usize = 100;
const REPEATS: usize = 3;

pub fn run(sizes: &[&str]) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| sizes.iter().for_each(|size| compare(size.parse().expect("a number of elements"))));
}

fn compare(elements: usize) {
    let project = Project::new(&format!("stages.mesh = {{ kind = 'voice-mesh', elements = {elements} }}"));
    project.run("p.mesh");
    let mesh = Mesh::from_tables(&project.table("p.mesh nodes"), &project.table("p.mesh elements")).unwrap();
    let Matrices { free, stiffness, mass } = Matrices::assemble(&mesh, &Modes::layers()).unwrap();
    let once =
        |_| timed(|| Pencil::new(3 * free.len(), &stiffness, &mass).unwrap().lowest_modes(COUNT).unwrap().values);
    let (ours, values) = (0..REPEATS).map(once).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("{elements} elements, {} unknowns: pipeline {ours:.3} s", 3 * free.len());

    for (name, entries) in [("stiffness", stiffness), ("mass", mass)] {
        let numbers = entries.into_iter().flat_map(|(row, column, value): Entry| [row as f64, column as f64, value]);
        project.write(name, Vec::from_iter(numbers.flat_map(f64::to_le_bytes)));
    }
    let mut script = python::script("arpack.py");
    script.arg(project.path("")).args([COUNT, REPEATS].map(|n| n.to_string()));
    script.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1");
    let work = format!("{COUNT} modes of {elements} elements");
    let Some(peers) = python::measure::<Vec<(String, f64, Vec<f64>)>>("ARPACK", &mut script) else {
        return ratios::record("ARPACK", &work, None);
    };
    for (name, seconds, theirs) in peers {
        let apart = values.iter().zip(&theirs).map(|(a, b)| ((a / b).sqrt() - 1.0).abs()).fold(0.0, f64::max);
        println!("  ARPACK, {name}: {seconds:.3} s. Frequencies agree within {apart:.0e}");
        assert!(theirs.len() == COUNT && apart < 1e-6, "the two did not find the same modes");
        ratios::record("ARPACK", &format!("{work}, {name}"), Some(seconds / ours));
    }
}
