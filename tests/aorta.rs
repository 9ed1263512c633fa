//! The aorta study, at a size of seconds.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::project::{Project, assert_has, repository, send, wait_until};
use crate::results::exported;

const TINY: &str = "
default_profile = 'tiny'
workflows.full.targets = ['aorta.mesh', 'aorta.solve', 'aorta.fields', 'aorta.dataset', 'aorta.pinn', 'aorta.accuracy']
[profiles.tiny.set]
aorta.cases = { samples = 10, bicuspid = 1 }
aorta.mesh.elements = 600
aorta.solve.pressures_mmhg = [80, 120, 160]
aorta.pinn = { steps = 150, width = 32, depth = 2, data_points = 64, collocation_points = 16 }
";

pub fn tiny() -> Project {
    let project = Project::from_template("studies");
    project.write("workflows.toml", TINY);
    project
}

#[test]
fn the_paper_s_design_is_uncorrelated_and_split_by_diameter() {
    let project = Project::from_template("studies");
    project.run("aorta.cases --profile paper");
    let table = project.table("aorta.cases");
    let columns: Vec<Vec<f64>> =
        table.columns()[2..13].iter().map(|column| column.numbers().unwrap()[..1247].to_vec()).collect();
    let pairs = (0..11).flat_map(|a| (0..a).map(move |b| (a, b)));
    let largest = pairs.map(|(a, b)| dense::correlation(&columns[a], &columns[b]).abs()).fold(0.0, f64::max);
    assert!(largest < 0.006, "{largest}");
    let splits: Vec<String> = table.column("split").unwrap().cells().map(|cell| cell.to_string()).collect();
    assert_eq!(
        ["train", "validation", "test", "bicuspid"].map(|name| splits.iter().filter(|split| *split == name).count()),
        [873, 125, 249, 30]
    );
    for low in (35..70).step_by(5).map(f64::from) {
        let tested = columns[0]
            .iter()
            .zip(&splits)
            .filter(|(diameter, split)| (low..low + 5.0).contains(*diameter) && *split == "test");
        assert!((35..=37).contains(&tested.count()), "from {low} mm");
    }
}

#[test]
fn two_cold_runs_give_the_same_bytes_and_training_reruns_no_solve() {
    let [one, two] = [tiny(), tiny()];
    one.run("full --jobs 1");
    two.run("full --jobs 2");
    assert!(one.files("out").len() > 100 && one.files("out") == two.files("out"));
    let errors = one.numbers("aorta.accuracy", "relative_mae_pct");
    assert!(errors.len() == 8 && errors[0] < errors[1] && errors[2] < errors[3], "{errors:?}");
    assert_has(&one.read("out/aorta/accuracy/accuracy.md"), "not a medical device");

    assert_eq!(one.ran("full"), "");
    assert_eq!(one.ran("full --set aorta.pinn.learning_rate=0.001"), "accuracy=1 pinn=1");
    for term in ["equilibrium", "traction", "material", "displacement"] {
        one.run(&format!("full --set aorta.pinn.weights.{term}=0"));
        assert!(one.files("out/aorta/pinn") != two.files("out/aorta/pinn"), "{term} has no effect");
    }
    assert_eq!(one.ran("aorta.dataset --set aorta.cases.ranges.k2=[1,5]"), "cases=1 dataset=1 fields=11 solve=11");
}

#[test]
fn training_resumes_after_a_kill() {
    let (project, arguments) = (tiny(), "aorta.pinn --set aorta.pinn.steps=30000");
    project.run("aorta.fields");
    let mut run = project.spawn(&format!("run {arguments}"));
    wait_until("there is a checkpoint", || {
        // Checkpoints go by the clock, and a fast machine would finish before the first. So the run is mostly paused.
        for (signal, milliseconds) in [(Signal::SIGCONT, 20), (Signal::SIGSTOP, 200)] {
            send(signal, &run);
            sleep(Duration::from_millis(milliseconds));
        }
        project.files(".pipeline/checkpoints").keys().any(|path| path.ends_with("training"))
    });
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(project.ran(arguments), "pinn=1");
    assert_has(&project.ok("logs aorta.pinn"), "resuming from step");
    let resumed = project.files("out");
    project.run(&format!("{arguments} --force aorta.pinn"));
    assert!(!project.ok("logs aorta.pinn").contains("resuming") && project.files("out") == resumed);
}

#[test]
fn a_straight_tube_obeys_laplace_s_law_away_from_its_clamps() {
    let project = tiny();
    let ranges =
        "{diameter_mm=[40,40],length_mm=[240,240],eccentricity=[0,0],thickness_mm=[2,2],stj_ratio=[1,1],bulge=[0,0]}";
    project.run(&format!("aorta.fields --set aorta.cases={{samples=1,bicuspid=0,ranges={ranges}}} --set aorta.mesh={{elements=6000,bend_deg=0,out_of_plane_deg=0}}"));
    let middle =
        exported(&project, "aorta/fields/a0001/fields").vectors(["u_radial", "s_hoop", "s_axial", "s_radial"]).unwrap();
    let [swelling, hoop, axial, radial] = middle[16 * 64 * 3 + 1];
    let laplace = 80.0 * 0.133_322 * (20.0 + swelling) / 2.0;
    assert!(
        swelling.abs() < 0.5
            && (hoop / laplace - 1.0).abs() < 0.03
            && (axial / laplace - 0.5).abs() < 0.05
            && (radial + 5.3).abs() < 1.0,
        "{:?}",
        middle[16 * 64 * 3 + 1]
    );
}

