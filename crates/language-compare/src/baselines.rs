//! The methods that need no language model.

use anyhow::Result;
use guidelines::Edition;
use language::{Advice, Group, Pair, Reading, Rubric, Scene, Topic};

use crate::logistic::Logistic;

/// One method's advice on each vignette.
pub struct Method {
    pub name: String,
    pub tuning: String,
    pub verdicts: Vec<Verdict>,
}

pub struct Verdict {
    pub advice: Option<Advice>,
    /// Its words, if it has any, and the false numbers among them.
    pub said: Option<(String, usize)>,
}

/// They learn from the scenes of the training pairs, with the rubric's labels.
pub fn all(vignettes: &[&Scene], pairs: &[(Pair, Scene)], rubric: &Rubric) -> Result<Vec<Method>> {
    let training = pairs.iter().filter(|(pair, _)| pair.split == "train");
    let training: Vec<(&Scene, Advice)> =
        training.map(|(_, scene)| (scene, scene.facts.truth(rubric).advice)).collect();
    let method = |name: &str, verdict: &dyn Fn(&Scene) -> Verdict| Method {
        name: name.to_owned(),
        tuning: String::new(),
        verdicts: vignettes.iter().map(|scene| verdict(scene)).collect(),
    };
    let silent = |advice: Option<Advice>| Verdict { advice, said: None };
    let reported = |scene: &Scene, reading: Reading, stress: bool| {
        let written = language::answer(Topic::Report, &scene.facts, &reading, stress);
        let filled = language::fill(&written, &scene.facts, scene.tokens.as_ref(), rubric);
        Verdict { advice: Some(reading.advice), said: Some((filled.text, filled.wrong)) }
    };
    let regression = |name: &str, groups: &[Group]| {
        let inputs = |scene: &Scene| {
            let stress = scene.tokens.iter().flat_map(|tokens| groups.iter().flat_map(|&group| tokens.group(group)));
            stress.map(|x| x.max(1e-6).ln()).chain(scene.facts.numbers(rubric)).map(f64::from).collect::<Vec<_>>()
        };
        let model = Logistic::fit(&training.iter().map(|&(scene, label)| (inputs(scene), label)).collect::<Vec<_>>())?;
        anyhow::Ok(method(name, &|scene| silent(Some(model.predict(&inputs(scene))))))
    };
    let commonest =
        Advice::ALL.into_iter().max_by_key(|class| training.iter().filter(|(_, label)| label == class).count());
    Ok(vec![
        method("majority", &|_| silent(commonest)),
        method("esc_rules", &|scene| reported(scene, esc_rules(scene, rubric), false)),
        regression("logistic_no_stress", &[])?,
        regression("logistic", &[Group::Zones, Group::Ratios])?,
        method("rubric_on_prediction", &|scene| {
            reported(scene, rubric.read(&scene.facts, scene.tokens.as_ref().map_or(0.0, |tokens| tokens.ratio())), true)
        }),
    ])
}

/// Surgery from ESC 2014's threshold on, and below it therapy for a high pressure.
fn esc_rules(scene: &Scene, rubric: &Rubric) -> Reading {
    let (reached, reading) =
        (Edition::Esc2014.finding(&scene.facts.patient()).by_diameter, rubric.read(&scene.facts, 0.0));
    let advice = match () {
        () if reached => Advice::Refer,
        () if reading.high_pressure => Advice::Intensify,
        () => Advice::Monitor,
    };
    Reading { advice, fast_growth: false, ..reading }
}
