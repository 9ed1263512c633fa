//! Cross-sections of a surface, as distances along rays from a point inside it.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use glam::{DVec2, DVec3};
use surfaces::{Surface, Triangle};

pub const RAYS: usize = 64;
/// The side of the cubes into which triangles are sorted.
const CUBE_MM: f64 = 6.0;
/// A ray that goes this much further than its like has left by a branch.
const ESCAPED: f64 = 1.2;
const LUMP: f64 = 1.1;

static DIRECTIONS: LazyLock<[DVec2; RAYS]> = LazyLock::new(|| from_fn(|ray| DVec2::from_angle(angle(ray))));

pub struct Slicer<'a> {
    surface: &'a Surface,
    /// The centre and radius of a ball around some triangles.
    groups: Vec<(DVec3, f64, Vec<Triangle>)>,
}

#[derive(Clone, Copy)]
pub struct Plane {
    pub origin: DVec3,
    pub normal: DVec3,
    /// The first ray. The others follow anticlockwise about the normal.
    pub first: DVec3,
}

/// The outline of a cut, smoothed and with its gaps bridged.
#[derive(Clone, Copy)]
pub struct Section {
    pub centre: DVec3,
    /// Of the circle with its area.
    pub radius: f64,
    /// Its longest chord.
    pub diameter: f64,
    /// The rays that left by a hole or a branch.
    pub gaps: usize,
    /// Whether part of it stands out, as the stump of a branch does.
    pub lumpy: bool,
}

pub fn angle(ray: usize) -> f64 {
    ray as f64 * TAU / RAYS as f64
}

impl Plane {
    pub fn at(&self, point: DVec2) -> DVec3 {
        self.origin + self.first * point.x + self.normal.cross(self.first) * point.y
    }
}

impl<'a> Slicer<'a> {
    pub fn new(surface: &'a Surface) -> Self {
        let mut cubes: BTreeMap<[i32; 3], Vec<Triangle>> = BTreeMap::new();
        for triangle in &surface.triangles {
            cubes
                .entry((surface.corners(triangle)[0] / CUBE_MM).round().as_ivec3().into())
                .or_default()
                .push(*triangle);
        }
        let group = |(cube, triangles): ([i32; 3], Vec<Triangle>)| {
            let centre = DVec3::from(cube.map(f64::from)) * CUBE_MM;
            let corners = triangles.iter().flat_map(|triangle| surface.corners(triangle));
            (centre, corners.map(|corner| corner.distance(centre)).fold(0.0, f64::max), triangles)
        };
        Self { surface, groups: cubes.into_iter().map(group).collect() }
    }

    /// Where each ray first meets the surface, in a vessel of about this radius.
    pub fn hits(&self, plane: &Plane, radius: f64) -> [Option<DVec2>; RAYS] {
        let (reach, second, mut nearest) = (2.0 * radius, plane.normal.cross(plane.first), [f64::MAX; RAYS]);
        let near = |(centre, size, _): &&(DVec3, f64, _)| {
            (*centre - plane.origin).dot(plane.normal).abs() <= *size && centre.distance(plane.origin) <= reach + size
        };
        for triangle in self.groups.iter().filter(near).flat_map(|(.., triangles)| triangles) {
            let arms = self.surface.corners(triangle).map(|corner| corner - plane.origin);
            let heights = arms.map(|arm| arm.dot(plane.normal));
            let crossed =
                [(0, 1), (1, 2), (2, 0)].into_iter().filter(|&(a, b)| (heights[a] < 0.0) != (heights[b] < 0.0));
            let mut ends = crossed.map(|(a, b)| arms[a].lerp(arms[b], heights[a] / (heights[a] - heights[b])));
            let Some((p, q)) = ends.next().zip(ends.next()) else { continue };
            let [p, q] = [p, q].map(|end| DVec2::new(end.dot(plane.first), end.dot(second)));
            let [p, q] = if p.perp_dot(q) < 0.0 { [q, p] } else { [p, q] };
            let [from, to] =
                [-1e-9, p.perp_dot(q).atan2(p.dot(q)) + 1e-9].map(|turn| (p.to_angle() + turn) / TAU * RAYS as f64);
            for ray in (from.ceil() as i32..=to.floor() as i32).map(|ray| ray.rem_euclid(RAYS as i32) as usize) {
                let distance = p.perp_dot(q) / DIRECTIONS[ray].perp_dot(q - p);
                nearest[ray] = if distance > 0.0 { nearest[ray].min(distance) } else { nearest[ray] };
            }
        }
        from_fn(|ray| (nearest[ray] <= reach).then(|| DIRECTIONS[ray] * nearest[ray]))
    }

