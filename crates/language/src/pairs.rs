use std::path::Path;

use anyhow::Result;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Task, Upstream};

use crate::phrasings::{Phrasings, Split};
use crate::{Facts, HISTORY, Rubric, Scene, Scenes, THIS_PRESSURE, Topic, ZONES, answer, library};

/// The topics of each part, by weight. A zone stands for all eight. With these, about 35% of reports are on probes.
const PARTS: [(&str, &[(Topic, u8)]); 3] = {
    use Topic::*;
    [
        (
            "biomechanics",
            &[
                (Peak, 8),
                (Mean, 8),
                (Where, 8),
                (Ratio, 8),
                (Laplace, 6),
                (Zone(0), 22),
                (VonMises, 4),
                (Strength, 4),
                (Pressure, 4),
                (Thickness, 4),
                (Diameter, 4),
                (Outside, 20),
            ],
        ),
        ("guidelines", &[(Report, 56), (Leading, 14), (European, 8), (American, 8), (Size, 6), (Why, 8)]),
        (
            PROBES,
            &[(Report, 30), (Leading, 8), (Peak, 16), (Ratio, 16), (Why, 10), (European, 8), (American, 8), (Size, 4)],
        ),
    ]
};
const PROBES: &str = "probes";
/// The shares of pairs with the stress withheld, among questions on stress and among the rest.
const WITHHELD: [f64; 2] = [0.12, 0.05];
/// The shares with earlier questions, that ask the last one again, and that name a pressure.
const AFTER_OTHERS: f64 = 0.18;
const AGAIN: f64 = 0.07;
const AT_A_PRESSURE: f64 = 0.06;

record! {
    pub struct Pair in "pairs" about "Questions, each after any earlier ones, and their rule-written answers for models with and without stress" {
        part: String,
        split: String,
        topic: String,
        withheld: bool,
        questions: String,
        answer: String,
        answer_without_stress: String,
    }
}

/// Question-answer pairs in three equal parts, split 80/10/10 by geometry and by phrasing.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pairs {
    /// A `language-tokens` stage.
    tokens: Upstream,
    /// A `language-views` stage.
    views: Upstream,
    /// A file of the project.
    rubric: String,
    /// A multiple of 30.
    count: u32,
    /// Of the random numbers.
    #[serde(default)]
    seed: u64,
}

impl Pair {
    pub fn is_probe(&self) -> bool {
        self.part == PROBES
    }

    pub fn questions(&self) -> Vec<&str> {
        self.questions.lines().collect()
    }

    /// For a model that takes stress, or one that does not.
    pub fn answer_for(&self, stress: bool) -> &str {
        if stress { &self.answer } else { &self.answer_without_stress }
    }

    /// What a model is told of the pair's scene.
    pub fn shown(&self, scene: &Scene) -> Scene {
        Scene { tokens: scene.tokens.clone().filter(|_| !self.withheld), ..scene.clone() }
    }
}

impl Kind for Pairs {
    const NAME: &str = "language-pairs";
    const TABLES: &[&Schema] = &[&Pair::SCHEMA, &Facts::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let whole = (30..=300_000).contains(&self.count) && self.count.is_multiple_of(30);
        Invalid::unless(whole, "count", "a multiple of 30, up to 300000")?;
        library::needs(&self.tokens, &self.views, &self.rubric)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (phrasings, mut random) = (Phrasings::load()?, ChaCha8Rng::seed_from_u64(self.seed));
        let mut scenes = None;
        for (split, tenths) in [(Split::Train, 8), (Split::Validation, 1), (Split::Test, 1)] {
            let (geometries, setting) = library::gather(task, split.name())?;
            let Scenes { rows, setting } = scenes.get_or_insert(Scenes { rows: vec![], setting });
            // The parts take turns, so that any first so many pairs are a fair subset.
            for &(part, topics) in PARTS.iter().cycle().take((self.count / 10 * tenths) as usize) {
                let topic = choose(topics, &mut random);
                let discordant = (part == PROBES || topic.is_report()).then_some(part == PROBES);
                let start = random.random_range(0..geometries.len());
                let candidates = geometries[start..].iter().chain(geometries.iter().cycle());
                let (_, scene) = library::draw(candidates, (discordant, &setting.rubric), &mut random);
                let withheld = part != PROBES && random.random_bool(WITHHELD[usize::from(!topic.needs_stress())]);
                let [answer, answer_without_stress] = answers(topic, &scene.facts, &setting.rubric, withheld);
                let questions = questions(&phrasings, topic, split, &mut random).join("\n");
                let (part, split, topic) = (part.to_owned(), split.name().to_owned(), topic.name());
                rows.push((Pair { part, split, topic, withheld, questions, answer, answer_without_stress }, scene));
            }
        }
        scenes.map_or(Ok(()), |scenes| scenes.write(task))
    }
}

impl Topic {
    /// Some more than once.
    pub fn all() -> impl Iterator<Item = Self> {
        let listed = PARTS.iter().flat_map(|(_, topics)| *topics).map(|(topic, _)| *topic);
        listed.chain((0..ZONES.len()).map(Self::Zone))
    }
}

fn choose(topics: &[(Topic, u8)], random: &mut impl Rng) -> Topic {
    match topics.choose_weighted(random, |(_, weight)| *weight).expect("the weights are positive").0 {
        Topic::Zone(_) => Topic::Zone(random.random_range(0..ZONES.len())),
        topic => topic,
    }
}

/// A model that never gets stress still learns the true advice, so that it is as strong a control as it can be.
fn answers(topic: Topic, facts: &Facts, rubric: &Rubric, withheld: bool) -> [String; 2] {
    let truth = facts.truth(rubric);
    let shown = if withheld { rubric.read(facts, 0.0) } else { truth };
    [answer(topic, facts, &shown, !withheld), answer(topic, facts, &truth, false)]
}

fn questions(phrasings: &Phrasings, topic: Topic, split: Split, random: &mut impl Rng) -> Vec<String> {
    let mut all = vec![];
    if random.random_bool(AFTER_OTHERS) {
        for _ in 0..random.random_range(1..=HISTORY) {
            let earlier = choose(PARTS[random.random_range(0..PARTS.len())].1, random);
            all.push(if random.random_bool(AGAIN) {
                phrasings.again(split, random)
            } else {
                phrasings.draw(earlier, split, random)
            });
        }
    }
    let (question, follows_pressure) =
        (phrasings.draw(topic, split, random), topic.needs_stress() || topic.is_report());
    all.push(match follows_pressure && random.random_bool(AT_A_PRESSURE) {
        true => format!("{} at {THIS_PRESSURE}?", question.trim_end_matches(['?', '.'])),
        false => question,
    });
    if follows_pressure && random.random_bool(AGAIN) {
        // A report is also the answer where the question that is asked again has dropped out of sight.
        let times = random.random_range(1..=HISTORY + usize::from(topic == Topic::Report));
        all.extend((0..times).map(|_| phrasings.again(split, random)));
    }
    all.split_off(all.len().saturating_sub(HISTORY + 1))
}
