use std::io::Write;

use anyhow::Result;
use engine::DefinitionError;
use store::Run;
use tables::Difference;

use crate::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// A number from `pipeline runs` [default: the last but one]
    before: Option<i64>,
    /// [default: the last]
    after: Option<i64>,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let store = super::history()?;
    let find = |id: Option<i64>, back: usize| -> Result<Run> {
        let found = match id {
            Some(id) => store.runs().find(|run| run.as_ref().is_ok_and(|run| run.id == id)),
            None => store.runs().nth(back),
        };
        let missing = id.map_or("there are not two runs to compare".to_owned(), |id| format!("there is no run {id}"));
        Ok(found.ok_or(DefinitionError::new(missing).hint("`pipeline runs` lists them"))??)
    };
    let (before, after) = (find(arguments.before, 1)?, find(arguments.after, 0)?);
    let diffs = engine::diff(&store, &before, &after)?;
    writeln!(
        out,
        "From run {} to run {}{}",
        before.id,
        after.id,
        if diffs.is_empty() { ": no difference" } else { "" }
    )?;
    for diff in diffs {
        let mut lines: Vec<String> = diff.changes.iter().map(ToString::to_string).collect();
        match (diff.only_in, diff.outputs) {
            (Some(run), _) => lines.push(format!("only in run {run}")),
            (None, (0, 0)) => {}
            (None, (0, _)) => lines.push("the tasks that both runs have gave the same outputs".into()),
            (None, (differing, of)) if diff.tables.is_empty() => {
                lines.push(format!("outputs differ in {differing} of {}", words::counted(of, "task")))
            }
            _ => {}
        }
        lines.extend(diff.tables.iter().flat_map(|(table, differences)| {
            differences.iter().map(move |difference| format!("table {table}: {}", describe(difference)))
        }));
        writeln!(out, "{}", diff.stage)?;
        lines.iter().try_for_each(|line| writeln!(out, "  {}", words::printable(line)))?;
    }
    Ok(())
}

fn describe(difference: &Difference) -> String {
    match difference {
        Difference::Rows { before, after } => format!("{before} rows became {after}"),
        Difference::ColumnAdded(column) => format!("column {column} is new"),
        Difference::ColumnRemoved(column) => format!("column {column} is gone"),
        Difference::Unit { column, before, after } => format!(
            "the unit of {column} changed from {} to {}",
            before.as_deref().unwrap_or("none"),
            after.as_deref().unwrap_or("none")
        ),
        Difference::Cells { column, count, row, before, after } => format!(
            "{column} differs in {}, most in row {}: {before} became {after}",
            words::counted(*count, "row"),
            row + 1
        ),
    }
}
