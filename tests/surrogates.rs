//! The comparison of surrogates, at a size of seconds.

use tables::Table;

use crate::aorta::tiny;
use crate::project::{Project, assert_has, not_run};

const VARIANTS: &str = r#"
[stages.variants.rows]
best = { steps = 150, width = 32, depth = 2, data_points = 64, collocation_points = 16, seeds = [123] }
pinn = { method = "displacement", width = 16, depth = 6, steps = 150, data_points = 64, collocation_points = 8, learning_rate = 0.006, weights = { displacement = 1, equilibrium = 0.2, traction = 0.1, material = 0.003 }, paper.tissue = true, seeds = [1, 2] }
deeponet = { like = "best", method = "deeponet" }
unet = { method = "unet", width = 2, depth = 2, steps = 12, data_points = 1, learning_rate = 0.02 }
pca = { method = "pca", width = 8 }
no_hgo = { like = "pinn", group = "ablation", steps = 20, paper.law = "linear" }
shallow = { like = "pinn", group = "sensitivity", steps = 20, depth = 2 }
held_out = { like = "best", group = "pressure", held_out_mmhg = [80] }

"#;

/// The whole study, with fewer variants.
pub fn comparison() -> Project {
    let project = tiny();
    let study = project.read("pipelines/aorta.toml");
    let (start, end) = (study.find("[stages.variants.rows.pinn]").unwrap(), study.find("[stages.models]").unwrap());
    project.write("pipelines/aorta.toml", [&study[..start], VARIANTS, &study[end..]].concat());
    project.edit(
        "workflows.toml",
        "[profiles.tiny.set]",
        "[profiles.tiny.set]\naorta.shapley = { explained = 2, orders = 1 }",
    );
    project
}

/// The numbers of a column, in the rows whose other cells have these values.
fn cells(table: &Table, column: &str, filters: &[(&str, &str)]) -> Vec<f64> {
    let fits =
        |row: &usize| filters.iter().all(|(name, value)| table.column(name).unwrap().cell(*row).to_string() == *value);
    (0..table.rows()).filter(fits).filter_map(|row| table.column(column).unwrap().cell(row).number()).collect()
}

#[test]
fn every_table_follows_from_each_case_s_errors() {
    let project = comparison();
    let tables = "data diameters zones ablations sensitivity wilcoxon bland_altman pressures bicuspid estimate shapley first_guess budgets stress";
    let targets = tables.split(' ').map(|table| format!("aorta.{table}")).collect::<Vec<_>>().join(" ");
    project.run(&targets);
    for (table, ending) in tables.split(' ').flat_map(|table| ["csv", "md", "tex"].map(|ending| (table, ending))) {
        assert!(project.read(&format!("out/aorta/{table}/{table}.{ending}")).lines().count() > 2, "{table}.{ending}");
    }
    let near = |found: Vec<f64>, wanted: f64| {
        assert!(found.len() == 1 && (found[0] - wanted).abs() < 1e-9, "{found:?} against {wanted}")
    };
    let (stress, tested) =
        (project.table("aorta.stress"), [("split", "test"), ("pressure_mmhg", "120"), ("method", "PINN")]);
    let row = |method| [("method", method), ("pressure_mmhg", "120")];
    let of_seed = |case: &str, column: &str| {
        cells(&project.table(&format!("aorta.errors errors --case {case}")), column, &tested)
    };
    let [one, two] = ["pinn-1", "pinn-2"].map(|case| dense::mean(&of_seed(case, "relative_mae_pct")));
    near(cells(&stress, "rel_mae_percent", &row("pinn")), (one + two) / 2.0);
    near(cells(&stress, "rel_mae_sd_percent", &row("pinn")), (one - two).abs() / 2_f64.sqrt());
    let peaks = ["pinn-1", "pinn-2"]
        .map(|case| dense::mean(&of_seed(case, "peak_kpa")) - dense::mean(&of_seed(case, "reference_peak_kpa")));
    near(cells(&project.table("aorta.bland_altman"), "bias_kpa", &row("pinn")), dense::mean(&peaks));
    near(cells(&stress, "seeds", &row("best")), 2.0);
    let error = |method| cells(&stress, "rel_mae_percent", &row(method))[0];
    assert!(["best", "deeponet", "pca"].into_iter().all(|method| error(method) < error("laplace")));
    assert!(one != two && ["pinn", "unet"].into_iter().all(|method| error(method) < 60.0));
    // The six sectors cover the wall, with 11 or 10 of its 64 spokes each.
    let sectors = &cells(&project.table("aorta.zones"), "mae_kpa", &row("pca"))[..6];
    let whole =
        sectors.iter().zip([11.0, 10.0, 11.0, 11.0, 10.0, 11.0]).map(|(mae, spokes)| mae * spokes / 64.0).sum::<f64>();
    assert!((cells(&stress, "mae_kpa", &row("pca"))[0] / whole - 1.0).abs() < 0.02);
    assert_has(&project.csv("aorta.pressures"), "held_out,80,unseen");
    assert_eq!(
        cells(&project.table("aorta.models ranges --case held_out-42"), "low", &[("trait", "pressure_mmhg")]),
        [120.0]
    );
    assert!(project.numbers("aorta.first_guess", "difference_percent")[1] < 0.05);

    let ran = project.edit("pipelines/aorta.toml", "width = 8 }", "width = 4 }").ran("aorta.stress");
    assert_eq!(ran, "errors=1 models=1 stress=1 variants=1");
}

