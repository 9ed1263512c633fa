use std::iter::repeat_n;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Gathered, Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{Column, Table};

/// Joins each row's parameters with its task's tables. With `min_success`, the table `left_out` lists the other rows.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gather {
    /// A stage that has `for_each`.
    from: Upstream,
    /// The one table to gather. The default is each that the tasks wrote.
    table: Option<String>,
}

impl Kind for Gather {
    const NAME: &str = "gather";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Ok(Needs { inputs: vec![self.from.input("from", Reads::All)], ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let gathered = task.gathered("from")?;
        let mut names: Vec<&str> = self.table.as_deref().into_iter().collect();
        for name in gathered.successes().filter(|_| self.table.is_none()).flat_map(|(_, outputs)| outputs.table_names())
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() {
            ensure!(
                gathered.successes().next().is_none(),
                "the tasks wrote no table; tables end in .csv, .tsv, .parquet or .xlsx"
            );
            task.write_table("results", &gathered.rows.take([])?)?;
        }
        for name in names {
            task.write_table(name, &join(&gathered, name)?)?;
        }
        if gathered.tolerant {
            let (rows, causes): (Vec<usize>, Vec<&str>) =
                gathered.cases.iter().enumerate().filter_map(|(row, case)| Some((row, case.outputs.err()?))).unzip();
            task.write_table(
                "left_out",
                &gathered.rows.take(rows)?.beside(&Table::new(vec![Column::new("cause", causes)])?, "_of_failure")?,
            )?;
        }
        Ok(())
    }
}

fn join(gathered: &Gathered, name: &str) -> Result<Table> {
    let (mut rows, mut parts) = (vec![], vec![]);
    for (row, outputs) in gathered.successes() {
        let table = outputs.table(name).with_context(|| format!("case {}", gathered.cases[row].label))?;
        rows.extend(repeat_n(row, table.rows()));
        parts.push(table);
    }
    Ok(gathered.rows.take(rows)?.beside(&Table::stack(&parts)?, "_result")?)
}
