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

fn numbers(text: &str) -> Vec<f64> {
    let runs = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    runs.filter_map(|run| run.trim_matches('.').parse().ok()).collect()
}
