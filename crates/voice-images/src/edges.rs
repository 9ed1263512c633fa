//! A table of the glottis's edges: `frame`, `position` along it, and `left` and `right` across it.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use tables::Table;

use crate::midline::{Outlines, Patch};

/// `window` counts from the first frame. A row whose edges are both empty or NaN is shut.
pub fn read(table: &Table, mm_per_pixel: f64, window: Range<usize>) -> Result<Outlines> {
    let pixels = |name: &str| -> Result<Vec<Option<f64>>> {
        let column = table.column(name)?;
        let scale = match column.unit.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("px" | "pixel" | "pixels") => 1.0,
            Some("mm") => 1.0 / mm_per_pixel,
            Some(unit) => bail!("`{name}` is in {unit}; it must be in pixels or mm"),
        };
        Ok(records::cells::<Option<f64>>(table, name)?
            .into_iter()
            .map(|cell| Some(cell? * scale).filter(|value| !value.is_nan()))
            .collect())
    };
    let (numbers, positions) = (records::cells::<usize>(table, "frame")?, pixels("position")?);
    let mut frames: BTreeMap<usize, Vec<[f64; 3]>> = BTreeMap::new();
    for (row, (left, right)) in pixels("left")?.into_iter().zip(pixels("right")?).enumerate() {
        let place = || format!("row {}", row + 1);
        ensure!(left.is_some() == right.is_some(), "{} has one edge alone", place());
        let slice =
            [positions[row].with_context(|| place() + " has no position")?, left.unwrap_or(0.0), right.unwrap_or(0.0)];
        ensure!(slice.iter().all(|value| value.is_finite()), "{} holds what is not a number", place());
        ensure!(
            slice[1] <= slice[2],
            "{} has `left` beyond `right`; both are places on one axis, as in an image",
            place()
        );
        frames.entry(numbers[row]).or_default().push(slice);
    }
    let lowest = frames.keys().next().copied().unwrap_or(0);
    let outline = |(number, mut slices): (usize, Vec<[f64; 3]>)| {
        slices.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let distinct = slices.len() > 1 && slices.windows(2).all(|pair| pair[0][0] < pair[1][0]);
        ensure!(distinct, "frame {number} must have two positions or more, each once");
        let patch = |(index, &[position, left, right]): (usize, &[f64; 3])| {
            let (before, after) = (index.saturating_sub(1), (index + 1).min(slices.len() - 1));
            let length = (slices[after][0] - slices[before][0]) / (after - before) as f64;
            Patch { at: [(left + right) / 2.0, position], length, width: right - left }
        };
        Ok((number - lowest, slices.iter().enumerate().map(patch).filter(|patch| patch.width > 0.0).collect()))
    };
    frames.into_iter().filter(|(number, _)| window.contains(&(number - lowest))).map(outline).collect()
}
