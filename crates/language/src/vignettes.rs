use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task, Upstream};

use crate::library::{self, Geometry};
use crate::phrasings::{Phrasings, Split};
use crate::{Facts, Scenes, Topic, views};

const GRAY_ZONE_MM: Range<f64> = 45.0..55.0;

record! {
    #[derive(Clone)]
    pub struct Vignette in "vignettes" about "Simulated patients, rule-labelled from the finite element stress" {
        vignette: String,
        label: String,
        stress_level: String,
        gray_zone: bool,
        discordant: bool,
        text: String,
        question: String,
    }
}

/// Simulated patients on geometries that no model was tuned on. Each picture is kept as VIGNETTE.png.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vignettes {
    /// A `language-tokens` stage.
    tokens: Upstream,
    /// A `language-views` stage.
    views: Upstream,
    /// A file of the project.
    rubric: String,
    /// Of patients.
    count: u16,
    /// Of the geometries and of the questions' phrasings. Choose settings on `validation`.
    split: Split,
    /// The share with a diameter from 45 to 55 mm.
    gray_zone: f64,
    /// The share in which stress and diameter disagree.
    discordant: f64,
    /// Of the random numbers.
    #[serde(default)]
    seed: u64,
}

impl Vignette {
    pub fn picture(&self) -> String {
        format!("{}.png", self.vignette)
    }
}

impl Kind for Vignettes {
    const NAME: &str = "language-vignettes";
    const TABLES: &[&Schema] = &[&Vignette::SCHEMA, &Facts::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.count > 0, "count", "above 0")?;
        Invalid::unless(self.split != Split::Train, "split", "test or validation")?;
        Invalid::unless((0.0..=1.0).contains(&self.gray_zone), "gray_zone", "from 0 to 1")?;
        Invalid::unless((0.0..=1.0).contains(&self.discordant), "discordant", "from 0 to 1")?;
        library::needs(&self.tokens, &self.views, &self.rubric)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (geometries, setting) = library::gather(task, self.split.name())?;
        let (phrasings, mut random) = (Phrasings::load()?, ChaCha8Rng::seed_from_u64(self.seed));
        let in_gray_zone = |diameter_mm: f64| GRAY_ZONE_MM.contains(&diameter_mm);
        let (count, mut drawn) = (f64::from(self.count), vec![]);
        let gray = (count * self.gray_zone).round();
        for (wanted, count) in [(true, gray), (false, count - gray)] {
            let mut queue: Vec<&Geometry> =
                geometries.iter().filter(|one| in_gray_zone(one.diameter_mm()) == wanted).collect();
            if queue.is_empty() {
                queue.extend(&geometries);
            }
            queue.shuffle(&mut random);
            for index in 0..count as usize {
                let discordant = (index as f64) < (count * self.discordant).round();
                let (used, scene) =
                    library::draw(queue.iter().copied().cycle(), (Some(discordant), &setting.rubric), &mut random);
                // Last in the queue, so that few geometries serve twice.
                queue.sort_by_key(|geometry| geometry.row == used.row);
                drawn.push((used.row, scene));
            }
        }
        drawn.shuffle(&mut random);

        let (mut rows, mut pictures) = (vec![], vec![]);
        for (number, (row, scene)) in (1..).zip(drawn) {
            let truth = scene.facts.truth(&setting.rubric);
            let vignette = Vignette {
                vignette: format!("v{number:03}"),
                label: truth.advice.name().to_owned(),
                stress_level: truth.level.word().to_owned(),
                gray_zone: in_gray_zone(scene.facts.diameter_mm),
                discordant: truth.discordant(),
                text: scene.facts.text(),
                question: phrasings.draw(Topic::Report, self.split, &mut random),
            };
            pictures.push((vignette.picture(), row));
            rows.push((vignette, scene));
        }
        Scenes { rows, setting }.write(task)?;
        let views = task.gathered("views")?;
        pictures.into_iter().try_for_each(|(name, row)| {
            let outputs = views.cases[row].outputs.map_err(|why| anyhow::anyhow!("{why}"))?;
            task.write(&name, outputs.read(views::PICTURE)?.to_vec())
        })
    }
}
