//! The length of a cycle, in frames.

use dense::Normal;
use voice::{Frame, STATIONS};

/// A lag is a cycle only if frames that far apart differ by less than this share of what shorter lags give.
const MOST_DIFFERENCE: f64 = 0.6;
/// Every multiple of a cycle repeats too. So of the first few lags that do, the shortest is taken that accounts for
/// this share of what the best does.
const ENOUGH: f64 = 0.8;
const CANDIDATES: usize = 4;

/// A frame's number, and its widths less their means over the frames.
type Widths = (usize, [f64; STATIONS]);

/// Of frames with rising numbers. None unless they hold a cycle and a half, of four frames or more each.
pub fn period(frames: &[(usize, Frame)]) -> Option<f64> {
    let width = |frame: &Frame, station: usize| frame.edges_mm[station].iter().sum::<f64>();
    let means: [f64; STATIONS] =
        std::array::from_fn(|at| frames.iter().map(|(_, frame)| width(frame, at)).sum::<f64>() / frames.len() as f64);
    let widths: Vec<Widths> = frames
        .iter()
        .map(|(number, frame)| (*number, std::array::from_fn(|at| width(frame, at) - means[at])))
        .collect();
    let found: Vec<[f64; 2]> =
        repeating_lags(&widths)?.into_iter().take(CANDIDATES).filter_map(|lag| refined(&widths, lag)).collect();
    let most = found.iter().map(|[_, explained]| *explained).fold(0.0, f64::max);
    found
        .iter()
        .find(|[_, explained]| *explained >= ENOUGH * most)
        .map(|[period, _]| *period)
        .filter(|&period| period >= 4.0)
}

/// The period within about a frame of `lag` that accounts for most, and how much that is.
fn refined(widths: &[Widths], lag: usize) -> Option<[f64; 2]> {
    let (harmonics, mut best, mut reach) = ((lag / 2 - 1).clamp(1, 8), [lag as f64, 0.0], 1.0);
    for steps in [50, 8, 8, 8, 8] {
        let tried = (-steps..=steps).map(|step| best[0] + reach * f64::from(step) / f64::from(steps));
        let scored = tried.filter_map(|period| Some([period, explained(widths, period, harmonics)?]));
        (best, reach) = (scored.max_by(|a, b| a[1].total_cmp(&b[1]))?, reach / f64::from(steps));
    }
    Some(best)
}

/// By the cumulative mean normalised difference of YIN, in absolute values, which a few bad frames move little.
fn repeating_lags(widths: &[Widths]) -> Option<Vec<usize>> {
    let (span, mut total, mut scores) = (widths.last()?.0 - widths[0].0 + 1, 0.0, vec![]);
    for lag in 1..=2 * span / 3 + 1 {
        let difference = |(number, early): &Widths| {
            let late = widths[widths.binary_search_by_key(&(number + lag), |frame| frame.0).ok()?].1;
            Some(early.iter().zip(late).map(|(a, b)| (a - b).abs()).sum())
        };
        let differences: Vec<f64> = widths.iter().filter_map(difference).collect();
        if differences.len() > 1 {
            total += dense::mean(&differences);
            scores.push((lag, dense::mean(&differences) * (scores.len() + 1) as f64 / total));
        }
    }
    let is_dip = |three: &&[(usize, f64)]| three[1].1 < three[0].1.min(MOST_DIFFERENCE) && three[1].1 <= three[2].1;
    Some(scores.windows(3).filter(is_dip).map(|three| three[1].0).collect())
}

/// The sum of squares that a Fourier series of this period accounts for.
fn explained(widths: &[Widths], period: f64, harmonics: usize) -> Option<f64> {
    let waves = voice::waves(harmonics, &Vec::from_iter(widths.iter().map(|frame| frame.0 as f64 / period)));
    let (mut normal, mut moments) = (Normal::new(waves.nrows()), vec![0.0; waves.nrows() * STATIONS]);
    for (index, (_, widths)) in widths.iter().enumerate() {
        normal.add(waves.col_as_slice(index), 1.0);
        for (moments, width) in moments.chunks_exact_mut(waves.nrows()).zip(widths) {
            matrices::add_scaled(moments, *width, waves.col_as_slice(index));
        }
    }
    let mut series = moments.clone();
    normal.factorise(1e-9)?.solve(&mut series);
    Some(dense::dot(&series, &moments))
}
