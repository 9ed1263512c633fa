//! Maximum-intensity projections of a lumen that is full of contrast.

use std::f64::consts::TAU;

use anyhow::Result;
use aorta::{Place, Wall};
use glam::{DVec2, DVec3};

/// Each view is this wide, whatever the aorta's size.
const VIEW_MM: f64 = 150.0;
/// Samples along a pixel's side.
const FINE: usize = 4;
const AROUND: usize = 48;
const ALONG: usize = 24;

/// A grey square with the axial view on its left, seen along the inflow, and the sagittal view on its right.
pub struct Picture {
    side: usize,
    pub grey: Vec<u8>,
}

impl Picture {
    /// The views follow the wall's own axes, so its place and attitude in space change nothing.
    pub fn of(wall: &Wall, side: usize) -> Self {
        let point = |spoke: usize, station: usize| {
            wall.point(Place {
                around: spoke as f64 * TAU / AROUND as f64,
                along: station as f64 / ALONG as f64,
                through: 0.0,
            })
        };
        let rings: Vec<Vec<DVec3>> =
            (0..=ALONG).map(|station| (0..=AROUND).map(|spoke| point(spoke, station)).collect()).collect();
        let up = (wall.centre(0.02) - wall.centre(0.0)).normalize();
        let outward = (rings[0][0] - wall.centre(0.0)).reject_from_normalized(up).normalize();
        let middle = (wall.centre(0.0) + wall.centre(0.5) + wall.centre(1.0)) / 3.0;
        // With the far end closed, every ray through the lumen meets a triangle.
        let mut triangles: Vec<[DVec3; 3]> =
            rings[ALONG].windows(2).map(|edge| [edge[0], edge[1], wall.centre(1.0)]).collect();
        for (near, far) in rings.iter().zip(&rings[1..]) {
            triangles
                .extend((0..AROUND).flat_map(|i| [[near[i], near[i + 1], far[i]], [near[i + 1], far[i + 1], far[i]]]));
        }

        let fine = side * FINE;
        let mut covered = vec![false; fine * fine];
        for (across, upward) in [(0.25, up.cross(outward)), (0.75, up)] {
            let project = |point: DVec3| {
                let flat = DVec2::new((point - middle).dot(outward), -(point - middle).dot(upward));
                (flat / (2.0 * VIEW_MM) + DVec2::new(across, 0.5)) * fine as f64
            };
            triangles.iter().for_each(|triangle| cover(&mut covered, fine, triangle.map(project)));
        }
        let pixel = |index: usize| {
            let corner = index / side * FINE * fine + index % side * FINE;
            let count =
                (0..FINE * FINE).filter(|sample| covered[corner + sample / FINE * fine + sample % FINE]).count();
            (255 * count / (FINE * FINE)) as u8
        };
        Self { side, grey: (0..side * side).map(pixel).collect() }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        Ok(lodepng::encode_memory(&self.grey, self.side, self.side, lodepng::ColorType::GREY, 8)?)
    }
}

fn cover(covered: &mut [bool], side: usize, [a, b, c]: [DVec2; 3]) {
    let (low, high) = (a.min(b).min(c), a.max(b).max(c).ceil().min(DVec2::splat(side as f64)));
    for row in low.y as usize..high.y as usize {
        for column in low.x as usize..high.x as usize {
            let centre = DVec2::new(column as f64, row as f64) + 0.5;
            let sides = [(a, b), (b, c), (c, a)].map(|(from, to)| (to - from).perp_dot(centre - from));
            covered[row * side + column] |=
                sides.iter().all(|&side| side > 0.0) || sides.iter().all(|&side| side < 0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::DQuat;

    use super::*;

    #[test]
    fn a_tube_is_a_disc_and_a_rectangle_however_it_lies() {
        let turn = DQuat::from_axis_angle(DVec3::new(1.0, 2.0, 3.0).normalize(), 1.1);
        let point = move |around: f64, along: f64| {
            turn * DVec3::new(20.0 * around.cos(), 20.0 * around.sin(), 80.0 * along) + 90.0
        };
        for wall in [crate::mechtokens::tests::tube(), Wall::new(|along| move |around| point(around, along), 2.0)] {
            let picture = Picture::of(&wall, 128);
            let area = |half: usize| {
                let grey = picture.grey.chunks(64).skip(half).step_by(2).flatten();
                grey.map(|&grey| f64::from(grey) / 255.0).sum::<f64>() * (VIEW_MM / 64.0).powi(2)
            };
            assert!(
                (area(0) / (TAU * 200.0) - 1.0).abs() < 0.03 && (area(1) / 3200.0 - 1.0).abs() < 0.03,
                "{} {}",
                area(0),
                area(1)
            );
        }
    }
}
