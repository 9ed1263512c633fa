use std::path::Path;

use anyhow::{Result, ensure};
use aorta::{Shape, Tissue, grid};
use aorta_learn::{Aorta, Model};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use records::{Record, Schema, Value, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Row, Task, Upstream};

use crate::predict::Given;

record! {
    struct Share in "shapley" about "Shapley values of the model's peak stress over test cases, against training cases, by sampled orders. `direction` is the rank correlation of an input with its value" {
        input: String,
        mean_abs_kpa: f64 => "kPa",
        share_percent: f64 => "%",
        direction: f64 => "1",
    }
}

/// Attributes a model's peak stress to the parameters of shape and material, and to the pressure.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attribution {
    /// An `aorta-cases` stage.
    cases: Upstream,
    /// An `aorta-train` stage.
    model: Upstream,
    /// Test cases to explain.
    explained: u16,
    /// For each of them: orders of the inputs, each walked both ways.
    orders: u16,
    /// Each case gets a pressure between these.
    pressures_mmhg: [f64; 2],
    #[serde(default)]
    given: Given,
    /// Of the random numbers.
    #[serde(default)]
    seed: u64,
}

impl Kind for Attribution {
    const NAME: &str = "aorta-shapley";
    const TABLES: &[&Schema] = &[&Share::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        aorta::check_pressures(&self.pressures_mmhg)?;
        Invalid::unless(self.explained > 0, "explained", "above 0")?;
        Invalid::unless(self.orders > 0, "orders", "above 0")?;
        let inputs = vec![self.cases.input("cases", Reads::One), self.model.input("model", Reads::One)];
        Ok(Needs { inputs, memory_mb: 100, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (cases, model) =
            (task.input("cases")?.table_or_first(None)?, Model::load(task.input("model")?, task.device())?);
        let names: Vec<&str> = Shape::COLUMNS.into_iter().chain(Tissue::COLUMNS).chain(["pressure_mmhg"]).collect();
        let ([low, high], mut random) = (self.pressures_mmhg, ChaCha8Rng::seed_from_u64(self.seed));
        let mut of_split = |split: &str| -> Result<Vec<Vec<f64>>> {
            let splits = cases.column("split")?;
            let rows =
                (0..cases.rows()).filter(|&row| splits.cell(row).to_string() == split).map(|row| Row::of(&cases, row));
            let numbers = |row: Row| {
                names[..names.len() - 1]
                    .iter()
                    .map(|name| row.number(name))
                    .chain([Ok(random.random_range(low..high))])
                    .collect()
            };
            rows.map(numbers).collect()
        };
        let (background, mut points) = (of_split("train")?, of_split("test")?);
        ensure!(!background.is_empty() && !points.is_empty(), "the `train` and `test` splits must both have cases");
        points.truncate(self.explained.into());

        // Most steps change no parameter of the shape, and some nothing at all.
        let mut last: Option<(Vec<f64>, Aorta, f64)> = None;
        let mut peak = |x: &[f64]| -> Result<f64> {
            task.proceed()?;
            let row =
                Row(names.iter().zip(x).map(|(name, value)| ((*name).to_owned(), Value::Float(*value))).collect());
            let aorta = match last.take_if(|(before, ..)| before != x) {
                Some((before, aorta, _)) if before.starts_with(&x[..Shape::COLUMNS.len()]) => {
                    aorta.of_tissue(self.given.tissue(&row)?)
                }
                _ => match &last {
                    Some((.., peak)) => return Ok(*peak),
                    None => self.given.aorta(&row)?,
                },
            };
            let peak = grid::peak(&model.predict(&aorta, &aorta.loading(x[x.len() - 1])).von_mises);
            Ok(last.insert((x.to_vec(), aorta, peak)).2)
        };
        let explain =
            |point: &Vec<f64>| statistics::shapley(point, &background, self.orders.into(), &mut random, &mut peak);
        let values: Vec<Vec<f64>> = points.iter().map(explain).collect::<Result<_>>()?;

        let column = |all: &[Vec<f64>], input: usize| all.iter().map(|row| row[input]).collect::<Vec<_>>();
        let size = |input: usize| values.iter().map(|row| row[input].abs()).sum::<f64>() / values.len() as f64;
        let total: f64 = (0..names.len()).map(size).sum();
        let describe = |input: usize| {
            let direction = statistics::rank_correlation(&column(&points, input), &column(&values, input));
            Share {
                input: names[input].into(),
                mean_abs_kpa: size(input),
                share_percent: 100.0 * size(input) / total,
                direction,
            }
        };
        let varied: Vec<_> = (0..names.len()).filter(|&input| size(input) > 0.0).map(describe).collect();
        Share::write(task, &varied)
    }
}
