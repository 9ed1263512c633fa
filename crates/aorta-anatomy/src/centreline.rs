//! The smooth line through the centres of a vessel's cross-sections.

use anyhow::{Result, ensure};
use glam::{DMat3, DVec3};
use rayon::prelude::*;

use crate::lumen::Mouth;
use crate::section::{Plane, RAYS, Section, Slicer};
use crate::trunk::{Ball, Trunk};

const STEP_MM: f64 = 1.0;
/// The width of the bell over which centres are smoothed, in radii.
const SMOOTHING: f64 = 0.7;
/// A closed end is where the radius falls to this share of the last ball's.
const CLOSED: f64 = 0.75;
const NO_TUBE: &str = "it is not a vessel: no tube runs through it";

pub struct Centreline {
    /// A step apart, which is about 1 mm.
    pub stations: Vec<Station>,
    pub step_mm: f64,
    /// The opening at each end that has one.
    pub(crate) mouths: [Option<Mouth>; 2],
}

#[derive(Clone, Copy)]
pub struct Station {
    pub centre: DVec3,
    pub tangent: DVec3,
    pub(crate) radius: f64,
    /// Across the tangent.
    pub(crate) section: Option<Section>,
}

impl Station {
    /// The longest chord across the lumen, unless a branch or an open end is in the way.
    pub fn diameter_mm(&self) -> Option<f64> {
        self.section.filter(|section| section.gaps <= RAYS / 16).map(|section| section.diameter)
    }

    pub(crate) fn gaps(&self) -> usize {
        self.section.map_or(RAYS, |section| section.gaps)
    }

    fn cut(self, slicer: &Slicer) -> Self {
        let plane = Plane { origin: self.centre, normal: self.tangent, first: self.tangent.any_orthonormal_vector() };
        let section = slicer.section(&plane, self.radius);
        Self { section, radius: section.map_or(self.radius, |section| section.radius), ..self }
    }
}

impl Centreline {
    pub(crate) fn trace(slicer: &Slicer, trunk: &Trunk, mouths: &[Mouth]) -> Result<Self> {
        let mouths = ends(trunk, mouths);
        let between = |inner: Vec<Ball>| -> Vec<Ball> {
            let [first, last] =
                mouths.map(|mouth| mouth.map(|mouth| Ball { centre: mouth.centre, radius: mouth.radius }));
            first.into_iter().chain(inner).chain(last).collect()
        };
        // In a tube that is about as wide as it is long, the path of the balls may run across it.
        let stubby = matches!(mouths, [Some(a), Some(b)] if a.centre.distance(b.centre) < 3.0 * trunk.widest());
        let mut inner = trunk.0.clone();
        if stubby {
            inner = inner.into_iter().max_by(|a, b| a.radius.total_cmp(&b.radius)).into_iter().collect();
        }
        let mut line = Self::through(&between(inner), mouths)?;
        for _ in 0..4 {
            let sections = line.stations.par_iter().filter_map(|station| station.cut(slicer).section);
            let whole = sections.filter(|section| section.gaps <= RAYS / 4);
            line = Self::through(
                &between(whole.map(|Section { centre, radius, .. }| Ball { centre, radius }).collect()),
                mouths,
            )?;
        }
        line.stations = line.stations.par_iter().map(|station| station.cut(slicer)).collect();
        let line = line.extended(slicer).reversed().extended(slicer).reversed();
        ensure!(2 * line.stations.iter().filter_map(Station::diameter_mm).count() > line.stations.len(), NO_TUBE);
        Ok(line)
    }

    pub fn length_mm(&self) -> f64 {
        self.along_mm(self.stations.len() - 1)
    }

    pub fn along_mm(&self, station: usize) -> f64 {
        station as f64 * self.step_mm
    }

    /// The station nearest to a place.
    pub(crate) fn index(&self, along_mm: f64) -> usize {
        ((along_mm / self.step_mm).round() as usize).min(self.stations.len() - 1)
    }

    /// Between stations, and on past the ends.
    pub(crate) fn at(&self, along_mm: f64) -> Station {
        let first = ((along_mm / self.step_mm) as usize).min(self.stations.len() - 2);
        let (a, b, share) = (self.stations[first], self.stations[first + 1], along_mm / self.step_mm - first as f64);
        Station { centre: a.centre.lerp(b.centre, share), tangent: a.tangent.lerp(b.tangent, share).normalize(), ..a }
    }

    pub(crate) fn reversed(&self) -> Self {
        let stations = self.stations.iter().rev().map(|station| Station { tangent: -station.tangent, ..*station });
        Self { stations: stations.collect(), step_mm: self.step_mm, mouths: [self.mouths[1], self.mouths[0]] }
    }

