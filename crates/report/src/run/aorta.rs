//! The figures of the wall-stress surrogates.

use ::aorta::grid;
use anyhow::Result;
use aorta_maps::{BEST, Point, REFERENCE};
use records::{Record, cells};
use serde_json::json;
use store::Link;
use tables::Table;

use super::stage::Stage;
use super::{Figures, Stages};
use crate::chart::Chart;
use crate::page::{Page, short};

pub const FIGURES: &[Figures] = &[maps, errors, curves];
const CURVES_SHOWN: usize = 12;

fn maps(page: &mut Page, stages: &Stages) -> Result<()> {
    for task in stages.of_kind("aorta-maps").filter_map(Stage::only) {
        let points = Point::from_table(&task.table(Point::SCHEMA.name)?)?;
        let map = |points: &[Point]| {
            let Point { case, diameter_mm, method, .. } = &points[0];
            let stress: Vec<f64> = points.iter().map(|point| short(point.von_mises_kpa.into())).collect();
            json!({ "case": format!("{case}, {diameter_mm:.0} mm"), "method": method, "stress": stress })
        };
        let maps: Vec<_> = points.chunks(grid::COLUMNS).map(map).collect();
        let caption = format!(
            "Von Mises stress on the unrolled lumen of test cases at {} mmHg, by finite elements (`{REFERENCE}`) and by each \
             surrogate, and then the absolute error of `{BEST}`, up to its 99.5th percentile.",
            points.first().map_or(0.0, |point| point.pressure_mmhg)
        );
        let data = json!({ "around": grid::AROUND, "maps": maps, "compared": [REFERENCE, BEST] });
        page.figure("maps", "Reference, prediction and error", &caption, &data);
    }
    Ok(())
}

/// Of the test split, at its lowest pressure.
fn errors(page: &mut Page, stages: &Stages) -> Result<()> {
    for (stage, task) in stages.of_kind("aorta-evaluate").filter_map(|stage| Some((stage.name, stage.only()?))) {
        let table = task.table("errors")?;
        let (methods, splits) = (cells::<String>(&table, "method")?, cells::<String>(&table, "split")?);
        let rows =
            table.vectors(["pressure_mmhg", "diameter_mm", "relative_mae_pct", "peak_kpa", "reference_peak_kpa"])?;
        let pressure = rows.iter().map(|row| row[0]).fold(f64::MAX, f64::min);
        let of = |laplace: bool| {
            let own = (0..rows.len()).filter(|&row| {
                splits[row] == "test" && rows[row][0] == pressure && (methods[row] == "Laplace") == laplace
            });
            own.map(|row| rows[row]).collect::<Vec<_>>()
        };
        let cases = format!("Each test case of `{stage}` at {pressure} mmHg.");
        let mut chart = Chart { log_y: true, ..Chart::new("Diameter (mm)", "Mean error in von Mises stress (%)") };
        for (name, laplace) in [("Surrogate", false), ("Laplace's law", true)] {
            chart.dots(name, of(laplace).iter().map(|row| [row[1], row[2]]));
        }
        chart.draw(page, "Error against diameter", &cases);

        let peaks: Vec<[f64; 2]> =
            of(false).iter().map(|&[.., found, reference]| [found.midpoint(reference), found - reference]).collect();
        let (bias, limits) =
            statistics::bland_altman(&peaks.iter().map(|[_, difference]| *difference).collect::<Vec<_>>());
        let levels = [(bias, "bias")].into_iter().chain(limits.into_iter().flatten().zip(["−1.96 SD", "+1.96 SD"]));
        let rules = levels.map(|(level, name)| (level, format!("{name}: {level:.1} kPa"))).collect();
        Chart { rules, ..Chart::new("Mean of the two peaks (kPa)", "Predicted less reference peak (kPa)") }
            .dots("Surrogate", peaks)
            .draw(page, "Bland-Altman plot of peak stress", &cases);
    }
    Ok(())
}

/// Of single models, and of the main group of variants.
fn curves(page: &mut Page, stages: &Stages) -> Result<()> {
    let mut curves: Vec<(&str, Table)> = vec![];
    for stage in stages.of_kind("aorta-train") {
        let source =
            stage.run.reads.iter().find(|read| read.link == Link::Rows).and_then(|read| stages.named(&read.stage));
        let variants = source.filter(|source| source.kind() == "aorta-variants").and_then(Stage::only);
        let groups = variants.map(|task| task.table("variants")).transpose()?;
        let groups = groups
            .map(|table| anyhow::Ok((cells::<String>(&table, "case")?, cells::<String>(&table, "group")?)))
            .transpose()?;
        let is_main = |case: &str| {
            groups
                .iter()
                .all(|(cases, groups)| cases.iter().zip(groups).any(|(own, group)| own == case && group == "main"))
        };
        for task in stage.tasks().filter(|task| task.case.is_none_or(is_main)).take(CURVES_SHOWN - curves.len()) {
            curves.push((task.case.unwrap_or(stage.name), task.table("curve")?));
        }
    }
    curves.sort_by_key(|(name, _)| stages.named(name).is_none());
    let plots = [
        (
            "validation_mae_pct",
            "Mean error on validation cases (%)",
            "Training: validation error",
            "The error in von Mises stress.",
        ),
        (
            "loss",
            "Loss (dimensionless)",
            "Training: loss",
            "Of one batch. Each method has a loss of its own, so compare shapes and not levels.",
        ),
    ];
    for (column, label, title, caption) in plots {
        let mut chart = Chart { log_x: true, log_y: true, ..Chart::new("Training steps (count)", label) };
        for (name, table) in &curves {
            chart.line(name, table.vectors(["step", column])?);
        }
        chart.draw(page, title, caption);
    }
    Ok(())
}
