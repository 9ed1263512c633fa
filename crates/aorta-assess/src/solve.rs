//! A meshed wall under pressure, by the embedded solver.

use std::f64::consts::TAU;

use anyhow::Result;
use aorta::{Place, Standard, Tissue, grid};
use aorta_sim::{WallMesh, inflation};
use glam::Vec3;
use mechanics::{SolveError, Solver};
use stage::{Diverged, Task};

/// `pressures_mmhg` rise. With `guess`, the solver goes straight to the first of them from that field.
pub fn solve(
    task: &dyn Task,
    meshed: &WallMesh,
    tissue: Tissue,
    pressures_mmhg: &[f64],
    tolerance: f64,
    mut guess: Option<Vec<grid::Values>>,
) -> Result<Standard> {
    let (wall, case, cancelled) =
        (&meshed.wall, inflation(meshed, &tissue, pressures_mmhg, false), || task.cancelled());
    let mut solver = Solver::new(&case.deck.model, tolerance, &cancelled)?;
    let (mut displacements, mut stresses) = (vec![], vec![]);
    for (&time, pressure) in case.deck.times.iter().zip(&case.pressures_mmhg) {
        let Some(pressure) = pressure else { continue };
        let state = match guess.take() {
            None => solver.advance(time),
            Some(field) => {
                let moved =
                    |&place: &Place| wall.frame(place) * Vec3::from_slice(&grid::interpolate(&field, place)).as_dvec3();
                solver.advance_from(time, &meshed.places.iter().map(|place| moved(place).into()).collect::<Vec<_>>())
            }
        };
        let state = state.map_err(|error| match error {
            SolveError::Diverged { cause, .. } => {
                Diverged(format!("the wall finds no equilibrium at {pressure} mmHg: {cause}")).into()
            }
            other => anyhow::Error::from(other),
        })?;
        displacements.push(state.displacement);
        stresses.push(state.stress);
    }
    let cell_mm = (TAU * wall.mean_radius() * wall.length() / (meshed.lumen().len() as f64 / 2.0)).sqrt();
    let case = (wall.clone(), tissue, pressures_mmhg.to_vec());
    Standard::recover(case, (meshed.places.clone(), &displacements), (meshed.centres(), &stresses), cell_mm)
}
