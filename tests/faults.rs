//! Whatever goes wrong, the next run ends with the bytes of a clean one.

use std::fs;
use std::process::Command;
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::project::{PROGRAM, Project, assert_has, has_ended, not_run, wait_until};
use crate::s3::Server;
use crate::study::{CASES, study};

/// `KILLS=200 scripts/test --test pipeline -- kills` is the long form.
#[test]
fn kills_at_random_moments_lose_nothing() {
    let Some(server) = Server::new("kills") else { return };
    let wanted: usize = std::env::var("KILLS").map_or(20, |count| count.parse().unwrap());
    let (mut random, mut kills, clock) = (ChaCha8Rng::seed_from_u64(4), 0, Instant::now());
    server.serve(study()).run("full");
    let length = clock.elapsed();
    for round in 0.. {
        let (project, cache) = (server.serve(study()), ["none", &format!("s3://lab/{round}")][round % 2].to_owned());
        if round % 4 >= 2 {
            // The killed runs then have older exports to replace.
            project.edit("heavy.sh", "seq $1", "seq 2$1").run("full --cache none");
            project.edit("heavy.sh", "seq 2$1", "seq $1");
        }
        for _ in 0..4 {
            let mut run = project.spawn(&format!("run full --cache {cache}"));
            std::thread::sleep(
                length.mul_f64(random.random::<f64>().powi(2) / if cache == "none" { 3.0 } else { 1.0 }),
            );
            run.kill().unwrap();
            kills += usize::from(run.wait().unwrap().code().is_none());
        }
        project.run(&format!("full --cache {cache}"));
        project.assert_clean();
        project.ok("verify --dry-run --cache none");
        if cache != "none" {
            let other = server.serve(study());
            assert_eq!(other.ran(&format!("full --cache {cache}")), "");
            other.assert_clean();
        }
        if kills >= wanted {
            break;
        }
    }
}

#[test]
fn a_killed_run_takes_its_programs_with_it() {
    let project = study();
    project.edit("heavy.sh", "echo $1 >>", "echo $$ > \"$HOME/pid-$1\"; echo $1 >>");
    let mut run = project.hold(3, "full");
    // A program is watched from just after its start.
    wait_until("a later task starts", || {
        project.starts(4) > 0 || std::thread::available_parallelism().unwrap().get() == 1
    });
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("its program has ended", || has_ended(&project.read("home/pid-3")));
}

/// Runs `script` in a copy of the study on a disk of this size, with the program as `$0`. None if no such disk can be made.
fn on_small_disk(kilobytes: u32, script: &str) -> Option<Project> {
    let mount = format!(
        "mount -t tmpfs -o size={kilobytes}k none disk && touch mounted && cp -r *.* pipelines disk && cd disk"
    );
    let (project, mut isolated) = (study(), Command::new("unshare"));
    isolated.args([
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        &format!("mkdir disk; {mount} || exit; {script}"),
        PROGRAM,
    ]);
    let Some(output) = project.prepare(isolated, "-").output().ok().filter(|_| project.path("mounted").exists()) else {
        not_run("a full disk needs `unshare` and user namespaces");
        return None;
    };
    assert!(output.status.success(), "{kilobytes} kB: {}", String::from_utf8_lossy(&output.stderr));
    Some(project)
}

/// The study's programs ignore failed writes, as many do.
#[test]
fn a_full_disk_fails_the_run_and_spoils_nothing() {
    let script =
        r#""$0" run full 2> ../said; [ $? = 1 ] && mount -o remount,size=64m . && "$0" run full && cp -r out .."#;
    let mut random = ChaCha8Rng::seed_from_u64(5);
    for kilobytes in (0..12).map(|step| 40 + 220 * step + random.random_range(0..220)) {
        let Some(project) = on_small_disk(kilobytes, script) else { return };
        let said = project.read("said");
        assert!(said.contains("No space") || said.contains("full"), "{kilobytes} kB: {said}");
        project.assert_clean();
    }
}

#[test]
fn gc_works_on_a_full_disk() {
    let script = r#""$0" run full; cat /dev/zero > fill; ! "$0" run full && "$0" gc --evict p.heavy && "$0" run full && cp -r out .."#;
    on_small_disk(8000, script).inspect(Project::assert_clean);
}

