//! How far labels agree.

use language::Advice;

/// The 95% Wilson interval of a share.
pub fn wilson(hits: usize, count: usize) -> [f64; 2] {
    let (n, z) = (count as f64, 1.959_964);
    let p = hits as f64 / n;
    let half = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
    [-half, half].map(|half| ((p + z * z / (2.0 * n) + half) / (1.0 + z * z / n)).clamp(0.0, 1.0))
}

/// Each class's F1, weighted by its share of the labels. An answer with no advice is a miss.
pub fn weighted_f1(cases: &[(Advice, Option<Advice>)]) -> f64 {
    let of_class = |class: Advice| {
        let count = |holds: &dyn Fn(bool, bool) -> bool| {
            cases.iter().filter(|(label, given)| holds(*label == class, *given == Some(class))).count() as f64
        };
        let labelled = count(&|label, _| label);
        labelled * 2.0 * count(&|label, given| label && given) / (labelled + count(&|_, given| given)).max(1.0)
    };
    Advice::ALL.into_iter().map(of_class).sum::<f64>() / cases.len() as f64
}

/// Of two raters' votes on the same items. None where chance alone gives full agreement.
pub fn cohen(votes: &[[Advice; 2]]) -> Option<f64> {
    let share = |holds: &dyn Fn(&[Advice; 2]) -> bool| {
        votes.iter().filter(|both| holds(both)).count() as f64 / votes.len() as f64
    };
    let chance =
        Advice::ALL.into_iter().map(|class| share(&|both| both[0] == class) * share(&|both| both[1] == class)).sum();
    kappa(share(&|both| both[0] == both[1]), chance)
}

/// From each item's votes by class, of which it must have two or more.
pub fn fleiss(items: &[[usize; 4]]) -> Option<f64> {
    let mean = |of: &dyn Fn(&[usize; 4], f64) -> f64| {
        dense::mean(&items.iter().map(|votes| of(votes, votes.iter().sum::<usize>() as f64)).collect::<Vec<_>>())
    };
    let agreeing =
        mean(&|votes, n| (votes.iter().map(|count| (count * count) as f64).sum::<f64>() - n) / (n * (n - 1.0)));
    kappa(agreeing, (0..4).map(|class| mean(&|votes, n| votes[class] as f64 / n).powi(2)).sum())
}

fn kappa(observed: f64, chance: f64) -> Option<f64> {
    Some((observed - chance) / (1.0 - chance)).filter(|kappa| kappa.is_finite())
}

#[cfg(test)]
mod tests {
    use Advice::*;

    use super::*;

    #[test]
    fn each_measure_gives_its_worked_value() {
        let near = |found: f64, wanted: f64| assert!((found - wanted).abs() < 1e-4, "{found} against {wanted}");
        near(wilson(180, 200)[0], 0.8506);
        near(wilson(180, 200)[1], 0.9343);
        // F1 is 2/3 for each of two classes, with two cases and one, and 0 for the third.
        near(weighted_f1(&[(Refer, Some(Refer)), (Refer, Some(Urgent)), (Urgent, Some(Urgent)), (Monitor, None)]), 0.5);
        // They agree on 0.7, and would on 0.5 by chance.
        let cells = [([Refer, Refer], 20), ([Refer, Monitor], 5), ([Monitor, Refer], 10), ([Monitor, Monitor], 15)];
        near(cohen(&cells.map(|(both, count)| vec![both; count]).concat()).unwrap(), 0.4);
        // Pairs agree in 7/9, and would in 41/81 by chance.
        near(fleiss(&[[3, 0, 0, 0], [0, 3, 0, 0], [2, 1, 0, 0]]).unwrap(), 0.55);
        assert_eq!((cohen(&[[Refer; 2]]), cohen(&[]), fleiss(&[[2, 0, 0, 0]])), (None, None, None));
    }
}
