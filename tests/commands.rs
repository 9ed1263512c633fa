//! The `command` and `gather` kinds.

use crate::project::{Project, assert_has};

#[test]
fn the_sweep_template_joins_parameters_with_results() {
    let project = Project::from_template("sweep");
    assert_has(&project.ok("run full"), "study.results is in out/study/results/");
    let table = crate::results::exported(&project, "study/results/stress");
    assert_eq!(
        table.columns().iter().map(|column| column.unit.as_deref()).collect::<Vec<_>>(),
        [None, Some("mm"), Some("mm"), Some("kPa")]
    );
    assert_eq!(table.rows(), 16);
    for [radius, thickness, hoop] in table.vectors(["radius", "thickness", "hoop"]).unwrap() {
        assert!((hoop * thickness / radius / 15.998_64 - 1.0).abs() < 1e-5);
    }
    assert_eq!(project.read("out/study/results/stress.csv"), project.csv("study.results"));
    assert_has(&project.read("out/study/results/stress.md"), "| case | radius (mm) | thickness (mm) | hoop (kPa) |");
    assert_has(&project.fails(2, "init"), "nothing was written");
}

#[test]
fn a_cell_reaches_a_program_as_one_argument_and_never_as_code() {
    let project = Project::new(
        r#"
        stages.cases = { kind = "table", file = "cases.csv" }
        stages.safe = { kind = "command", for_each = "cases", run = ["sh", "-c", 'printf %s "$0" > got', "{{ name }}"], outputs = ["got"] }
        stages.inside = { kind = "command", for_each = "cases", run = ["sh", "-c", "echo {{ name }}"] }
        "#,
    );
    project.write("cases.csv", "name,n\n../a b; $(false) {{ 1 }},1\n").run("p.safe");
    assert_eq!(project.files("out").into_values().collect::<Vec<_>>(), [b"../a b; $(false) {{ 1 }}"]);
    assert_has(&project.fails(1, "run p.inside"), "pass text as an argument after the code");
}

#[test]
fn a_task_sees_only_what_it_declares() {
    let mut project = Project::new(
        r#"stages.look = { kind = "command", files = ["lib"], env = ["SEEN"], run = ["sh", "-c", "(find . -type f ! -name saw; echo $SEEN$UNSEEN; cat) > saw"], outputs = ["saw"] }"#,
    );
    project.environment.extend([("SEEN".into(), "yes".into()), ("UNSEEN".into(), "no".into())]);
    project.write("lib/a.py", "").write("other.txt", "").run("p.look");
    assert_eq!(project.read("out/p/look/saw"), "./lib/a.py\nyes\n");
    assert_has(&project.fails(1, "run p.look --set p.look.outputs=['missing']"), "did not write its output `missing`");
}

#[test]
fn inputs_come_from_the_same_row_or_from_all_and_a_result_can_be_run_over() {
    let project = Project::new(
        r#"
        stages.cases = { kind = "grid", values = { n = [2, 3] } }
        stages.first = { kind = "command", for_each = "cases", run = ["sh", "-c", "mkdir d; echo {{ n * 10 }} > d/v"], outputs = ["d"] }
        stages.second = { kind = "command", for_each = "cases", inputs = { up = "first" }, run = ["cp", "up/d/v", "w"], outputs = ["w"] }
        stages.list = { kind = "command", inputs = { all = "second" }, run = ["sh", "-c", "(echo v; cat all/1/w all/2/w) > v.csv"], outputs = ["v.csv"] }
        stages.again = { kind = "command", for_each = "list", run = ["sh", "-c", "printf 'v,w\n7,{{ v / 4 }}\n' > r.csv"], outputs = ["r.csv"] }
        stages.all = { kind = "gather", from = "again" }
        "#,
    );
    project.run("p.all");
    assert_eq!(project.csv("p.all"), "v,v_result,w\n20,7,5\n30,7,7.5\n");
    assert_eq!(project.ok("show p.again --case 2 --format json"), "[\n{\"case\":2,\"v\":7,\"w\":7.5}\n]\n");
}

#[test]
fn a_table_without_rows_gathers_nothing() {
    let project = Project::from_template("sweep");
    let stages = project.read("pipelines/study.toml");
    project.write(
        "pipelines/study.toml",
        format!(
            "[stages.cases]\nkind = 'table'\nfile = 'c.csv'\n{}",
            &stages[stages.find("[stages.model]").unwrap()..]
        ),
    );
    assert_eq!(project.write("c.csv", "radius,thickness\n").ran("full"), "cases=1 results=1");
    assert_has(
        &project.write("c.csv", "radius,thick\n1,2\n").fails(2, "run full"),
        "`study.cases` has no column `thickness`",
    );
}
