//! `gc` and `verify`.

use std::fs;

use crate::project::{Project, assert_has};
use crate::s3::Server;
use crate::study::{CASES, HEAVY_BYTES, study};

fn stored(project: &Project) -> u64 {
    project.files(".pipeline/blobs").values().map(|bytes| bytes.len() as u64).sum()
}

#[test]
fn gc_keeps_young_things_recent_runs_and_each_profile_s_last_results() {
    let project = study();
    project.write("workflows.toml", project.read("workflows.toml") + "[profiles.other]");
    for (step, profile) in [(2, ""), (3, " --profile other"), (4, ""), (5, "")] {
        project.write("cases.csv", format!("n\n{step}\n")).run(&format!("full{profile}"));
    }
    assert_has(&project.ok("gc --keep-runs 0"), "Removed 0 runs, 0 records and 0 B");
    assert_has(&project.ok("gc --grace 0s"), "Removed 0 runs, 0 records and 0 B");
    let before = stored(&project);
    assert_has(&project.ok("gc --grace 0s --keep-runs 0 --dry-run"), "Would remove 2 runs, 8 records");
    assert_eq!(stored(&project), before);
    assert_has(&project.ok("gc --grace 0s --keep-runs 2"), "Removed 1 run, 4 records");
    assert!(stored(&project) < before - HEAVY_BYTES);
    assert_has(&project.ok("diff 2 3"), "outputs differ");
    let ran =
        [2, 3, 4, 5].map(|step| project.write("cases.csv", format!("n\n{step}\n")).run("p.heavy full")["ran"].clone());
    assert_eq!(ran, [4, 0, 0, 0]);
}

#[test]
fn evicted_intermediates_cost_nothing_until_a_task_needs_them() {
    let project = study();
    project.run("full");
    let (code, _, stderr) = project.call("gc --max-size 1MB");
    assert!(code == 0 && stderr.contains("the rest is needed or young"));
    project.ok("gc --max-size 1MB --grace 0s");
    assert!((1_000_000 - 2 * HEAVY_BYTES..=1_000_000).contains(&stored(&project)));
    assert_has(&project.call("gc --evict p.light").2, "nothing was evicted");
    project.ok("gc --evict p.heavy");
    assert!(stored(&project) < CASES as u64 * HEAVY_BYTES / 2);
    fs::remove_dir_all(project.path("out")).unwrap();
    assert_eq!(project.ran("full"), "");
    project.assert_clean();
    assert_has(&project.ok("verify --dry-run"), "all are sound");
    assert_eq!(project.ran("full --force p.light"), "heavy=12 light=12");
    project.assert_clean();
}

#[test]
fn shared_gc_spares_other_projects_until_they_are_forgotten() {
    let Some(server) = Server::new("shared gc") else { return };
    let [ours, theirs] = [(); 2].map(|()| server.serve(study()));
    ours.run("full");
    theirs.write("cases.csv", "n\n1\n77\n").run("full");
    let heavy = || server.list("blobs").iter().filter(|(_, size)| *size > HEAVY_BYTES).count();
    ours.ok("gc --shared --grace 0s --evict p.heavy --dry-run");
    assert_eq!(heavy(), CASES + 1);
    assert_has(&ours.ok("gc --shared --grace 0s --evict p.heavy"), "Removed 0 records");
    assert_eq!(heavy(), 2);
    assert_has(&ours.ok("gc --shared --grace 0s --max-size 1B --forget-projects 0s"), "Removed 4 records");
    assert_eq!(heavy(), 0);
    let checkout = server.serve(study());
    assert_eq!(checkout.ran("full"), "");
    checkout.assert_clean();
}

#[test]
fn verify_repairs_each_cache_from_the_other() {
    let project = study();
    project.write("workflows.toml", project.read("workflows.toml") + "cache.url = 'cache'").run("full");
    let spoil = |folder: &str| {
        let path = project
            .path(folder)
            .join(project.files(folder).into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap().0);
        fs::remove_file(&path).and_then(|()| fs::write(&path, "rubbish")).unwrap();
    };
    for (option, folders, found) in [
        ("", &[".pipeline/blobs"][..], "0 records and 1 file were corrupt"),
        (" --shared", &["cache/v1/blobs", "cache/v1/records"], "1 record and 1 file were corrupt"),
    ] {
        let before: Vec<_> = folders.iter().map(|folder| project.files(folder)).collect();
        folders.iter().for_each(|folder| spoil(folder));
        project.fails(1, &format!("verify --dry-run{option}"));
        assert_has(&project.ok(&format!("verify{option}")), &format!("{found}\nRestored 1 file"));
        assert!(folders.iter().map(|folder| project.files(folder)).eq(before));
        assert_has(&project.ok(&format!("verify --dry-run{option}")), "all are sound");
    }
}

#[test]
fn verify_repairs_the_database() {
    let project = study();
    project.run("full");
    let database = project.path(".pipeline/store.db");
    let sound = fs::read(&database).unwrap();
    let names =
        sound.windows(12).enumerate().filter(|(_, window)| *window == b":\"field.txt\"").map(|(place, _)| place + 2);
    // Records that still parse, a whole page, and the header.
    let end = sound.len();
    for (damage, kept) in
        [(names.collect::<Vec<_>>(), true), ((end - 4096..end).collect(), true), ((0..100).collect(), false)]
    {
        let mut bytes = sound.clone();
        damage.into_iter().for_each(|place| bytes[place] = b'#');
        fs::write(&database, bytes).unwrap();
        project.fails(1, "verify --dry-run");
        project.ok("verify");
        fs::remove_dir_all(project.path("out")).unwrap();
        assert_eq!(project.run("full")["cached"] != 0, kept);
        project.assert_clean();
    }
}
