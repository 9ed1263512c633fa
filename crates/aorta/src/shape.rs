//! The parametric generator of lumens.

use std::f64::consts::{PI, TAU};

use anyhow::{Result, ensure};
use glam::{DMat3, DVec2, DVec3};
use stage::Row;

use crate::Wall;

/// The paper's seven parameters, and where the bulge sits.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The longest chord of any cross-section of the lumen.
    pub diameter_mm: f64,
    /// Along the axis, from the sinotubular junction.
    pub length_mm: f64,
    /// Of the elliptic cross-section, whose long axis lies in the plane of the bend.
    pub eccentricity: f64,
    pub thickness_mm: f64,
    /// The radius at both ends over that in the middle, before the bulge.
    pub stj_ratio: f64,
    /// The curvature is this much above its mean at the far end, and below it at the near end.
    pub curvature_asymmetry: f64,
    /// The bulge's height over the local diameter's quarter.
    pub bulge: f64,
    /// From the outer curve.
    pub bulge_angle_deg: f64,
    /// As a share of the length.
    pub bulge_position: f64,
}

/// How far the axis turns.
#[derive(Clone, Copy, Debug)]
pub struct Course {
    pub bend_deg: f64,
    pub out_of_plane_deg: f64,
}

impl Default for Course {
    fn default() -> Self {
        Self { bend_deg: 60.0, out_of_plane_deg: 15.0 }
    }
}

impl Shape {
    pub const COLUMNS: [&str; 9] = [
        "diameter_mm",
        "length_mm",
        "eccentricity",
        "thickness_mm",
        "stj_ratio",
        "curvature_asymmetry",
        "bulge",
        "bulge_angle_deg",
        "bulge_position",
    ];

    pub fn from_row(row: &Row) -> Result<Self> {
        let [
            diameter_mm,
            length_mm,
            eccentricity,
            thickness_mm,
            stj_ratio,
            curvature_asymmetry,
            bulge,
            bulge_angle_deg,
            bulge_position,
        ] = row.numbers(Self::COLUMNS)?;
        ensure!(
            [diameter_mm, length_mm, thickness_mm, stj_ratio].iter().all(|&value| value > 0.0),
            "sizes and `stj_ratio` must be above 0"
        );
        ensure!((0.0..1.0).contains(&eccentricity), "`eccentricity` must be from 0 to below 1");
        ensure!(
            (0.3..=0.7).contains(&bulge_position) && bulge >= 0.0,
            "`bulge_position` must be from 0.3 to 0.7, and `bulge` 0 or more"
        );
        Ok(Self {
            diameter_mm,
            length_mm,
            eccentricity,
            thickness_mm,
            stj_ratio,
            curvature_asymmetry,
            bulge,
            bulge_angle_deg,
            bulge_position,
        })
    }

    /// It starts at the origin along z, and bends away from x.
    pub fn wall(&self, course: Course) -> Wall {
        let scale = self.diameter_mm / self.longest_chord();
        let ring = |along: f64| {
            let (centre, axes) = (self.centre(course, along), self.axes(course, along));
            move |around: f64| centre + axes * (scale * self.section(around, along)).extend(0.0)
        };
        Wall::new(ring, self.thickness_mm)
    }

    /// A point of the cross-section, before scaling.
    fn section(&self, around: f64, along: f64) -> DVec2 {
        let swelling = self.stj_ratio + (1.0 - self.stj_ratio) * (PI * along).sin().powi(2);
        // A smooth map that keeps the ends and takes the bulge's position to the middle.
        let skewed = along + (0.5 - self.bulge_position) * (PI * along).sin() / (PI * self.bulge_position).sin();
        let height =
            (PI * skewed).sin().powi(2) * (1.5 * ((around - self.bulge_angle_deg.to_radians()).cos() - 1.0)).exp();
        let ellipse = DVec2::from_angle(around) * DVec2::new(1.0, (1.0 - self.eccentricity.powi(2)).sqrt());
        ellipse * swelling * (1.0 + self.bulge / 2.0 * height)
    }

    /// Found on a lattice, then refined by halving steps in both ends of the chord and the station.
    fn longest_chord(&self) -> f64 {
        let chord = |[a, b, along]: [f64; 3]| self.section(a, along).distance(self.section(b, along));
        let starts = (0..32 * 21).map(|index| {
            [f64::from(index % 32) * PI / 32.0, f64::from(index % 32) * PI / 32.0 + PI, f64::from(index / 32) / 20.0]
        });
        let mut best = starts.max_by(|&a, &b| chord(a).total_cmp(&chord(b))).unwrap_or_default();
        let mut step = TAU / 64.0;
        while step > 1e-6 {
            let moves = (0..6).map(|index| {
                std::array::from_fn(|axis| {
                    best[axis] + if axis == index / 2 { step * [-1.0, 1.0][index % 2] } else { 0.0 }
                })
            });
            match moves.into_iter().find(|&moved| chord(moved) > chord(best) + 1e-12) {
                Some(moved) => best = moved,
                None => step /= 2.0,
            }
        }
        chord(best)
    }

    /// The third column is the axis's tangent.
    fn axes(&self, course: Course, along: f64) -> DMat3 {
        let turned = along + self.curvature_asymmetry * along * (along - 1.0);
        DMat3::from_rotation_y(-course.bend_deg.to_radians() * turned)
            * DMat3::from_rotation_x(course.out_of_plane_deg.to_radians() * along * along)
    }

    /// The tangent's integral, by Simpson's rule.
    fn centre(&self, course: Course, along: f64) -> DVec3 {
        const PANELS: u32 = 32;
        let weight = |index: u32| if index == 0 || index == PANELS { 1.0 } else { f64::from(2 + 2 * (index % 2)) };
        let sum: DVec3 = (0..=PANELS)
            .map(|index| weight(index) * self.axes(course, along * f64::from(index) / f64::from(PANELS)).z_axis)
            .sum();
        sum * self.length_mm * along / f64::from(3 * PANELS)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::Place;

    pub const COURSE: Course = Course { bend_deg: 60.0, out_of_plane_deg: 15.0 };
    pub const LOPSIDED: Shape = Shape {
        diameter_mm: 61.0,
        length_mm: 85.0,
        eccentricity: 0.35,
        thickness_mm: 2.0,
        stj_ratio: 0.75,
        curvature_asymmetry: 0.2,
        bulge: 0.5,
        bulge_angle_deg: 70.0,
        bulge_position: 0.38,
    };

    #[test]
    fn the_wall_has_the_diameter_that_was_asked_for() {
        for shape in [LOPSIDED, Shape { diameter_mm: 35.0, bulge: 0.0, stj_ratio: 1.0, ..LOPSIDED }] {
            let wall = shape.wall(COURSE);
            let mut longest: f64 = 0.0;
            for station in 0..=100 {
                let place = |index| Place {
                    around: f64::from(index) * TAU / 180.0,
                    along: f64::from(station) / 100.0,
                    through: 0.0,
                };
                let ring: Vec<DVec3> = (0..180).map(|index| wall.point(place(index))).collect();
                longest = ring.iter().flat_map(|a| ring.iter().map(|b| a.distance(*b))).fold(longest, f64::max);
            }
            assert!((longest - shape.diameter_mm).abs() < 0.02, "{longest} for {shape:?}");
        }
    }

    #[test]
    fn a_plain_tube_has_the_length_that_was_asked_for() {
        assert!((Shape { bulge: 0.0, ..LOPSIDED }.wall(COURSE).length() - 85.0).abs() < 0.02);
    }
}
