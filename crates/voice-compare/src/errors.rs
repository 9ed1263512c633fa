use std::path::Path;

use anyhow::Result;
use matrices::Matrix;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use voice::{Fold, Larynx, Motion, Profiles, Progress, Scene};

use crate::Sound;
use crate::airflow::Airflow;
use crate::field::{self, FRAMES};

record! {
    struct Score in "errors" about "Against the simulated truth. `truncation` is the nearest that so many modes can come to it" {
        method: String,
        condition: String,
        shape_error_percent: f64 => "%",
        shape_sd_percent: f64 => "%",
        flow_error_percent: f64 => "%",
        level_error_percent: f64 => "%",
        profile_error_px: f64 => "px",
        stiffness_error_percent: f64 => "%",
        pressure_error_percent: f64 => "%",
        modes: usize,
        static_shapes: usize,
        steps: Option<usize>,
    }
}

record! {
    struct Quantities in "quantities" about "Signed errors of what follows from each reconstruction, in percent of the truth" {
        method: String,
        condition: String,
        static_shapes: usize,
        frequency: f64 => "%",
        lateral_displacement: f64 => "%",
        vertical_displacement: f64 => "%",
        vertical_velocity: f64 => "%",
        mean_flow: f64 => "%",
        peak_flow: f64 => "%",
        glottal_pressure: f64 => "%",
        level: f64 => "%",
        power: f64 => "%",
    }
}

record! {
    struct Phase in "cycle" about "The error of the 3D displacement over the cycle" {
        method: String,
        condition: String,
        static_shapes: usize,
        phase: f64 => "1",
        shape_error_percent: f64 => "%",
    }
}

/// Holds reconstructions against the simulation that their profiles came from.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Errors {
    /// A `voice-simulate` stage.
    truth: Upstream,
    /// Those without noise, for the error in pixels.
    profiles: Upstream,
    /// Each stage with a motion, and a name for its condition.
    motions: Vec<(Upstream, String)>,
}

/// What is compared, of one motion.
struct Measured {
    displacements: Vec<Matrix>,
    velocities: Vec<Matrix>,
    flows: Vec<f64>,
    glottal_pressure_kpa: f64,
    sound: Sound,
}

struct Tables<'a> {
    truth: &'a Motion,
    reference: Measured,
    profiles: Profiles,
    scores: Vec<Score>,
    quantities: Vec<Quantities>,
    cycle: Vec<Phase>,
}

