use std::path::Path;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use records::Schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use voice::{Bounded, Frame, Number, Profiles, STATIONS, Scene};

const CYCLES: usize = 3;

/// Films three cycles of a motion from above. Nothing past the midline is seen, and the frequency is found in the frames.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Camera {
    /// A stage that makes a motion, such as `voice-simulate` or `voice-fit`.
    motion: Upstream,
    /// From 5 to 160.
    #[serde(default = "frames_per_cycle")]
    frames_per_cycle: usize,
    /// The image's scale.
    #[serde(default = "mm_per_pixel")]
    mm_per_pixel: f64,
    /// The standard deviation of each edge's error.
    noise_px: Number,
    /// Of the noise.
    #[serde(default)]
    seed: u64,
}

fn frames_per_cycle() -> usize {
    20
}

fn mm_per_pixel() -> f64 {
    0.05
}

impl Kind for Camera {
    const NAME: &str = "voice-camera";
    const TABLES: &[&Schema] = &Profiles::TABLES;

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((5..=160).contains(&self.frames_per_cycle), "frames_per_cycle", "from 5 to 160")?;
        Invalid::unless(self.mm_per_pixel > 0.0, "mm_per_pixel", "above 0")?;
        let mut needs =
            Needs { inputs: vec![self.motion.input("motion", Reads::One)], memory_mb: 300, ..Needs::default() };
        voice::declare(&self.numbers(), &mut needs)?;
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let Scene { motion, larynx, .. } = Scene::read(task.input("motion")?)?;
        let ([noise_px], mut random) = (voice::resolve(self.numbers(), task)?, ChaCha8Rng::seed_from_u64(self.seed));
        let mut noise = || noise_px * self.mm_per_pixel * sampling::normal(&mut random);
        let (count, mut frames) = (self.frames_per_cycle, vec![]);
        let (rate, silhouettes) = (
            count as f64 * motion.frequency_hz,
            larynx.silhouettes(&motion.setting, motion.at(&voice::even_phases(count)).as_ref()),
        );
        for index in 0..CYCLES * count {
            let edges_mm: [[f64; 2]; STATIONS] = silhouettes[index % count].map(|edges| {
                let [left, right] = edges.map(|(_, x)| x + noise());
                if left + right > 0.0 { [left, right] } else { [0.0; 2] }
            });
            frames.push((index, Frame { time_ms: 1000.0 * index as f64 / rate, edges_mm }));
        }
        let period = crate::period(&frames).context("the frames show no repeating cycle; lower `noise_px`")?;
        let frames = frames.into_iter().map(|(_, frame)| frame).collect();
        Profiles { frequency_hz: rate / period, mm_per_pixel: self.mm_per_pixel, frames }.write(task)
    }
}

impl Camera {
    fn numbers(&self) -> [Bounded<'_>; 1] {
        [("noise_px", &self.noise_px, 0.0..=100.0)]
    }
}
