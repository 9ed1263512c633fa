//! The figures of the language branch.

use anyhow::Result;
use records::cells;
use serde_json::json;

use super::stage::Stage;
use super::{Figures, Stages};
use crate::chart::Chart;
use crate::page::Page;

pub const FIGURES: &[Figures] = &[confusion, curves];
/// From the mildest. A model may also recommend none of them.
const CATEGORIES: [&str; 5] = ["monitor", "intensify", "refer", "urgent", "none"];

fn confusion(page: &mut Page, stages: &Stages) -> Result<()> {
    let Some(task) = stages.named("language.decisions").and_then(Stage::only) else { return Ok(()) };
    let table = task.table("confusion")?;
    let [methods, labels, recommended] =
        ["method", "label", "recommended"].map(|column| cells::<String>(&table, column));
    let (methods, labels, recommended, counts) = (methods?, labels?, recommended?, cells::<usize>(&table, "count")?);
    let rows: Vec<_> =
        (0..table.rows()).map(|row| (&methods[row], &labels[row], &recommended[row], counts[row])).collect();
    let data = json!({ "rows": rows, "labels": CATEGORIES[..4], "recommendations": CATEGORIES });
    let caption = "Cases by their label, which is the rubric's unless the stage takes raters' `labels`, and by what each method \
         recommends. Agreement is on the diagonal.";
    page.figure("confusion", "Confusion matrices", caption, &data);
    Ok(())
}

fn curves(page: &mut Page, stages: &Stages) -> Result<()> {
    for (name, title) in [("language.aligned", "Alignment: loss"), ("language.tuned", "Tuning: loss")] {
        let mut chart = Chart::new("Training steps (count)", "Loss (dimensionless)");
        for task in stages.named(name).iter().flat_map(|stage| stage.tasks()).take(16) {
            chart.line(task.case.unwrap_or(name), task.table("history")?.vectors(["step", "loss"])?);
        }
        chart.draw(page, title, &format!("The training loss of `{name}`."));
    }
    Ok(())
}
