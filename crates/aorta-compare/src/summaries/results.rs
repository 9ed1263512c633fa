//! What the evaluations found, by method and seed.

use std::collections::BTreeMap;

use anyhow::Result;
use aorta_learn::Recipe;
use records::{Record, cells};
use stage::{Artifacts, Task};

use crate::evaluate::{CaseError, LAPLACE, Settings, ZoneError};

/// In the order of their names, after `best`.
pub struct Results(pub Vec<Method>);

#[derive(Default)]
pub struct Method {
    pub name: String,
    pub group: String,
    pub like: String,
    /// Those of its first seed, and the number of its weights. Laplace's law has none.
    pub settings: Option<(Recipe, usize)>,
    /// For each seed, each case at each pressure.
    errors: Vec<Vec<Found>>,
    /// Of all seeds.
    zones: Vec<ZoneError>,
}

struct Found {
    error: CaseError,
    split: String,
    /// NaN if the cases have no such column.
    diameter_mm: f64,
}

/// For each seed, the same cases in the same order.
pub struct Sample<'a>(pub Vec<Vec<&'a CaseError>>);

pub type Figure = fn(&CaseError) -> f64;
pub const MAE: Figure = |error| error.mae_kpa;
pub const RELATIVE: Figure = |error| error.relative_mae_pct;
pub const PEAK: Figure = |error| error.peak_error_pct;

impl Results {
    pub fn read(task: &dyn Task, with_variants: bool) -> Result<Self> {
        let mut methods: BTreeMap<(bool, String), Method> = BTreeMap::new();
        let mut add = |[name, group, like]: [String; 3], outputs: &dyn Artifacts, laplace: bool| {
            let new = || Method { name: name.clone(), group, like, ..Method::default() };
            methods.entry((name != "best", name.clone())).or_insert_with(new).add_seed(outputs, laplace)
        };
        for (name, laplace) in [("best", false), ("laplace", true)] {
            add([name, "main", ""].map(str::to_owned), task.input("from")?, laplace)?;
        }
        if with_variants {
            let variants = task.gathered("against")?;
            let column = |name: &str| cells::<String>(variants.rows, name);
            let columns = [column("variant")?, column("group")?, column("like")?];
            for (row, outputs) in variants.successes() {
                add(columns.each_ref().map(|column| column[row].clone()), outputs, false)?;
            }
        }
        Ok(Self(methods.into_values().collect()))
    }

    pub fn of_group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Method> {
        self.0.iter().filter(move |method| method.group == group)
    }

    pub fn find(&self, name: &str) -> Option<&Method> {
        self.0.iter().find(|method| method.name == name)
    }

    /// Each of a group's methods at each of its pressures, on the cases of a split.
    pub fn samples<'a>(
        &'a self,
        group: &'a str,
        split: &'a str,
    ) -> impl Iterator<Item = (&'a Method, f64, Sample<'a>)> {
        self.of_group(group).flat_map(move |method| {
            let mut pressures: Vec<f64> = method.errors[0].iter().map(|found| found.error.pressure_mmhg).collect();
            pressures.sort_by(f64::total_cmp);
            pressures.dedup();
            pressures.into_iter().filter_map(move |pressure| Some((method, pressure, method.sample(split, pressure)?)))
        })
    }
}

impl Method {
    /// None if it has no such case.
    pub fn sample(&self, split: &str, pressure: f64) -> Option<Sample<'_>> {
        self.sample_by_diameter(split, pressure, |_| true)
    }

    pub fn sample_by_diameter(&self, split: &str, pressure: f64, fits: impl Fn(f64) -> bool) -> Option<Sample<'_>> {
        let wanted =
            |found: &&Found| found.split == split && found.error.pressure_mmhg == pressure && fits(found.diameter_mm);
        let seeds = self.errors.iter().map(|all| all.iter().filter(wanted).map(|found| &found.error).collect());
        Some(Sample(seeds.collect())).filter(|sample| sample.cases() > 0)
    }

    /// The absolute and the relative error on the test split, as means over the seeds.
    pub fn in_zone(&self, zone: &str, pressure: f64) -> Option<[f64; 2]> {
        let wanted = |row: &&ZoneError| row.split == "test" && row.pressure_mmhg == pressure && row.zone == zone;
        let (absolute, relative): (Vec<f64>, Vec<f64>) =
            self.zones.iter().filter(wanted).map(|row| (row.mae_kpa, row.relative_mae_pct)).unzip();
        (!absolute.is_empty()).then(|| [dense::mean(&absolute), dense::mean(&relative)])
    }

    /// From an `aorta-evaluate` task: its model's rows, or those of Laplace's law.
    fn add_seed(&mut self, outputs: &dyn Artifacts, laplace: bool) -> Result<()> {
        let (table, is_own) = (outputs.table(CaseError::SCHEMA.name)?, |method: &str| (method == LAPLACE) == laplace);
        let diameters = cells(&table, "diameter_mm").unwrap_or_else(|_| vec![f64::NAN; table.rows()]);
        let all = CaseError::from_table(&table)?.into_iter().zip(cells(&table, "split")?).zip(diameters);
        let all = all.map(|((error, split), diameter_mm)| Found { error, split, diameter_mm });
        self.errors.push(all.filter(|found| is_own(&found.error.method)).collect());
        self.zones.extend(ZoneError::read(outputs)?.into_iter().filter(|row| is_own(&row.method)));
        if !laplace && self.settings.is_none() {
            let Settings { settings, weights } = Settings::read(outputs)?.remove(0);
            self.settings = Some((serde_json::from_str(&settings)?, weights));
        }
        Ok(())
    }
}

impl Sample<'_> {
    pub fn cases(&self) -> usize {
        self.0[0].len()
    }

    /// For each seed, the mean over cases.
    pub fn by_seed(&self, figure: Figure) -> Vec<f64> {
        self.0.iter().map(|rows| rows.iter().map(|row| figure(row)).sum::<f64>() / rows.len() as f64).collect()
    }

    /// For each case, the mean over seeds.
    pub fn by_case(&self, figure: Figure) -> Vec<f64> {
        let mean = |case: usize| self.0.iter().map(|rows| figure(rows[case])).sum::<f64>() / self.0.len() as f64;
        (0..self.cases()).map(mean).collect()
    }

    /// The absolute, the relative and the peak error.
    pub fn means(&self) -> [f64; 3] {
        [MAE, RELATIVE, PEAK].map(|figure| dense::mean(&self.by_seed(figure)))
    }

    /// For each seed.
    pub fn r2(&self) -> Vec<f64> {
        let moments: [Figure; 3] = [|e| e.mean_squared_error, |e| e.reference_mean, |e| e.reference_mean_square];
        let [missed, mean, square] = moments.map(|moment| self.by_seed(moment));
        (0..self.0.len()).map(|seed| crate::evaluate::r2([missed[seed], mean[seed], square[seed]])).collect()
    }
}
