//! The range of what a model was trained on.

use anyhow::Result;
use tables::{IntoArray, Schema, Table, Type};

use crate::Case;
use crate::features::{Aorta, HARMONICS, SIZES};

/// A value may lie outside its range by this share of the range.
const MARGIN: f64 = 0.05;
/// And a scaled harmonic by this much, since many are nearly the same in every training case.
const HARMONIC_MARGIN: f64 = 0.02;

pub const SCHEMA: Schema = Schema {
    name: "ranges",
    about: "The least and greatest value of each trait in training. `shape` has a row for each harmonic up to degree 4",
    columns: &[Type::Text.column("trait", ""), Type::Float64.column("low", ""), Type::Float64.column("high", "")],
};

pub struct Ranges(Vec<(String, [f64; 2])>);

impl Ranges {
    pub fn of(cases: &[Case]) -> Self {
        let mut all = cases
            .iter()
            .flat_map(|case| case.loadings.iter().map(|loading| traits(&case.aorta, loading.pressure_mmhg)));
        let mut ranges: Vec<_> =
            all.next().into_iter().flatten().map(|(name, value)| (name.to_owned(), [value; 2])).collect();
        for traits in all {
            ranges
                .iter_mut()
                .zip(traits)
                .for_each(|((_, [low, high]), (_, value))| (*low, *high) = (low.min(value), high.max(value)));
        }
        Self(ranges)
    }

    /// The traits in which a case lies outside them.
    pub fn outside(&self, aorta: &Aorta, pressure_mmhg: f64) -> Vec<&'static str> {
        let beyond = |((_, [low, high]), (name, value)): &(&(String, [f64; 2]), (&str, f64))| {
            let margin = MARGIN * (high - low) + if *name == "shape" { HARMONIC_MARGIN } else { 1e-6 * high.abs() };
            !(low - margin..=high + margin).contains(value)
        };
        let mut names: Vec<_> =
            self.0.iter().zip(traits(aorta, pressure_mmhg)).filter(beyond).map(|(_, (name, _))| name).collect();
        names.dedup();
        names
    }

    pub fn table(&self) -> Result<Table> {
        let end = |end: usize| self.0.iter().map(|(_, range)| range[end]).collect::<Vec<_>>().into_array();
        Ok(Table::of(
            &SCHEMA,
            [self.0.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().into_array(), end(0), end(1)],
        )?)
    }

    pub fn from_table(table: &Table) -> Result<Self> {
        Ok(Self(
            table.column("trait")?.cells().map(|name| name.to_string()).zip(table.vectors(["low", "high"])?).collect(),
        ))
    }
}

fn traits(aorta: &Aorta, pressure_mmhg: f64) -> Vec<(&'static str, f64)> {
    let (tissue, law) = (&aorta.tissue, &aorta.tissue.law);
    let named = [
        ("pressure_mmhg", pressure_mmhg),
        ("radius_mm", aorta.radius_mm),
        ("length_mm", aorta.length_mm),
        ("thickness_mm", aorta.wall.thickness_mm),
        ("mu_kpa", law.mu),
        ("k1_kpa", law.k1),
        ("k2", law.k2),
        ("kappa", law.kappa),
        ("bulk_kpa", law.bulk),
        ("fibre_angle_deg", tissue.fibre_angle_deg),
        ("reference_mmhg", tissue.reference_mmhg),
        ("bend", aorta.shape[2].into()),
        ("bend", aorta.shape[3].into()),
    ];
    named
        .into_iter()
        .chain(aorta.shape[SIZES..][..HARMONICS].iter().map(|&harmonic| ("shape", harmonic.into())))
        .collect()
}
