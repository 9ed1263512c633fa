//! A smooth wall through the measured surface of a segment.

use anyhow::{Context, Result, ensure};
use aorta::{Place, Wall};
use glam::{DQuat, DVec3};
use rayon::prelude::*;

use crate::section::{Plane, RAYS, Slicer, angle};
use crate::{Centreline, Segment, Series};

const RINGS: usize = 48;
/// Waves around and degrees along, from the smoothest fit on.
const ORDERS: [(usize, usize); 4] = [(3, 4), (4, 6), (6, 9), (8, 12)];
/// Stress follows curvature, and the error of the closest fit is that of voxels and facets, not of anatomy. So the
/// smoothest fit is taken whose error is at most this many times that, and this many mm more.
const NOISE: (f64, f64) = (3.0, 0.2);
/// A thick wall would fold into itself in a groove of a smaller radius.
const GROOVE_MM: f64 = 3.5;

pub struct Fit {
    /// It is 1 mm thick.
    pub wall: Wall,
    /// From the measured surface to the lumen, at points that the fit did not use.
    pub rms_mm: f64,
    pub most_mm: f64,
}

impl Fit {
    pub const LIMIT_MM: f64 = 1.0;

    pub(crate) fn of(slicer: &Slicer, line: &Centreline, segment: &Segment) -> Result<Self> {
        let planes = planes(line, segment);
        // Every second plane is for the fit, and the others are for its error.
        let [used, spare] = [0, 1].map(|offset| {
            let ring = |&(along, plane, radius): &(f64, Plane, f64)| {
                let hits = slicer.hits(&plane, radius).into_iter().enumerate();
                hits.filter_map(move |(ray, hit)| {
                    Some((Place { around: angle(ray), along, through: 0.0 }, plane.at(hit?)))
                })
            };
            planes.iter().skip(offset).step_by(2).flat_map(ring).collect::<Vec<_>>()
        });
        let missing = 100.0 - 100.0 * used.len() as f64 / (RINGS * RAYS) as f64;
        ensure!(missing <= 5.0, "{missing:.0}% of the wall between the ends is holes or branches; move the ends");
        let fit = |(waves, degree): (usize, usize)| {
            let series = &Series::fit(waves, degree, used.iter().copied())?;
            let wall = Wall::new(|along| move |around| series.at(Place { around, along, through: 0.0 }), 1.0);
            let misses: Vec<f64> =
                spare.iter().map(|&(place, point)| wall.locate(point, place).through.abs()).collect();
            let rms_mm = (dense::dot(&misses, &misses) / misses.len() as f64).sqrt();
            Ok(Self { wall, rms_mm, most_mm: misses.into_iter().fold(0.0, f64::max) })
        };
        let mut fits: Vec<Self> = ORDERS.into_par_iter().map(fit).collect::<Result<_>>()?;
        if fits.iter().any(|fit| !fit.has_groove()) {
            fits.retain(|fit| !fit.has_groove());
        }
        let least = fits.iter().map(|fit| fit.rms_mm).fold(f64::INFINITY, f64::min);
        let enough = (NOISE.0 * least).min(least + NOISE.1).min(Self::LIMIT_MM).max(least);
        fits.into_iter().find(|fit| fit.rms_mm <= enough).context("no smooth tube fits its lumen")
    }

    fn has_groove(&self) -> bool {
        let mut places =
            (0..=RINGS).flat_map(|ring| (0..RAYS).map(move |ray| (angle(ray), ring as f64 / RINGS as f64)));
        places.any(|(around, along)| {
            let [hoop, axial, _] = self.wall.curvatures(Place { around, along, through: 0.0 });
            hoop.min(axial) < -1.0 / GROOVE_MM
        })
    }
}

/// Each with its share of the length and the radius there. Their normals turn evenly from end to end, on the
/// parabola nearest to the centreline's tangents, and their first rays point to the outer curve without twisting.
fn planes(line: &Centreline, Segment { start, end, .. }: &Segment) -> Vec<(f64, Plane, f64)> {
    let station = |along: f64| line.at(start.along_mm + along * (end.along_mm - start.along_mm));
    let shares = || (0..2 * RINGS - 1).map(|plane| (plane as f64 + 0.5) / (2 * RINGS - 1) as f64);
    let (even, bow) = (|along: f64| start.normal.lerp(end.normal, along), |along: f64| along * (1.0 - along));
    let sag = shares().map(|along| (station(along).tangent - even(along)) * bow(along)).sum::<DVec3>()
        / shares().map(|along| bow(along).powi(2)).sum::<f64>();
    let normal = |along: f64| (even(along) + sag * bow(along)).normalize();
    let outwards =
        (start.normal - end.normal).reject_from(normal(0.5)).normalize_or(normal(0.5).any_orthonormal_vector());
    let plane = |along: f64| {
        let first = DQuat::from_rotation_arc(normal(0.5), normal(along)) * outwards;
        (along, Plane { origin: station(along).centre, normal: normal(along), first }, station(along).radius)
    };
    shares().map(plane).collect()
}
