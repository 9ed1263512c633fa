//! Running FEBio and reading its plot files. A script replays its recorded output everywhere, and
//! the real program runs where it is installed.

use crate::project::{Project, assert_has, has_ended, repository, wait_until};
use crate::results::{S, U, exported, has_febio, logged, recorded, series, worst_error};

fn solving(deck: &str) -> Project {
    let project = Project::new("[stages.wall]\nkind = 'solve'\ndeck = 'wall.feb'\nsolver = 'febio'");
    project.write("wall.feb", recorded(&format!("{deck}.feb")));
    project
}

/// `body` finds the project in `$project`.
fn replaying(body: &str) -> Project {
    let mut project = solving("eight_point");
    let start =
        format!("[ $1 = -info ] && echo 'FEBio version  = 4.11.0' && exit 1\nproject='{}'", project.path("").display());
    project.script("replay/febio4", &format!("{start}\necho >> \"$project/calls\"\n{body}"));
    project.environment.insert("FEBIO".into(), project.path("replay/febio4").display().to_string());
    project
}

fn reading(plot: &[u8]) -> Project {
    let project = Project::new("[stages.wall]\nkind = 'xplt'\nfile = 'wall.xplt'");
    project.write("wall.xplt", plot);
    project
}

#[track_caller]
fn assert_logged(project: &Project, deck: &str, times: usize, tolerance: f64) {
    let (u, s) = (series(&exported(project, "p/wall/displacement"), U), series(&exported(project, "p/wall/stress"), S));
    assert_eq!([u.len(), s.len()], [times; 2]);
    assert!(worst_error(&u, &logged(&recorded(&format!("{deck}.u.txt")))[..times].to_vec()) < tolerance);
    assert!(worst_error(&s, &logged(&recorded(&format!("{deck}.s.txt")))[..times].to_vec()) < tolerance);
}

#[test]
fn its_results_become_the_embedded_solver_s_tables() {
    let project = replaying("cat; echo threads=$OMP_NUM_THREADS; cp \"$project/recorded.xplt\" $6");
    project.write("recorded.xplt", recorded("eight_point.xplt")).run("p.wall --jobs 2 --set p.wall.cores=2");
    assert_logged(&project, "eight_point", 2, 1e-7);
    assert_has(&project.ok("logs p.wall"), "threads=2");
    assert_has(&project.read("pipeline.lock"), "febio = \"4.11.0 ");
    let heads = || {
        ["displacement", "stress", "nodes"]
            .map(|table| project.csv(&format!("p.wall {table}")).lines().next().unwrap().to_owned())
    };
    let (theirs, elements) = (heads(), project.csv("p.wall elements"));
    project.run("p.wall --set p.wall.solver=embedded");
    assert_eq!((heads(), project.csv("p.wall elements")), (theirs, elements));
    assert_eq!(
        project.write("lib/libfebiomech.so", "rebuilt").ran("p.wall"),
        "wall=1",
        "its libraries are part of its identity"
    );
}

#[test]
fn a_divergence_is_cached_and_a_bad_deck_or_a_crash_is_not() {
    let printing = |name: &str| format!("cat '{}'; exit 1", repository().join("tests/data/febio").join(name).display());
    for (body, message, calls) in [
        (
            printing("diverges.log"),
            "diverged: FEBio did not converge at time 0.111111: 3 negative jacobians detected.",
            1,
        ),
        (
            printing("refused.txt"),
            "failed: FEBio refused the deck: tag \"material\" (line 8) : invalid value for attribute \"type\"",
            2,
        ),
        ("kill -SEGV $$".into(), "failed: FEBio crashed: it was killed by SIGSEGV", 2),
    ] {
        let project = replaying(&body);
        (0..2).for_each(|_| assert_has(&project.fails(1, "run p.wall"), message));
        assert_eq!(project.read("calls").len(), calls);
    }
}

#[test]
fn it_is_killed_at_its_time_limit_and_never_replaced_when_missing() {
    let project = replaying("sleep 600 & echo $! > \"$project/pid\"; wait");
    assert_has(&project.fails(1, "run p.wall --set p.wall.time_limit=2s"), "passed its time limit");
    wait_until("its child has ended", || has_ended(&project.read("pid")));
    assert_has(
        &solving("eight_point").fails(1, "run p.wall --set p.wall.febio=/no/febio4"),
        "`/no/febio4` is not installed. Get FEBio 4 from",
    );
}

#[test]
fn plot_files_match_febio_s_own_logs() {
    let (plain, compressed) = (recorded("eight_point.xplt"), recorded("unloaded.xplt"));
    // The header holds the version at byte 28 and the flag for compression at byte 40.
    let with = |place: usize, value: u8| [&plain[..place], &[value], &plain[place + 1..]].concat();
    for (plot, deck, times) in
        [(&plain, "eight_point", 2), (&with(40, 1), "eight_point", 2), (&compressed, "unloaded", 4)]
    {
        let project = reading(plot);
        project.run("p.wall");
        assert_logged(&project, deck, times, 1e-7);

        project.write("wall.xplt", &plot[..plot.len() - 1000]);
        assert_has(&project.fails(1, "run p.wall"), &format!("wall.xplt: it is cut short after time {}", times - 1));
        project.run("p.wall --set p.wall.partial=true");
        assert_logged(&project, deck, times - 1, 1e-7);
    }
    assert_has(&reading(&with(28, 0x36)).fails(1, "run p.wall"), "it has plot format 0x0036");
    assert_has(&reading(&recorded("diverges.xplt")).fails(1, "run p.wall"), "it holds no solved state");
    assert_has(&reading(b"<febio_spec>").fails(1, "run p.wall"), "not an FEBio plot file");
}

