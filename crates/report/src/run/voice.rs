//! The figures of the voice study.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use records::cells;
use serde_json::json;

use super::stage::Stage;
use super::{Figures, Stages};
use crate::chart::Chart;
use crate::page::{Page, short};

pub const FIGURES: &[Figures] = &[fold, sound, curves];
const KIND: &str = "voice-derive";
const SOUND: &str = "sound.wav";
/// Vertices times frames.
const MOTION_LIMIT: usize = 400_000;
/// Its header, and its samples in a second. They are of 16 bits, in one channel.
const WAV: (usize, f64) = (44, 48_000.0);

fn fold(page: &mut Page, stages: &Stages) -> Result<()> {
    for (stage, task) in stages.of_kind(KIND).filter_map(|stage| Some((stage.name, stage.only()?))) {
        let (vertices, moved) = (task.table("vertices")?, task.table("displacement")?);
        ensure!(moved.rows() <= MOTION_LIMIT, "the fold of `{stage}` has too many points to animate");
        let flow = |name: &str| {
            anyhow::Ok(
                task.table(name)?
                    .vectors(["time_ms", "flow_ml_per_s"])?
                    .into_iter()
                    .map(|row| row.map(short))
                    .collect::<Vec<_>>(),
            )
        };
        let flows: Vec<_> = [("Reconstructed", Some(flow("flow")?)), ("True", flow("true_flow").ok())]
            .into_iter()
            .filter(|(_, flow)| flow.is_some())
            .collect();
        let in_microns =
            |rows: Vec<[f64; 3]>| rows.as_flattened().iter().map(|mm| (1000.0 * mm).round() as i32).collect::<Vec<_>>();
        let data = json!({
            "sides": cells::<usize>(&vertices, "side")?,
            "rest": in_microns(vertices.vectors(["x", "y", "z"])?),
            "faces": task.table("faces")?.vectors(["a", "b", "c"])?.as_flattened().iter().map(|&corner| corner as u32).collect::<Vec<_>>(),
            "moves": in_microns(moved.vectors(["ux", "uy", "uz"])?),
            "flows": flows,
            "wav": STANDARD.encode(task.bytes(SOUND)?),
        });
        let [frequency, level] =
            *task.table("summary")?.vectors(["frequency_hz", "level_db"])?.first().context("there is no summary")?;
        let caption = format!(
            "One cycle of `{stage}`, reconstructed from the camera's view and slowed down. It vibrates at {frequency:.0} Hz, and \
             sounds at {level:.0} dB a metre away. Air flows upwards; drag to turn it."
        );
        page.figure("fold", "The vibrating folds, with their flow and sound", &caption, &data);
    }
    Ok(())
}

fn sound(page: &mut Page, stages: &Stages) -> Result<()> {
    for task in stages.of_kind(KIND).filter_map(Stage::only) {
        let bytes = task.bytes(SOUND)?;
        let samples = bytes.get(WAV.0..).unwrap_or_default().as_chunks().0;
        // Its ends are faded.
        let middle = samples[samples.len() / 2..].iter().take(960).zip(0..);
        Chart::new("Time (ms)", "Sound pressure (% of the file's full scale)")
            .line(
                "Sound",
                middle.map(|(sample, index)| {
                    [short(f64::from(index) / WAV.1 * 1e3), f64::from(i16::from_le_bytes(*sample)) / 327.68]
                }),
            )
            .draw(page, "The sound's waveform", "20 ms from the middle of `sound.wav`.");
    }
    Ok(())
}

fn curves(page: &mut Page, stages: &Stages) -> Result<()> {
    let mut chart = Chart { log_x: true, log_y: true, ..Chart::new("Steps (count)", "Loss (mm²)") };
    for name in ["voice.best", "voice.lstm"] {
        let Some(task) = stages.named(name).and_then(Stage::only) else { continue };
        for term in ["data", "equation"] {
            chart.line(&format!("{name}: {term}"), task.table("curve")?.vectors(["step", &format!("{term}_loss")])?);
        }
    }
    chart.draw(page, "Reconstruction: loss", "Both terms of each method, unweighted.");
    Ok(())
}
