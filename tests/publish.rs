//! Published tables, and the way back from them.

use crate::project::{Project, assert_has};
use crate::study::study;

const WORKFLOWS: &str = "
default_profile = 'small'
profiles.small.note = 'Rough.'
publish.time.cost = ['p.all']
[publish.sizes]
stage = 'p.all'
tolerance = { relative = 0.01 }
columns.depth = { absolute = 0.5 }
";

#[test]
fn check_allows_the_declared_tolerances_and_names_each_cell_beyond_them() {
    let project = Project::new("[stages.all]\nkind = 'table'\nfile = 'sizes.csv'");
    project.write("workflows.toml", WORKFLOWS).write("sizes.csv", "name,width,depth\na,100,1\nb,200,2\n");
    let check = |table: &str| {
        let (code, stdout, _) = project.write("sizes.csv", table).call("publish --check");
        (code, stdout.replace("datasets/results/small/", ""))
    };
    assert_has(&check(&project.read("sizes.csv")).1, "sizes.csv: is not there");
    assert_eq!(project.ok("publish"), "Published 2 tables in datasets/results/small/\n");
    let published = project.files("datasets");
    assert_eq!(project.read("datasets/results/small/sizes.csv"), project.read("sizes.csv"));
    assert_has(&project.read("datasets/results/small/sizes.md"), "Rough.");
    assert_has(&project.read("datasets/results/small/lineage/sizes.json"), "file sizes.csv");
    assert_has(&project.read("datasets/results/small/time.csv"), "stage,case,tasks,seconds\np.all,,1,");

    assert_eq!(check("name,width,depth\na,100.9,1.5\nb,199,2\n"), (0, "Checked 1 table in : all hold\n".into()));
    let (code, report) = check("name,width,depth\na,101.1,\nc,nan,2.6\n");
    insta::assert_snapshot!(format!("{code}\n{report}"), @r"
    1
    sizes.csv: line 2, a: width was `100` and is now `101.1` (1.100 apart; 1 is allowed)
    sizes.csv: line 2, a: depth was `1` and is now ``
    sizes.csv: line 3, b: name was `b` and is now `c`
    sizes.csv: line 3, b: width was `200` and is now `NaN`
    sizes.csv: line 3, b: depth was `2` and is now `2.6` (0.6000 apart; 0.5000 is allowed)
    Checked 1 table in : 5 differences. If they are meant, run `pipeline publish`
    ");
    assert_has(&check("name,width,depth\na,100,1\n").1, "there were 2 rows, and are now 1");
    assert_has(&check("name,depth\na,1\nb,2\n").1, "the columns were name, width, depth, and are now name, depth");
    project.edit("workflows.toml", "columns.depth", "unchecked = ['width']\ncolumns.depth");
    assert_eq!([check("name,width,depth\na,5,1\nb,6,2\n").0, check("name,width,depth\na,5,1\nb,6,3\n").0], [0, 1]);
    assert!(project.files("datasets") == published);
    assert_has(&project.fails(2, "publish --set p.all.file=workflows.toml"), "--set is refused");
    assert_has(
        &project.edit("workflows.toml", "columns.depth", "columns.dept").fails(2, "publish"),
        "did you mean `depth`?",
    );
}

#[test]
fn a_project_that_declares_nothing_publishes_its_workflows_tables() {
    let project = study();
    project.ok("publish");
    assert_eq!(project.read("datasets/results/default/p.all.csv"), project.csv("p.all"));
    project.ok("publish --check");
    project.edit("heavy.sh", "20000", "20001").fails(1, "publish --check");
}

#[test]
fn a_figure_leads_back_to_its_row_files_tools_and_code() {
    let project = study();
    project.run("full");
    project.edit("cases.csv", "\n7\n", "\n70\n").run("full");
    let lineage = project.ok("lineage p.all --case 7 --run 1");
    let heavy = lineage.split("\n\n").find(|stage| stage.starts_with("p.heavy, 12 tasks")).unwrap();
    for part in [
        "runs over p.cases",
        "code: ",
        "file heavy.sh: ",
        "tool sh: ",
        "parameter run: [\"sh\"",
        "case 7: column n: 7\n",
    ] {
        assert_has(heavy, part);
    }
    assert_has(&project.ok("lineage p.all --case 7 --json"), "\"column n\":\"70\"");
    project.fails(2, "lineage p.all --case 13");
}
