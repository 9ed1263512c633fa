//! A smooth [`Wall`] through a meshed tube.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use aorta::{Place, Wall};
use aorta_anatomy::Series;
use dense::dot;
use glam::{DQuat, DVec3};
use mesh::Mesh;

use crate::surface::Tube;

/// Cross-sections that trace the centreline.
const STATIONS: usize = 40;
const FIT_LIMIT_MM: f64 = 0.5;
/// The reference grid and the surrogates take one thickness for a wall.
const THICKNESS_SPREAD_LIMIT: f64 = 0.2;

pub struct Fitted {
    pub wall: Wall,
    /// The mesh's size in the wall's surface.
    pub cell_mm: f64,
    axis: Axis,
}

/// At even steps of length: the centre, the tangent, and the direction where `around` is zero.
struct Axis(Vec<[DVec3; 3]>);

impl Fitted {
    pub fn of(mesh: &Mesh) -> Result<Self> {
        let (tube, points) = (Tube::of(mesh)?, mesh.positions.iter().map(|&x| DVec3::from(x)).collect::<Vec<_>>());
        let level = levels(&tube, &points);
        let sections: Vec<DVec3> = (0..=STATIONS)
            .map(|station| {
                section_centre(&tube, &points, &level, (station as f64 / STATIONS as f64).clamp(1e-6, 1.0 - 1e-6))
            })
            .collect();
        let mut lengths = vec![0.0];
        sections.windows(2).for_each(|pair| lengths.push(lengths[lengths.len() - 1] + pair[0].distance(pair[1])));
        let shares: Vec<f64> = lengths.iter().map(|length| length / lengths[STATIONS]).collect();
        let axis = Axis::through(&Series::fit(
            0,
            4,
            shares.iter().map(|&along| Place { along, ..Place::default() }).zip(sections),
        )?);

        // Along the axis, stretched so that ends that are cut at a slant still lie at 0 and 1.
        let rim = |rim: &BTreeSet<u32>| {
            Series::fit(
                2,
                0,
                rim.iter()
                    .map(|&node| axis.place(points[node as usize]))
                    .map(|place| (place, DVec3::splat(place.along))),
            )
        };
        let rims = [rim(&tube.rims[0])?, rim(&tube.rims[1])?];
        let nodes: BTreeSet<u32> = tube.lumen.as_flattened().iter().copied().collect();
        let placed = nodes.iter().map(|&node| points[node as usize]).map(|point| {
            let place = axis.place(point);
            let [start, end] = [0, 1].map(|end| rims[end].at(place).x);
            (Place { along: (place.along - start) / (end - start), ..place }, point)
        });
        let around = tube.rims[0].len().min(tube.rims[1].len());
        let lumen = Series::fit((around / 3).clamp(1, 10), (2 * nodes.len() / around / 3).clamp(1, 12), placed)?;
        let lumen = &lumen;
        let ring = |along: f64| move |around: f64| lumen.at(Place { around, along, through: 0.0 });

        // In a wall 1 mm thick, `through` is the distance from the lumen.
        let mut fitted = Self { wall: Wall::new(ring, 1.0), cell_mm: 0.0, axis };
        let depths = |nodes: &BTreeSet<u32>| {
            nodes.iter().map(|&node| fitted.locate(points[node as usize]).through).collect::<Vec<_>>()
        };
        let (misses, depths) = (depths(&nodes), depths(&tube.outer));
        let (error, thickness) = ((dot(&misses, &misses) / misses.len() as f64).sqrt(), dense::mean(&depths));
        ensure!(
            error <= FIT_LIMIT_MM,
            "a smooth tube misses its lumen by {error:.2} mm RMS, more than {FIT_LIMIT_MM}; check `length_unit`"
        );
        let spread = dense::spread(&depths) / thickness.abs();
        ensure!(
            spread <= THICKNESS_SPREAD_LIMIT,
            "its thickness varies by {:.0}%, and the study's walls are even",
            100.0 * spread
        );
        tracing::info!(
            "the lumen is fitted to {error:.3} mm RMS; the wall is {thickness:.3} mm thick, give or take {:.1}%",
            100.0 * spread
        );
        fitted.wall.thickness_mm = thickness;
        fitted.cell_mm = fitted.wall.cell_mm(tube.lumen.len());
        Ok(fitted)
    }

