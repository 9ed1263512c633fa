use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use aorta::Wall;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use vlm::Vision;

use crate::Picture;

pub const PICTURE: &str = "views.png";

/// Loading the encoder takes longer than an image does, so it is kept, with the digests of its files and its device.
type Loaded = (Vec<u8>, Arc<Vision>);
static LOADED: Mutex<Option<Loaded>> = Mutex::new(None);

record! {
    pub struct Feature in "features" about "The image's embeddings for the decoder, token after token" { value: f32 }
}

/// One case's axial and sagittal projections, side by side in views.png, and what a frozen encoder makes of them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Views {
    /// An `aorta-standardize` stage with the same rows.
    fields: Upstream,
    /// A `pretrained` stage.
    model: Upstream,
    /// Tokens along the image's side. For SmolVLM-256M each is 64 pixels, and 8 is the most.
    tokens_a_side: u8,
}

impl Kind for Views {
    const NAME: &str = "language-views";
    const TABLES: &[&Schema] = &[&Feature::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.tokens_a_side > 0, "tokens_a_side", "above 0")?;
        let inputs = vec![self.fields.input("fields", Reads::One), self.model.input("model", Reads::One)];
        Ok(Needs { inputs, memory_mb: 600, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (vision, wall) = (encoder(task)?, Wall::read(task.input("fields")?)?);
        let picture = Picture::of(&wall, vision.side(self.tokens_a_side.into())?);
        let features = learning::values(vision.encode(&picture.grey)).into_iter().map(|value| Feature { value });
        Feature::write(task, &features.collect::<Vec<_>>())?;
        task.write(PICTURE, picture.png()?)
    }
}

fn encoder(task: &dyn Task) -> Result<Arc<Vision>> {
    let model = task.input("model")?;
    let identity = [&model.read(model.table_file(None)?)?[..], task.device().as_bytes()].concat();
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, vision)) = loaded.as_ref().filter(|(known, _)| *known == identity) {
        return Ok(vision.clone());
    }
    let vision = Arc::new(Vision::load(&crate::checkpoint(model, task.device())?)?);
    Ok(loaded.insert((identity, vision)).1.clone())
}
