//! A motion with the folds that it moves. Its stage keeps a copy of their files, which the cache stores only once.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Invalid, Needs, Reads, Task, Upstream};

use crate::{Fold, Larynx, Motion};

/// The stage with the modes of a fold, which is mirrored at the midline; or two, for the left fold and the right.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Folds(Vec<Upstream>);

pub struct Scene {
    pub folds: Vec<Fold>,
    pub larynx: Larynx,
    pub motion: Motion,
}

/// Of a side's input, and of the folder that holds its copy.
fn name(side: usize) -> String {
    format!("folds.{side}")
}

impl Folds {
    pub fn needs(&self) -> Result<Needs, Invalid> {
        Invalid::unless((1..=2).contains(&self.0.len()), "folds", "a list of one stage or two")?;
        let inputs = self.0.iter().enumerate().map(|(side, stage)| stage.input(name(side), Reads::One)).collect();
        Ok(Needs { inputs, memory_mb: 400, ..Needs::default() })
    }

    pub fn read(&self, task: &dyn Task) -> Result<Vec<Fold>> {
        (0..self.0.len()).map(|side| Fold::read(task.input(&name(side))?, "")).collect()
    }

    /// Writes what [`Scene::read`] reads.
    pub fn write(&self, task: &dyn Task, motion: &Motion) -> Result<()> {
        motion.write(task)?;
        for folder in (0..self.0.len()).map(name) {
            let fold = task.input(&folder)?;
            fold.names()
                .into_iter()
                .try_for_each(|file| task.write(&format!("{folder}/{file}"), fold.read(file)?.into()))?;
        }
        Ok(())
    }
}

impl Scene {
    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let motion = Motion::read(outputs)?;
        let folds = (0..motion.setting.sides.len()).map(|side| Fold::read(outputs, &(name(side) + "/")));
        let folds = folds.collect::<Result<Vec<_>>>()?;
        Ok(Self { larynx: Larynx::new(&folds, &motion.setting)?, folds, motion })
    }
}
