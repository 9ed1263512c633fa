//! Tables about the solves themselves.

use anyhow::{Result, ensure};
use records::{Table, cells, record};

use crate::first_guess::Effort;

record! {
    pub struct Data in "data" about "The solved cases of each split, with means over them at one pressure" {
        split: String,
        cases: usize,
        fields: usize,
        smallest_mm: f64 => "mm",
        largest_mm: f64 => "mm",
        diameter_mm: f64 => "mm",
        thickness_mm: f64 => "mm",
        pressure_mmhg: f64 => "mmHg",
        mean_von_mises_kpa: f64 => "kPa",
        peak_von_mises_kpa: f64 => "kPa",
        mean_displacement_mm: f64 => "mm",
    }
}

record! {
    pub struct Start in "first_guess" about "The embedded solver's mean work for one pressure, and the most that a case's mean stress differs from that solved from rest" {
        start: String,
        cases: usize,
        factorisations: f64,
        iterations: f64,
        residuals: f64,
        difference_percent: f64 => "%",
    }
}

pub fn data(summaries: &Table, pressure_mmhg: f64) -> Result<Vec<Data>> {
    let (splits, pressures) = (cells::<String>(summaries, "split")?, cells::<f64>(summaries, "pressure_mmhg")?);
    let mut names = splits.clone();
    names.sort_by_key(|name| {
        (["train", "validation", "test"].iter().position(|known| known == name).unwrap_or(3), name.clone())
    });
    names.dedup();
    let describe = |split: String| {
        let fields: Vec<usize> = (0..splits.len()).filter(|&row| splits[row] == split).collect();
        let cases = summaries.take(fields.iter().copied().filter(|&row| pressures[row] == pressure_mmhg))?;
        let mean = |column: &str| anyhow::Ok(dense::mean(&cells(&cases, column)?));
        let diameters: Vec<f64> = cells(&cases, "diameter_mm")?;
        Ok(Data {
            split,
            cases: cases.rows(),
            fields: fields.len(),
            smallest_mm: dense::quantile(&diameters, 0.0),
            largest_mm: dense::quantile(&diameters, 1.0),
            diameter_mm: dense::mean(&diameters),
            thickness_mm: mean("thickness_mm")?,
            pressure_mmhg,
            mean_von_mises_kpa: mean("mean_von_mises_kpa")?,
            peak_von_mises_kpa: mean("peak_von_mises_kpa")?,
            mean_displacement_mm: mean("mean_displacement_mm")?,
        })
    };
    names.into_iter().map(describe).collect()
}

pub fn first_guess(cold: &[Effort], warm: &[Effort]) -> Result<Vec<Start>> {
    let same = cold.iter().map(|effort| &effort.case).eq(warm.iter().map(|effort| &effort.case));
    ensure!(same, "the two stages solved different cases");
    let describe = |(start, efforts): (&str, &[Effort])| {
        let mean = |count: fn(&Effort) -> usize| efforts.iter().map(count).sum::<usize>() as f64 / efforts.len() as f64;
        let ratios = efforts.iter().zip(cold).map(|(own, cold)| own.mean_von_mises_kpa / cold.mean_von_mises_kpa);
        Start {
            start: start.into(),
            cases: efforts.len(),
            factorisations: mean(|effort| effort.factorisations),
            iterations: mean(|effort| effort.iterations),
            residuals: mean(|effort| effort.residuals),
            difference_percent: ratios.map(|ratio| 100.0 * (ratio - 1.0).abs()).fold(0.0, f64::max),
        }
    };
    Ok([("rest", cold), ("prediction", warm)].map(describe).into())
}
