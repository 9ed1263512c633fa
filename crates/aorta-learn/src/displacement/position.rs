//! A place in the wall as the network sees it, with its derivatives.
//!
//! The wall is straightened to one tube for every case, about 1 long, with its thickness in proportion:
//! x = (cos θ / 4, sin θ / 4, along − ½, (through − ½) / 40). The inputs are 4x, and sin and cos of 2π B x.

use std::array::from_fn;
use std::f64::consts::TAU;

use aorta::Place;
use learning::PAIRS;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub const RAW: usize = 4;
const FREQUENCIES: usize = 32;

pub struct Position {
    /// The rows of 2π B.
    pub waves: Vec<[f64; RAW]>,
}

impl Position {
    /// The entries of B are normal, with the standard deviation `scale`.
    pub fn new(scale: f64, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(!seed);
        let count = if scale > 0.0 { FREQUENCIES } else { 0 };
        Self { waves: (0..count).map(|_| from_fn(|_| TAU * scale * sampling::normal(&mut random))).collect() }
    }

    pub fn count(&self) -> usize {
        RAW + 2 * self.waves.len()
    }

    /// Adds a row to each stream. `directions` are changes of (around, along, through).
    pub fn push(&self, place: Place, directions: &[[f64; 3]; 3], streams: &mut [Vec<f32>]) {
        let (sin, cos) = place.around.sin_cos();
        let x = |stream: usize| match stream {
            0 => [cos / 4.0, sin / 4.0, place.along - 0.5, (place.through - 0.5) / 40.0],
            1..4 => {
                let [around, along, through] = directions[stream - 1];
                [-sin * around / 4.0, cos * around / 4.0, along, through / 40.0]
            }
            _ => {
                let turn = directions[PAIRS[stream - 4].0][0] * directions[PAIRS[stream - 4].1][0] / 4.0;
                [-cos * turn, -sin * turn, 0.0, 0.0]
            }
        };
        let x: Vec<[f64; RAW]> = (0..streams.len()).map(x).collect();
        streams.iter_mut().zip(&x).for_each(|(row, x)| row.extend(x.map(|x| 4.0 * x as f32)));
        for wave in &self.waves {
            let mut phases = [0.0; 10];
            phases.iter_mut().zip(&x).for_each(|(phase, x)| *phase = dense::dot(wave, x) as f32);
            let (sin, cos) = phases[0].sin_cos();
            streams[0].extend([sin, cos]);
            for (stream, row) in streams.iter_mut().enumerate().skip(1) {
                let bend =
                    stream.checked_sub(4).map_or(0.0, |pair| phases[1 + PAIRS[pair].0] * phases[1 + PAIRS[pair].1]);
                row.extend([cos * phases[stream] - sin * bend, -sin * phases[stream] - cos * bend]);
            }
        }
    }
}
