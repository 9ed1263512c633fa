//! The cases that a file, a folder or a table stands for.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aorta_assess::Patient;
use stage::Row;
use tables::{Column, Table};

pub struct Cases {
    /// Each `file` is a path from the current folder.
    pub patients: Vec<Patient>,
    /// Its name, unless it is a single scan.
    pub cohort: Option<String>,
}

impl Cases {
    pub fn read(path: &Path, name: Option<String>, known: Row) -> Result<Self> {
        let text = path.to_str().context("the file's name is not UTF-8")?;
        let own = fs::canonicalize(path).with_context(|| text.to_owned())?;
        let own = path.file_name().or(own.file_name()).unwrap_or_default().to_string_lossy();
        let of = |cases: Vec<String>, files: Vec<String>| {
            Patient::of(&Table::new(vec![Column::new("case", cases), Column::new("file", files)])?, &known)
        };
        if path.is_dir() {
            let (cases, files) = scans(path)?.into_iter().unzip();
            return Ok(Self {
                patients: of(cases, files).with_context(|| text.to_owned())?,
                cohort: name.or(Some(own.into())),
            });
        }
        let Some(stem) = tables::table_name(&own) else {
            return Ok(Self { patients: of(vec![name.unwrap_or_default()], vec![text.into()])?, cohort: None });
        };
        let mut patients = Patient::list(text, fs::read(path).with_context(|| text.to_owned())?.into(), &known)?;
        for patient in &mut patients {
            patient.file = path.with_file_name(&patient.file).to_string_lossy().into_owned();
        }
        Ok(Self { patients, cohort: name.or(Some(stem.into())) })
    }
}

/// The name and path of each surface and mask below a folder.
fn scans(folder: &Path) -> Result<Vec<(String, String)>> {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut scans = vec![];
    for entry in
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder)?.to_string_lossy();
        if entry.file_type().is_file() && surfaces::ending(&name).is_some() {
            scans.push((Patient::name_of(&name), entry.path().to_string_lossy().into_owned()));
        }
    }
    ensure!(!scans.is_empty(), "no file in {} ends in any of {}", folder.display(), surfaces::ENDINGS.join(", "));
    Ok(scans)
}
