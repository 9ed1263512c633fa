//! Pages of the manual, followed as a reader would.

use std::process::Command;

use crate::project::{PROGRAM, Project, assert_has, repository};

/// Runs a page's `sh` blocks in one shell, and returns what they print. A block that starts with a file's name, in a
/// comment, is added to that file.
fn follow(page: &str) -> String {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let mut script = "set -euo pipefail\nexec 2>&1\n".to_owned();
    for block in text.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        script += &match body.strip_prefix("# ").and_then(|named| named.split_once('\n')) {
            _ if language == "sh" => body.to_owned(),
            Some((file, content)) => format!("cat >> {file} <<'END'\n{content}END\n"),
            None => panic!("a block of {page} is neither commands nor a file"),
        };
    }
    let project = Project::empty();
    project.write("page.sh", script).script("bin/pipeline", &format!("exec '{PROGRAM}' \"$@\""));
    let output = project.prepare(Command::new("bash"), "page.sh").output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
fn each_step_of_the_tutorial_runs_what_it_says() {
    let printed = follow("tutorial.md");
    let runs = printed.lines().filter_map(|line| Some(line.strip_prefix("Finished run")?.split_once(": ")?.1));
    let ran: Vec<&str> = runs.map(|counts| counts.split_once(" ran").map_or("0", |(count, _)| count)).collect();
    assert_eq!(ran, ["147", "50", "98", "0", "147", "0", "0", "0"], "{printed}");
    assert_has(&printed, "all hold");
}

#[test]
fn a_study_of_one_s_own_is_built_from_a_spreadsheet_and_a_script() {
    let printed = follow("own-study.md");
    ["A-02", "270.0", "Published 1 table"].iter().for_each(|part| assert_has(&printed, part));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = |line: &str| {
                line.starts_with('#') && line.trim_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            let has_heading = || std::fs::read_to_string(&target).unwrap().lines().any(is_there);
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}
