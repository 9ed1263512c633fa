use std::path::Path;

use anyhow::{Context, Result};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Row, Task, Upstream};
use voice::{Motion, Profiles, Scene};

use crate::airflow::{Airflow, Instant, SAMPLES};
use crate::field::{self, FRAMES};
use crate::microphone::{Heard, Microphone};
use crate::{Sound, surface};

record! {
    struct Summary in "summary" about "A reconstruction and what follows from it. The level is at 1 m" {
        method: String,
        frequency_hz: f64 => "Hz",
        profile_error_px: f64 => "px",
        pressure_kpa: f64 => "kPa",
        stiffness: f64 => "1",
        right_stiffness: Option<f64> => "1",
        mean_flow_ml_per_s: f64 => "mL/s",
        peak_flow_ml_per_s: f64 => "mL/s",
        peak_contact_kpa: f64 => "kPa",
        level_db: f64 => "dB",
        power_mw: f64 => "mW",
    }
}

record! {
    struct Pressure in "pressure" about "The air's pressure on each section, by its height at rest" {
        phase: f64 => "1",
        y: f64 => "mm",
        pressure_kpa: f64 => "kPa",
    }
}

const TRUE_FLOW: Schema = Schema { name: "true_flow", ..Instant::SCHEMA };

/// The flow, pressure, contact and moving surface of a reconstruction, and its sound as `sound.wav`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Derive {
    /// A stage that makes a motion, such as `voice-simulate` or `voice-fit`.
    motion: Upstream,
    /// Those that it was reconstructed from.
    profiles: Upstream,
    /// A simulation to set beside it.
    truth: Option<Upstream>,
    /// A recorded sound to set beside it.
    microphone: Option<Microphone>,
}

impl Kind for Derive {
    const NAME: &str = "voice-derive";
    const TABLES: &[&Schema] = records::schemas![
        &[&Summary::SCHEMA, &Instant::SCHEMA, &TRUE_FLOW, &Pressure::SCHEMA],
        &surface::TABLES,
        &[&Heard::SCHEMA],
    ];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let inputs = vec![self.motion.input("motion", Reads::One), self.profiles.input("profiles", Reads::One)];
        let mut needs = Needs { inputs, memory_mb: 400, ..Needs::default() };
        needs.inputs.extend(self.truth.iter().map(|truth| truth.input("truth", Reads::One)));
        if let Some(Microphone { file, start_s, calibration }) = &self.microphone {
            Invalid::unless(*start_s >= 0.0, "microphone.start_s", "0 or more")?;
            let is_positive = calibration.is_none_or(|given| given.full_scale_pa > 0.0 && given.distance_m > 0.0);
            Invalid::unless(is_positive, "microphone.calibration", "above 0 in both its numbers")?;
            template::declare_files("microphone.file", std::slice::from_ref(file), &mut needs)?;
        }
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(&Vec::from_iter(self.microphone.iter().map(|microphone| microphone.file.clone())), row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let scene @ Scene { larynx, motion, .. } = &Scene::read(task.input("motion")?)?;
        let (airflow, Motion { frequency_hz, setting, .. }) = (Airflow::of(larynx, motion), motion);
        let sound = Sound::of(&airflow.flows(), *frequency_hz, larynx.physics.air_kg_per_m3);
        let summary = Summary {
            method: motion.method.clone(),
            frequency_hz: *frequency_hz,
            profile_error_px: Profiles::read(task.input("profiles")?)?.error_px(larynx, motion),
            pressure_kpa: setting.pressure_kpa,
            stiffness: setting.sides[0].stiffness,
            right_stiffness: setting.sides.get(1).map(|side| side.stiffness),
            mean_flow_ml_per_s: dense::mean(&airflow.flows()),
            peak_flow_ml_per_s: dense::quantile(&airflow.flows(), 1.0),
            peak_contact_kpa: dense::quantile(&airflow.series(|instant| instant.contact_pressure_kpa), 1.0),
            level_db: sound.level_db(),
            power_mw: sound.power_mw(),
        };
        Summary::write(task, &[summary])?;
        Instant::write(task, &airflow.instants)?;
        let sections = |sample: usize| {
            let (phase, height) = (airflow.instants[sample].phase, larynx.cell_mm[0]);
            let pressures = airflow.pressures_kpa[sample].iter().enumerate();
            pressures.map(move |(at, &pressure_kpa)| Pressure { phase, y: (at as f64 + 0.5) * height, pressure_kpa })
        };
        Pressure::write(task, &Vec::from_iter((0..SAMPLES).step_by(SAMPLES / FRAMES).flat_map(sections)))?;
        task.write("sound.wav", sound.wav()?)?;

        let truth = self.truth.as_ref().map(|_| Scene::read(task.input("truth")?)).transpose()?;
        if let Some(truth) = &truth {
            field::check_alike(scene, truth)?;
            Instant::write_as(task, &TRUE_FLOW, &Airflow::of(&truth.larynx, &truth.motion).instants)?;
        }
        if let Some(microphone) = &self.microphone {
            let name = template::fill_path(&microphone.file, task.row())?;
            Heard::write(
                task,
                &[microphone.compare(&task.files().read(&name)?, &sound, *frequency_hz).context(name)?],
            )?;
        }
        surface::write(task, scene, truth.as_ref())
    }
}