#[test]
fn a_prediction_needs_no_solve_and_says_when_it_is_outside_the_training_range() {
    let project = tiny();
    let stages = "[stages.cases]\nkind = 'table'\nfile = 'new.csv'\n[stages.walls]\nkind = 'aorta-predict'\nfor_each = 'cases'\n\
                  model = 'aorta.pinn'\npressures_mmhg = [120, 250]";
    project.write("pipelines/p.toml", stages).run("aorta.accuracy");
    let cases = project.csv("aorta.cases");
    let of_split = |split: &str| cases.lines().find(|line| line.contains(split)).unwrap();
    project.write("new.csv", [",split,", ",train,", ",test,", ",bicuspid,"].map(of_split).join("\n"));
    assert_eq!(project.ran("p.walls"), "cases=1 walls=3");
    let case = |split: &str| of_split(split).split(',').next().unwrap();
    let outside = |split: &str| {
        project
            .table(&format!("p.walls --case {}", case(split)))
            .column("outside")
            .unwrap()
            .cells()
            .map(|cell| cell.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(outside(",train,"), ["", "pressure_mmhg"]);
    assert_has(&outside(",bicuspid,")[0], "shape");

    let filters = [("case", case(",test,")), ("pressure_mmhg", "120"), ("method", "PINN")];
    let evaluated = ["peak_kpa", "estimated_error_pct"]
        .map(|column| cells(&project.table("aorta.accuracy errors"), column, &filters)[0]);
    let predicted = ["peak_von_mises_kpa", "estimated_error_percent"]
        .map(|column| cells(&project.table("p.walls"), column, &filters[..2])[0]);
    assert!(
        evaluated.iter().zip(predicted).all(|(a, b)| (a / b - 1.0).abs() < 1e-4),
        "{evaluated:?} against {predicted:?}"
    );
    assert_eq!(project.table(&format!("p.walls fields --case {}", case(",test,"))).rows(), 2 * 6144);
}

#[test]
fn a_mistake_in_a_variant_or_a_device_is_found_before_anything_runs() {
    let project = comparison();
    for (setting, message) in [
        ("pca.widht=3", "unknown field `widht`"),
        ("pinn.paper.law=ogden", "unknown variant `ogden`"),
        ("unet.depth=9", "`depth` must be from 1 to 6"),
        ("best.like=deeponet", "with no cycle"),
        ("pca.seed=3", "cannot set `seed`"),
    ] {
        assert_has(&project.fails(2, &format!("run aorta.stress --set aorta.variants.rows.{setting}")), message);
    }
    assert_has(&project.fails(2, "run full --device gpu"), "choose from flex, tch, cuda, wgpu");
    if !cfg!(feature = "cuda") {
        assert_has(&project.fails(2, "run full --device cuda"), "not in this build; build with `--features cuda`");
    }
}

/// `scripts/features` runs it.
#[test]
fn another_device_trains_the_same_models() {
    let Ok(device) = std::env::var("TEST_DEVICE") else { return not_run("another device needs scripts/features") };
    let project = comparison();
    let errors = |arguments: &str| {
        project.run(&format!("aorta.stress{arguments}"));
        project.numbers("aorta.stress", "rel_mae_percent")
    };
    let (ours, theirs) = (errors(""), errors(&format!(" --device {device} --force aorta.pinn --force aorta.models")));
    println!("flex: {ours:.4?}\n{device}: {theirs:.4?}");
    assert!(ours != theirs && ours.iter().zip(&theirs).all(|(a, b)| (a / b - 1.0).abs() < 0.05));
}
