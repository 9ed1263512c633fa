//! The engine beside Snakemake, DVC and ninja, on one fan-out of two steps: write a case's id, then
//! copy it. Its parts are `cold`, `large`, `remote`, `dvc`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::measure::{Cost, timed};
use crate::project::{PROGRAM, Project, is_installed};
use crate::{ratios, s3};
use stage::{Invalid, Kind, Needs, Task};

const STAGES: &str = r#"
[stages.cases]
kind = "table"
file = "cases.csv"

[stages.a]
kind = "command"
for_each = "cases"
run = ["sh", "-c", "echo $0 > a.txt", "{{ id }}"]
outputs = ["a.txt"]

[stages.b]
kind = "command"
for_each = "cases"
inputs = { a = "a" }
run = ["cp", "a/a.txt", "b.txt"]
outputs = ["b.txt"]
"#;

const SNAKEFILE: &str = r#"
IDS = open("cases.csv").read().split()[1:]
rule all:
    input: expand("b/{id}.txt", id=IDS)
rule a:
    output: "a/{id}.txt"
    shell: "echo {wildcards.id} > {output}"
rule b:
    input: "a/{id}.txt"
    output: "b/{id}.txt"
    shell: "cp {input} {output}"
"#;

const DVC: &str = "
stages:
  a:
    foreach: ${ids}
    do: { cmd: 'echo ${item} > a/${item}.txt', outs: ['a/${item}.txt'] }
  b:
    foreach: ${ids}
    do: { cmd: 'cp a/${item}.txt b/${item}.txt', deps: ['a/${item}.txt'], outs: ['b/${item}.txt'] }
";

pub fn run(parts: &[&str]) {
    for (name, part) in [("cold", cold as fn()), ("large", large), ("remote", remote), ("dvc", dvc)] {
        parts.contains(&name).then(part);
    }
}

fn cold() {
    let (work, ours) = ("1,000 tasks, cold", Cost::median(|| Cost::of(&fan_out(1000), PROGRAM, "run p.b --jobs 2")));
    compare(work, &ours, "Snakemake", || Cost::of(&fan_out(1000), "snakemake", "--cores 2 --quiet"));
    compare(work, &ours, "ninja", || Cost::median(|| Cost::of(&fan_out(1000), "ninja", "-j 2")));
}

/// With fewer tasks, because DVC takes longer for each the more there are.
fn dvc() {
    let ours = Cost::median(|| Cost::of(&fan_out(200), PROGRAM, "run p.b --jobs 2"));
    compare("200 tasks, cold", &ours, "DVC", || {
        let mut project = fan_out(200);
        project.environment.insert("DVC_NO_ANALYTICS".into(), "1".into());
        Cost::of(&project, "dvc", "init --no-scm");
        Cost::of(&project, "dvc", "config core.check_update false");
        Cost::of(&project, "dvc", "repro --quiet")
    });
}

fn large() {
    for tasks in [100_000, 1_000_000] {
        let (project, with_peers) = (fan_out(tasks), tasks == 100_000);
        let measure = |what: &str, dry: &str| {
            let (work, ours) = (
                format!("{tasks} tasks, {what}"),
                Cost::median(|| Cost::of(&project, PROGRAM, &format!("run p.b{dry}"))),
            );
            if !with_peers {
                return println!("{work}: pipeline {ours}");
            }
            compare(&work, &ours, "Snakemake", || Cost::of(&project, "snakemake", &format!("--cores 2 --quiet{dry}")));
            let options = format!("-j 2{}", dry.replace("--dry-run", "-n"));
            compare(&work, &ours, "ninja", || Cost::median(|| Cost::of(&project, "ninja", &options)));
        };
        measure("a dry run with nothing cached", " --dry-run");
        fill(&project);
        assert_eq!(project.run("p.b")["cached"], tasks + 1);
        for (step, id) in
            ["a", "b"].iter().filter(|_| with_peers).flat_map(|step| (0..tasks / 2).map(move |id| (step, id)))
        {
            project.write(&format!("{step}/{id}.txt"), format!("{id}\n"));
        }
        // Exports are read once more when they are a few seconds old.
        std::thread::sleep(Duration::from_secs(4));
        project.run("p.b");
        measure("a dry run that finds every task cached", " --dry-run");
        measure("nothing to do", "");
    }
}