#[test]
fn several_domains_of_solids_and_shells_match_febio_s_own_logs() {
    let project = reading(&recorded("mixed.xplt"));
    project.run("p.wall");
    let mut moved = series(&exported(&project, "p/wall/displacement"), U);
    assert_eq!(moved[0].1.iter().map(|row| row.0).collect::<Vec<_>>()[3..5], [14, 21]);
    // FEBio's log numbers nodes by their place, whatever the deck calls them.
    moved.iter_mut().for_each(|(_, rows)| rows.iter_mut().zip(1..).for_each(|(row, place)| row.0 = place));
    assert!(worst_error(&moved, &logged(&recorded("mixed.u.txt")).split_off(1)) < 1e-6);
    assert!(
        worst_error(&series(&exported(&project, "p/wall/stress"), S), &logged(&recorded("mixed.s.txt")).split_off(1))
            < 1e-6
    );
    assert_eq!(
        project
            .table("p.wall elements")
            .column("shape")
            .unwrap()
            .cells()
            .map(|cell| cell.to_string())
            .collect::<Vec<_>>(),
        ["hex8", "penta6", "penta6", "quad4"]
    );
    assert_eq!(exported(&project, "p/wall/stress").column("sx").unwrap().unit.as_deref(), Some("MPa"));
    assert_has(&project.csv("p.wall shell_thickness"), "time,element,node,value\n0.5,4,");
}

#[test]
fn trial_iterations_are_left_out_and_a_final_state_is_not() {
    let usual = reading(&recorded("mixed.xplt"));
    usual.run("p.wall");
    let solved = series(&exported(&usual, "p/wall/stress"), S);
    // The file alone does not say whether its last trial converged.
    for (name, partial, kept) in [("mixed_iterations.xplt", true, 0..1), ("mixed_final.xplt", false, 1..2)] {
        let project = reading(&recorded(name));
        project.fails(partial.into(), "run p.wall");
        project.run("p.wall --set p.wall.partial=true");
        assert_eq!(series(&exported(&project, "p/wall/stress"), S), solved[kept], "{name}");
    }
    let project = replaying("cp \"$project/recorded.xplt\" $6");
    project.write("recorded.xplt", recorded("mixed_iterations.xplt")).run("p.wall");
    assert_eq!(series(&exported(&project, "p/wall/stress"), S), solved);
}

#[test]
fn a_damaged_plot_file_is_an_error_and_never_a_panic() {
    let plot = recorded("mixed.xplt");
    let mut refused = 0;
    for (place, value) in (0..plot.len()).flat_map(|place| [(place, 0), (place, 0xff)]) {
        let damaged = [&plot[..place], &[value], &plot[place + 1..]].concat();
        let read = ::febio::Plot::read(&damaged[..]).and_then(|mut plot| {
            std::iter::from_fn(|| plot.next_state().transpose()).try_for_each(|state| state.map(drop))
        });
        refused += usize::from(read.is_err());
    }
    assert!(refused > 100);
}

#[test]
fn live_febio_solves_diverges_and_refuses_as_recorded() {
    if !has_febio("live_febio_solves_diverges_and_refuses_as_recorded") {
        return;
    }
    let project = solving("eight_point");
    project.run("p.wall --set p.wall.keep=['eight_point.u.txt','plot.xplt']");
    assert_logged(&project, "eight_point", 2, 1e-4);
    assert_has(&project.read("out/p/wall/eight_point.u.txt"), "*Data  = ux;uy;uz");
    assert_has(
        &project.edit("wall.feb", "prestrain elastic", "rubber").fails(1, "run p.wall"),
        "FEBio refused the deck: tag \"material\"",
    );
    assert_has(&solving("diverges").fails(1, "run p.wall"), "diverged: FEBio did not converge");
}

#[test]
fn live_febio_agrees_on_the_template_and_the_aorta() {
    if !has_febio("live_febio_agrees_on_the_template_and_the_aorta") {
        return;
    }
    let agree = |project: &Project, arguments: &str, solver: &str, folder: &str| {
        let [ours, theirs] = ["embedded", "febio"].map(|name| {
            project.run(&format!("{arguments} --set {solver}={name}"));
            series(&exported(project, &format!("{folder}/stress")), S)
        });
        assert!(worst_error(&ours, &theirs) < 1e-3, "{arguments}");
    };
    agree(
        &Project::from_template("febio-sweep"),
        "study.solve --set study.cases.samples=1",
        "study.solve.solver",
        "study/solve/1",
    );
    for settings in ["reference=imaged", "reference=unloaded", "pressures_mmhg=[60,130]"] {
        agree(
            &crate::aorta::tiny(),
            &format!("aorta.solve --set aorta.cases.samples=1 --set aorta.solve.{settings}"),
            "aorta.solve.solver",
            "aorta/solve/a0001",
        );
    }
}
