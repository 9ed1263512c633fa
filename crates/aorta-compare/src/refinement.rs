use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aorta_learn::metrics::{self, Errors};
use aorta_learn::{Case, Model};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

/// Each method, and the solve that it is held against.
const PAIRS: [[&str; 2]; 4] = [["best", "fine"], ["best", "coarse"], ["coarse", "fine"], ["laplace", "fine"]];

record! {
    struct Comparison in "refinement" about "Errors in von Mises stress on cases that were solved on two meshes: means over them, and the worst relative error. `best` is the model, and `coarse` the solve on the mesh that it was trained on" {
        method: String,
        against: String,
        pressure_mmhg: f64 => "mmHg",
        cases: usize,
        mae_kpa: f64 => "kPa",
        rel_mae_percent: f64 => "%",
        worst_percent: f64 => "%",
        peak_error_percent: f64 => "%",
    }
}

/// Holds a surrogate, and the solves that it learned from, against solves of the same cases on a finer mesh.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refinement {
    /// An `aorta-standardize` stage on the finer mesh.
    fine: Upstream,
    /// An `aorta-standardize` stage that has those cases too.
    coarse: Upstream,
    /// An `aorta-train` stage.
    model: Upstream,
    /// Among those of `fine`. Where `coarse` lacks one, it has no rows there.
    pressures_mmhg: Vec<f64>,
}

impl Kind for Refinement {
    const NAME: &str = "aorta-refinement";
    const TABLES: &[&Schema] = &[&Comparison::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        aorta::check_pressures(&self.pressures_mmhg)?;
        let solves = [self.fine.input("fine", Reads::All), self.coarse.input("coarse", Reads::All)];
        let inputs = solves.into_iter().chain([self.model.input("model", Reads::One)]).collect();
        Ok(Needs { inputs, memory_mb: 200, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (fine, coarse) = (task.gathered("fine")?, task.gathered("coarse")?);
        let model = Model::load(task.input("model")?, task.device())?;
        let by_label: HashMap<_, _> = coarse.successes().map(|(row, found)| (coarse.cases[row].label, found)).collect();
        let wanted = |pressure: f64| self.pressures_mmhg.contains(&pressure);
        // By the places of the pressure and of the pair.
        let mut errors: BTreeMap<(usize, usize), Vec<Errors>> = BTreeMap::new();
        for case in aorta_learn::of_split(task, &fine, None, &wanted)? {
            let (case @ Case { label, aorta, .. }, stress) = (&case?, metrics::von_mises);
            let twin = by_label.get(&**label).with_context(|| format!("`coarse` has no case {label}"))?;
            let twin = Case::read(label, *twin, &wanted)?;
            let same = twin.aorta.wall == aorta.wall && twin.aorta.tissue == aorta.tissue;
            ensure!(same, "case {label} has another wall or tissue in `coarse` than in `fine`");
            for (place, &pressure) in self.pressures_mmhg.iter().enumerate() {
                let solved = case.place_of(pressure)?;
                let mut fields = HashMap::from([
                    ("fine", stress(&case.fields[solved])),
                    ("best", model.predict(aorta, &case.loadings[solved]).von_mises),
                    ("laplace", metrics::laplace(&aorta.wall, pressure)),
                ]);
                fields.extend(twin.place_of(pressure).map(|solved| ("coarse", stress(&twin.fields[solved]))));
                for (pair, [method, against]) in PAIRS.into_iter().enumerate() {
                    if let Some((found, reference)) = fields.get(method).zip(fields.get(against)) {
                        errors.entry((place, pair)).or_default().push(metrics::errors(reference, found));
                    }
                }
            }
        }
        let compare = |((place, pair), errors): ((usize, usize), Vec<Errors>)| {
            let column = |figure: fn(&Errors) -> f64| Vec::from_iter(errors.iter().map(figure));
            let ([method, against], relative) = (PAIRS[pair].map(str::to_owned), column(|e| e.relative_mae_pct));
            Comparison {
                method,
                against,
                pressure_mmhg: self.pressures_mmhg[place],
                cases: errors.len(),
                mae_kpa: dense::mean(&column(|e| e.mae_kpa)),
                rel_mae_percent: dense::mean(&relative),
                worst_percent: dense::quantile(&relative, 1.0),
                peak_error_percent: dense::mean(&column(|e| e.peak_error_pct)),
            }
        };
        Comparison::write(task, &Vec::from_iter(errors.into_iter().map(compare)))
    }
}
