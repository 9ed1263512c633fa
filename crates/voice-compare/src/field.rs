//! A motion at the nodes.

use anyhow::{Context, Result, ensure};
use dense::Cholesky;
use matrices::{Matrix, View, product};
use voice::{Fold, Motion, Scene, even_phases};

/// Of a cycle, for errors and for animation.
pub const FRAMES: usize = 40;

pub fn check_alike(found: &Scene, truth: &Scene) -> Result<()> {
    let nodes = |scene: &Scene| Vec::from_iter(scene.folds.iter().map(|fold| fold.nodes.len()));
    ensure!(nodes(found) == nodes(truth), "a motion and its truth must have as many folds, on the same meshes");
    Ok(())
}

/// For each side, x, y and z of each of its nodes, in a column for each frame.
pub fn at_nodes(folds: &[Fold], motion: &Motion) -> Vec<Matrix> {
    let (states, mut first) = (motion.at(&even_phases(FRAMES)), 0);
    let side = |(fold, side): (&Fold, &voice::Side)| {
        first += side.modes;
        product(fold.shapes.subcols(0, side.modes), states.subrows(first - side.modes, side.modes))
    };
    folds.iter().zip(&motion.setting.sides).map(side).collect()
}

/// The series that comes nearest to the truth at the nodes, in the modes that `like` has.
pub fn nearest(truth: &Scene, like: &Scene) -> Result<Motion> {
    let (mut rows, width) = (vec![], truth.motion.series.ncols());
    let (mut setting, mut first) = (truth.motion.setting.clone(), 0);
    for (side, modes) in like.larynx.sides.iter().map(ExactSizeIterator::len).enumerate() {
        let (shapes, all) = (like.folds[side].shapes.subcols(0, modes), setting.sides[side].modes);
        let field = product(truth.folds[side].shapes.subcols(0, all), truth.motion.series.subrows(first, all));
        let mut terms: Vec<f64> = matrices::entries(product(shapes.transpose(), field.as_ref()).as_ref()).collect();
        Cholesky::new(modes, &matrices::gram(shapes)).context("its modes are not independent")?.solve(&mut terms);
        rows.extend(matrices::entries(View::from_row_major_slice(&terms, width, modes)));
        (setting.sides[side].modes, first) = (modes, first + all);
    }
    let series = View::from_row_major_slice(&rows, rows.len() / width, width).to_owned();
    Ok(Motion { method: "truncation".into(), frequency_hz: truth.motion.frequency_hz, setting, series })
}

/// In each frame, the norm over all nodes of the difference, in percent of that of the truth.
pub fn errors_percent(found: &[Matrix], truth: &[Matrix]) -> Vec<f64> {
    let differences: Vec<Matrix> = found.iter().zip(truth).map(|(found, truth)| found - truth).collect();
    let square =
        |sides: &[Matrix], frame: usize| sides.iter().map(|side| side.col(frame).squared_norm_l2()).sum::<f64>();
    (0..FRAMES).map(|frame| 100.0 * (square(&differences, frame) / square(truth, frame)).sqrt()).collect()
}

/// The greatest size that a component has, at any node and in any frame.
pub fn peak(sides: &[Matrix], axis: usize) -> f64 {
    let values = sides.iter().flat_map(|side| matrices::entries(side.as_ref()).skip(axis).step_by(3));
    values.map(f64::abs).fold(0.0, f64::max)
}
