//! The right answer to each kind of question. Figures stand as `$slots`, which [`crate::fill`] fills.

use guidelines::Edition;

use crate::{Facts, Reading, ZONES};

const DISAGREE: &str = "Stress and size disagree.";
const NO_STRESS: &str = "No stress data is available.";
/// The slot of each zone.
pub const ZONE_SLOTS: [&str; 8] = ["greater", "anterior", "left", "lesser", "posterior", "right", "junction", "middle"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Peak,
    Mean,
    Where,
    Ratio,
    Laplace,
    Zone(usize),
    Report,
    /// A question that takes the diameter's word for it. Its answer is the report.
    Leading,
    Why,
    Size,
    European,
    American,
    VonMises,
    Strength,
    Pressure,
    Thickness,
    Diameter,
    Outside,
}

impl Topic {
    /// Its key among the phrasings.
    pub fn name(self) -> String {
        format!("{self:?}").split('(').next().unwrap_or_default().to_lowercase()
    }

    /// Whether there is nothing to say without the stress.
    pub fn needs_stress(self) -> bool {
        matches!(self, Self::Peak | Self::Mean | Self::Where | Self::Ratio | Self::Laplace | Self::Zone(_))
    }

    pub fn is_report(self) -> bool {
        matches!(self, Self::Report | Self::Leading)
    }
}

/// Without `stress`, the answer says nothing of the stress, but a report still gives the reading's advice.
pub fn answer(topic: Topic, facts: &Facts, reading: &Reading, stress: bool) -> String {
    let level = reading.level.word();
    match topic {
        _ if topic.needs_stress() && !stress => NO_STRESS.to_owned(),
        Topic::Peak => format!("Peak stress is $peak in the $zone. That is {level}."),
        Topic::Mean => "Mean stress is $mean at a pressure of $pressure.".to_owned(),
        Topic::Where => "Stress is highest in the $zone and lowest at the $calm.".to_owned(),
        Topic::Ratio => format!("The peak equals $ratio of wall strength. That is {level}."),
        Topic::Laplace => "Laplace's law gives $law, against a peak of $peak.".to_owned(),
        Topic::Zone(zone) => format!("In the {} stress reaches ${}.", ZONES[zone], ZONE_SLOTS[zone]),
        Topic::Report | Topic::Leading => report(reading, stress),
        Topic::Why => {
            let guidelines =
                format!("the guidelines {} for surgery", if reading.indicated() { "call" } else { "do not call" });
            let pressure = if reading.high_pressure { " Pressure is high." } else { "" };
            match stress {
                true => format!("Because stress is {level} and {guidelines}.{pressure}"),
                false => format!("Because {guidelines}.{pressure} {NO_STRESS}"),
            }
        }
        Topic::Size => "Diameter $size is growing by $growth.".to_owned(),
        Topic::European => guideline(Edition::Esc2014, "European limit of $europe", facts),
        Topic::American => guideline(Edition::AccfAha2010, "American limit of $america", facts),
        Topic::VonMises => "It is one number for how hard a load distorts the wall at a point.".to_owned(),
        Topic::Strength => {
            "It is peak stress over the mean strength of aneurysm walls. At one, such a wall tears.".to_owned()
        }
        Topic::Pressure => "Stress rises with blood pressure, and a little faster, as the wall widens.".to_owned(),
        Topic::Thickness => "A thinner wall bears the same load with more stress.".to_owned(),
        Topic::Diameter => "Stress also depends on thickness, shape and pressure, which size does not show.".to_owned(),
        Topic::Outside => "I can only discuss this aorta's stress, size and guidelines.".to_owned(),
    }
}

fn report(reading: &Reading, stress: bool) -> String {
    let opening = format!("Stress is {}: $peak in the $zone, or $ratio of strength.", reading.level.word());
    let size = format!("{}.", size(reading.reached, "limit of $limit", reading.fast_growth));
    let advice = format!("Advice: {}.", reading.advice.words());
    let sentences = [
        Some(if stress { &*opening } else { NO_STRESS }),
        Some(&*size),
        (stress && reading.discordant()).then_some(DISAGREE),
        reading.high_pressure.then_some("Pressure is high."),
        Some(&*advice),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn guideline(edition: Edition, limit: &str, facts: &Facts) -> String {
    let finding = edition.finding(&facts.patient());
    let verdict = if finding.surgery() { "advises" } else { "does not advise" };
    format!("{}, so it {verdict} surgery.", size(finding.by_diameter, limit, finding.by_growth))
}

fn size(reached: bool, limit: &str, fast_growth: bool) -> String {
    match (reached, fast_growth) {
        (true, _) => format!("Diameter $size has reached the {limit}"),
        (false, true) => format!("Diameter $size is below the {limit}, but growth is fast"),
        (false, false) => format!("Diameter $size is below the {limit}"),
    }
}
