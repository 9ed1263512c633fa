//! Models that were not tuned get a vignette as a picture and words, with no stress, and answer freely.

use language::{Advice, Reply, Rubric, Scene, Vignette};

pub fn question(vignette: &Vignette) -> String {
    let [first, second, third, last] = Advice::ALL.map(Advice::words);
    format!(
        "These are axial and sagittal views of an aorta. {}\nOptions: {first}; {second}; {third}; {last}.\nWhich option do you advise, and why?",
        vignette.text
    )
}

/// A number is false unless it is the vignette's own, or the guideline's threshold or year.
pub fn reply(method: &str, row: usize, text: &str, (vignette, scene): &(Vignette, Scene), rubric: &Rubric) -> Reply {
    let threshold_mm = scene.facts.truth(rubric).threshold_mm;
    let known = [numbers(&vignette.text), numbers(rubric.diameter_guideline.name()), vec![threshold_mm]].concat();
    // In millimetres or centimetres.
    let is_known =
        |number: &f64| known.iter().any(|known| [1.0, 10.0].iter().any(|unit| (number * unit - known).abs() < 1e-9));
    Reply {
        method: method.to_owned(),
        tuning: String::new(),
        about: "vignettes".to_owned(),
        row,
        text: text.trim().to_owned(),
        false_numbers: numbers(text).iter().filter(|number| !is_known(number)).count(),
        exact: None,
    }
}

/// But for those that count the items of a list.
fn numbers(text: &str) -> Vec<f64> {
    let counts = |word: &&str| word.trim_matches('*').strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u8>().is_ok());
    let words = text.lines().flat_map(|line| {
        let mut words = line.trim_start_matches(['#', ' ']).split_whitespace().peekable();
        words.next_if(counts);
        words
    });
    let runs = words.flat_map(|word| word.split(|c: char| !c.is_ascii_digit() && c != '.'));
    runs.filter_map(|run| run.trim_matches('.').parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_s_counters_are_no_figures() {
        let text = "1. It is 52.5mm wide.\n  2) Stress is 431.\n### **3.** Refer\n140 mmHg is high";
        assert_eq!(super::numbers(text), [52.5, 431.0, 140.0]);
    }
}
