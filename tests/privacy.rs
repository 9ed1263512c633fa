//! What must stay out of shared caches.

use crate::assess::ROUGH;
use crate::cluster::Cluster;
use crate::project::{Project, assert_has};
use crate::s3::Server;
use crate::vessels::{ascending, stl};

const STAGES: &str = r#"
[stages.open]
kind = "command"
run = ["sh", "-c", "echo harmless > a.txt"]
outputs = ["a.txt"]

[stages.own]
kind = "command"
share = false
run = ["sh", "-c", "echo SECRET | tee a.txt"]
outputs = ["a.txt"]

[stages.derived]
kind = "command"
inputs = { own = "own", open = "open" }
run = ["sh", "-c", "cat own/a.txt open/a.txt > b.txt"]
outputs = ["b.txt"]
"#;

fn shared() -> Project {
    let project = Project::new(STAGES);
    project.write("workflows.toml", "cache.url = 'cache'");
    project
}

/// How many records the cache has, how many keys are pinned there, and whether it has the secret.
fn stored(project: &Project) -> (usize, usize, bool) {
    let pins = project.files("cache/v1/pins").into_values().flatten().collect::<Vec<u8>>();
    let secret = project.files("cache").values().any(|bytes| String::from_utf8_lossy(bytes).contains("SECRET"));
    (project.files("cache/v1/records").len(), pins.chunks(32).collect::<std::collections::HashSet<_>>().len(), secret)
}

#[test]
fn an_assessment_uploads_nothing_unless_it_is_asked_to() {
    let Some(server) = Server::new("an assessment beside a bucket") else { return };
    let [first, second] = [(); 2].map(|()| server.serve(Project::new("")));
    let assess = format!("assess a.stl {ROUGH}");
    first.write("a.stl", stl(&ascending(45.0))).ok(&assess);
    assert_eq!(first.ok("push"), "Stored 0 of 0 results\nKept 3 private results on this machine\n");
    first.ok("gc --shared");
    first.ok("verify --shared");
    assert_eq!(["records", "blobs", "pins", "jobs"].map(|folder| server.list(folder).len()), [0; 4]);

    first.ok(&format!("{assess} --share"));
    assert_eq!(server.list("records").len(), 3);
    second.write("a.stl", stl(&ascending(45.0))).ok(&format!("{assess} --share"));
    assert_has(&second.ok("runs --format csv"), ",finished,0,3,0,");
}

#[test]
fn a_private_stage_and_all_that_derives_from_it_stay_here() {
    let project = shared();
    project.run("p.derived");
    for upkeep in ["run p.derived", "gc --shared --keep-runs 0", "push", "verify --shared"] {
        project.ok(upkeep);
        assert_eq!(stored(&project), (1, 1, false), "after {upkeep}");
    }
    assert_has(&project.read("out/report.html"), "kept out of shared caches");
    assert_eq!(project.ran("p.derived --set p.derived.share=true"), "");
    assert_eq!(stored(&project), (2, 2, true));
}

#[test]
fn what_ran_before_its_stage_was_made_private_stays_here_too() {
    for later in ["push", "run p.derived"] {
        let project = shared();
        project.run("p.derived --cache none --set p.own.share=true");
        project.ok(later);
        project.write("pipelines/p.toml", "").ok("push");
        assert_eq!(stored(&project), (1, 1, false), "after {later}");
    }
}

#[test]
fn the_kinds_that_assess_are_private_and_so_must_their_rows_be() {
    let project = shared();
    let stages = "cases = { kind = 'aorta-patients', file = 'cases.csv' }\n\
                  measure = { kind = 'aorta-measure', for_each = 'cases' }\n\
                  all = { kind = 'gather', from = 'measure', table = 'measurement' }";
    project
        .write("pipelines/p.toml", format!("[stages]\n{stages}"))
        .write("cases.csv", "file\na.stl\n")
        .write("a.stl", stl(&ascending(45.0)));
    assert_eq!(project.ran("p.all"), "all=1 cases=1 measure=1");
    assert!(project.files("cache").is_empty() && (project.numbers("p.all", "diameter_mm")[0] - 45.0).abs() < 0.1);
    let stages = stages.replace("'aorta-patients', file = 'cases.csv'", "'table', file = 'cases.csv'");
    assert_has(
        &project.write("pipelines/p.toml", format!("[stages]\n{stages}")).fails(2, "run p.cases"),
        "`p.cases` lists patients",
    );
}

#[test]
fn private_stages_do_not_go_to_a_cluster() {
    let Some(cluster) = Cluster::new("private stages beside Slurm") else { return };
    let project = cluster.serve(shared());
    assert_eq!(project.ran("p.derived"), "derived=1 open=1 own=1");
    assert_eq!((cluster.jobs("all").len(), stored(&project)), (1, (1, 1, false)));
    assert_eq!(project.read("out/p/derived/b.txt"), "SECRET\nharmless\n");
}
