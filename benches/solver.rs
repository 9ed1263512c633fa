//! The embedded solver beside FEBio. Its parts are `timing`, `quick`, or a number of elements.

use crate::measure::Cost;
use crate::project::{PROGRAM, Project};
use crate::ratios;
use crate::results::{S, Series, U, exported, has_febio, recorded, series, worst_error};

pub fn run(parts: &[&str]) {
    if !has_febio("the comparison") {
        return ratios::record("FEBio", &parts.join(", "), None);
    }
    for &part in parts {
        match part {
            "timing" => timing(),
            "quick" => quick(),
            elements => sampled(elements.parse().expect("timing, quick or a number of elements")),
        }
    }
}

fn timing() {
    let project = Project::new(
        "[stages.wall]\nkind = 'solve'\ndeck = 'wall.feb'\n[stages.count]\nkind = 'command'\ninputs = { wall = 'wall' }\nrun = ['true']",
    );
    project.write("wall.feb", recorded("timing.feb"));
    let reference = series(&tables::read("u.csv", recorded("timing.u.csv").into(), &Default::default()).unwrap(), U);
    println!("timing.feb: 10,368 elements, 13 pressures");
    for cores in [1, 2] {
        let [ours, theirs] = ["embedded", "febio"].map(|solver| {
            let settings = format!("--set p.wall.solver={solver} --set p.wall.cores={cores}");
            let [seconds, memory] = measure(&project, &format!("p.count --force p.wall {settings}"), "p.wall");
            project.run(&format!("p.wall {settings}"));
            let error = 100.0 * worst_error(&series(&exported(&project, "p/wall/displacement"), U), &reference);
            println!("  {solver:8} on {cores}: {seconds:6.2} s, {memory:4.0} MB, displacement within {error:.4}%");
            seconds
        });
        ratios::record(
            "FEBio",
            &format!("10,368 elements at 13 pressures, on {cores} of the cores"),
            Some(theirs / ours),
        );
    }
}

/// Ten cases of a seed that nothing was tuned on, one on each core. FEBio has its default
/// tolerance, and the reference is the embedded solver at 1e-8.
fn sampled(elements: u32) {
    let (project, layers) = (Project::from_template("studies"), elements.div_ceil(15_000));
    let study = format!(
        "aorta.solve --profile paper --set aorta.cases={{samples=10,bicuspid=0,seed=2027}} --set aorta.mesh={{elements={elements},layers={layers}}}"
    );
    project.run(&format!("{study} --set aorta.solve.tolerance=1e-8"));
    let reference = solutions(&project);
    println!("10 sampled cases: {elements} elements in {layers} layers, 13 pressures");
    let [ours, theirs] = [("embedded", ""), ("febio", " --set aorta.solve.tolerance=1e-3")].map(|(solver, tolerance)| {
        let [seconds, memory] = measure(&project, &format!("{study} --set aorta.solve.solver={solver}{tolerance}"), "aorta.solve");
        let [u, s] = worst(&solutions(&project), &reference);
        let logs = project.ok("logs aorta.solve");
        let hard = logs.split("== aorta").filter(|log| log.contains("trying") || log.contains("failed to converge")).count();
        println!("  {solver:8}: {:6.0} cases per core-hour, {memory:4.0} MB, displacement within {u:.4}%, stress within {s:.4}%, {hard} with cut steps", 36_000.0 / seconds);
        println!("            {}", logs.lines().filter_map(|line| line.strip_prefix("== ")?.split_once(" after ")?.1.split(',').next()).collect::<Vec<_>>().join(", "));
        seconds
    });
    ratios::record("FEBio", &format!("10 sampled cases of {elements} elements"), Some(theirs / ours));
}

fn quick() {
    let project = Project::from_template("studies");
    let [(ours, our_cost), (theirs, their_cost)] = ["embedded", "febio"].map(|solver| {
        let [seconds, _] = measure(&project, &format!("aorta.solve --set aorta.solve.solver={solver}"), "aorta.solve");
        (solutions(&project), seconds)
    });
    let ([u, s], stiffened) =
        (worst(&ours, &theirs), project.ok("logs aorta.solve").matches("fading stiffener").count());
    println!(
        "The quick study's {} cases: displacement within {u:.4}% and stress within {s:.4}% of FEBio's",
        ours.len()
    );
    println!("  {our_cost:.0} s against {their_cost:.0} s; FEBio needed the stiffener in {stiffened}");
    for (case, (ours, theirs)) in
        (1..).zip(ours.iter().zip(&theirs)).filter(|(_, (ours, theirs))| worst_error(&ours.1, &theirs.1) > 1e-3)
    {
        println!("  case {case} differs by {:.2}%", 100.0 * worst_error(&ours.1, &theirs.1));
    }
}

/// Seconds in the stage's tasks, and the peak memory of the largest process in MB. That holds one case for FEBio,
/// and one for each core for the embedded solver.
fn measure(project: &Project, arguments: &str, stage: &str) -> [f64; 2] {
    let cost = Cost::of(project, PROGRAM, &format!("run {arguments} --json"));
    let summary: serde_json::Value = serde_json::from_slice(&cost.stdout).unwrap();
    [summary["stages"][stage]["seconds"].as_f64().unwrap(), cost.megabytes]
}

fn solutions(project: &Project) -> Vec<(Series<3>, Series<6>)> {
    let cases = project.table("aorta.cases").column("case").unwrap().clone();
    let table = |case: &tables::Value, name: &str| exported(project, &format!("aorta/solve/{case}/{name}"));
    cases.cells().map(|case| (series(&table(&case, "displacement"), U), series(&table(&case, "stress"), S))).collect()
}

/// In displacement and in stress, over all cases and pressures, in percent.
fn worst(found: &[(Series<3>, Series<6>)], reference: &[(Series<3>, Series<6>)]) -> [f64; 2] {
    let errors = found.iter().zip(reference).map(|(a, b)| [worst_error(&a.0, &b.0), worst_error(&a.1, &b.1)]);
    errors.fold([0.0; 2], |[u, s], [a, b]| [u.max(100.0 * a), s.max(100.0 * b)])
}
