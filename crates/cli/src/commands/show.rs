use std::io::Write;

use anyhow::{Context, Result};
use tables::Table;

use crate::words;

const ROWS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    stage: String,
    /// [default: the stage's first]
    table: Option<String>,
    /// Only this case of a stage that has for_each
    #[arg(long)]
    case: Option<String>,
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The first rows, rounded
    Text,
    /// Every row and digit
    Csv,
    /// Every row and digit
    Json,
    /// Every row, rounded
    Markdown,
}

impl Format {
    pub fn print(self, table: &Table, text_rows: usize, out: &mut impl Write) -> Result<()> {
        Ok(match self {
            Self::Text => write!(out, "{}", table.to_terminal(text_rows)),
            Self::Csv => table.write_csv(out),
            Self::Json => Table::write_json([std::io::Result::Ok(table.clone())], out),
            Self::Markdown => write!(out, "{}", table.to_markdown(usize::MAX)),
        }?)
    }
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let (store, stage) = (super::history()?, &arguments.stage);
    let results = super::latest(&store, stage, |stage| stage.counts.ran + stage.counts.cached > 0)?;
    let table = results
        .table(arguments.table.as_deref(), arguments.case.as_deref())
        .with_context(|| format!("cannot show `{stage}`"))?;
    let newest = store.runs().flatten().find(|run| run.stages.contains_key(stage)).map(|run| run.id);
    let counts = results.run.stages[stage].counts;
    if newest != Some(results.run.id) {
        eprintln!("note: this is from run {}; `{stage}` has given no result since", results.run.id);
    } else if counts.failed + counts.blocked + counts.pending > 0 {
        eprintln!("note: only the tasks that succeeded are here ({})", words::counts(counts, "not started"));
    }
    arguments.format.print(&table, ROWS_SHOWN, out)?;
    let names = results.table_names()?;
    if arguments.format == Format::Text && arguments.table.is_none() && names.len() > 1 {
        out.flush()?;
        eprintln!("\nThis is `{}`. Its other tables are {}.", names[0], names[1..].join(", "));
    }
    Ok(())
}
