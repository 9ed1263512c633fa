//! A wall of even thickness around any tubular lumen.

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use glam::{DMat3, DVec3};
use stage::{Artifacts, Task};
use tables::{IntoArray, Schema, Table, Type};

/// Spans of the spline around and along.
const AROUND: usize = 48;
const ALONG: usize = 32;

/// The lumen is a bicubic B-spline, closed around and open at both ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    /// Rings of control points, from one before the start to one past the end.
    rings: Vec<[DVec3; AROUND]>,
    pub thickness_mm: f64,
    /// Control values of the centre and the mean radius, one for each ring.
    stations: Vec<(DVec3, f64)>,
}

/// A place in the wall's own coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    /// In radians from the outer curve, anticlockwise about the direction of flow.
    pub around: f64,
    /// From 0 at the near end to 1 at the far end.
    pub along: f64,
    /// From 0 at the lumen to 1 at the outer surface.
    pub through: f64,
}

impl Wall {
    pub const SCHEMA: Schema = Schema {
        name: "wall",
        about: "Control points of the lumen's cubic B-spline, in 35 rings of 48, and the wall's thickness",
        columns: &[
            Type::Float64.column("x", "mm"),
            Type::Float64.column("y", "mm"),
            Type::Float64.column("z", "mm"),
            Type::Float64.column("thickness", "mm"),
        ],
    };

    /// `ring(along)(around)` is a point of the lumen. It is asked a little past both ends.
    pub fn new<F: Fn(f64) -> DVec3>(ring: impl Fn(f64) -> F, thickness_mm: f64) -> Self {
        // With these control points the spline passes through the samples, to fourth order.
        let sharpen = |before: DVec3, at: DVec3, after: DVec3| (8.0 * at - before - after) / 6.0;
        let sampled = (0..ALONG + 5).map(|index| {
            let ring = ring((index as f64 - 2.0) / ALONG as f64);
            let points: [DVec3; AROUND] = std::array::from_fn(|index| ring(index as f64 * TAU / AROUND as f64));
            std::array::from_fn(|index| {
                sharpen(points[(index + AROUND - 1) % AROUND], points[index], points[(index + 1) % AROUND])
            })
        });
        let sampled: Vec<[DVec3; AROUND]> = sampled.collect();
        Self::of_rings(
            sampled
                .windows(3)
                .map(|rings| std::array::from_fn(|index| sharpen(rings[0][index], rings[1][index], rings[2][index])))
                .collect(),
            thickness_mm,
        )
    }

    fn of_rings(rings: Vec<[DVec3; AROUND]>, thickness_mm: f64) -> Self {
        let station = |ring: &[DVec3; AROUND]| {
            let centre = ring.iter().sum::<DVec3>() / AROUND as f64;
            let on_curve =
                |index: usize| (ring[index] + 4.0 * ring[(index + 1) % AROUND] + ring[(index + 2) % AROUND]) / 6.0;
            (centre, (0..AROUND).map(|index| on_curve(index).distance(centre)).sum::<f64>() / AROUND as f64)
        };
        Self { stations: rings.iter().map(station).collect(), rings, thickness_mm }
    }

    pub fn point(&self, place: Place) -> DVec3 {
        self.point_and_frame(place).0
    }

    /// Its columns are the hoop, axial and radial directions.
    pub fn frame(&self, place: Place) -> DMat3 {
        self.point_and_frame(place).1
    }

    pub fn point_and_frame(&self, place: Place) -> (DVec3, DMat3) {
        let [point, hoop, axial] = self.lumen(place, [(0, 0), (1, 0), (0, 1)]);
        let (hoop, radial) = (hoop.normalize(), hoop.cross(axial).normalize());
        (point + radial * place.through * self.thickness_mm, DMat3::from_cols(hoop, radial.cross(hoop), radial))
    }

    /// The columns are the derivatives of [`Self::point`] by `around`, `along` and `through`.
    pub fn jacobian(&self, place: Place) -> DMat3 {
        let [a, s, aa, as_, ss] = self.lumen(place, [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]);
        let (radial, area) = a.cross(s).normalize_and_length();
        let turn = |change: DVec3| change.reject_from_normalized(radial) / area * place.through * self.thickness_mm;
        DMat3::from_cols(
            a + turn(aa.cross(s) + a.cross(as_)),
            s + turn(as_.cross(s) + a.cross(ss)),
            radial * self.thickness_mm,
        )
    }

