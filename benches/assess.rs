//! Assessments of generated aortas. Arguments: `speed`, `agreement`, and `--model=FOLDER` for a surrogate.
#![expect(dead_code, reason = "it uses part of the tests' harness")]

#[path = "../tests/project.rs"]
mod project;
#[path = "../tests/vessels.rs"]
mod vessels;

use std::process::Command;
use std::time::Instant;

use glam::dvec3;
use project::{PROGRAM, Project};
use vessels::{bent, mask, moved, round_trip, stl, tube, whole_aorta};

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, part) in [("speed", speed as fn()), ("agreement", agreement)] {
        if chosen.is_empty() || chosen.iter().any(|one| one == name) {
            part();
        }
    }
}

/// From the file to the report, with nothing cached and nothing known of the patient.
fn speed() {
    let from = std::env::var("BENCH_FROM").unwrap_or_default();
    let model = std::env::args()
        .find_map(|argument| Some(std::path::Path::new(&from).join(argument.strip_prefix("--model=")?)));
    let aneurysm = |triangles: u32| {
        let radius =
            |around: f64, along: f64| 20.0 + (5.0 + 2.0 * around.sin()) * (std::f64::consts::PI * along).sin().powi(2);
        stl(&moved(tube(triangles / 128 + 1, |around, along| bent(radius(around, along), around, along)), 0.001))
    };
    let files = [
        ("50,000 triangles", "a.stl", aneurysm(50_048)),
        ("500,000 triangles", "a.stl", aneurysm(500_000)),
        ("a whole aorta's mask, 0.7 x 0.7 x 1 mm", "a.nii.gz", mask(&whole_aorta(), dvec3(0.7, 0.7, 1.0))),
    ];
    for (what, name, bytes) in files {
        let mut costs = [(); 3].map(|()| {
            let (project, mut timed) = (Project::empty(), Command::new("/usr/bin/time"));
            timed.args(["-f", "%U s of CPU, %M kB", PROGRAM]);
            let mut command = project.write(name, &bytes).prepare(timed, &format!("assess {name} --jobs 2"));
            let clock = Instant::now();
            let output =
                command.args(model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_path()])).output().unwrap();
            let (seconds, stderr) = (clock.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
            assert!(output.status.success(), "{stderr}");
            (seconds, stderr.lines().last().unwrap().to_owned(), project.read("out/assess/a/report.html").len())
        });
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        println!("{what}: {:.2} s, {}; a report of {} kB", costs[1].0, costs[1].1, costs[1].2 / 1000);
    }
}

/// Each case's peak stress and diameter, as assessed from its exported lumen, against the study's own.
fn agreement() {
    let project = Project::from_template("studies");
    let peaks = round_trip(&project, "samples = 24, bicuspid = 6, seed = 2027");
    let (table, diameters) = (project.assess(0, "cohort.csv"), project.numbers("aorta.cases", "diameter_mm"));
    let found = table.vectors(["peak_kpa", "diameter_mm"]).unwrap();
    let peak: Vec<f64> = found.iter().zip(peaks).map(|(found, own)| 100.0 * (found[0] / own - 1.0).abs()).collect();
    let diameter: Vec<f64> = found.iter().zip(diameters).map(|(found, own)| (found[1] - own).abs()).collect();
    for (what, misses) in [("peak stress, %", &peak), ("diameter, mm", &diameter)] {
        println!("{what}: median {:.2}, most {:.2}", dense::quantile(misses, 0.5), dense::quantile(misses, 1.0));
    }
    println!("{} of {} peaks are within 2%", peak.iter().filter(|miss| **miss <= 2.0).count(), peak.len());
}
