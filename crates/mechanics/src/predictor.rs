//! A first guess for the next time, extrapolated from the last few solutions.

use std::collections::VecDeque;

use crate::Model;

#[derive(Default)]
pub struct Predictor {
    /// Time and displacement, newest first.
    history: VecDeque<(f64, Vec<f64>)>,
}

impl Predictor {
    pub fn push(&mut self, time: f64, displacement: &[f64]) {
        self.history.push_front((time, displacement.to_vec()));
        self.history.truncate(crate::newton::knob("ORD", 4.0) as usize);
    }

    /// Guesses from the highest order that the loads allow down to a straight line.
    pub fn guesses<'a>(&'a self, model: &Model, time: f64) -> impl Iterator<Item = Vec<f64>> + 'a {
        (2..=self.smooth_run(model, time)).rev().map(move |points| {
            let known = self.history.range(..points);
            let mut guess = vec![0.0; self.history[0].1.len()];
            for (t, displacement) in known.clone() {
                let others = known.clone().filter(|(other, _)| other != t);
                let weight: f64 = others.map(|(other, _)| (time - other) / (t - other)).product();
                for (guess, u) in guess.iter_mut().zip(displacement) {
                    *guess += weight * u;
                }
            }
            guess
        })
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
