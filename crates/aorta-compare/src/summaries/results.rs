//! What the evaluations found, by method and seed.

use std::collections::BTreeMap;

use anyhow::Result;
use aorta_learn::Recipe;
use stage::{Artifacts, Row, Task};

use crate::evaluate::{ERRORS, LAPLACE, SETTINGS, ZONES};

/// In the order of their names, after `best`.
pub struct Results(pub Vec<Method>);

#[derive(Default)]
pub struct Method {
    pub name: String,
    pub group: String,
    pub like: String,
    /// Those of its first seed, and the number of its weights. Laplace's law has none.
    pub settings: Option<(Recipe, usize)>,
    /// For each seed, a row for each case and pressure.
    pub errors: Vec<Vec<Row>>,
    /// For each seed, a row for each split, pressure and zone.
    pub zones: Vec<Vec<Row>>,
}

/// Some rows of each seed's, for the same cases in the same order.
pub struct Sample<'a>(pub Vec<Vec<&'a Row>>);

impl Results {
    pub fn read(task: &dyn Task, with_variants: bool) -> Result<Self> {
        let mut methods: BTreeMap<(bool, String), Method> = BTreeMap::new();
        let mut add = |[name, group, like]: [String; 3], outputs: &dyn Artifacts, laplace: bool| -> Result<()> {
            let new = || Method { name: name.clone(), group, like, ..Method::default() };
            let method = methods.entry((name != "best", name.clone())).or_insert_with(new);
            for (rows, name) in [(&mut method.errors, ERRORS.name), (&mut method.zones, ZONES.name)] {
                let table = outputs.table(name)?;
                let all = (0..table.rows()).map(|row| Row::of(&table, row));
                rows.push(all.filter(|row| (text(row, "method") == LAPLACE) == laplace).collect());
            }
            if !laplace && method.settings.is_none() {
                let row = Row::of(&outputs.table(SETTINGS.name)?, 0);
                method.settings =
                    Some((serde_json::from_str(&text(&row, "settings"))?, row.number("weights")? as usize));
            }
            Ok(())
        };
        for (name, laplace) in [("best", false), ("laplace", true)] {
            add([name, "main", ""].map(str::to_owned), task.input("from")?, laplace)?;
        }
        if with_variants {
            let variants = task.gathered("against")?;
            variants.rows.column("variant")?;
            for (row, outputs) in variants.successes() {
                add(["variant", "group", "like"].map(|name| text(&Row::of(variants.rows, row), name)), outputs, false)?;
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
            let mut pressures: Vec<f64> = method.errors[0].iter().map(|row| number(row, "pressure_mmhg")).collect();
            pressures.sort_by(f64::total_cmp);
            pressures.dedup();
            pressures.into_iter().filter_map(move |pressure| Some((method, pressure, method.sample(split, pressure)?)))
        })
    }
}

impl Method {
    /// None if it has no such case.
    pub fn sample(&self, split: &str, pressure: f64) -> Option<Sample<'_>> {
        Sample::of(&self.errors, split, pressure, |_| true)
    }
}

impl<'a> Sample<'a> {
    pub fn of(seeds: &'a [Vec<Row>], split: &str, pressure: f64, also: impl Fn(&Row) -> bool) -> Option<Self> {
        let wanted = |row: &&Row| text(row, "split") == split && number(row, "pressure_mmhg") == pressure && also(row);
        Some(Self(seeds.iter().map(|rows| rows.iter().filter(wanted).collect()).collect()))
            .filter(|sample| sample.cases() > 0)
    }

    pub fn cases(&self) -> usize {
        self.0[0].len()
    }

    /// For each seed, the mean over cases.
    pub fn by_seed(&self, column: &str) -> Vec<f64> {
        self.0.iter().map(|rows| rows.iter().map(|row| number(row, column)).sum::<f64>() / rows.len() as f64).collect()
    }

    /// For each case, the mean over seeds.
    pub fn by_case(&self, column: &str) -> Vec<f64> {
        let mean =
            |case: usize| self.0.iter().map(|rows| number(rows[case], column)).sum::<f64>() / self.0.len() as f64;
        (0..self.cases()).map(mean).collect()
    }

    pub fn mean(&self, column: &str) -> f64 {
        dense::mean(&self.by_seed(column))
    }

    /// For each seed.
    pub fn r2(&self) -> Vec<f64> {
        let [missed, mean, square] = crate::evaluate::MOMENTS.map(|column| self.by_seed(column));
        (0..self.0.len()).map(|seed| crate::evaluate::r2([missed[seed], mean[seed], square[seed]])).collect()
    }
}

/// NaN if it is empty or missing, which shows as an empty cell in whatever is made from it.
pub fn number(row: &Row, column: &str) -> f64 {
    row.number(column).unwrap_or(f64::NAN)
}

pub fn text(row: &Row, column: &str) -> String {
    row.0.iter().find(|(name, _)| name == column).map(|(_, cell)| cell.to_string()).unwrap_or_default()
}
