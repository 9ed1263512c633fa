//! Tasks through a real Slurm.

use nix::sys::signal::Signal;

use crate::aorta::tiny;
use crate::cluster::Cluster;
use crate::project::{Project, assert_has, send, wait_until};
use crate::s3::Server;
use crate::study::study;

fn one_case(cluster: &Cluster) -> Project {
    let project = cluster.serve(study());
    project.write("cases.csv", "n\n1\n");
    project
}

#[test]
fn the_aorta_study_gives_the_same_bytes_with_a_job_killed_on_the_way() {
    let Some((cluster, server)) = Cluster::new("the study on Slurm").zip(Server::new("the study on Slurm")) else {
        return;
    };
    let (local, project) = (tiny(), cluster.serve(server.serve(tiny())));
    local.run("full");
    let mut run = project.spawn("run full");
    wait_until("a job is killed", || {
        let solves = cluster.call("squeue -h -r -t R -o %i,%k");
        let job = solves.lines().find_map(|line| line.strip_suffix(",aorta.solve"));
        job.inspect(|job| drop(cluster.call(&format!("scancel --signal=KILL --full {job}"))));
        assert!(run.try_wait().unwrap().is_none(), "{}", project.read("stderr"));
        project.read("stderr").contains("submitting its tasks again")
    });
    assert!(run.wait().unwrap().success(), "{}", project.read("stderr"));
    assert!(project.files("out") == local.files("out"));
    assert!(project.files(".pipeline/slurm").is_empty() && server.list("jobs").is_empty());
    assert_eq!(project.ran("full --executor local"), "");
}

#[test]
fn short_tasks_share_jobs_and_stages_get_their_resources() {
    let Some(cluster) = Cluster::new("packing") else { return };
    let project = cluster.serve(study());
    let cases: String = (1..=100).map(|n| format!("{n}\n")).collect();
    project
        .write("cases.csv", format!("n\n{cases}"))
        .write("workflows.toml", "slurm = { account = 'lab', options = ['--nice=7'] }");
    project.edit(
        "pipelines/p.toml",
        "from = \"light\"",
        "from = 'light'\ncores = 2\nmemory = '1 GiB'\ntime_limit = '1h'\ngpus = 1\npartition = 'long'",
    );
    assert_eq!(project.ran("p.all"), "all=1 cases=1 heavy=100 light=100");
    assert!((3..40).contains(&cluster.jobs("all").len()), "{:?}", cluster.jobs("all"));
    let asked = cluster.call("squeue -h -t all -o %k,%P,%a,%c,%m,%l,%b,%y");
    assert_has(&asked, "p.all,long,lab,2,1224M,1:06:00,gres:gpu:1,7\n");
    assert_has(&asked, "p.heavy,short,lab,1,");
    assert_has(&project.ok("logs p.heavy 7"), "case 7");
    // With no cache named, the project's own serves, and later local runs read it.
    assert_eq!(project.ran("p.heavy --executor local"), "");
    assert_eq!(project.ran("p.all --force p.all"), "all=1");
    assert_has(&project.fails(1, "run p.all --force p.all --set p.all.partition=none"), "invalid partition");
}

#[test]
fn failures_come_back_with_their_logs_and_lost_inputs_are_replaced() {
    let Some(cluster) = Cluster::new("failures on Slurm") else { return };
    let project = one_case(&cluster);
    project.edit("heavy.sh", "seq $1", "echo no licence; exit 3; seq $1");
    assert_has(&project.fails(1, "run full --set p.heavy.retries=1"), "p.heavy[1] failed: `sh` exited with code 3");
    assert!(project.starts(1) == 2 && project.ok("logs p.heavy --failed").contains("no licence"));
    project.edit("heavy.sh", "echo no licence; exit 3; ", "").write("home/hold-1", "");
    assert_has(&project.fails(1, "run full --set p.heavy.time_limit=1s"), "it passed its time limit of 1s");
    project.release(1);
    project.run("p.light");
    std::fs::remove_dir_all(project.path(".pipeline/shared/v1/blobs")).unwrap();
    assert_eq!(project.ran("p.all"), "all=1");
    assert_eq!(project.ran("p.light --force p.light"), "heavy=1 light=1");
}

#[test]
fn a_task_survives_requeue_time_out_and_a_failed_poll_with_its_checkpoints() {
    let Some(mut cluster) = Cluster::new("requeues") else { return };
    let project = one_case(&cluster);
    project.edit("heavy.sh", "echo $1 >>", "mkdir -p \"$PIPELINE_CHECKPOINTS\"; cd \"$PIPELINE_CHECKPOINTS\"; echo >> n; wc -l < n; cd - > /dev/null; echo $1 >>");
    let mut run = project.hold(1, "p.heavy");
    let job = cluster.jobs("R").remove(0);
    assert_eq!(project.ok("logs p.heavy"), "== p.heavy[1]: not finished\n1\ncase 1\n");
    cluster.call(&format!("scontrol requeue {job}"));
    wait_until("it starts again", || {
        cluster.call(&format!("scontrol update JobId={job} StartTime=now"));
        project.starts(1) == 2
    });
    assert!(!project.read("stderr").contains("submitting"));
    cluster.pause(|| wait_until("a poll fails", || project.read("stderr").contains("asking Slurm again later")));
    wait_until("the controller is back", || cluster.jobs("R") == [job.clone()]);
    cluster.call(&format!("scontrol update JobId={job} EndTime=now+2"));
    wait_until("it has run out of time, and starts again", || project.starts(1) == 3);
    project.release(1);
    assert!(run.wait().unwrap().success());
    assert_has(&project.read("stderr"), "a Slurm job ended as TIMEOUT");
    assert_has(&project.ok("logs p.heavy"), "3\ncase 1");
}

#[test]
fn ctrl_c_cancels_the_jobs_and_a_killed_driver_picks_them_up() {
    let Some(cluster) = Cluster::new("stopping") else { return };
    let project = cluster.serve(study());
    let mut run = project.hold(1, "full");
    send(Signal::SIGINT, &run);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    wait_until("the queue is empty", || cluster.jobs("PD,R,CG").is_empty());

    let mut run = project.hold(1, "full");
    run.kill().unwrap();
    run.wait().unwrap();
    let mut run = project.spawn("run full");
    wait_until("it finds the job", || project.read("stderr").contains("picking up the Slurm jobs"));
    project.release(1);
    assert!(run.wait().unwrap().success());
    assert_eq!(project.starts(1), 1);
    project.assert_clean();
}

#[test]
fn a_node_with_another_tool_stores_nothing_under_the_driver_s_key() {
    let Some(cluster) = Cluster::new("tools on nodes") else { return };
    let project = cluster.serve(Project::new("[stages.one]\nkind = 'command'\nrun = ['helper']"));
    project.script("bin/helper", "true").write("workflows.toml", "slurm.options = ['--hold']");
    let mut run = project.spawn("run p.one");
    wait_until("the job is there", || !cluster.jobs("PD").is_empty());
    project.script("bin/helper", "true; true");
    cluster.call(&format!("scontrol release {}", cluster.jobs("PD")[0]));
    assert_eq!(run.wait().unwrap().code(), Some(1));
    assert_has(&project.read("stderr"), "`helper` on this node is");
}
