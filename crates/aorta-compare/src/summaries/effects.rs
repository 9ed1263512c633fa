//! What a change of settings does, and what each method was given.

use aorta_learn::Method as Form;
use tables::{ColumnSchema, Schema, Type, Value};

use super::accuracy::FIGURES;
use super::results::{Method, Results};
use super::{CASES, MAE, METHOD, PEAK, PRESSURE, RELATIVE};
use crate::rows::row;

const EFFECT: &[ColumnSchema] = &[
    METHOD,
    Type::Text.column("like", ""),
    PRESSURE,
    MAE,
    RELATIVE,
    Type::Float64.column("rel_mae_sd_percent", "%"),
    PEAK,
    Type::Float64.column("junction_mae_percent", "%"),
    Type::Float64.column("mae_change_kpa", "kPa"),
    Type::Int64.column("width", ""),
    Type::Int64.column("steps", ""),
    Type::Int64.column("seeds", ""),
];

pub const ABLATIONS: Schema = Schema {
    name: "ablations",
    about: "Errors on the test split with parts of the paper's PINN taken out, after the variant that each is like. \
            Compare rows only at equal width and steps",
    columns: EFFECT,
};

pub const SENSITIVITY: Schema = Schema {
    name: "sensitivity",
    about: "Errors on the test split with one setting of the paper's PINN changed, after the variant that each is like",
    columns: EFFECT,
};

pub const PRESSURES: Schema = Schema {
    name: "pressures",
    about: "Errors on the test split of models whose training left out some pressures",
    columns: &[METHOD, PRESSURE, Type::Text.column("training", ""), CASES, MAE, RELATIVE, PEAK],
};

pub const BUDGETS: Schema = Schema {
    name: "budgets",
    about: "What each main method was given. Data and collocation points are for one step, in the sense of that method's settings",
    columns: &[
        METHOD,
        Type::Int64.column("weights", ""),
        Type::Int64.column("width", ""),
        Type::Int64.column("depth", ""),
        Type::Int64.column("steps", ""),
        Type::Int64.column("data_points", ""),
        Type::Int64.column("collocation_points", ""),
    ],
};

/// A group's variants, after those that they are like.
pub fn against_base(results: &Results, group: &str, pressure: f64) -> Vec<Vec<Value>> {
    let is_base = |method: &&Method| results.of_group(group).any(|other| other.like == method.name);
    let methods = results.0.iter().filter(is_base).chain(results.of_group(group).filter(|method| !is_base(method)));
    let rows = methods.filter_map(|method| {
        let (sample, (recipe, _)) = (method.sample("test", pressure)?, method.settings.as_ref()?);
        let base = results.find(&method.like).filter(|_| !is_base(&method));
        let ([mae, relative, peak], spread) =
            (FIGURES.map(|figure| sample.mean(figure)), statistics::standard_deviation(&sample.by_seed(FIGURES[1])));
        let at_junction = |row: &stage::Row| super::results::text(row, "zone") == aorta::zone::NAMES[6];
        let junction =
            super::results::Sample::of(&method.zones, "test", pressure, at_junction).map(|zone| zone.mean(FIGURES[1]));
        let change = base.and_then(|base| Some(mae - base.sample("test", pressure)?.mean(FIGURES[0])));
        let (like, width, steps) = (base.map(|base| &*base.name), usize::from(recipe.width), recipe.steps as usize);
        Some(row![
            &*method.name,
            like,
            pressure,
            mae,
            relative,
            spread,
            peak,
            junction,
            change,
            width,
            steps,
            sample.0.len()
        ])
    });
    rows.collect()
}

pub fn pressures(results: &Results) -> Vec<Vec<Value>> {
    let rows = results.samples("pressure", "test").map(|(method, pressure, sample)| {
        let unseen = method.settings.as_ref().is_some_and(|(recipe, _)| recipe.held_out_mmhg.contains(&pressure));
        let [mae, relative, peak] = FIGURES.map(|figure| sample.mean(figure));
        row![&*method.name, pressure, if unseen { "unseen" } else { "seen" }, sample.cases(), mae, relative, peak]
    });
    rows.collect()
}

pub fn budgets(results: &Results) -> Vec<Vec<Value>> {
    let rows = results.of_group("main").filter_map(|method| {
        let (recipe, weights) = method.settings.as_ref()?;
        let trained = |value: usize| (recipe.method != Form::Pca).then_some(value);
        let physics = recipe.weights.equilibrium + recipe.weights.traction + recipe.weights.material > 0.0;
        let collocation = trained(recipe.collocation_points.into()).filter(|_| physics && recipe.method != Form::Unet);
        let [width, data] = [recipe.width, recipe.data_points].map(usize::from);
        Some(row![
            &*method.name,
            *weights,
            width,
            trained(recipe.depth.into()),
            trained(recipe.steps as usize),
            data,
            collocation
        ])
    });
    rows.collect()
}
