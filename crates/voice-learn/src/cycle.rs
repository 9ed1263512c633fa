//! The network's input: one cycle of profiles, at even phases.

use anyhow::{Result, ensure};
use voice::{Frame, Profiles, STATIONS};

pub const PHASES: usize = 20;
/// A mean opening below this is taken as shut.
const LEAST_WIDTH_PX: f64 = 0.25;

/// The mean of the recording's cycles, each interpolated between its frames.
pub fn one_cycle(profiles: &Profiles) -> Result<Profiles> {
    ensure!(profiles.frames.len() > 1, "the profiles hold no cycle");
    let mut timed: Vec<(f64, &Frame)> = profiles.phases().into_iter().zip(&profiles.frames).collect();
    // A recording of just one cycle is closed by its first frame.
    if timed[timed.len() - 1].0 < timed[0].0 + 1.0 {
        timed.push((timed[0].0 + 1.0, timed[0].1));
    }
    let (mut sums, mut counts) = ([[[0.0; 2]; STATIONS]; PHASES], [0.0; PHASES]);
    for pair in timed.windows(2) {
        let [from, to] = [pair[0].0, pair[1].0].map(|phase| phase * PHASES as f64);
        for step in from.ceil() as usize..to.ceil() as usize {
            let (part, sum) = ((step as f64 - from) / (to - from), sums[step % PHASES].as_flattened_mut());
            matrices::add_scaled(sum, 1.0 - part, pair[0].1.edges_mm.as_flattened());
            matrices::add_scaled(sum, part, pair[1].1.edges_mm.as_flattened());
            counts[step % PHASES] += 1.0;
        }
    }
    let frame = |step: usize| Frame {
        time_ms: 1000.0 * step as f64 / PHASES as f64 / profiles.frequency_hz,
        edges_mm: sums[step].map(|sum| {
            let [left, right] = sum.map(|edge| edge / counts[step]);
            if left + right > LEAST_WIDTH_PX * profiles.mm_per_pixel { [left, right] } else { [0.0; 2] }
        }),
    };
    Ok(Profiles { frames: (0..PHASES).map(frame).collect(), ..*profiles })
}