impl Kind for Errors {
    const NAME: &str = "voice-errors";
    const TABLES: &[&Schema] = &[&Score::SCHEMA, &Quantities::SCHEMA, &Phase::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(!self.motions.is_empty(), "motions", "one pair or more")?;
        let motions =
            self.motions.iter().enumerate().map(|(at, (stage, _))| stage.input(format!("motions.{at}"), Reads::One));
        let given = [self.truth.input("truth", Reads::One), self.profiles.input("profiles", Reads::One)];
        Ok(Needs { inputs: motions.chain(given).collect(), memory_mb: 500, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (truth, profiles) = (Scene::read(task.input("truth")?)?, Profiles::read(task.input("profiles")?)?);
        let reference = Measured::of(&truth.folds, &truth.larynx, &truth.motion);
        let mut tables =
            Tables { truth: &truth.motion, reference, profiles, scores: vec![], quantities: vec![], cycle: vec![] };
        // One scene for each distinct set of modes.
        let mut bases: Vec<Scene> = vec![];
        for (index, (_, condition)) in self.motions.iter().enumerate() {
            let outputs = task.input(&format!("motions.{index}"))?;
            let curve =
                if outputs.table_names().contains(&Progress::SCHEMA.name) { Progress::read(outputs)? } else { vec![] };
            let scene = Scene::read(outputs)?;
            field::check_alike(&scene, &truth)?;
            tables.add(&scene, condition, curve.last().map(|last| last.step));
            if bases.iter().all(|known| counts(known) != counts(&scene)) {
                bases.push(scene);
            }
        }
        for scene in bases {
            tables.add(&Scene { motion: field::nearest(&truth, &scene)?, ..scene }, "truth", None);
        }
        Score::write(task, &tables.scores)?;
        Quantities::write(task, &tables.quantities)?;
        Phase::write(task, &tables.cycle)
    }
}

impl Tables<'_> {
    fn add(&mut self, scene @ Scene { folds, larynx, motion }: &Scene, condition: &str, steps: Option<usize>) {
        let (found, reference, [modes, static_shapes]) =
            (Measured::of(folds, larynx, motion), &self.reference, counts(scene));
        let errors = field::errors_percent(&found.displacements, &reference.displacements);
        let change = |of: fn(&Measured) -> f64| percent(of(&found), of(reference));
        let missed: Vec<f64> = found.flows.iter().zip(&reference.flows).map(|(a, b)| (a - b).abs()).collect();
        let sides = motion.setting.sides.iter().zip(&self.truth.setting.sides);
        let stiffnesses = sides.map(|(found, truth)| percent(found.stiffness, truth.stiffness));
        let method = &motion.method;
        self.scores.push(Score {
            method: method.clone(),
            condition: condition.into(),
            shape_error_percent: dense::mean(&errors),
            shape_sd_percent: dense::spread(&errors),
            flow_error_percent: 100.0 * dense::mean(&missed) / dense::mean(&reference.flows),
            level_error_percent: change(|of| of.sound.level_db()),
            profile_error_px: self.profiles.error_px(larynx, motion),
            stiffness_error_percent: stiffnesses.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or_default(),
            pressure_error_percent: percent(motion.setting.pressure_kpa, self.truth.setting.pressure_kpa),
            modes,
            static_shapes,
            steps,
        });
        self.quantities.push(Quantities {
            method: method.clone(),
            condition: condition.into(),
            static_shapes,
            frequency: percent(motion.frequency_hz, self.truth.frequency_hz),
            lateral_displacement: change(|of| field::peak(&of.displacements, 0)),
            vertical_displacement: change(|of| field::peak(&of.displacements, 1)),
            vertical_velocity: change(|of| field::peak(&of.velocities, 1)),
            mean_flow: change(|of| dense::mean(&of.flows)),
            peak_flow: change(|of| dense::quantile(&of.flows, 1.0)),
            glottal_pressure: change(|of| of.glottal_pressure_kpa),
            level: change(|of| of.sound.level_db()),
            power: change(|of| of.sound.power_mw()),
        });
        self.cycle.extend(errors.into_iter().enumerate().map(|(frame, shape_error_percent)| Phase {
            method: method.clone(),
            condition: condition.into(),
            static_shapes,
            phase: frame as f64 / FRAMES as f64,
            shape_error_percent,
        }));
    }
}

impl Measured {
    fn of(folds: &[Fold], larynx: &Larynx, motion: &Motion) -> Self {
        let airflow = Airflow::of(larynx, motion);
        Self {
            displacements: field::at_nodes(folds, motion),
            velocities: field::at_nodes(folds, &motion.rate()),
            flows: airflow.flows(),
            glottal_pressure_kpa: dense::mean(&airflow.series(|instant| instant.glottal_pressure_kpa)),
            sound: Sound::of(&airflow.flows(), motion.frequency_hz, larynx.physics.air_kg_per_m3),
        }
    }
}

fn percent(found: f64, truth: f64) -> f64 {
    100.0 * (found / truth - 1.0)
}

/// The natural modes and the static shapes that the first fold moves in.
fn counts(scene: &Scene) -> [usize; 2] {
    let used = &scene.folds[0].frequencies[scene.larynx.sides[0].clone()];
    [false, true].map(|is_static| used.iter().filter(|mode| mode.is_static == is_static).count())
}
