//! A first guess for the next time, extrapolated from the last few solutions.

use std::collections::VecDeque;

use crate::Model;
use crate::vectors::add_scaled;

const POINTS: usize = 4;

#[derive(Default)]
pub struct Predictor {
    /// Time and displacement, newest first.
    history: VecDeque<(f64, Vec<f64>)>,
}

impl Predictor {
    pub fn push(&mut self, time: f64, displacement: &[f64]) {
        self.history.push_front((time, displacement.to_vec()));
        self.history.truncate(POINTS);
    }

    /// A polynomial in time, and one in the logarithm of the load, which suits tissue that
    /// stiffens exponentially. Each goes through as many solutions as the loads allow.
    pub fn guesses(&self, model: &Model, time: f64) -> Vec<Vec<f64>> {
        let times: Vec<f64> =
            [time].into_iter().chain(self.history.iter().take(self.smooth_run(model, time)).map(|(t, _)| *t)).collect();
        if times.len() < 3 {
            return vec![];
        }
        let drivers: Vec<Vec<f64>> = times.iter().map(|&t| model.drivers(t)).collect();
        let load = drivers[0].iter().zip(&drivers[1]).position(|(now, before)| now != before);
        let logs = load.map(|load| {
            drivers
                .iter()
                .map(|all| (all[load] / drivers[0][load]).ln())
                .take_while(|log| log.is_finite())
                .collect::<Vec<_>>()
        });
        [Some(times), logs]
            .iter()
            .flatten()
            .filter(|places| places.len() >= 3)
            .map(|places| self.extrapolate(places[0], &places[1..]))
            .collect()
    }

    /// Lagrange's polynomial at `target`, through the newest solutions at `places`.
    fn extrapolate(&self, target: f64, places: &[f64]) -> Vec<f64> {
        let mut guess = vec![0.0; self.history[0].1.len()];
        for (place, (_, displacement)) in places.iter().zip(&self.history) {
            let others = places.iter().filter(|&other| other != place);
            add_scaled(&mut guess, displacement, others.map(|other| (target - other) / (place - other)).product());
        }
        guess
    }

    /// How many solutions lie on the straight line that the loads follow from the newest to `time`.
    fn smooth_run(&self, model: &Model, time: f64) -> usize {
        let Some(&(newest, _)) = self.history.front() else { return 0 };
        let (from, to) = (model.drivers(newest), model.drivers(time));
        let on_line = |&&(t, _): &&(f64, Vec<f64>)| {
            let share = (t - newest) / (time - newest);
            let drivers = model.drivers(t).into_iter().zip(&from).zip(&to);
            drivers.into_iter().all(|((value, a), b)| (a + share * (b - a) - value).abs() <= 1e-9 * (a.abs() + b.abs()))
        };
        self.history.iter().take_while(on_line).count()
    }
}
