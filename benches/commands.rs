//! Each command that reads or keeps a project, on the template `sweep`. Its parts are numbers of cases.

use tables::{Column, Table};

use crate::measure::Cost;
use crate::project::{PROGRAM, Project};

/// A project's history grows with its size.
const CASES_PER_RUN: usize = 64;

/// In this order, after the first run and the history.
const COMMANDS: [&str; 21] = [
    "run full",
    "run study.model",
    "explain full",
    "show study.results",
    "show study.model",
    "show study.model --format csv",
    "logs study.model",
    "graph",
    "runs",
    "diff",
    "lineage study.results --case 7",
    "report",
    "doctor",
    "publish",
    "publish --check",
    "verify",
    "push --cache shared",
    "push --cache shared",
    "verify --shared --cache shared",
    "gc --shared --cache shared",
    "gc --grace 0s",
];

pub fn run(sizes: &[&str]) {
    let first = ["run full --dry-run", "run full"];
    let mut columns = vec![Column::new("command", [&first[..], &COMMANDS].concat())];
    for size in sizes {
        let (project, cases) = (Project::from_template("sweep"), size.parse::<usize>().expect("a number of cases"));
        project.edit("pipelines/study.toml", "samples = 16", &format!("samples = {cases}"));
        let measure = |arguments: &str| Cost::of(&project, PROGRAM, arguments).to_string();
        let cold = first.map(measure);
        (0..cases / CASES_PER_RUN).for_each(|_| drop(project.run("full")));
        columns.push(Column::new(format!("{cases} cases"), [&cold[..], &COMMANDS.map(measure)].concat()));
    }
    print!("{}", Table::new(columns).unwrap().to_markdown(usize::MAX));
}
