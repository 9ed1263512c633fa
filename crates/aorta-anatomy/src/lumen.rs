//! The one piece of a surface that is the vessel, and its openings.

use std::f64::consts::TAU;

use glam::{DMat3, DVec3};
use surfaces::{SMOOTH_COSINE, Surface, Triangle, patches, rims};

/// Further openings are the ends of small branches.
const MOUTHS: usize = 8;

pub struct Lumen {
    pub surface: Surface,
    /// The widest first.
    pub mouths: Vec<Mouth>,
    /// Triangles that close every hole.
    pub lids: Vec<[DVec3; 3]>,
}

/// An opening.
#[derive(Clone, Copy)]
pub struct Mouth {
    pub centre: DVec3,
    /// Of the plane that fits its rim, to either side.
    pub normal: DVec3,
    pub radius: f64,
    /// How far the rim strays from that plane.
    pub depth: f64,
}

impl Lumen {
    pub fn of(mut surface: Surface) -> Self {
        surface.triangles = vessel(&surface);
        surface.triangles = without_caps(&surface);
        surface.triangles = vessel(&surface);
        let (mut mouths, mut lids) = (vec![], vec![]);
        for rim in rims(&surface.triangles) {
            let edges: Vec<[DVec3; 2]> =
                rim.iter().map(|edge| edge.map(|point| surface.points[point as usize])).collect();
            let mouth = Mouth::of(&edges);
            lids.extend(edges.iter().map(|&[a, b]| [a, b, mouth.centre]));
            mouths.push(mouth);
        }
        mouths.sort_by(|a, b| b.radius.total_cmp(&a.radius));
        mouths.truncate(MOUTHS);
        Self { surface, mouths, lids }
    }

    /// The lids are not needed once the unit is known.
    pub fn scale(&mut self, by: f64) {
        self.surface.points.iter_mut().for_each(|point| *point *= by);
        for Mouth { centre, radius, depth, .. } in &mut self.mouths {
            (*centre, *radius, *depth) = (*centre * by, *radius * by, *depth * by);
        }
    }
}

impl Mouth {
    fn of(edges: &[[DVec3; 2]]) -> Self {
        let (centre, axes) = principal_axes(edges.iter().map(|[a, b]| (a.midpoint(*b), a.distance(*b))));
        let lid: f64 = edges.iter().map(|[a, b]| (*a - centre).cross(*b - centre).dot(axes.z_axis).abs()).sum();
        let depth =
            edges.as_flattened().iter().map(|point| (*point - centre).dot(axes.z_axis).abs()).fold(0.0, f64::max);
        Self { centre, normal: axes.z_axis, radius: (lid / TAU).sqrt(), depth }
    }
}

/// The centre of weighted points, and their directions from the longest to the thinnest.
pub fn principal_axes(points: impl Iterator<Item = (DVec3, f64)> + Clone) -> (DVec3, DMat3) {
    let weight: f64 = points.clone().map(|(_, weight)| weight).sum();
    let centre = points.clone().map(|(point, own)| point * own).sum::<DVec3>() / weight;
    let spread = |(point, own): (DVec3, f64)| {
        let arm = point - centre;
        DMat3::from_cols(arm * arm.x, arm * arm.y, arm * arm.z) * (own / weight)
    };
    let pairs = dense::eigenpairs(3, &points.map(spread).sum::<DMat3>().to_cols_array());
    let axes =
        pairs.map(|pairs| DMat3::from_cols_slice(&pairs.into_iter().flat_map(|(_, axis)| axis).collect::<Vec<_>>()));
    (centre, axes.filter(DMat3::is_finite).unwrap_or(DMat3::IDENTITY))
}

/// The largest piece. Of a wall's two sides, which are nearly alike and in the same place, the inner.
fn vessel(surface: &Surface) -> Vec<Triangle> {
    let sized = |piece: Vec<Triangle>| (surface.area_of(&piece), piece);
    let mut pieces: Vec<_> = patches(&surface.triangles, |_, _| true).into_iter().map(sized).collect();
    pieces.sort_by(|a, b| b.0.total_cmp(&a.0));
    let centre = |(area, piece): &(f64, Vec<Triangle>)| {
        let moment = |triangle| surface.middle(triangle) * surface.area(triangle).length();
        piece.iter().map(moment).sum::<DVec3>() / *area
    };
    let lining = matches!(&pieces[..], [outer, inner, ..]
        if inner.0 > 0.6 * outer.0 && centre(outer).distance(centre(inner)) < 0.03 * outer.0.sqrt());
    pieces.swap_remove(lining.into()).1
}

/// Without flat parts that have sharp edges, unless those are most of it, as with the sides of voxels.
fn without_caps(surface: &Surface) -> Vec<Triangle> {
    let cosine =
        |a: &Triangle, b: &Triangle| surface.area(a).normalize_or_zero().dot(surface.area(b).normalize_or_zero()).abs();
    let whole = surface.area_of(&surface.triangles);
    let is_flat = |patch: &Vec<Triangle>| {
        let first =
            patch.iter().map(|triangle| surface.area(triangle)).max_by(|a, b| a.length().total_cmp(&b.length()));
        let facing = |triangle| surface.area(triangle) * surface.area(triangle).dot(first.unwrap_or_default()).signum();
        patch.iter().map(facing).sum::<DVec3>().length() >= 0.97 * surface.area_of(patch)
    };
    let (flat, curved): (Vec<_>, Vec<_>) =
        patches(&surface.triangles, |a, b| cosine(a, b) > SMOOTH_COSINE).into_iter().partition(is_flat);
    if curved.is_empty() || surface.area_of(&flat.concat()) > whole / 2.0 {
        return surface.triangles.clone();
    }
    flat.into_iter().filter(|patch| surface.area_of(patch) < 0.003 * whole).chain(curved).flatten().collect()
}
