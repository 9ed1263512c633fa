//! Mistakes are found before anything runs, with their place and a way out.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::Value;

use crate::project::{Project, assert_has};

fn check(from: &str, to: &str) -> String {
    let project = Project::from_template("sweep");
    project.edit("pipelines/study.toml", from, to);
    let message = project.fails(2, "run full");
    assert!(!project.path("out").exists() && !message.contains("1 ran"));
    message
}

#[test]
fn a_misspelt_setting() {
    assert_snapshot!(check("seed", "sead"), @r"
    error: there is no setting `sead`
     --> pipelines/study.toml:5:1
    5 | sead = 1
      | ^^^^
    hint: did you mean `seed`?
    ");
    assert_has(&check("for_each", "foreach"), "did you mean `for_each`?");
    assert_has(&check("kind = \"gather\"", "knid = \"gather\""), "did you mean `kind`?");
    assert_has(&check("[stages.cases]", "[stage.cases]"), "did you mean `stages`?");
}

#[test]
fn a_wrong_type() {
    assert_snapshot!(check("seed = 1", "seed = \"1\""), @r#"
    error: `seed` must be a whole number, not below 0
     --> pipelines/study.toml:5:8
    5 | seed = "1"
      |        ^^^
    hint: write it without quotes: 1
    "#);
    assert_has(&check("[\"stress.csv\"]", "\"stress.csv\""), "put it in brackets: [\"stress.csv\"]");
    assert_has(
        &check("[10.0, 35.0]", "[35.0, 10.0]"),
        "`ranges.radius` must be [low, high]\n --> pipelines/study.toml:6:21",
    );
    assert_has(&check("[10.0, 35.0]", "[10.0, 20.0, 35.0]"), "study.toml:6:21");
    assert_has(&check("[10.0, 35.0]", "{ lg = [1, 2] }"), "did you mean `log`?");
    assert_has(&check("seed = 1", "memory = 4"), "a size with its unit");
    assert_has(&check("seed = 1", "seed = "), "study.toml:5:");
}

#[test]
fn no_number_s_type_is_named_as_rust_has_it() {
    let schema: Value = serde_json::from_str(include_str!("../schemas/pipeline.json")).unwrap();
    let project = Project::empty();
    project.write("workflows.toml", "");
    let mut formats = BTreeSet::new();
    for kind in schema["properties"]["stages"]["additionalProperties"]["oneOf"].as_array().unwrap() {
        for (name, setting) in kind["properties"].as_object().unwrap() {
            if setting["format"].as_str().is_some_and(|format| formats.insert((format, setting["minimum"] == 1))) {
                let stage = format!("[stages.a]\nkind = {}\n{name} = true", kind["properties"]["kind"]["const"]);
                project.write("pipelines/study.toml", stage);
                let message = project.fails(2, "graph");
                assert!(message.contains("be a number") || message.contains("be a whole number"), "{message}");
            }
        }
    }
    assert!(formats.contains(&("uint16", false)));
}

#[test]
fn an_unknown_name() {
    assert_snapshot!(check("from = \"model\"", "from = \"modle\""), @r#"
    error: there is no stage `study.modle`
      --> pipelines/study.toml:18:8
    18 | from = "modle"
       |        ^^^^^^^
    hint: did you mean `model`?
    "#);
    assert_has(&check("latin-hypercube", "latin_hypercube"), "did you mean `latin-hypercube`?");
    assert_has(&check("{{ radius }}", "{{ raduis }}"), "did you mean `radius`?");
    assert_has(&check("[\"model.sh\"]", "[\"mode.sh\"]"), "there is no file `mode.sh`");
    assert_has(&check("[\"model.sh\"]", "[\"../model.sh\"]"), "leaves the project");
    assert_has(&check("from = \"model\"", ""), "`from` is missing");
}

#[test]
fn a_cycle() {
    assert_snapshot!(check("for_each = \"cases\"", "for_each = \"results\""), @r#"
    error: these stages form a cycle: study.model reads study.results reads study.model
      --> pipelines/study.toml:18:8
    18 | from = "model"
       |        ^^^^^^^
    hint: remove one of these references
    "#);
}

#[test]
fn a_wrong_call() {
    let project = Project::from_template("sweep");
    assert_has(&project.fails(2, "run ful"), "did you mean `full`?");
    assert_has(&project.fails(2, "run full --profile fast"), "no profile `fast`");
    assert_has(&project.fails(2, "run full --set study.cases.sample=4"), "--> --set:1:13");
    assert_has(&project.fails(2, "run full --set study.case.samples=4"), "did you mean `study.cases`?");
    assert_has(&project.fails(2, "run full --set study.cases.samples=many"), "`samples` must be a whole number");
    assert_has(&project.fails(2, "run full --set study.cases.samples=99999999999"), "from 1 to 10000000");
    assert_has(&Project::empty().fails(2, "run full"), "pipeline init");
}

#[test]
fn set_overrides_a_profile_which_overrides_the_pipeline() {
    let project = Project::from_template("sweep");
    project.write(
        "workflows.toml",
        "default_profile = 'small'\n[profiles.small.set]\nstudy.cases.samples = 3\n[profiles.whole]",
    );
    for (arguments, rows) in [("", 3), (" --profile whole", 16), (" --set study.cases.samples=5", 5)] {
        project.run(&format!("study.cases{arguments}"));
        assert_eq!(project.table("study.cases").rows(), rows);
    }
}

#[test]
fn deep_nesting_is_refused_and_a_long_chain_is_not() {
    Project::new(&format!("x = {}", "[".repeat(100_000))).fails(2, "graph");
    let link = |index: usize| {
        format!("[stages.s{index}]\nkind = 'command'\nrun = ['true']\ninputs = {{ before = 's{}' }}\n", index + 1)
    };
    let chain: String =
        (0..5000).map(link).chain(["[stages.s5000]\nkind = 'command'\nrun = ['true']".into()]).collect();
    assert_eq!(Project::new(&chain).run("p.s0 --dry-run")["pending"], 5001);
}
