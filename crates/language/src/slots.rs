//! A model writes no figure. It writes `$peak`, and the figure comes from the case.

use guidelines::Edition;

use crate::answers::ZONE_SLOTS;
use crate::{Facts, MechTokens, Rubric, ZONES};

const WITHHELD: &str = "[no figure]";

#[derive(Debug, PartialEq)]
pub struct Filled {
    pub text: String,
    /// Slots that do not exist, have no value, or follow words that announce another figure. None is shown.
    pub wrong: usize,
}

pub fn fill(written: &str, facts: &Facts, stress: Option<&MechTokens>, rubric: &Rubric) -> Filled {
    let mut pieces = written.split('$');
    let mut before = pieces.next().unwrap_or_default();
    let mut filled = Filled { text: before.to_owned(), wrong: 0 };
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(|c: char| !c.is_alphabetic()).unwrap_or(piece.len()));
        let value = value(name, before.trim_end(), facts, stress, rubric);
        filled.wrong += usize::from(value.is_none());
        filled.text.extend([value.as_deref().unwrap_or(WITHHELD), rest]);
        before = rest;
    }
    filled
}

fn value(name: &str, before: &str, facts: &Facts, stress: Option<&MechTokens>, rubric: &Rubric) -> Option<String> {
    let kpa = |value: f64| format!("{value:.0} kPa");
    let limit =
        |edition: Edition| format!("{} mm ({})", edition.finding(&facts.patient()).threshold_mm, edition.name());
    let (cues, value): (&[&str], String) = match name {
        "peak" => (&["low:", "raised:", "high:", "Peak stress is", "peak of"], kpa(stress?.peak_kpa())),
        "mean" => (&["Mean stress is"], kpa(stress?.mean_kpa())),
        "law" => (&["law gives"], kpa(stress?.laplace_kpa())),
        "ratio" => (&[", or", "peak equals"], format!("{:.1}%", 100.0 * stress?.ratio())),
        "zone" => (&["in the"], ZONES[stress?.extremes()[1]].to_owned()),
        "calm" => (&["lowest at the"], ZONES[stress?.extremes()[0]].to_owned()),
        "size" => (&["Diameter"], facts.shown_diameter()),
        "growth" => (&["growing by"], format!("{:.1} mm a year", facts.growth_mm_per_year)),
        "pressure" => (&["pressure of"], format!("{:.0} mmHg", facts.pressure_mmhg)),
        "limit" => (&["the limit of"], limit(rubric.diameter_guideline)),
        "europe" => (&["European limit of"], limit(Edition::Esc2014)),
        "america" => (&["American limit of"], limit(Edition::AccfAha2010)),
        _ => {
            let zone = ZONE_SLOTS.iter().position(|slot| *slot == name)?;
            let announced = before.ends_with(&format!("{} stress reaches", ZONES[zone]));
            return announced.then_some(kpa(stress?.zone_peak_kpa(zone)));
        }
    };
    cues.iter().any(|cue| before.ends_with(cue)).then_some(value)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::rubric::tests::rubric;
    use crate::{Advice, Topic, answer};

    fn tokens() -> MechTokens {
        MechTokens((0..MechTokens::COUNT).map(|index| index as f32).collect())
    }

    #[test]
    fn every_right_answer_fills_and_holds_no_digit() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            let facts = Facts {
                diameter_mm: random.random_range(35.0..70.0),
                growth_mm_per_year: random.random_range(0.0..7.0),
                pressure_mmhg: random.random_range(100.0..200.0),
                marfan: random.random(),
                ..Facts::default()
            };
            let reading = rubric().read(&facts, random.random_range(0.1..0.5));
            for (topic, stress) in Topic::all().flat_map(|topic| [(topic, None), (topic, Some(tokens()))]) {
                let written = answer(topic, &facts, &reading, stress.is_some());
                assert_eq!(fill(&written, &facts, stress.as_ref(), &rubric()).wrong, 0, "{written}");
                assert!(!written.contains(|c: char| c.is_ascii_digit()), "{written}");
                assert_eq!(Advice::given_in(&written), topic.is_report().then_some(reading.advice), "{written}");
            }
        }
    }

    #[test]
    fn a_slot_in_the_wrong_place_shows_no_figure() {
        let facts = Facts { diameter_mm: 54.97, ..Facts::default() };
        let check = |written: &str, stress: Option<MechTokens>, text: &str, wrong: usize| {
            assert_eq!(fill(written, &facts, stress.as_ref(), &rubric()), Filled { text: text.to_owned(), wrong });
        };
        check("Diameter $size. Peak stress is $peak.", Some(tokens()), "Diameter 54.9 mm. Peak stress is 44 kPa.", 0);
        check("Peak stress is $mean.", Some(tokens()), "Peak stress is [no figure].", 1);
        check("Peak stress is $peak.", None, "Peak stress is [no figure].", 1);
        check(
            "In the left wall stress reaches $right, $",
            Some(tokens()),
            "In the left wall stress reaches [no figure], [no figure]",
            2,
        );
    }
}
