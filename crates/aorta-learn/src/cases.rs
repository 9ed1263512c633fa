//! Solved cases, ready for a network.

use anyhow::{Context, Result};
use aorta::Standard;
use stage::{Artifacts, Gathered};

use crate::features::{Features, Loading};

pub struct Case {
    pub label: String,
    pub standard: Standard,
    pub features: Features,
    /// For each of its pressures.
    pub loadings: Vec<Loading>,
}

impl Case {
    pub fn read(label: &str, outputs: &dyn Artifacts) -> Result<Self> {
        let standard = Standard::read(outputs).with_context(|| format!("case {label}"))?;
        let features = Features::new(&standard.wall, &Standard::read_harmonics(outputs)?);
        let loadings =
            standard.pressures_mmhg.iter().map(|&pressure| features.loading(&standard.tissue, pressure)).collect();
        Ok(Self { label: label.to_owned(), standard, features, loadings })
    }
}

/// The cases whose `split` is this one, or all of them. Each is read when it is asked for.
pub fn of_split<'a>(gathered: &'a Gathered, split: Option<&'a str>) -> Result<impl Iterator<Item = Result<Case>> + 'a> {
    let splits = split.map(|_| gathered.rows.column("split")).transpose()?;
    let chosen = gathered
        .successes()
        .filter(move |(row, _)| splits.is_none_or(|splits| Some(&*splits.cell(*row).to_string()) == split));
    Ok(chosen.map(|(row, outputs)| Case::read(gathered.cases[row].label, outputs)))
}
