//! Solves every deck in a folder with FEBio, and holds the tables from its plot file against its
//! own text logs. Made for the `Verify` folder of github.com/febiosoftware/TestSuite.

use std::collections::BTreeSet;
use std::path::Path;

use crate::project::Project;
use crate::results::{S, Series, U, exported, has_febio, logged, series, worst_error};

/// The plot file holds single precision.
const TOLERANCE: f64 = 1e-6;

pub fn run(parts: &[&str]) {
    let [folder] = parts else { panic!("usage: scripts/bench plot_files FOLDER") };
    if !has_febio("the comparison") {
        return;
    }
    let folder = Path::new(&std::env::var("BENCH_FROM").unwrap_or_default()).join(folder);
    let decks: BTreeSet<_> = folder
        .read_dir()
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "feb"))
        .collect();
    let (mut matched, mut differed, mut shapes) = (0, 0, BTreeSet::new());
    for (index, path) in decks.iter().enumerate() {
        let (name, deck) =
            (path.file_name().unwrap().display(), String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned());
        let project = Project::new(
            "[stages.wall]\nkind = 'solve'\ndeck = 'wall.feb'\nsolver = 'febio'\nkeep = ['u.txt', 's.txt']\ntime_limit = '3s'",
        );
        let (code, _, messages) = project.write("wall.feb", with_logs(&deck, index % 2)).call("run p.wall --json");
        if code != 0 {
            println!("{name}: not compared: {}", messages.lines().next().unwrap_or_default());
            continue;
        }
        if !project.path("out/p/wall/stress.parquet").exists() {
            println!("{name}: not compared: none of its elements has a stress");
            continue;
        }
        let (u, s) = (compare(&project, "displacement", U, "u.txt"), compare(&project, "stress", S, "s.txt"));
        let own: BTreeSet<String> = exported(&project, "p/wall/elements")
            .column("shape")
            .unwrap()
            .cells()
            .map(|shape| shape.to_string())
            .collect();
        println!("{name}: {own:?}, displacement {u:.0e}, stress {s:.0e}");
        *if u < TOLERANCE && s < TOLERANCE { &mut matched } else { &mut differed } += 1;
        shapes.extend(own);
    }
    println!("{matched} matched and {differed} differed, of {} decks; shapes: {shapes:?}", decks.len());
    assert!(differed == 0 && matched > 0);
}

/// The deck with our own output section in place of its own.
fn with_logs(deck: &str, compression: usize) -> String {
    let bare = deck
        .split_once("<Output>")
        .zip(deck.split_once("</Output>"))
        .map_or(deck.to_owned(), |((before, _), (_, after))| format!("{before}{after}"));
    let plot = format!(
        "<plotfile type=\"febio\"><var type=\"displacement\"/><var type=\"stress\"/><var type=\"relative volume\"/><compression>{compression}</compression></plotfile>"
    );
    let logs = format!(
        "<logfile><node_data data=\"{}\" file=\"u.txt\"/><element_data data=\"{}\" file=\"s.txt\"/></logfile>",
        U.join(";"),
        S.join(";")
    );
    bare.replace("</febio_spec>", &format!("<Output>{plot}{logs}</Output></febio_spec>"))
}

/// At the times that both have. The plot file has no stress in rigid bodies, where the log has zeros.
fn compare<const N: usize>(project: &Project, table: &str, columns: [&str; N], log: &str) -> f64 {
    let mut read = series(&exported(project, &format!("p/wall/{table}")), columns);
    read.iter_mut().for_each(|(_, rows)| rows.sort_by_key(|row| row.0));
    let mut common: Series<N> = vec![];
    for (time, mut rows) in logged::<N>(project.read(&format!("out/p/wall/{log}")).as_bytes()) {
        let Some((time, found)) = read.iter().find(|(other, _)| (other - time).abs() <= 1e-7 * time) else { continue };
        rows.retain(|(id, values)| *values != [0.0; N] || found.binary_search_by_key(id, |row| row.0).is_ok());
        rows.sort_by_key(|row| row.0);
        common.push((*time, rows));
    }
    worst_error(&read, &common)
}
