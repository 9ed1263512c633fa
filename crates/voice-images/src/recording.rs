use std::path::Path;

use anyhow::{Context, Result, ensure};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Row, Task};
use voice::{Bounded, Frame, Number, Profiles};

use crate::midline::Midline;
use crate::{edges, masks, period};

/// A blank frame is a lost one if, at its phase, another cycle is open by this share of the widest opening.
const OPEN: f64 = 0.1;

record! {
    struct Findings in "recording" about "What was found in the recording, and what was left out" {
        frequency_hz: f64 => "Hz",
        cycles: f64 => "1",
        glottis_length_mm: f64 => "mm",
        midline_deg: f64 => "deg",
        frames: usize,
        shut_frames: usize,
        lost_frames: usize,
        stray_blobs: usize,
    }
}

/// Finds the midline, the edges and the frequency in a recording of the glottis. Paths may hold `{{ column }}`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    /// A folder of numbered PNG or TIFF masks, or one TIFF stack.
    masks: Option<String>,
    /// In place of masks, a table with `frame`, `position`, `left` and `right`, in pixels.
    edges: Option<String>,
    /// The rate of capture, which is seldom that of a video file.
    frames_per_second: Number,
    /// The image's scale.
    mm_per_pixel: Number,
    /// How many frames to pass over.
    #[serde(default = "skip")]
    skip: Number,
    /// How many to take, at most. One cycle is fitted to them all.
    #[serde(default = "frames")]
    frames: Number,
    /// For a recording of less than a cycle and a half, in which it cannot be found.
    frequency_hz: Option<f64>,
}

fn skip() -> Number {
    Number::Given(0.0)
}

fn frames() -> Number {
    Number::Given(120.0)
}

impl Kind for Recording {
    const NAME: &str = "voice-recording";
    const TABLES: &[&Schema] = records::schemas![&[&Findings::SCHEMA], &Profiles::TABLES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.masks.is_some() != self.edges.is_some(), "masks", "given, or else `edges`, but not both")?;
        Invalid::unless(self.frequency_hz.is_none_or(|hz| hz > 0.0), "frequency_hz", "above 0")?;
        let mut needs = Needs { memory_mb: 400, ..Needs::default() };
        voice::declare(&self.numbers(), &mut needs)?;
        template::declare_files("masks", self.masks.as_slice(), &mut needs)?;
        template::declare_files("edges", self.edges.as_slice(), &mut needs)?;
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(&[self.path().to_owned()], row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let path = template::fill_path(self.path(), task.row())?;
        let options = tables::ReadOptions { typed_by_hand: true, ..Default::default() };
        let read = |_| anyhow::Ok(tables::read(&path, task.files().read(&path)?, &options)?);
        self.measure(task, self.edges.as_ref().map(read).transpose()?).context(path)
    }
}

impl Recording {
    fn path(&self) -> &str {
        self.masks.as_deref().or(self.edges.as_deref()).unwrap_or_default()
    }

    fn numbers(&self) -> [Bounded<'_>; 4] {
        [
            ("frames_per_second", &self.frames_per_second, 200.0..=1e6),
            ("mm_per_pixel", &self.mm_per_pixel, 1e-4..=10.0),
            ("skip", &self.skip, 0.0..=1e6),
            ("frames", &self.frames, 4.0..=500.0),
        ]
    }

    /// From the table of edges, or without one from the masks.
    fn measure(&self, task: &dyn Task, table: Option<tables::Table>) -> Result<()> {
        let [rate, mm_per_pixel, skip, count] = voice::resolve(self.numbers(), task)?;
        let window = skip as usize..(skip + count) as usize;
        let (outlines, stray_blobs) = match table {
            Some(table) => (edges::read(&table, mm_per_pixel, window)?, 0),
            None => masks::read(task.files(), window)?,
        };
        let taken = outlines.len();
        ensure!(
            taken >= 4,
            "it has {taken} frames after the {skip} that `skip` passes over, which is less than a cycle"
        );
        let midline = Midline::of(&outlines).context("the glottis is open in no frame")?;
        let frame = |(number, patches): &(usize, Vec<_>)| {
            let edges_mm = midline.edges(patches).map(|edges| edges.map(|edge| edge * mm_per_pixel));
            (*number, Frame { time_ms: 1000.0 * (*number as f64 - skip) / rate, edges_mm })
        };
        let mut frames: Vec<(usize, Frame)> = outlines.iter().map(frame).collect();

        let span = outlines[outlines.len() - 1].0 - outlines[0].0 + 1;
        let find = |frames: &[(usize, Frame)]| {
            self.frequency_hz.map(|hz| rate / hz).or_else(|| period(frames)).with_context(|| {
                format!(
                    "no cycle repeats in these {span} frames. It takes a cycle and a half, of 4 frames or more each; \
                     raise `frames`, or for a single cycle state `frequency_hz`"
                )
            })
        };
        // Blank frames before the first opening and after the last may be no part of the vibration.
        let is_open = |(_, frame): &(usize, Frame)| frame.width_mm() > 0.0;
        let [first, last] =
            [frames.iter().position(is_open), frames.iter().rposition(is_open)].map(|at| at.unwrap_or(0));
        let rough = find(&frames[first..=last]).or_else(|_| find(&frames))?;
        drop_lost(&mut frames, rough);
        let period = find(&frames).unwrap_or(rough);
        let (frequency_hz, cycles) = (rate / period, span as f64 / period);
        ensure!(cycles > 0.999, "its {span} frames are {cycles:.2} of a cycle; a whole one is needed");

        let findings = Findings {
            frequency_hz,
            cycles,
            glottis_length_mm: midline.length() * mm_per_pixel,
            midline_deg: midline.angle.to_degrees(),
            frames: frames.len(),
            shut_frames: frames.iter().filter(|frame| !is_open(frame)).count(),
            lost_frames: span - frames.len(),
            stray_blobs,
        };
        Findings::write(task, &[findings])?;
        Profiles { frequency_hz, mm_per_pixel, frames: frames.into_iter().map(|(_, frame)| frame).collect() }
            .write(task)
    }
}

/// Drops the blank frames that show a failed segmentation rather than a shut glottis.
fn drop_lost(frames: &mut Vec<(usize, Frame)>, period: f64) {
    let widths: Vec<(f64, f64)> = frames.iter().map(|(number, frame)| (*number as f64, frame.width_mm())).collect();
    let least = OPEN * widths.iter().map(|(_, width)| *width).fold(0.0, f64::max);
    frames.retain(|(number, frame)| {
        let in_phase = |other: f64| (other - *number as f64 + 0.5).rem_euclid(period) <= 1.0;
        frame.width_mm() > 0.0 || !widths.iter().any(|&(other, width)| width > least && in_phase(other))
    });
}
