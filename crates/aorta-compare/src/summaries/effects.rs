//! What a change of settings does, and what each method was given.

use aorta::zone;
use aorta_learn::Method as Form;
use records::{Record, Schema, record};

use super::results::{Method, RELATIVE, Results};

record! {
    pub struct Effect in "ablations" about "Errors on the test split with parts of the paper's PINN taken out, after the variant that each is like. Compare rows only at equal width and steps" {
        method: String,
        like: Option<String>,
        pressure_mmhg: f64 => "mmHg",
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        rel_mae_sd_percent: Option<f64> => "%",
        peak_error_percent: f64 => "%",
        junction_mae_percent: Option<f64> => "%",
        mae_change_kpa: Option<f64> => "kPa",
        width: usize,
        steps: usize,
        seeds: usize,
    }
}

pub const SENSITIVITY: Schema = Schema {
    name: "sensitivity",
    about: "Errors on the test split with one setting of the paper's PINN changed, after the variant that each is like",
    ..Effect::SCHEMA
};

record! {
    pub struct HeldOut in "pressures" about "Errors on the test split of models whose training left out some pressures" {
        method: String,
        pressure_mmhg: f64 => "mmHg",
        training: String,
        cases: usize,
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        peak_error_percent: f64 => "%",
    }
}

record! {
    pub struct Budget in "budgets" about "What each main method was given. Data and collocation points are for one step, in the sense of that method's settings" {
        method: String,
        weights: usize,
        width: usize,
        depth: Option<usize>,
        steps: Option<usize>,
        data_points: usize,
        collocation_points: Option<usize>,
    }
}

/// A group's variants, after those that they are like.
pub fn against_base(results: &Results, group: &str, pressure_mmhg: f64) -> Vec<Effect> {
    let is_base = |method: &&Method| results.of_group(group).any(|other| other.like == method.name);
    let methods = results.0.iter().filter(is_base).chain(results.of_group(group).filter(|method| !is_base(method)));
    let rows = methods.filter_map(|method| {
        let (sample, (recipe, _)) = (method.sample("test", pressure_mmhg)?, method.settings.as_ref()?);
        let base = results.find(&method.like).filter(|_| !is_base(&method));
        let [mae_kpa, rel_mae_percent, peak_error_percent] = sample.means();
        Some(Effect {
            method: method.name.clone(),
            like: base.map(|base| base.name.clone()),
            pressure_mmhg,
            mae_kpa,
            rel_mae_percent,
            rel_mae_sd_percent: statistics::standard_deviation(&sample.by_seed(RELATIVE)),
            peak_error_percent,
            junction_mae_percent: method.in_zone(zone::NAMES[6], pressure_mmhg).map(|[_, relative]| relative),
            mae_change_kpa: base.and_then(|base| Some(mae_kpa - base.sample("test", pressure_mmhg)?.means()[0])),
            width: recipe.width.into(),
            steps: recipe.steps as usize,
            seeds: sample.0.len(),
        })
    });
    rows.collect()
}

pub fn pressures(results: &Results) -> Vec<HeldOut> {
    let rows = results.samples("pressure", "test").map(|(method, pressure_mmhg, sample)| {
        let unseen = method.settings.as_ref().is_some_and(|(recipe, _)| recipe.held_out_mmhg.contains(&pressure_mmhg));
        let ([mae_kpa, rel_mae_percent, peak_error_percent], cases) = (sample.means(), sample.cases());
        let (method, training) = (method.name.clone(), if unseen { "unseen" } else { "seen" }.to_owned());
        HeldOut { method, pressure_mmhg, training, cases, mae_kpa, rel_mae_percent, peak_error_percent }
    });
    rows.collect()
}

pub fn budgets(results: &Results) -> Vec<Budget> {
    let rows = results.of_group("main").filter_map(|method| {
        let (recipe, weights) = method.settings.as_ref()?;
        let trained = |value: usize| (recipe.method != Form::Pca).then_some(value);
        let physics = recipe.weights.equilibrium + recipe.weights.traction + recipe.weights.material > 0.0;
        let collocates = physics && recipe.method != Form::Unet;
        Some(Budget {
            method: method.name.clone(),
            weights: *weights,
            width: recipe.width.into(),
            depth: trained(recipe.depth.into()),
            steps: trained(recipe.steps as usize),
            data_points: recipe.data_points.into(),
            collocation_points: trained(recipe.collocation_points.into()).filter(|_| collocates),
        })
    });
    rows.collect()
}
