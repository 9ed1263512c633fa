//! The loss has several minima. So a coarse, smooth problem is solved from a few starts, and the best is refined.

use anyhow::{Result, ensure};
use matrices::Matrix;
use voice::{Motion, Progress, simulate};

use crate::forward::aligned;
use crate::marquardt::minimise;
use crate::{Problem, Unknown};

const COARSE_HARMONICS: usize = 2;
/// From rest, the equations come in by these weights, so that the profiles first draw the folds into motion.
const EARLY_WEIGHTS: [f64; 2] = [0.01, 0.1];
/// Where the stiffness is unknown, starts also scale it and the pressure by these. The last two are calmer than what was
/// assumed, since too much pressure for the stiffness leads to another kind of vibration.
const SCALES: [[f64; 2]; 6] = [[0.4; 2], [0.63; 2], [1.6; 2], [2.5; 2], [1.6, 1.0], [2.5, 1.0]];

struct Attempt {
    series: Matrix,
    changes: Vec<f64>,
    loss: f64,
    curve: Vec<Progress>,
}

pub struct Search<'a> {
    pub problem: Problem<'a>,
    /// At most, in each descent.
    pub steps: usize,
    pub cancelled: &'a dyn Fn() -> bool,
}

impl Search<'_> {
    /// The curve is that of the start that won.
    pub fn run(&self) -> Result<(Motion, Vec<Progress>)> {
        let Problem { larynx, profiles, assumed, unknowns, harmonics, weight } = self.problem;
        let (rest, mut attempts) = (Matrix::zeros(larynx.modes(), 1), vec![]);
        let coarse = |weight: f64| Problem { harmonics: harmonics.min(COARSE_HARMONICS), weight, ..self.problem };
        let is_scaled = unknowns.iter().any(|unknown| matches!(unknown, Unknown::Stiffness { .. }));
        for scale in [[1.0; 2]].into_iter().chain(SCALES.into_iter().filter(|_| is_scaled)) {
            let mut attempt = self.start(rest.clone(), scale);
            if is_scaled {
                // At rest the equations are best met by no pressure and no stiffness, so at first both are held.
                let held = self.problem.setting(&attempt.changes);
                let changes = std::mem::take(&mut attempt.changes);
                self.descend(
                    &Problem { assumed: &held, unknowns: &[], ..coarse(EARLY_WEIGHTS[0].min(weight)) },
                    &mut attempt,
                )?;
                attempt.changes = changes;
            }
            for early in EARLY_WEIGHTS.into_iter().skip(usize::from(is_scaled)).filter(|&early| early < weight) {
                self.descend(&coarse(early), &mut attempt)?;
            }
            attempts.push(attempt);
        }
        if let Some(simulation) = (weight > 0.0).then(|| simulate(larynx, assumed, 100.0).ok()).flatten() {
            // Stiffness and pressure in one ratio give nearly the same cycle, at the root of that times the frequency.
            let scale = (profiles.frequency_hz / simulation.motion.frequency_hz).powi(2);
            attempts.push(self.start(aligned(&simulation.motion, larynx, profiles).series, [scale; 2]));
        }
        attempts.iter_mut().try_for_each(|attempt| self.descend(&coarse(weight), attempt))?;
        attempts.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        let mut best = attempts.swap_remove(0);
        self.descend(&self.problem, &mut best)?;
        Ok((self.problem.motion(&self.problem.point(best.series.as_ref(), &best.changes)), best.curve))
    }

    fn start(&self, series: Matrix, [stiffness, pressure]: [f64; 2]) -> Attempt {
        let change = |unknown: &Unknown| match unknown {
            Unknown::Stiffness { .. } => stiffness.ln(),
            Unknown::Pressure => pressure.ln(),
            Unknown::Shift { .. } => 0.0,
        };
        Attempt {
            series,
            changes: self.problem.unknowns.iter().map(change).collect(),
            loss: f64::INFINITY,
            curve: vec![],
        }
    }

    fn descend(&self, problem: &Problem, Attempt { series, changes, loss, curve }: &mut Attempt) -> Result<()> {
        series.resize_with(series.nrows(), 2 * problem.harmonics + 1, |_, _| 0.0);
        let mut point = problem.point(series.as_ref(), changes);
        *loss = minimise(problem, &mut point, self.steps, |point| {
            let [data_loss, equation_loss] = problem.losses(point);
            curve.push(Progress { step: curve.len() + 1, data_loss, equation_loss });
            !(self.cancelled)()
        });
        ensure!(!(self.cancelled)(), "the fit was stopped");
        tracing::info!("{} harmonics, weight {}: loss {loss:.3e}", problem.harmonics, problem.weight);
        (*series, *changes) = (problem.motion(&point).series, point.split_off(point.len() - changes.len()));
        Ok(())
    }
}