#[test]
fn the_embedded_solver_gives_what_febio_gave() {
    let project = tiny();
    project.run("aorta.dataset");
    let recorded = tables::read(
        "s.csv",
        std::fs::read(repository().join("tests/data/febio/aorta.csv")).unwrap().into(),
        &Default::default(),
    )
    .unwrap();
    for column in ["mean_von_mises_kpa", "peak_von_mises_kpa", "mean_displacement_mm"] {
        let (ours, theirs) =
            (project.numbers("aorta.dataset", column), recorded.column(column).unwrap().numbers().unwrap());
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| (a / b - 1.0).abs() < 1e-3),
            "{column}: {ours:?}"
        );
    }
}

#[test]
fn an_exported_deck_is_the_same_model() {
    let project = tiny();
    project
        .write("pipelines/p.toml", "[stages.wall]\nkind = 'solve'\ndeck = 'deck/wall.feb'")
        .run("aorta.solve --set aorta.cases.samples=1");
    project.ok("export aorta.solve --case bav01 --format feb --output deck --set aorta.cases.samples=1");
    project.run("p.wall");
    let [ours, deck] =
        ["aorta.solve stress --case bav01", "p.wall stress"].map(|what| project.numbers(what, "von_mises"));
    assert!(ours.len() == deck.len() && ours.iter().zip(deck).all(|(a, b)| (a / b - 1.0).abs() < 1e-3));
}

#[test]
fn a_gmsh_crash_costs_one_case() {
    let mut project = tiny();
    let real = ::gmsh::tool().program;
    project.script(
        "flaky",
        &format!(
            "[ $1 != --version ] && mkdir '{}' && kill -SEGV $$\nexec '{real}' \"$@\"",
            project.path("crashed").display()
        ),
    );
    project.environment.insert("GMSH".into(), project.path("flaky").display().to_string());
    assert_has(&project.fails(1, "run aorta.solve"), "failed: Gmsh was killed by SIGSEGV");
    assert_eq!(project.ran("aorta.solve"), "mesh=1 solve=1");
}

#[test]
fn outside_results_come_onto_the_grid_and_into_training() {
    let project = tiny();
    let fine = "--set aorta.cases.samples=1 --set aorta.mesh.elements=5000";
    project.run(&format!("aorta.dataset {fine}"));
    project.ok(&format!("export aorta.solve --case bav01 --output outside {fine}"));
    let own = project
        .table("aorta.fields --case bav01")
        .vectors(["mean_von_mises_kpa", "peak_von_mises_kpa", "mean_displacement_mm"])
        .unwrap()[1];
    let header = "id,file,pressure_mmhg,mu_kpa,k1_kpa,k2,kappa,published\n";
    project.write("outside.csv", format!("{header}good,outside/result_0002.vtu,120,55,22,10,0.28,{}\nmisreported,outside/result_0002.vtu,120,55,22,10,0.28,{}\n", own[0], own[0] * 1.1));
    let stages = "[stages.cases]\nkind = 'table'\nfile = 'outside.csv'\n[stages.import]\nkind = 'aorta-import'\nfor_each = 'cases'\nfile = '{{ file }}'\n\
                  length_unit = 'mm'\nstress_unit = 'kPa'\nreference_mmhg = 80\nfibre_angle_deg = 40\nbulk_mpa = 10\npublished_column = 'published'\n";
    assert_has(
        &project.write("pipelines/p.toml", stages).fails(1, "run p.import"),
        "p.import[misreported] diverged: outside/result_0002.vtu: the published mean",
    );
    let imported = project
        .table("p.import --case good")
        .vectors(["mean_von_mises_kpa", "peak_von_mises_kpa", "mean_displacement_mm"])
        .unwrap()[0];
    assert!(own.iter().zip(imported).all(|(a, b)| (a / b - 1.0).abs() < 0.02), "{own:?} became {imported:?}");
    assert_has(&project.fails(1, "run p.import --set p.import.stress_unit=MPa"), "check `stress_unit`");
    assert_has(&project.fails(1, "run p.import --set p.import.length_unit=m"), "check `length_unit`");

    project.run("aorta.pinn --set aorta.pinn.imported=p.import --set aorta.pinn.min_success=1");
    assert_has(&project.ok("logs aorta.pinn"), "training on 8 cases");

    project
        .write("wall.xplt", crate::results::recorded("unloaded.xplt"))
        .write("outside.csv", format!("{}plot,wall.xplt,120,55,22,10,0.28,2\n", header.replace("published", "time")));
    project
        .edit("pipelines/p.toml", "published_column = 'published'", "time_column = 'time'")
        .run("p.import --set p.import.stress_unit=MPa --set p.import.reference_mmhg=0");
    assert!((project.numbers("p.import wall", "thickness")[0] - 2.1).abs() < 0.05);
}
