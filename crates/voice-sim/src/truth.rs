use std::path::Path;

use anyhow::Result;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Task};
use voice::{Folds, Model, Motion, Simulation};

/// A vibration that is smaller, or changes more from one cycle to the next, is no ground truth for a cycle.
const LEAST_AMPLITUDE_MM: f64 = 1e-3;
const MOST_DRIFT: f64 = 0.02;

record! {
    struct Oscillation in "oscillation" about "The last cycle, and how far the one before it differs" {
        frequency_hz: f64 => "Hz",
        amplitude_mm: f64 => "mm",
        drift_percent: f64 => "%",
    }
}

record! {
    struct Onset in "onset" about "The flow from the moment that the pressure is applied" {
        time_ms: f64 => "ms",
        flow_ml_per_s: f64 => "mL/s",
    }
}

/// Lets the folds oscillate in the flow, from rest, and keeps their last cycle.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Truth {
    folds: Folds,
    #[serde(default)]
    model: Model,
    /// Long enough for the vibration to settle, from 20 to 2000.
    duration_ms: f64,
}

impl Kind for Truth {
    const NAME: &str = "voice-simulate";
    const TABLES: &[&Schema] = records::schemas![&[&Oscillation::SCHEMA, &Onset::SCHEMA], &Motion::TABLES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless((20.0..=2000.0).contains(&self.duration_ms), "duration_ms", "from 20 to 2000")?;
        self.model.needs(&self.folds, None)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (larynx, setting) = self.model.build(&self.folds, task)?;
        let Simulation { motion, drift, amplitude_mm, flow } =
            voice::simulate(&larynx, &setting, self.duration_ms).map_err(|why| Diverged(why.into()))?;
        let drift_percent = 100.0 * drift;
        if amplitude_mm < LEAST_AMPLITUDE_MM {
            return Err(Diverged("the vibration dies away; raise `model.pressure_kpa`".into()).into());
        }
        if drift > MOST_DRIFT {
            let advice = "raise `duration_ms`, unless the vibration is irregular";
            return Err(Diverged(format!("the last two cycles differ by {drift_percent:.1}%; {advice}")).into());
        }
        Oscillation::write(task, &[Oscillation { frequency_hz: motion.frequency_hz, amplitude_mm, drift_percent }])?;
        Onset::write(
            task,
            &Vec::from_iter(flow.iter().map(|&[time_ms, flow_ml_per_s]| Onset { time_ms, flow_ml_per_s })),
        )?;
        self.folds.write(task, &Motion { method: "truth".into(), ..motion })
    }
}
