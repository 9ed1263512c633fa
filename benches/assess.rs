//! Assessments of generated aortas. Its parts are `speed`, `agreement`, and `--model=FOLDER` for a surrogate.

use glam::dvec3;

use crate::measure::Cost;
use crate::project::{PROGRAM, Project};
use crate::vessels::{bent, mask, moved, round_trip, stl, tube, whole_aorta};

pub fn run(parts: &[&str]) {
    for (name, part) in [("speed", speed as fn()), ("agreement", agreement)] {
        parts.contains(&name).then(part);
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
        let mut page = 0;
        let cost = Cost::median(|| {
            let project = Project::empty();
            model.iter().for_each(|folder| std::os::unix::fs::symlink(folder, project.path("model")).unwrap());
            let option = if model.is_some() { " --model model" } else { "" };
            let cost = Cost::of(project.write(name, &bytes), PROGRAM, &format!("assess {name} --jobs 2{option}"));
            page = project.read("out/assess/a/report.html").len();
            cost
        });
        println!("{what}: {cost}, {:.2} s of CPU; a report of {} kB", cost.cpu_seconds, page / 1000);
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
