//! An automatic score on the paper's five criteria. It looks for words and figures in an answer, and
//! holds them against the finite element stress. No person reads the answer.

use language::{Level, Rubric, Scene, ZONES};

/// From 0 to 10, with 2 points for each criterion.
pub fn score(text: &str, false_numbers: usize, scene: &Scene, rubric: &Rubric) -> f64 {
    let (text, truth) = (text.to_lowercase(), scene.facts.truth(rubric));
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let level = Level::ALL.into_iter().find(|level| has(&[&format!("stress is {}", level.word())]));
    let reached = has(&["reached", "above", "exceeds"]);
    let criteria = [
        // The region of the peak.
        [has(&[ZONES[scene.facts.reference_zone]]); 2],
        // Stress against strength.
        [has(&["% of strength", "% of wall strength"]), level == Some(truth.level)],
        // The guideline's threshold, and the side of it.
        [has(&[&format!("{} mm", truth.threshold_mm)]), reached == truth.reached && reached != has(&["below"])],
        // A discrepancy, flagged only where there is one. An answer that says nothing of stress weighs none.
        [level.is_some() && has(&["disagree", "discrepan"]) == truth.discordant(); 2],
        [false_numbers == 0; 2],
    ];
    criteria.as_flattened().iter().filter(|&&met| met).count() as f64
}

#[cfg(test)]
mod tests {
    use language::Facts;

    use super::*;

    #[test]
    fn each_criterion_has_its_two_points() {
        let rubric = Rubric::parse("rubric.toml", include_bytes!("../../../datasets/rubric.toml")).unwrap();
        let facts = Facts { diameter_mm: 48.0, reference_ratio: 0.4, reference_zone: 3, ..Facts::default() };
        let scene = Scene { facts, tokens: None, view: [].into() };
        let right =
            "Stress is high: 470 kPa in the lesser curvature, or 40% of strength. It is below 55 mm. They disagree.";
        let changes = [
            ("", "", 10),
            ("lesser", "greater", 8),
            ("high", "low", 9),
            ("55", "50", 9),
            ("below", "above", 9),
            ("dis", "", 8),
        ];
        for (from, to, points) in changes {
            assert_eq!(score(&right.replace(from, to), 0, &scene, &rubric), f64::from(points), "{from}");
        }
        assert_eq!([score(right, 1, &scene, &rubric), score("Monitor.", 0, &scene, &rubric)], [8.0, 2.0]);
    }
}
