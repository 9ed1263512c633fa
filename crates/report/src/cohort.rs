//! Many assessments in one table and on one page.

use anyhow::Result;
use aorta_assess::{Assessment, Facts, Measurement};
use records::{Record, cells};
use tables::{Column, Table, Value};

use crate::Assessed;
use crate::chart::Chart;
use crate::page::Page;

/// A case's name, and its outputs or why it could not even be measured.
pub type Entry<'a> = (String, Result<Assessed<'a>, String>);

const MEASURED: [&str; 5] = ["mid_diameter_mm", "root_diameter_mm", "start_mm", "end_mm", "fit_rms_mm"];

/// One row for each case, refused or not.
pub fn cohort_table(entries: &[Entry]) -> Result<Table> {
    let wanted = (Assessment::SCHEMA.columns.iter())
        .chain(Measurement::SCHEMA.columns.iter().filter(|column| MEASURED.contains(&column.name)))
        .chain(Facts::SCHEMA.columns.iter().filter(|column| column.name == "assumed"));
    let (mut rows, mut refusals) = (vec![], vec![]);
    for (_, entry) in entries {
        let solved = entry.as_ref().and_then(|assessed| assessed.solved.as_ref());
        let own = solved
            .iter()
            .flat_map(|solved| [Assessment::SCHEMA.name, Facts::SCHEMA.name].map(|name| solved.table(name)));
        rows.push(
            own.chain(entry.iter().map(|assessed| assessed.measured.table(Measurement::SCHEMA.name)))
                .collect::<Result<Vec<_>>>()?,
        );
        refusals.push(solved.err().cloned());
    }
    let column = |wanted: &tables::ColumnSchema| {
        let cell = |tables: &Vec<Table>| {
            tables.iter().find_map(|table| table.column(wanted.name).ok()).map_or(Value::Null, |column| column.cell(0))
        };
        Column::new(wanted.name, rows.iter().map(cell).collect::<Vec<_>>()).in_unit(wanted.unit)
    };
    let names = Column::new("case", entries.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>());
    let mut table =
        Table::new([names].into_iter().chain(wanted.map(column)).chain([Column::new("refusal", refusals)]).collect())?;
    table.note = Some(records::NOT_A_DEVICE.into());
    Ok(table)
}

/// `table` is the [`cohort_table`], and `path` gives a case's own page, from this one's folder.
pub fn cohort(name: &str, entries: &[Entry], table: &Table, path: impl Fn(&str) -> String) -> Result<String> {
    let (mut page, mut chart) = (Page::default(), Chart::new("Diameter (mm)", "Peak von Mises stress (kPa)"));
    let numbers = |column: &str| cells::<Option<f64>>(table, column);
    let (diameters, peaks, by_diameter, by_growth) =
        (numbers("diameter_mm")?, numbers("peak_kpa")?, numbers("by_diameter")?, numbers("by_growth")?);
    let meets = |row: usize| [by_diameter[row], by_growth[row]].contains(&Some(1.0));
    for (label, wanted) in [("Below the guideline's criteria", false), ("Meets them", true)] {
        let rows = (0..table.rows()).filter(|&row| meets(row) == wanted);
        chart.dots(label, rows.filter_map(|row| Some([diameters[row]?, peaks[row]?])));
    }
    let meeting = (0..table.rows()).filter(|&row| meets(row)).count();
    chart.draw(
        &mut page,
        "Stress against diameter",
        &format!("Each case at its own pressure, thickness and material, given or assumed. Cases that meet their guideline's criteria for surgery: {meeting}."),
    );
    page.text("h2", "Cases").table_with(table, usize::MAX, |cell, row, column| {
        let (name, entry) = &entries[row];
        (column == "case" && entry.is_ok()).then(|| cell.link(&path(name), name)).is_some()
    });
    let mut refused = Page::default();
    for ((name, _), refusal) in entries.iter().zip(cells::<Option<String>>(table, "refusal")?) {
        refusal.inspect(|refusal| _ = refused.text("p.failed", &format!("{name}: {refusal}")));
    }
    page.section("Not assessed", refused);
    Ok(page.finish(
        name,
        &format!("A cohort of {} aortas, of which {} were assessed", entries.len(), peaks.iter().flatten().count()),
    ))
}