    pub fn locate(&self, point: DVec3) -> Place {
        let guess = self.axis.place(point);
        self.wall.locate(point, Place { along: guess.along.clamp(0.0, 1.0), ..guess })
    }
}

/// For each node of the lumen, its distance over the surface from the first rim, as a share of
/// its distances from both.
fn levels(tube: &Tube, points: &[DVec3]) -> Vec<f64> {
    let mut neighbours = vec![vec![]; points.len()];
    for &[a, b, c] in &tube.lumen {
        [(a, [b, c]), (b, [c, a]), (c, [a, b])]
            .into_iter()
            .for_each(|(node, others)| neighbours[node as usize].extend(others));
    }
    let [near, far] = [0, 1].map(|end| {
        // Dijkstra's method. Distances are not negative, so their bits sort as they do.
        let (mut distances, mut queue) = (
            vec![f64::NAN; points.len()],
            tube.rims[end].iter().map(|&node| (0, node as usize)).collect::<BTreeSet<_>>(),
        );
        while let Some((bits, node)) = queue.pop_first() {
            if distances[node].is_nan() {
                distances[node] = f64::from_bits(bits);
                queue.extend(neighbours[node].iter().map(|&other| {
                    ((distances[node] + points[node].distance(points[other as usize])).to_bits(), other as usize)
                }));
            }
        }
        distances
    });
    near.iter().zip(far).map(|(near, far)| near / (near + far)).collect()
}

/// The centre of the curve on which the lumen has this level.
fn section_centre(tube: &Tube, points: &[DVec3], levels: &[f64], level: f64) -> DVec3 {
    let (mut moment, mut length) = (DVec3::ZERO, 0.0);
    for &[a, b, c] in &tube.lumen {
        let crossing = |(from, to): (u32, u32)| {
            let [(p, f), (q, g)] = [from, to].map(|node| (points[node as usize], levels[node as usize]));
            ((f < level) != (g < level)).then(|| p.lerp(q, (level - f) / (g - f)))
        };
        if let [p, q] = [(a, b), (b, c), (c, a)].into_iter().filter_map(crossing).collect::<Vec<_>>()[..] {
            moment += p.midpoint(q) * p.distance(q);
            length += p.distance(q);
        }
    }
    moment / length
}

impl Axis {
    /// Its frame does not twist, and points to the outer curve at mid-length.
    fn through(centres: &Series) -> Self {
        let centre = |along: f64| centres.at(Place { along, ..Place::default() });
        let tangent = |along: f64| (centre(along + 1e-3) - centre(along - 1e-3)).normalize();
        let middle = tangent(0.5);
        let outwards = (centre(0.5) - centre(0.0).midpoint(centre(1.0)))
            .reject_from_normalized(middle)
            .normalize_or(middle.any_orthonormal_vector());
        let carried = |along: f64| {
            (1..=8).fold(outwards, |direction, step| {
                let [from, to] = [step - 1, step].map(|step| tangent(0.5 + (along - 0.5) * f64::from(step) / 8.0));
                DQuat::from_rotation_arc(from, to) * direction
            })
        };
        Self(
            (0..=STATIONS)
                .map(|station| station as f64 / STATIONS as f64)
                .map(|along| [centre(along), tangent(along), carried(along)])
                .collect(),
        )
    }

    /// By the cross-section that passes through the point. `along` may lie a little outside 0 to 1.
    fn place(&self, point: DVec3) -> Place {
        let ahead = |station: usize| (point - self.0[station][0]).dot(self.0[station][1]);
        let nearest = (0..STATIONS)
            .min_by(|&a, &b| point.distance(self.0[a][0]).total_cmp(&point.distance(self.0[b][0])))
            .unwrap_or(0);
        let station = if ahead(nearest) < 0.0 {
            (0..nearest).rev().find(|&station| ahead(station) >= 0.0).unwrap_or(0)
        } else {
            (nearest..STATIONS).find(|&station| ahead(station + 1) < 0.0).unwrap_or(STATIONS - 1)
        };
        let share = ahead(station) / (ahead(station) - ahead(station + 1));
        let [centre, tangent, zero] =
            [0, 1, 2].map(|part| self.0[station][part].lerp(self.0[station + 1][part], share));
        let around = (point - centre).dot(tangent.cross(zero)).atan2((point - centre).dot(zero));
        Place { around, along: (station as f64 + share) / STATIONS as f64, through: 0.0 }
    }
}
