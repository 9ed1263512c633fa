//! A case as the tokens that the adapter attends to: one for each number, and those of its picture.

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor};
use language::{Facts, Rubric, Scene};
use vlm::root_mean_square;

use crate::adapter::{Blank, Named};
use crate::{Design, Senses};

/// The groups of numbers that a model is told, by name. Stress is None where it is withheld.
fn groups(senses: Senses, scene: &Scene, rubric: &Rubric) -> Vec<(String, Option<Vec<f32>>)> {
    let facts = scene.facts.numbers(rubric);
    let (name, count) = if senses.diameter_only { ("diameter", 1) } else { ("facts", Facts::NUMBERS) };
    let stress = senses.stress.groups().iter().map(|&group| {
        let logarithms = |tokens: &language::MechTokens| tokens.group(group).iter().map(|x| x.max(1e-6).ln()).collect();
        (format!("{group:?}").to_lowercase(), scene.tokens.as_ref().map(logarithms))
    });
    stress.chain([(name.to_owned(), Some(facts[..count].to_vec()))]).collect()
}

/// From the 1st to the 99th percentile of each number.
pub fn ranges(senses: Senses, scenes: &[&Scene], rubric: &Rubric) -> BTreeMap<String, Vec<[f32; 2]>> {
    let mut seen: BTreeMap<String, Vec<Vec<f32>>> = BTreeMap::new();
    for (name, numbers) in scenes.iter().flat_map(|scene| groups(senses, scene, rubric)) {
        seen.entry(name).or_default().extend(numbers);
    }
    let of_group = |rows: Vec<Vec<f32>>| {
        let column = |index: usize| rows.iter().map(|row| f64::from(row[index])).collect::<Vec<_>>();
        (0..rows[0].len())
            .map(|index| [0.01, 0.99].map(|share| dense::quantile(&column(index), share) as f32))
            .collect()
    };
    seen.into_iter().map(|(name, rows)| (name, of_group(rows))).collect()
}

pub fn blanks(design: &Design, decoder_width: usize) -> Vec<Blank> {
    let (width, features) = (usize::from(design.shape.width), usize::from(design.shape.pieces) + 2);
    let numbers = design
        .ranges
        .iter()
        .map(|(name, ranges)| Blank::new(format!("memory.{name}"), ranges.len() * features, width, 1.0));
    let view = [
        Blank::new("memory.view".to_owned(), decoder_width, width, 0.0),
        Blank::new("memory.view_places".to_owned(), design.view_tokens, width, 1.0),
    ];
    numbers.chain(view.into_iter().filter(|_| !design.senses.diameter_only)).collect()
}

/// [scenes, tokens, width]
pub fn embed(design: &Design, weights: &Named, scenes: &[&Scene], rubric: &Rubric, device: &Device) -> Tensor<3> {
    let (width, pieces) = (usize::from(design.shape.width), usize::from(design.shape.pieces));
    let told: Vec<_> = scenes.iter().map(|scene| groups(design.senses, scene, rubric)).collect();
    let mut parts = vec![];
    for (group, (name, _)) in told[0].iter().enumerate() {
        let (ranges, mut values) = (&design.ranges[name], vec![]);
        for (index, &range) in ranges.iter().enumerate() {
            told.iter()
                .for_each(|told| values.extend(features(told[group].1.as_ref().map(|all| all[index]), range, pieces)));
        }
        let features = learning::matrix(values, pieces + 2, device).reshape([ranges.len(), scenes.len(), pieces + 2]);
        let projections = weights[&format!("memory.{name}")].clone().reshape([ranges.len(), pieces + 2, width]);
        parts.push(features.matmul(projections).swap_dims(0, 1));
    }
    if !design.senses.diameter_only {
        let values = scenes.iter().flat_map(|scene| scene.view.iter().copied()).collect();
        let views = learning::matrix(values, scenes[0].view.len() / design.view_tokens, device);
        // Scaled to unit length, so that a step of the optimiser moves these tokens no more than the others.
        let length = root_mean_square(views.clone(), 1e-6) * (views.dims()[1] as f32).sqrt();
        let projected = (views / length).matmul(weights["memory.view"].clone());
        parts.push(
            projected.reshape([scenes.len(), design.view_tokens, width])
                + weights["memory.view_places"].clone().unsqueeze(),
        );
    }
    Tensor::cat(parts, 1)
}

/// A constant that names the number, a flag for its absence, and a ramp for each piece of its range.
fn features(number: Option<f32>, [low, high]: [f32; 2], pieces: usize) -> impl Iterator<Item = f32> {
    let count = pieces as f32;
    let place = number.map(|number| (number - low) / (high - low).max(1e-6) * count);
    let ramp = move |piece: usize| {
        place.map_or(0.0, |place| (2.0 * (place - piece as f32).clamp(0.0, 1.0) - 1.0) / count.sqrt())
    };
    [1.0, f32::from(number.is_none())].into_iter().chain((0..pieces).map(ramp))
}
