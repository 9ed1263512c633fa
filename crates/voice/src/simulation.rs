//! The modal equations in time, from rest, by central differences.

use matrices::{Matrix, View, column, entries};

use crate::{Larynx, Motion, Setting, even_phases};

const LONGEST_STEP_MS: f64 = 0.02;
/// How much of the end is searched for the last two cycles.
const TAIL_MS: f64 = 100.0;
const HARMONICS: usize = 32;

pub struct Simulation {
    /// The last whole cycle.
    pub motion: Motion,
    /// How far the cycle before it differs, relative to the size of the vibration.
    pub drift: f64,
    /// The root mean square of the vibration, over the mass and the cycle.
    pub amplitude_mm: f64,
    /// Times and flows, about every 0.1 ms.
    pub flow: Vec<[f64; 2]>,
}

/// The error says why it did not end with two cycles.
pub fn simulate(larynx: &Larynx, setting: &Setting, duration_ms: f64) -> Result<Simulation, &'static str> {
    let (oscillators, modes) = (larynx.oscillators(setting), larynx.modes());
    let fastest = oscillators.iter().map(|[stiffness, _]| stiffness.sqrt()).fold(0.0, f64::max);
    let dt = LONGEST_STEP_MS / (LONGEST_STEP_MS * fastest / 0.8).ceil();
    let (mut before, mut now, mut tail, mut flow) = (vec![0.0; modes], vec![0.0; modes], vec![], vec![]);
    for step in 0..(duration_ms / dt).round() as usize {
        let (time, forces) = (step as f64 * dt, larynx.forces(setting, column(&now)));
        if step % (0.1 / dt).round() as usize == 0 {
            let areas = larynx.areas_mm2(larynx.half_gaps(setting, column(&now)).col_as_slice(0));
            flow.push([time, larynx.flow_ml_per_s(setting, &areas)]);
        }
        for (((before, b), [k, c]), f) in before.iter_mut().zip(&now).zip(&oscillators).zip(forces.col_as_slice(0)) {
            *before = (dt * dt * (f - k * b) + 2.0 * b - (1.0 - c * dt / 2.0) * *before) / (1.0 + c * dt / 2.0);
        }
        std::mem::swap(&mut before, &mut now);
        if !now.iter().all(|b| b.abs() < 1e6) {
            return Err("the motion grew without bound; lower the pressure or the contact stiffness");
        }
        if time >= (duration_ms - TAIL_MS).max(duration_ms / 2.0) {
            tail.extend(&now);
        }
    }

    let tail = View::from_column_major_slice(&tail, modes, tail.len() / modes);
    let [.., first, start, end] = crossings(larynx, tail)[..] else { return Err("the folds do not oscillate") };
    let cycle = |from: f64| {
        let places: Vec<f64> = even_phases(8 * HARMONICS).iter().map(|phase| from + phase * (end - start)).collect();
        let sample = |mode: usize, at: usize| {
            let (step, part) = (places[at] as usize, places[at].fract());
            (1.0 - part) * tail[(mode, step)] + part * tail[(mode, step + 1)]
        };
        Motion::series_of(Matrix::from_fn(modes, places.len(), sample).as_ref(), HARMONICS)
    };
    let series = cycle(start);
    let size = series.subcols(1, 2 * HARMONICS).norm_l2();
    let (drift, frequency_hz) = ((&series - cycle(first)).norm_l2() / size, 1000.0 / ((end - start) * dt));
    let motion = Motion { method: "forward".into(), frequency_hz, setting: setting.clone(), series };
    Ok(Simulation { motion, drift, amplitude_mm: size / larynx.mass_mg.sqrt(), flow })
}

/// The steps, with their fractions, at which the mode that moves most passes its mean on the way out.
fn crossings(larynx: &Larynx, states: View) -> Vec<f64> {
    let centred = |mode: usize| {
        let values: Vec<f64> = entries(states.subrows(mode, 1)).collect();
        // A mode's own sign is an accident of rounding.
        let (mean, sign) = (dense::mean(&values), larynx.lateral.row(mode).sum().signum());
        Vec::from_iter(values.iter().map(|value| sign * (value - mean)))
    };
    let signals = (0..states.nrows()).map(centred);
    let signal = signals.max_by(|a, b| dense::dot(a, a).total_cmp(&dense::dot(b, b))).unwrap_or_default();
    let rising = signal.windows(2).enumerate().filter(|(_, pair)| pair[0] < 0.0 && pair[1] > 0.0);
    rising.map(|(step, pair)| step as f64 + pair[0] / (pair[0] - pair[1])).collect()
}
