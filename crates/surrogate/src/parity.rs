//! Predicted against simulated values, one panel for each output.

use anyhow::Result;
use plotters::prelude::*;

const PANEL: u32 = 420;
const FOOTER: u32 = 26;
const BLUE: RGBColor = RGBColor(0, 114, 178);
const GREY: RGBColor = RGBColor(110, 110, 110);

pub struct Panel {
    pub name: String,
    pub unit: String,
    pub simulated: Vec<f64>,
    pub predicted: Vec<f64>,
}

pub fn draw(panels: &[Panel]) -> Result<String> {
    let (columns, rows) = (panels.len().min(3), panels.len().div_ceil(3));
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (PANEL * columns as u32, PANEL * rows as u32 + FOOTER))
            .into_drawing_area();
        page.fill(&WHITE)?;
        let (top, footer) = page.split_vertically(PANEL * rows as u32);
        footer.draw_text(
            "Cross-validated. Research software, not a medical device.",
            &("sans-serif", 14).into_font().color(&GREY),
            (14, 4),
        )?;
        for (area, panel) in top.split_evenly((rows, columns)).iter().zip(panels) {
            let all = [&panel.simulated[..], &panel.predicted].concat();
            let (low, high) = (dense::quantile(&all, 0.0), dense::quantile(&all, 1.0));
            let range = low - 0.05 * (high - low)..high + 0.05 * (high - low);
            let title = format!("{}: R² = {:.4}", panel.name, dense::r_squared(&panel.simulated, &panel.predicted));
            let unit = if panel.unit.is_empty() { String::new() } else { format!(" ({})", panel.unit) };
            let mut chart = ChartBuilder::on(area)
                .caption(title, ("sans-serif", 20))
                .margin(14)
                .x_label_area_size(44)
                .y_label_area_size(64)
                .build_cartesian_2d(range.clone(), range.clone())?;
            let mut axes = chart.configure_mesh();
            axes.x_desc(format!("Simulated{unit}")).y_desc(format!("Predicted{unit}")).x_labels(6).y_labels(6);
            axes.label_style(("sans-serif", 16))
                .light_line_style(TRANSPARENT)
                .bold_line_style(GREY.mix(0.15))
                .draw()?;
            chart.draw_series(LineSeries::new([(range.start, range.start), (range.end, range.end)], GREY))?;
            chart.draw_series(
                panel
                    .simulated
                    .iter()
                    .zip(&panel.predicted)
                    .map(|(&x, &y)| Circle::new((x, y), 3, BLUE.mix(0.75).filled())),
            )?;
        }
        page.present()?;
    }
    Ok(svg)
}
