use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use store::Run;
use tables::{Column, Table};

use super::show::Format;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many of the newest to list
    #[arg(short = 'n', long, default_value_t = 20)]
    last: usize,
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let mut runs: Vec<Run> = super::history()?.runs().take(arguments.last).collect::<Result<_, _>>()?;
    runs.reverse();
    let text = |name, read: fn(&Run) -> String| Column::new(name, runs.iter().map(read).collect::<Vec<_>>());
    let count =
        |name, read: fn(&Run) -> usize| Column::new(name, runs.iter().map(|run| read(run) as i64).collect::<Vec<_>>());
    let table = Table::new(vec![
        count("run", |run| run.id as usize),
        text("started", |run| {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(run.started)).to_string()
        }),
        Column::new("seconds", runs.iter().map(|run| run.seconds).collect::<Vec<_>>()),
        text("targets", if arguments.format == Format::Text { first_targets } else { |run| run.targets.join(" ") }),
        text("profile", |run| run.profile.clone().unwrap_or_default()),
        text("result", |run| run.verdict().to_lowercase()),
        count("ran", |run| run.counts().ran),
        count("cached", |run| run.counts().cached),
        count("failed", |run| run.counts().failed),
        text("set", |run| run.settings.join(" ")),
    ])?;
    arguments.format.print(&table, usize::MAX, out)
}

/// A run that publishes has a target for each table.
fn first_targets(run: &Run) -> String {
    match run.targets.as_slice() {
        [first, second, rest @ ..] if rest.len() > 2 => format!("{first} {second} and {} more", rest.len()),
        all => all.join(" "),
    }
}
