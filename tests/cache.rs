//! What reruns, and what does not.

use std::fs;

use crate::project::{Project, assert_has, repository};

const STAGES: &str = r#"
[stages.cases]
kind = "table"
file = "cases.csv"

[stages.shared]
kind = "command"
run = ["sh", "-c", "echo 1 > one"]
outputs = ["one"]

[stages.work]
kind = "command"
for_each = "cases"
files = ["work.sh", "data", "rows/{{ id }}.txt"]
inputs = { shared = "shared" }
env = ["MODE"]
tools = ["helper"]
run = ["sh", "work.sh", "{{ x }}"]
outputs = ["y.csv"]

[stages.all]
kind = "gather"
from = "work"
"#;

fn project() -> Project {
    let project = Project::new(STAGES);
    project
        .write("cases.csv", "id,x,remark\na,1,first\nb,2,second\n")
        .write("work.sh", "printf 'y\\n%s\\n' $1 > y.csv");
    project
        .write("data/deep/table.txt", "1")
        .write("rows/a.txt", "")
        .write("rows/b.txt", "")
        .script("bin/helper", "true");
    assert_eq!(project.ran("p.all"), "all=1 cases=1 shared=1 work=2");
    project
}

#[test]
fn each_ingredient_of_a_key_causes_a_miss_and_is_explained() {
    let mut project = project();
    let check = |project: &Project, ran: &str, reason: &str| {
        assert_eq!(project.ran("p.all"), ran);
        assert_has(&project.ok("explain p.work"), reason);
        assert_eq!(project.ran("p.all"), "");
    };
    // Where the outputs come out the same, the gather is cut off.
    check(
        project.edit("pipelines/p.toml", "\"{{ x }}\"]", "\"{{ x }}\", \"more\"]"),
        "work=2",
        "parameter run changed",
    );
    check(project.edit("cases.csv", "b,2", "b,2.5"), "all=1 cases=1 work=1", "column x changed from 2 to 2.5 (case b)");
    check(project.edit("work.sh", "printf", "# note\nprintf"), "work=2", "file work.sh changed");
    check(project.write("data/deep/more.txt", ""), "work=2", "file data/deep/more.txt is new");
    check(project.write("rows/a.txt", "1"), "work=1", "file rows/a.txt changed (case a)");
    check(project.edit("pipelines/p.toml", "echo 1", "echo 2"), "shared=1 work=2", "input inputs.shared changed");
    check(project.script("bin/helper", "false"), "work=2", "tool helper changed");
    project.environment.insert("MODE".into(), "hunter2".into());
    check(&project, "work=2", "environment MODE changed");
    assert!(project.files(".pipeline").values().all(|bytes| !bytes.windows(7).any(|window| window == b"hunter2")));
}

#[test]
fn nothing_else_causes_a_miss() {
    let mut project = project();
    project.environment.insert("UNDECLARED".into(), "1".into());
    project.write("work.sh", project.read("work.sh")).write("data/__pycache__/x.pyc", "");
    project.edit("pipelines/p.toml", "env =", "# A comment.\ncores = 2\nretries = 1\ntime_limit = '1h'\nenv =");
    project.write(
        "pipelines/p.toml",
        project.read("pipelines/p.toml").replace(".work]", ".renamed]").replace("\"work\"", "\"renamed\""),
    );
    assert_eq!(project.ran("p.all"), "");
    assert_eq!(project.write("cases.csv", "Remark;X;ID\nagain;2;b\nother;1,0;a\n").ran("p.all"), "all=1 cases=1");

    let moved = Project::empty();
    fs::rename(project.path(""), moved.path("")).unwrap();
    assert_eq!(moved.ran("p.all"), "");
}

#[test]
fn editing_one_row_of_a_thousand_reruns_one_case() {
    let project = Project::new(
        "[stages.cases]\nkind = 'table'\nfile = 'cases.csv'\n[stages.work]\nkind = 'command'\nfor_each = 'cases'\nrun = ['true', '{{ x }}']",
    );
    project.write("cases.csv", (0..1000).fold("x\n".to_owned(), |text, row| text + &format!("{row}\n")));
    assert_eq!(project.ran("p.work"), "cases=1 work=1000");
    // This also turns a column of integers into one of fractions, and moves every later row down.
    assert_eq!(project.edit("cases.csv", "\n500\n", "\n500.5\n").ran("p.work"), "cases=1 work=1");
    assert_eq!(project.edit("cases.csv", "\n7\n", "\n7\n7\n").ran("p.work"), "cases=1");
}

