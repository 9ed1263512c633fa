//! A run's result tables in `datasets/results/<profile>/`, and how a new run differs from them.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use store::{Run, Store};
use tables::{Column, Table, Value};

use crate::artifacts::replace;
use crate::definition::Publication;
use crate::{DefinitionError, Project, StageResults};

/// The tables of one run that has ended well.
pub struct Publisher<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub run: &'a Run,
}

impl Publisher<'_> {
    /// In the project.
    pub fn folder(&self) -> String {
        format!("datasets/results/{}", stage::file_name(self.project.profile.as_deref().unwrap_or("default")))
    }

    /// As CSV with every digit, as Markdown and LaTeX, and with its lineage.
    pub fn write(&self, name: &str, publication: &Publication) -> Result<()> {
        let table = self.table(publication)?;
        let stages: Vec<String> = publication.stage.iter().cloned().collect();
        let lineage = serde_json::to_string_pretty(&crate::lineage(self.store, self.run, &stages, None)?)? + "\n";
        let mut files = vec![
            (format!("{name}.csv"), csv(&table)?),
            (format!("{name}.md"), table.to_markdown(usize::MAX).into()),
            (format!("latex/{name}.tex"), table.to_latex(usize::MAX).into()),
        ];
        files.extend(publication.stage.is_some().then(|| (format!("lineage/{name}.json"), lineage.into())));
        let folder = self.project.root.join(self.folder());
        files.iter().try_for_each(|(name, bytes)| replace(&folder.join(name), false, |file| Ok(file.write_all(bytes)?)))
    }

    /// One line for each cell that has moved beyond its tolerance, or for a change of shape.
    pub fn check(&self, name: &str, publication: &Publication) -> Result<Vec<String>> {
        let (file, new) = (format!("{}/{name}.csv", self.folder()), csv(&self.table(publication)?)?);
        let old = match fs::read(self.project.root.join(&file)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(vec![format!("{file}: is not there")]);
            }
            old => old.with_context(|| file.clone())?,
        };
        if old == new {
            return Ok(vec![]);
        }
        // Both pass through CSV, so that they lose the same things.
        let read = |bytes: Vec<u8>| tables::read(&file, bytes.into(), &Default::default());
        let (old, new) = (read(old)?, read(new)?);
        Ok(differences(&old, &new, publication).into_iter().map(|line| format!("{file}: {line}")).collect())
    }

    fn table(&self, publication: &Publication) -> Result<Table> {
        let Some(stage) = &publication.stage else { return self.cost(publication) };
        let table = self.results(stage)?.table(publication.table.as_deref());
        let mut table = table.with_context(|| format!("cannot publish `{stage}`"))?;
        if let Some(unknown) = publication
            .columns
            .keys()
            .chain(&publication.unchecked)
            .find(|name| !table.names().any(|known| known == *name))
        {
            let message = format!("`{stage}` has no column `{unknown}`, which [publish] names");
            return Err(DefinitionError::new(message).suggest(unknown, table.names()).into());
        }
        self.project.annotate(&mut table);
        Ok(table)
    }

    fn cost(&self, publication: &Publication) -> Result<Table> {
        let mut rows: Vec<(&str, Option<String>, i64, f64)> = vec![];
        for stage in publication.stages() {
            let mut own = vec![];
            for task in self.results(stage)?.manifest.tasks {
                own.extend(self.store.outcome_of(&task)?.map(|record| (stage.as_str(), task.case, 1, record.seconds)));
            }
            match publication.cost_by_case.contains(stage) {
                true => rows.extend(own),
                false => rows.push((stage, None, own.len() as i64, own.iter().map(|row| row.3).sum())),
            }
        }
        let mut table = Table::new(vec![
            Column::new("stage", rows.iter().map(|row| row.0).collect::<Vec<_>>()),
            Column::new("case", rows.iter().map(|row| row.1.clone()).collect::<Vec<_>>()),
            Column::new("tasks", rows.iter().map(|row| row.2).collect::<Vec<_>>()),
            Column::new("seconds", rows.iter().map(|row| (row.3 * 100.0).round() / 100.0).collect::<Vec<_>>()),
        ])?;
        table.note = Some("Wall time summed over the tasks, each on the machine that first ran it.".into());
        Ok(table)
    }

    fn results(&self, stage: &str) -> Result<StageResults<'_>> {
        StageResults::of(self.store, self.run, stage)?.with_context(|| format!("`{stage}` has no result"))
    }
}

fn csv(table: &Table) -> Result<Vec<u8>> {
    let mut text = vec![];
    table.write_csv(&mut text)?;
    Ok(text)
}

/// Rows are matched by their place.
fn differences(old: &Table, new: &Table, publication: &Publication) -> Vec<String> {
    let mut lines = vec![];
    if !old.names().map(|name| tables::find_name(new.names(), name)).eq((0..new.columns().len()).map(Some)) {
        let names = |table: &Table| table.names().collect::<Vec<_>>().join(", ");
        lines.push(format!("the columns were {}, and are now {}", names(old), names(new)));
    }
    if old.rows() != new.rows() {
        lines.push(format!("there were {} rows, and are now {}", old.rows(), new.rows()));
    }
    let pairs: Vec<(&Column, &Column)> =
        old.columns().iter().filter_map(|column| Some((column, new.column(&column.name).ok()?))).collect();
    for row in 0..old.rows().min(new.rows()) {
        for (old_column, new_column) in pairs.iter().filter(|(_, new)| !publication.unchecked.contains(&new.name)) {
            let (before, after) = (old_column.cell(row).canonical(), new_column.cell(row).canonical());
            let tolerance = publication.tolerance_of(&new_column.name);
            let excess = match (before.number(), after.number()) {
                _ if before.to_string() == after.to_string() => continue,
                (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                    let (moved, allowed) = ((a - b).abs(), tolerance.absolute + tolerance.relative * a.abs());
                    if moved <= allowed {
                        continue;
                    }
                    format!(
                        " ({} apart; {} is allowed)",
                        Value::Float(moved).rounded(),
                        Value::Float(allowed).rounded()
                    )
                }
                _ => String::new(),
            };
            let labels = old.columns().iter().filter(|column| !column.is_numeric()).take(3);
            let labels: String = labels.map(|column| format!(", {}", column.cell(row))).collect();
            lines.push(format!(
                "line {}{labels}: {} was `{before}` and is now `{after}`{excess}",
                row + 2,
                old_column.name
            ));
        }
    }
    lines
}