#[test]
fn corrupt_and_missing_objects_here_and_there_are_made_again() {
    let Some(server) = Server::new("corruption") else { return };
    let (first, mut random) = (server.serve(study()), ChaCha8Rng::seed_from_u64(6));
    first.run("full");
    for round in 0..4 {
        // A flipped bit in a file shows only when a record leads someone to download it, so those rounds spare the records.
        let flips_files = round >= 2;
        for (name, _) in [server.list("blobs"), if flips_files { vec![] } else { server.list("records") }].concat() {
            let mut bytes = server.get(&name);
            bytes.resize(bytes.len().max(1), 0);
            let place = random.random_range(0..bytes.len());
            match random.random_range(0..6) {
                0 => server.delete(&name),
                1 => server.put(&name, bytes[..place].to_vec()),
                2 if flips_files || name.contains("records") => server.put(&name, (bytes[place] ^= 1, bytes).1),
                _ => {}
            }
        }
        for (name, mut bytes) in first.files(".pipeline/blobs").into_iter().skip(round % 2).step_by(2) {
            let path = first.path(".pipeline/blobs").join(name);
            fs::remove_file(&path).unwrap();
            bytes[0] ^= 1;
            random.random_bool(0.5).then(|| fs::write(path, bytes).unwrap());
        }
        fs::remove_dir_all(first.path("out")).unwrap();
        let fresh = server.serve(study());
        for project in if round % 2 == 0 { [&first, &fresh] } else { [&fresh, &first] } {
            project.run("full");
            project.assert_clean();
        }
        // Between them they have put back all that a checkout needs.
        assert_eq!(server.serve(study()).ran("full"), "");
    }
}

#[test]
fn a_run_outlives_the_server_and_the_next_stores_its_work() {
    let Some(mut server) = Server::new("an outage") else { return };
    // It takes some results from the cache, whose files are then out of reach.
    server.serve(study()).write("cases.csv", "n\n1\n2\n3\n").run("full");
    let project = server.serve(study());
    let mut run = project.hold(6, "full --jobs 1");
    server.stop();
    project.release(6);
    assert!(run.wait().unwrap().success());
    project.assert_clean();
    assert_eq!(project.read("stderr").matches("cannot be reached").count(), 1, "{}", project.read("stderr"));
    server.start();
    assert_eq!(project.ran("full"), "");
    assert_eq!(server.serve(study()).ran("full"), "");
}

#[test]
fn two_runs_in_one_project_do_the_work_once() {
    let project = study();
    let mut runs = [project.hold(6, "full"), project.spawn("run full")];
    wait_until("the second waits", || project.read("stderr").contains("waiting for another run"));
    project.release(6);
    assert!(runs.iter_mut().all(|run| run.wait().unwrap().success()));
    assert_eq!(project.read("home/started").lines().count(), CASES);
    project.assert_clean();
}

#[test]
fn two_projects_racing_on_one_bucket_end_alike() {
    let Some(server) = Server::new("races") else { return };
    for varies in [false, true] {
        let projects = [(); 3].map(|()| server.serve(study()));
        for project in projects.iter().filter(|_| varies) {
            project.edit("heavy.sh", "> field.txt", "> field.txt; date +%N >> field.txt");
        }
        // Both have missed case 6 by now, and have run other cases side by side.
        let mut runs = std::thread::scope(|scope| {
            [&projects[0], &projects[1]]
                .map(|project| scope.spawn(|| project.hold(6, "full")))
                .map(|run| run.join().unwrap())
        });
        projects[..2].iter().for_each(|project| project.release(6));
        assert!(runs.iter_mut().all(|run| run.wait().unwrap().success()));
        assert_eq!(projects[2].ran("full"), "");
        assert!(projects.iter().all(|project| project.files("out") == projects[2].files("out")));
        let said = projects[0].read("stderr") + &projects[1].read("stderr");
        if varies { assert_has(&said, "another machine stored a result first") } else { projects[0].assert_clean() }
    }
}

#[test]
fn gc_during_a_run_takes_nothing_that_it_needs() {
    let Some(server) = Server::new("gc during a run") else { return };
    let [old, project] = [(); 2].map(|()| server.serve(study()));
    // Results that the run takes from the cache, and that their maker then gives up.
    old.write("cases.csv", "n\n1\n2\n3\n99\n").run("full");
    old.write("cases.csv", "n\n98\n").run("full");
    let mut run = project.hold(6, "full --jobs 1");
    let mut local = project.spawn("gc --grace 0s --keep-runs 0");
    assert_has(&old.ok("gc --shared --grace 0s --keep-runs 0 --max-size 1B"), "Removed 4 records");
    assert!(local.try_wait().unwrap().is_none());
    project.release(6);
    assert!(run.wait().unwrap().success() && local.wait().unwrap().success());
    project.assert_clean();
    assert_eq!([1, 2, 3].map(|case| project.starts(case)), [0; 3]);
    assert_eq!([project.ran("full"), server.serve(study()).ran("p.heavy full")], ["", ""]);
}

#[test]
fn an_input_edited_during_a_run_gives_a_clean_run_of_the_new_one() {
    let project = study();
    let mut run = project.edit("heavy.sh", "seq $1", "seq 2$1").hold(6, "full --jobs 1");
    project.edit("heavy.sh", "seq 2$1", "seq $1").release(6);
    assert!(run.wait().unwrap().success());
    project.assert_clean();
    // The cases that never ran with the old script have nothing cached under its keys.
    assert_eq!(project.edit("heavy.sh", "seq $1", "seq 2$1").ran("p.heavy"), "heavy=6");
}
