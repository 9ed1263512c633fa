use std::path::Path;

use anyhow::Result;
use aorta::grid;
use aorta_learn::{Case, Model, metrics};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Artifacts, Invalid, Kind, Needs, Reads, Task, Upstream};

use crate::{MechTokens, Surface};

record! {
    struct Token in "mechtokens" about "The paper's 42 tokens, then 5 global statistics and 256 raw samples, each in the unit of its name" {
        pressure_mmhg: f64 => "mmHg",
        token: String,
        value: f32,
    }
}

record! {
    pub struct Load in "loads" about "The finite element peak, and the mean square of the predicted field that each encoding loses" {
        pressure_mmhg: f64 => "mmHg",
        diameter_mm: f64 => "mm",
        length_mm: f64 => "mm",
        strength_kpa: f64 => "kPa",
        reference_peak_kpa: f64 => "kPa",
        reference_zone: usize,
        mean_kpa: f64 => "kPa",
        zones_residual: f64 => "kPa^2",
        global_residual: f64 => "kPa^2",
        raw_residual: f64 => "kPa^2",
    }
}

/// One case's MechTokens, from the stress that a surrogate predicts at each pressure that was solved.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    /// An `aorta-standardize` stage with the same rows.
    fields: Upstream,
    /// An `aorta-train` stage.
    model: Upstream,
    /// Of the wall.
    strength_kpa: f64,
}

impl Kind for Tokens {
    const NAME: &str = "language-tokens";
    const TABLES: &[&Schema] = &[&Token::SCHEMA, &Load::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.strength_kpa > 0.0, "strength_kpa", "above 0")?;
        let inputs = vec![self.fields.input("fields", Reads::One), self.model.input("model", Reads::One)];
        let mut needs = Needs { inputs, memory_mb: 100, ..Needs::default() };
        needs.read_columns("for_each", ["diameter_mm"]);
        Ok(needs)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (model, diameter_mm) =
            (Model::load(task.input("model")?, task.device())?, task.row().number("diameter_mm")?);
        let case = Case::read("", task.input("fields")?, &|_| true)?;
        let (surface, mut rows, mut loads) = (Surface::new(&case.aorta.wall), vec![], vec![]);
        for (loading, field) in case.loadings.iter().zip(&case.fields) {
            let (pressure_mmhg, strength_kpa) = (loading.pressure_mmhg, self.strength_kpa);
            let (predicted, reference) = (model.predict(&case.aorta, loading).von_mises, metrics::von_mises(field));
            let encode = |stress: &[f64]| surface.encode(stress, pressure_mmhg, diameter_mm, strength_kpa);
            let (tokens, [zones_residual, global_residual, raw_residual]) =
                (encode(&predicted), surface.residuals(&predicted));
            loads.push(Load {
                pressure_mmhg,
                diameter_mm,
                length_mm: case.aorta.length_mm,
                strength_kpa,
                reference_peak_kpa: grid::peak(&reference),
                reference_zone: encode(&reference).extremes()[1],
                mean_kpa: tokens.mean_kpa(),
                zones_residual,
                global_residual,
                raw_residual,
            });
            let named = MechTokens::names().into_iter().zip(tokens.0);
            rows.extend(named.map(|(token, value)| Token { pressure_mmhg, token, value }));
        }
        Token::write(task, &rows)?;
        Load::write(task, &loads)
    }
}

/// From the outputs of one task.
pub fn read(outputs: &dyn Artifacts) -> Result<Vec<(Load, MechTokens)>> {
    let values: Vec<f32> = records::cells(&outputs.table(Token::SCHEMA.name)?, "value")?;
    let tokens = values.chunks(MechTokens::COUNT).map(|values| MechTokens(values.to_vec()));
    Ok(Load::read(outputs)?.into_iter().zip(tokens).collect())
}