#[test]
fn force_reruns_and_a_dry_run_does_not() {
    let project = project();
    assert_eq!(project.ran("p.all --force p.work"), "work=2");
    project.edit("cases.csv", "b,2", "b,3");
    assert_eq!(
        project.ok("run p.all --dry-run"),
        "p.cases: 1 to run\np.shared: 1 cached\np.work: 1 cached, 1 to run\np.all: 1 to run\nIn all: 2 cached, 3 to run\n"
    );
    assert_eq!(project.ran("p.all"), "all=1 cases=1 work=1");
}

#[test]
fn a_missing_or_corrupt_blob_is_made_again_when_it_is_needed() {
    let project = Project::new(
        "[stages.big]\nkind = 'command'\nrun = ['sh', '-c', 'seq 20000 > a; seq 30000 > b']\noutputs = ['a', 'b']\n\
         [stages.count]\nkind = 'command'\ninputs = { big = 'big' }\nrun = ['sh', '-c', 'cat big/* | wc -l > n; echo spoilt > big/a']\noutputs = ['n']",
    );
    project.run("p.count");
    assert_eq!(project.ran("p.count --force p.count"), "count=1", "a task cannot alter the cache");
    for corrupt in [true, false] {
        for path in project.files(".pipeline/blobs").keys().map(|name| project.path(".pipeline/blobs").join(name)) {
            fs::remove_file(&path).unwrap();
            corrupt.then(|| fs::write(&path, "rubbish").unwrap());
        }
        assert_eq!(project.ran("p.count"), "");
        assert_eq!(project.ran("p.count --force p.count"), "big=1 count=1");
        assert_eq!(project.read("out/p/count/n").trim(), "50000");
    }
}

#[test]
fn a_file_edited_during_a_run_is_never_cached_under_its_old_key() {
    let project = Project::new(
        "[stages.cases]\nkind = 'grid'\nvalues = { n = [1, 2] }\n\
         [stages.work]\nkind = 'command'\nfor_each = 'cases'\nfiles = ['input']\nrun = ['vandal', '{{ n }}']\noutputs = ['copy']",
    );
    project
        .write("input", "old\n")
        .script("bin/vandal", &format!("cp input copy; echo new > '{}'", project.path("input").display()));
    project.run("p.work --jobs 1");
    assert_eq!([project.read("out/p/work/1/copy"), project.read("out/p/work/2/copy")], ["new\n", "new\n"]);
}

#[test]
fn the_lock_stands_in_for_a_tool_that_is_absent_and_can_refuse_another() {
    let project = project();
    assert_eq!(project.ran("p.all --locked"), "");
    project.script("bin/helper", "echo 2");
    assert_has(&project.fails(2, "run p.all --locked"), "but pipeline.lock has");
    fs::remove_file(project.path("bin/helper")).unwrap();
    assert_eq!(project.ran("p.all"), "");
    assert_has(
        &project.edit("cases.csv", "b,2", "b,3").fails(1, "run p.all"),
        "p.work[b] failed: `helper` is not installed",
    );
}

#[test]
fn exports_follow_the_run_and_keep_a_person_s_edits() {
    let project = project();
    project.run("p.work p.all");
    project.write("out/p/all/y.csv", "mine").write("out/p/all/notes.txt", "mine too").edit(
        "cases.csv",
        "b,2,second\n",
        "",
    );
    project.run("p.work p.all");
    assert_eq!(project.read("out/p/all/y.csv"), "id,x,remark,y\na,1,first,1\n");
    assert!(!project.path("out/p/work/b").exists());
    assert_eq!(project.files("out/p/all").values().filter(|bytes| bytes.starts_with(b"mine")).count(), 2);
}

#[test]
fn a_store_of_format_1_opens() {
    let project = Project::new("");
    let mut database = vec![];
    std::io::Read::read_to_end(
        &mut flate2::read::GzDecoder::new(fs::File::open(repository().join("tests/data/store-1.db.gz")).unwrap()),
        &mut database,
    )
    .unwrap();
    project.write(".pipeline/store.db", database);
    assert_has(&project.ok("verify"), "all are sound");
    assert_has(
        &project.ok("gc --grace 0s --max-size 1B"),
        "Removed 0 runs, 0 records and 0 B that nothing needs, and 0 B",
    );
    assert_eq!(project.table("study.results").rows(), 3);
    assert_has(&project.ok("logs study.model 2"), "== study.model[2] after");
    assert_has(&project.ok("diff"), "parameter samples changed from [2] to [2,3]");
}