    /// None if half of it is missing.
    pub fn section(&self, plane: &Plane, radius: f64) -> Option<Section> {
        let hits = self.hits(plane, radius).map(|hit| hit.map(DVec2::length));
        let found: Vec<f64> = hits.into_iter().flatten().collect();
        let on_wall = |expected: &[f64; RAYS], ray: usize| hits[ray].filter(|hit| *hit <= ESCAPED * expected[ray]);
        let bridged = |expected: &[f64; RAYS]| from_fn(|ray| on_wall(expected, ray).unwrap_or(expected[ray]));
        let expected = (0..6).fold([dense::quantile(&found, 0.5); RAYS], |expected, _| waves(&bridged(&expected), 2));
        let gaps = (0..RAYS).filter(|&ray| on_wall(&expected, ray).is_none()).count();
        let lumpy = (0..RAYS).filter(|&ray| hits[ray].is_none_or(|hit| hit > LUMP * expected[ray])).count() >= 3;
        let radii = waves(&bridged(&expected), 5);
        let outline: [DVec2; RAYS] = from_fn(|ray| DIRECTIONS[ray] * radii[ray]);
        let squares: f64 = radii.iter().map(|radius| radius * radius).sum();
        let centre = outline.iter().map(|point| *point * point.length_squared()).sum::<DVec2>() / squares * 2.0 / 3.0;
        let diameter = outline.iter().flat_map(|a| outline.map(|b| a.distance_squared(b))).fold(0.0, f64::max).sqrt();
        let radius = (squares * angle(1) / 2.0 / PI).sqrt();
        (2 * gaps < RAYS).then(|| Section { centre: plane.at(centre), radius, diameter, gaps, lumpy })
    }
}

/// The mean and the first `count` waves of values around a circle.
fn waves(values: &[f64; RAYS], count: usize) -> [f64; RAYS] {
    let mut kept = [dense::mean(values); RAYS];
    for wave in 1..=count {
        let phase = |ray: usize| DIRECTIONS[ray * wave % RAYS];
        let amplitude = (0..RAYS).map(|ray| phase(ray) * values[ray]).sum::<DVec2>() * 2.0 / RAYS as f64;
        kept.iter_mut().enumerate().for_each(|(ray, value)| *value += amplitude.dot(phase(ray)));
    }
    kept
}

#[cfg(test)]
mod tests {
    use glam::DQuat;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]
        #[test]
        fn a_slanted_cut_of_a_cylinder_is_its_ellipse_from_wherever_it_is_seen(
            radius in 8.0..40.0_f64, slant in 0.0..0.6_f64, off in -0.2..0.2_f64, turn in prop::array::uniform3(-2.0..2.0),
        ) {
            let turn = DQuat::from_scaled_axis(turn.into());
            let point = |at: u32| turn * (DVec2::from_angle(f64::from(at / 2) * TAU / 200.0) * radius).extend([-50.0, 50.0][at as usize % 2]);
            let triangles = (0..400).map(|at| [at, (at + 1) % 400, (at + 2) % 400]).collect();
            let surface = Surface { points: (0..400).map(point).collect(), triangles };
            let normal = turn * DVec3::new(0.0, slant.sin(), slant.cos());
            let plane = Plane { origin: turn * DVec3::X * off * radius, normal, first: turn * DVec3::X };
            let found = Slicer::new(&surface).section(&plane, radius).unwrap();
            prop_assert!((found.diameter * slant.cos() / (2.0 * radius) - 1.0).abs() < 0.005);
            prop_assert!((found.radius * slant.cos().sqrt() / radius - 1.0).abs() < 0.001);
            prop_assert!(found.centre.length() < 0.001 * radius && !found.lumpy);
        }
    }
}
