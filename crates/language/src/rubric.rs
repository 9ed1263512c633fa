//! The rule that turns a patient's facts and stress into advice.

use anyhow::{Context, Result, ensure};
use guidelines::Edition;
use serde::{Deserialize, Serialize};

use crate::Facts;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    raised_from: f64,
    high_from: f64,
    pub diameter_guideline: Edition,
    growth_guideline: Edition,
    treat_from_mmhg: f64,
    without_indication: ByLevel,
    with_indication: ByLevel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ByLevel {
    low: Advice,
    raised: Advice,
    high: Advice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Advice {
    Monitor,
    Intensify,
    Refer,
    Urgent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Low,
    Raised,
    High,
}

/// Each step from the facts to the advice.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub level: Level,
    pub threshold_mm: f64,
    pub reached: bool,
    pub fast_growth: bool,
    pub high_pressure: bool,
    pub advice: Advice,
}

impl Rubric {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let rubric: Self = toml::from_slice(bytes).with_context(|| file.to_owned())?;
        let rising = 0.0 < rubric.raised_from && rubric.raised_from <= rubric.high_from;
        ensure!(rising, "{file}: `raised_from` must be above 0, and at most `high_from`");
        Ok(rubric)
    }

    /// `ratio` is peak stress over strength. At 0, the advice is what the facts alone call for.
    pub fn read(&self, facts: &Facts, ratio: f64) -> Reading {
        let (patient, high_pressure) = (facts.patient(), facts.pressure_mmhg >= self.treat_from_mmhg);
        let (size, fast_growth) =
            (self.diameter_guideline.finding(&patient), self.growth_guideline.finding(&patient).by_growth);
        let row = if size.by_diameter || fast_growth { &self.with_indication } else { &self.without_indication };
        let (level, advice) = match () {
            () if ratio >= self.high_from => (Level::High, row.high),
            () if ratio >= self.raised_from => (Level::Raised, row.raised),
            () => (Level::Low, row.low),
        };
        let advice = if advice == Advice::Monitor && high_pressure { Advice::Intensify } else { advice };
        Reading {
            level,
            threshold_mm: size.threshold_mm,
            reached: size.by_diameter,
            fast_growth,
            high_pressure,
            advice,
        }
    }
}

impl Reading {
    /// Whether the guidelines call for surgery.
    pub fn indicated(&self) -> bool {
        self.reached || self.fast_growth
    }

    /// Whether stress is high below the diameter's threshold, or low above it.
    pub fn discordant(&self) -> bool {
        self.level == if self.reached { Level::Low } else { Level::High }
    }
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Low, Self::Raised, Self::High];

    pub fn word(self) -> &'static str {
        ["low", "raised", "high"][self as usize]
    }
}

impl Advice {
    pub const ALL: [Self; 4] = [Self::Monitor, Self::Intensify, Self::Refer, Self::Urgent];

    pub fn name(self) -> &'static str {
        ["monitor", "intensify", "refer", "urgent"][self as usize]
    }

    pub fn words(self) -> &'static str {
        ["monitor", "intensify medical therapy", "refer for surgery", "urgent intervention"][self as usize]
    }

    /// The first class whose name starts a word of `text`, after its last "Advice:" if it has one.
    pub fn given_in(text: &str) -> Option<Self> {
        let of_word = |word: &str| Self::ALL.into_iter().find(|advice| word.starts_with(advice.name()));
        text.rsplit("Advice:").next()?.to_lowercase().split(|c: char| !c.is_alphabetic()).find_map(of_word)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn rubric() -> Rubric {
        Rubric::parse("rubric.toml", include_bytes!("../../../datasets/rubric.toml")).unwrap()
    }

    #[test]
    fn the_shipped_rubric_reads_as_its_comments_say() {
        let check = |facts: Facts, wanted: [&str; 3], discordant: usize| {
            let readings = [0.219, 0.22, 0.32].map(|ratio| rubric().read(&facts, ratio));
            assert_eq!(readings.map(|reading| reading.advice.name()), wanted, "{facts:?}");
            assert_eq!(readings.map(|reading| reading.discordant()), [0, 1, 2].map(|level| level == discordant));
        };
        let small = || Facts { diameter_mm: 51.0, pressure_mmhg: 120.0, ..Facts::default() };
        check(small(), ["monitor", "intensify", "refer"], 2);
        check(Facts { pressure_mmhg: 140.0, ..small() }, ["intensify", "intensify", "refer"], 2);
        check(Facts { marfan: true, ..small() }, ["refer", "refer", "urgent"], 0);
        check(Facts { growth_mm_per_year: 5.1, ..small() }, ["refer", "refer", "urgent"], 2);
    }

    #[test]
    fn advice_is_read_from_free_text() {
        assert_eq!(Advice::given_in("Do not just monitor. Advice: Urgent referral."), Some(Advice::Urgent));
        assert_eq!(Advice::given_in("Monitoring is enough"), Some(Advice::Monitor));
        assert_eq!(Advice::given_in("I prefer not to say."), None);
    }
}