    /// Fits a parabola around each point, and holds the line to the middles of its mouths.
    fn through(balls: &[Ball], mouths: [Option<Mouth>; 2]) -> Result<Self> {
        let (balls, step) = evenly(balls)?;
        let pinned =
            |index: usize| index == 0 && mouths[0].is_some() || index + 1 == balls.len() && mouths[1].is_some();
        let smooth = |index: usize| {
            let width = (SMOOTHING * balls[index].radius / step).max(2.0);
            let (reach, mut normal, mut moments) = ((3.0 * width) as usize, DMat3::ZERO, DMat3::ZERO);
            for (other, ball) in balls.iter().enumerate().take(index + reach + 1).skip(index.saturating_sub(reach)) {
                let x = (other as f64 - index as f64) / width;
                let (terms, weight) =
                    (DVec3::new(1.0, x, x * x), (-x * x / 2.0).exp() * if pinned(other) { 20.0 } else { 1.0 });
                let outer = |by: DVec3| DMat3::from_cols(terms * by.x, terms * by.y, terms * by.z) * weight;
                (normal, moments) = (normal + outer(terms), moments + outer(ball.centre));
            }
            Ball { centre: (normal.inverse() * moments).row(0), radius: balls[index].radius }
        };
        let (balls, step_mm) = evenly(&(0..balls.len()).map(smooth).collect::<Vec<_>>())?;
        let station = |index: usize| {
            let chord = balls[(index + 2).min(balls.len() - 1)].centre - balls[index.saturating_sub(2)].centre;
            Station {
                centre: balls[index].centre,
                tangent: chord.normalize_or(DVec3::Z),
                radius: balls[index].radius,
                section: None,
            }
        };
        Ok(Self { stations: (0..balls.len()).map(station).collect(), step_mm, mouths })
    }

    /// The last ball lies a radius short of a closed end. From there the line goes straight on.
    fn extended(mut self, slicer: &Slicer) -> Self {
        let (last, step) = (self.stations[self.stations.len() - 1], self.step_mm);
        let steps = if self.mouths[1].is_some() { 0 } else { (2.0 * last.radius / step) as u32 };
        let ahead = (1..=steps)
            .map(|steps| Station { centre: last.centre + last.tangent * step * f64::from(steps), ..last }.cut(slicer));
        self.stations
            .extend(ahead.take_while(|station| station.gaps() <= RAYS / 4 && station.radius >= CLOSED * last.radius));
        self
    }
}

/// For each end of the trunk, the mouth that is near and about as wide, if one is.
fn ends(trunk: &Trunk, mouths: &[Mouth]) -> [Option<Mouth>; 2] {
    let balls = [trunk.0[0], trunk.0[trunk.0.len() - 1]];
    let cost = |ball: Ball, mouth: Option<usize>| match mouth.map(|mouth| mouths[mouth]) {
        Some(mouth) if mouth.radius < 0.5 * ball.radius => f64::INFINITY,
        Some(mouth) => mouth.centre.distance(ball.centre) / mouth.radius.max(ball.radius),
        None => 2.0,
    };
    let choices = || (0..mouths.len()).map(Some).chain([None]);
    let pairs = choices().flat_map(|a| choices().map(move |b| [a, b])).filter(|[a, b]| a != b || a.is_none());
    let total = |pair: &[Option<usize>; 2]| cost(balls[0], pair[0]) + cost(balls[1], pair[1]);
    pairs.min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default().map(|mouth| Some(mouths[mouth?]))
}

/// At equal steps along the line through them, with that step.
fn evenly(balls: &[Ball]) -> Result<(Vec<Ball>, f64)> {
    let mut lengths = vec![0.0];
    balls
        .windows(2)
        .for_each(|pair| lengths.push(lengths[lengths.len() - 1] + pair[0].centre.distance(pair[1].centre)));
    let length = lengths[lengths.len() - 1];
    ensure!((5.0..5000.0).contains(&length), NO_TUBE);
    let steps = (length / STEP_MM).round();
    let ball = |step: u32| {
        let along = length * f64::from(step) / steps;
        let next = lengths.partition_point(|&other| other < along).clamp(1, balls.len() - 1);
        let share = (along - lengths[next - 1]) / (lengths[next] - lengths[next - 1]).max(1e-12);
        let [a, b] = [balls[next - 1], balls[next]];
        Ball { centre: a.centre.lerp(b.centre, share), radius: a.radius + share * (b.radius - a.radius) }
    };
    Ok(((0..=steps as u32).map(ball).collect(), length / steps))
}