    /// The lumen's curvature in the hoop and axial directions, and its twist, in 1/mm. A
    /// cylinder's are 1/r, 0 and 0.
    pub fn curvatures(&self, place: Place) -> [f64; 3] {
        let [a, s, aa, as_, ss] = self.lumen(place, [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]);
        let (radial, area) = a.cross(s).normalize_and_length();
        // The unit hoop and axial directions, as changes in `around` and `along`.
        let (hoop, axial) = ([1.0 / a.length(), 0.0], [-a.dot(s) / (a.length() * area), a.length() / area]);
        let form = |u: [f64; 2], v: [f64; 2]| {
            -radial.dot(aa * u[0] * v[0] + as_ * (u[0] * v[1] + u[1] * v[0]) + ss * u[1] * v[1])
        };
        [form(hoop, hoop), form(axial, axial), form(hoop, axial)]
    }

    /// The place of a point near the wall, by Newton's method from `guess`.
    pub fn locate(&self, point: DVec3, guess: Place) -> Place {
        (0..12).fold(guess, |place, _| {
            let step = self.jacobian(place).inverse() * (point - self.point(place));
            let along = (place.along + step.y.clamp(-0.1, 0.1)).clamp(-0.05, 1.05);
            Place { around: place.around + step.x.clamp(-0.3, 0.3), along, through: place.through + step.z }
        })
    }

    /// The middle of the cross-section.
    pub fn centre(&self, along: f64) -> DVec3 {
        let (first, weights) = span(along);
        self.stations[first..].iter().zip(weights[0]).map(|(station, weight)| station.0 * weight).sum()
    }

    /// The lumen's mean radius at one station.
    pub fn radius(&self, along: f64) -> f64 {
        let (first, weights) = span(along);
        self.stations[first..].iter().zip(weights[0]).map(|(station, weight)| station.1 * weight).sum()
    }

    pub fn mean_radius(&self) -> f64 {
        (0..ALONG).map(|index| self.radius((index as f64 + 0.5) / ALONG as f64)).sum::<f64>() / ALONG as f64
    }

    /// Of the line through the centres.
    pub fn length(&self) -> f64 {
        let centre = |index: usize| self.centre(index as f64 / ALONG as f64);
        (0..ALONG).map(|index| centre(index).distance(centre(index + 1))).sum()
    }

    /// The size of the cells of a mesh whose lumen has so many triangles, two to a cell.
    pub fn cell_mm(&self, triangles: usize) -> f64 {
        (TAU * self.mean_radius() * self.length() / (triangles as f64 / 2.0)).sqrt()
    }

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        task.write_table(Self::SCHEMA.name, &self.table()?)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        Self::from_table(&outputs.table(Self::SCHEMA.name)?)
    }

    fn table(&self) -> Result<Table> {
        let points = self.rings.as_flattened();
        let axis = |axis: usize| points.iter().map(|point| point[axis]).collect::<Vec<f64>>().into_array();
        Ok(Table::of(&Self::SCHEMA, [axis(0), axis(1), axis(2), vec![self.thickness_mm; points.len()].into_array()])?)
    }

    fn from_table(table: &Table) -> Result<Self> {
        let rows = table.vectors(["x", "y", "z", "thickness"])?;
        ensure!(rows.len() == AROUND * (ALONG + 3), "this is not the table of a wall");
        Ok(Self::of_rings(
            rows.as_chunks()
                .0
                .iter()
                .map(|ring: &[[f64; 4]; AROUND]| ring.map(|row| DVec3::from_slice(&row)))
                .collect(),
            rows[0][3],
        ))
    }

    /// Derivatives of the lumen, each by its orders in `around` and `along`.
    fn lumen<const N: usize>(&self, place: Place, orders: [(usize, usize); N]) -> [DVec3; N] {
        let turns = place.around.rem_euclid(TAU) * AROUND as f64 / TAU;
        let (start, around) = (turns as usize + AROUND - 1, basis(turns.fract(), AROUND as f64 / TAU));
        let (first, along) = span(place.along);
        let mut sums = [DVec3::ZERO; N];
        for (j, ring) in self.rings[first..first + 4].iter().enumerate() {
            for i in 0..4 {
                for (sum, (by_around, by_along)) in sums.iter_mut().zip(orders) {
                    *sum += ring[(start + i) % AROUND] * (around[by_around][i] * along[by_along][j]);
                }
            }
        }
        sums
    }
}

