//! Looking at a project and its runs.

use insta::assert_snapshot;

use crate::project::{Project, assert_has};

#[test]
fn explain_and_diff_say_what_changed() {
    let project = Project::from_template("sweep");
    assert_has(&project.fails(1, "show study.results"), "has no result yet");
    project.run("full --set study.cases.samples=2");
    project.edit("model.sh", "120 *", "240 *");
    assert_snapshot!(project.ok("explain study.results --set study.cases.samples=[2,3]"), @r"
    study.cases will run 1 of 1 task
      parameter samples changed from [2] to [2,3]
    study.model will run 3 of 3 tasks
      file model.sh changed
      new: case 3
    study.results waits for study.model, and runs only where that changes its inputs
    ");
    project.run("full --set study.cases.samples=2");
    let diff = project.ok("diff 1 2");
    assert_has(&diff, "study.model\n  file model.sh changed\n  outputs differ in 2 of 2 tasks\n");
    assert_has(&diff, "table stress: hoop differs in 2 rows, most in row ");
    assert_eq!(project.numbers("study.results", "case"), [1.0, 2.0]);
    assert_has(&project.ok("runs --format csv"), ",full,,finished,3,1,0,study.cases.samples=2\n");
    assert_has(&project.fails(2, "diff 1 9"), "there is no run 9");
    assert_has(&project.fails(2, "show study.result"), "did you mean `study.results`?");
    assert_has(&project.fails(2, "show study.results stres"), "did you mean `stress`?");
}

#[test]
fn diff_sees_what_a_forced_run_replaced() {
    let project = Project::new(
        "[stages.now]\nkind = 'command'\nrun = ['sh', '-c', '(echo pid; echo $$) > t.csv']\noutputs = ['t.csv']",
    );
    project.run("p.now");
    project.run("p.now --force p.now");
    assert_has(&project.ok("diff"), "table t: pid differs in 1 row");
}

#[test]
fn graph_lists_stages_in_order() {
    let project = Project::from_template("sweep");
    assert_snapshot!(project.ok("graph"), @r"
    study.cases (latin-hypercube)
    study.model (command)
      for each of study.cases
    study.results (gather)
      gathers study.model
    ");
    assert_has(&project.ok("graph --format dot"), "\"study.model\" -> \"study.results\"");
    assert_has(&project.ok("graph study.model --format mermaid"), "s0 -.-> s1");
}

#[test]
fn doctor_checks_every_profile_and_names_a_missing_tool() {
    let mut sweep = Project::from_template("febio-sweep");
    sweep.environment.insert("FEBIO".into(), "no-such-febio".into());
    assert_has(&sweep.ok("doctor"), "note  febio, which a plain run does not need");
    let mut project = Project::from_template("studies");
    assert_has(&project.ok("doctor"), "ok    gmsh: 4.");
    project.environment.insert("GMSH".into(), "no-such-gmsh".into());
    let (code, stdout, _) = project.call("doctor");
    assert_eq!(code, 1);
    assert_has(&stdout, "FAIL  gmsh: `no-such-gmsh` is not installed. Install it with");
    assert_has(
        &project.edit("workflows.toml", "mesh.elements", "mesh.element").fails(2, "doctor"),
        "did you mean `elements`?",
    );
}

#[test]
fn a_table_that_is_shown_in_parts_has_every_row_and_column() {
    let project = Project::new(
        r#"
        stages.cases = { kind = "grid", values.name = ["a", "b", "c"] }
        stages.long = { kind = "command", for_each = "cases", run = ["sh", "-c", "(echo $0; seq 300000) > t.csv", "{{ name }}"], outputs = ["t.csv"] }
        "#,
    );
    project.run("p.long");
    let csv = project.csv("p.long");
    let lines: Vec<&str> = csv.lines().collect();
    assert_eq!((lines.len(), lines[0], lines[1], lines[900_000]), (900_001, "case,a,b,c", "1,1,,", "3,,,300000"));
    let json: Vec<serde_json::Value> = serde_json::from_str(&project.ok("show p.long --format json")).unwrap();
    assert_eq!((json.len(), &json[899_999]), (900_000, &serde_json::json!({ "case": 3, "c": 300_000 })));
    assert_has(&project.ok("show p.long"), "The first 40 rows of 3 cases.");
}