fn remote() {
    let Some(server) = s3::Server::new("the remote look-ups") else { return };
    let last = "[stages.last]\nkind = 'command'\ninputs = { b = 'b' }\nrun = ['true']";
    let checkout = || {
        let project = server.serve(fan_out(10_000));
        project.write("pipelines/p.toml", format!("{STAGES}{last}"));
        project
    };
    let first = checkout();
    fill(&first);
    first.run("p.last");
    let (mut second, proxy) = (checkout(), delayed(server.port, Duration::from_millis(50)));
    second.environment.insert("AWS_ENDPOINT_URL".into(), format!("http://127.0.0.1:{proxy}"));
    let (seconds, summary) = timed(|| second.run("p.last"));
    assert_eq!(summary["ran"], 0);
    println!("{} remote hits with 50 ms added to each request: {seconds:.2} s", summary["cache"]["hits"]);
}

/// For all four tools.
fn fan_out(tasks: usize) -> Project {
    let (project, ids) = (Project::new(STAGES), (0..tasks / 2).map(|id| id.to_string()).collect::<Vec<_>>());
    let builds = ids.iter().map(|id| format!("build a/{id}.txt: a\n  id = {id}\nbuild b/{id}.txt: b a/{id}.txt\n"));
    // As generators, they accept outputs that ninja did not make itself.
    let rules =
        "rule a\n  command = echo $id > $out\n  generator = 1\nrule b\n  command = cp $in $out\n  generator = 1\n";
    project.write("cases.csv", format!("id\n{}\n", ids.join("\n"))).write("a/.keep", "").write("b/.keep", "");
    project.write("Snakefile", SNAKEFILE).write("build.ninja", rules.to_owned() + &builds.collect::<String>());
    project.write("dvc.yaml", DVC).write("params.yaml", format!("ids: [{}]", ids.join(", ")));
    project
}

/// Has the keys of `command` and writes what the two steps would, without starting a program.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
struct StandIn(stages::Command);

impl Kind for StandIn {
    const NAME: &str = "command";

    fn needs(&self, project: &Path) -> Result<Needs, Invalid> {
        self.0.needs(project)
    }

    fn run(&self, task: &dyn Task) -> anyhow::Result<()> {
        match task.row().0.first() {
            Some((_, id)) => task.write("a.txt", format!("{id}\n").into()),
            None => task.write("b.txt", task.input("inputs.a")?.read("a.txt")?.into()),
        }
    }
}

/// Fills the cache as a run would, in a fraction of its time.
fn fill(project: &Project) {
    let kinds =
        engine::Kinds::default().with::<stages::TableFile>(env!("CODE_STAGES")).with::<StandIn>(env!("CODE_STAGES"));
    let loaded = engine::Project::load(&project.path(""), &kinds, &Default::default()).unwrap();
    let options = engine::Options { targets: vec!["p.b".into()], jobs: Some(16), ..Default::default() };
    assert!(engine::run(&loaded, &options, Arc::new(())).unwrap().run.succeeded);
}

/// The port of a proxy on loopback that holds up whatever a client sends.
fn delayed(port: u16, delay: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let relay = |mut from: TcpStream, mut to: TcpStream, delay: Duration| {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            std::thread::sleep(delay);
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let [(a, b), (c, d)] =
                [client, server].map(|end| (end.set_nodelay(true).and_then(|()| end.try_clone()).unwrap(), end));
            std::thread::spawn(move || relay(a, c, delay));
            std::thread::spawn(move || relay(d, b, Duration::ZERO));
        }
    });
    own
}

fn compare(work: &str, ours: &Cost, peer: &str, theirs: impl FnOnce() -> Cost) {
    let theirs = is_installed(&peer.to_lowercase(), "that ratio").then(theirs);
    println!("{work}: pipeline {ours}{}", theirs.iter().map(|cost| format!("; {peer} {cost}")).collect::<String>());
    ratios::record(peer, work, theirs.map(|theirs| theirs.seconds / ours.seconds));
}
