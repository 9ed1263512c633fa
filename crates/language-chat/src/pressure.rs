//! The pressure that a message names.

use std::ops::RangeInclusive;

use language::THIS_PRESSURE;

/// Systolic pressures that the studies solve.
pub const RANGE_MMHG: RangeInclusive<f64> = 80.0..=200.0;
const INTRODUCTIONS: [&str; 7] = ["at", "to", "about", "with", "and", "try", "were"];
/// A number before one of these is no pressure.
const OTHER_UNITS: [&str; 12] =
    ["mm", "cm", "kpa", "mpa", "kg", "mg", "percent", "%", "years", "year", "bpm", "millimetres"];

/// The message with its pressures put in words, and those systolic pressures. One is `160 mmHg`, `160/100`,
/// a message that is only a number, or a number of 80 or more after a word such as "at" with no other unit.
pub fn extract(message: &str) -> (String, Vec<f64>) {
    let spaced = message.to_lowercase().replace("mm hg", "mmhg").replace("mmhg", " mmhg");
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let bare = |index: usize| words.get(index).map_or("", |word| word.trim_end_matches(['?', '.', ',', '!']));
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
    let (mut kept, mut pressures) = (vec![], vec![]);
    for (index, word) in words.iter().enumerate() {
        let (before, after) = (bare(index.wrapping_sub(1)), bare(index + 1));
        let introduced = |value: f64| {
            INTRODUCTIONS.contains(&before) && value >= *RANGE_MMHG.start() && !OTHER_UNITS.contains(&after)
        };
        let pressure = match bare(index).split_once('/') {
            Some((systolic, diastolic)) => number(diastolic).and(number(systolic)),
            None => number(bare(index)).filter(|&value| after == "mmhg" || words.len() == 1 || introduced(value)),
        };
        pressures.extend(pressure);
        match pressure {
            Some(_) => kept.push(THIS_PRESSURE),
            None if bare(index) == "mmhg" && kept.last() == Some(&THIS_PRESSURE) => {}
            None => kept.push(word),
        }
    }
    (kept.join(" "), pressures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pressure_is_told_from_other_numbers() {
        let check = |message: &str, rest: &str, pressures: &[f64]| {
            assert_eq!(extract(message), (rest.to_owned(), pressures.to_vec()))
        };
        check("And at 160 mmHg?", "and at this pressure", &[160.0]);
        check("Lower it to 132,5mm Hg, then advise", "lower it to this pressure then advise", &[132.5]);
        check("What if it is 150/95?", "what if it is this pressure", &[150.0]);
        check("Peak stress at 180?", "peak stress at this pressure", &[180.0]);
        check("what about 120", "what about this pressure", &[120.0]);
        check(" 900 ", "this pressure", &[900.0]);
        check("at 120 or at 160 mmHg", "at this pressure or at this pressure", &[120.0, 160.0]);
        for other in ["operate at 55?", "it grew to 90 mm", "what does esc 2014 say?", "accf/aha", "nan", "at 85 years"]
        {
            check(other, other, &[]);
        }
    }
}