impl Place {
    /// The mean of places that lie close together, across the seam too.
    pub fn mean(places: &[Self]) -> Self {
        let mean = |value: &dyn Fn(&Self) -> f64| places.iter().map(value).sum::<f64>() / places.len() as f64;
        let around = (places[0].around + mean(&|place| place.turn_from(places[0].around))).rem_euclid(TAU);
        Self { around, along: mean(&|place| place.along), through: mean(&|place| place.through) }
    }

    /// The shorter way round, from -π to π.
    pub fn turn_from(&self, around: f64) -> f64 {
        let turn = self.around - around;
        turn - TAU * (turn / TAU).round()
    }
}

/// The first of the four rings that shape the lumen at `along`, and their weights.
fn span(along: f64) -> (usize, [[f64; 4]; 3]) {
    let first = ((along * ALONG as f64) as usize).min(ALONG - 1);
    (first, basis(along * ALONG as f64 - first as f64, ALONG as f64))
}

/// The four cubic B-splines at `t` in a span, with two derivatives, for `rate` spans per unit.
fn basis(t: f64, rate: f64) -> [[f64; 4]; 3] {
    let u = 1.0 - t;
    [
        [u * u * u, (3.0 * t - 6.0) * t * t + 4.0, (3.0 * u - 6.0) * u * u + 4.0, t * t * t].map(|value| value / 6.0),
        [-u * u, (3.0 * t - 4.0) * t, (4.0 - 3.0 * u) * u, t * t].map(|value| value * rate / 2.0),
        [u, 3.0 * t - 2.0, 3.0 * u - 2.0, t].map(|value| value * rate * rate),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::tests::{COURSE, LOPSIDED};

    #[test]
    fn a_torus_has_its_known_curvatures() {
        let (bend, radius) = (80.0, 20.0);
        let ring = |along: f64| {
            move |around: f64| {
                let distance = bend + radius * around.cos();
                DVec3::new(distance * along.cos(), radius * around.sin(), distance * along.sin())
            }
        };
        let wall = Wall::new(ring, 2.0);
        let [hoop, axial, twist] = wall.curvatures(Place { around: 0.5, along: 0.3, through: 0.0 });
        assert!((hoop * radius - 1.0).abs() < 2e-3 && twist.abs() < 1e-6);
        assert!((axial * (bend + radius * 0.5_f64.cos()) / 0.5_f64.cos() - 1.0).abs() < 2e-3);
        assert!((wall.radius(0.3) - radius).abs() < 3e-3 && (wall.length() - bend).abs() < 1e-2);
    }

    #[test]
    fn the_jacobian_matches_differences_and_points_are_located() {
        let (wall, place) = (LOPSIDED.wall(COURSE), Place { around: 6.2, along: 0.41, through: 0.7 });
        let moved = |by: DVec3| {
            wall.point(Place { around: place.around + by.x, along: place.along + by.y, through: place.through + by.z })
        };
        for (column, axis) in DVec3::AXES.into_iter().enumerate() {
            assert!(
                wall.jacobian(place).col(column).distance((moved(axis * 1e-6) - moved(axis * -1e-6)) / 2e-6) < 1e-5
            );
        }
        let found = wall.locate(wall.point(place), Place { around: 0.2, along: 0.5, through: 0.0 });
        assert!(
            found.turn_from(place.around).abs()
                + (found.along - place.along).abs()
                + (found.through - place.through).abs()
                < 1e-9
        );
        assert_eq!(Wall::from_table(&wall.table().unwrap()).unwrap(), wall);
    }
}
