//! FEBio's recorded output, and comparisons of results.

use std::io::Read;

use tables::Table;

use crate::project::{Project, not_run, repository};

pub const U: [&str; 3] = mesh::DISPLACEMENT;
pub const S: [&str; 6] = mesh::STRESS;

/// For each time, each id with its values.
pub type Series<const N: usize> = Vec<(f64, Vec<(i64, [f64; N])>)>;

/// A gzipped file of `tests/data/febio`.
pub fn recorded(name: &str) -> Vec<u8> {
    let mut bytes = vec![];
    flate2::read::GzDecoder::new(
        std::fs::File::open(repository().join(format!("tests/data/febio/{name}.gz"))).unwrap(),
    )
    .read_to_end(&mut bytes)
    .unwrap();
    bytes
}

/// One of FEBio's data logs. Values past the first `N` of a line are dropped.
pub fn logged<const N: usize>(log: &[u8]) -> Series<N> {
    let mut series: Series<N> = vec![];
    for line in String::from_utf8_lossy(log).lines() {
        if let Some(time) = line.strip_prefix("*Time  = ") {
            series.push((time.parse().unwrap(), vec![]));
        } else if !line.starts_with('*') {
            let numbers: Vec<f64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
            series.last_mut().unwrap().1.push((numbers[0] as i64, std::array::from_fn(|index| numbers[1 + index])));
        }
    }
    series
}

/// A table whose first two columns are a time and an id.
pub fn series<const N: usize>(table: &Table, columns: [&str; N]) -> Series<N> {
    let (times, ids, values) = (
        table.columns()[0].numbers().unwrap(),
        table.columns()[1].integers().unwrap(),
        table.vectors(columns).unwrap(),
    );
    let rows: Vec<usize> = (0..table.rows()).collect();
    rows.chunk_by(|&a, &b| times[a] == times[b])
        .map(|rows| (times[rows[0]], rows.iter().map(|&row| (ids[row], values[row])).collect()))
        .collect()
}

/// A table that a run exported.
pub fn exported(project: &Project, path: &str) -> Table {
    Table::from_parquet(std::fs::read(project.path(&format!("out/{path}.parquet"))).unwrap().into()).unwrap()
}

/// The relative L2 error at the worst of the reference's times, all of which `found` must have.
pub fn worst_error<const N: usize>(found: &Series<N>, reference: &Series<N>) -> f64 {
    assert!(!reference.is_empty());
    let error = |(time, wanted): &(f64, Vec<(i64, [f64; N])>)| {
        let (_, found) =
            found.iter().find(|(other, _)| other == time).unwrap_or_else(|| panic!("time {time} is missing"));
        assert!(found.iter().map(|row| row.0).eq(wanted.iter().map(|row| row.0)), "the ids differ");
        let pairs = found.iter().zip(wanted).flat_map(|((_, a), (_, b))| a.iter().zip(b));
        let (missed, norm) = pairs.fold((0.0, 0.0), |(missed, norm), (a, b)| (missed + (a - b).powi(2), norm + b * b));
        if missed == 0.0 { 0.0 } else { f64::sqrt(missed / norm) }
    };
    reference.iter().map(error).max_by(f64::total_cmp).unwrap().abs()
}

/// Whether the real FEBio is installed. If not, it says so.
pub fn has_febio(needed_by: &str) -> bool {
    let found = std::process::Command::new(::febio::tool(None).program)
        .args(["-norun", "-noconfig"])
        .stdin(std::process::Stdio::null())
        .output()
        .is_ok();
    if !found {
        not_run(&format!("{needed_by} needs FEBio; put febio4 on PATH or set FEBIO"));
    }
    found
}
