//! The wall of the airway: the points of a fold that face the midline, on a grid of sections and stations.

use matrices::{Matrix, View};

use crate::Fold;

/// Along the fold, each in the middle of an equal share of its length.
pub const STATIONS: usize = 20;

/// The medial face is what lies this near to the nearest tissue. The flow separates on it, and it meets the other fold.
const FACE_MM: f64 = 0.5;
/// Between the centres of the patches of contact, along the flow.
const PATCH_MM: f64 = 0.25;

/// Point `section * STATIONS + station` is the tissue that a ray from the midline meets at rest.
pub struct Wall {
    pub rest_mm: Vec<f64>,
    /// For each point, a column with each mode's motion along x.
    pub lateral: Matrix,
    /// For each section, a column with the modal forces of a unit pressure on it.
    pub thrust: Matrix,
    /// Of a point's cell, along y and z.
    pub cell_mm: [f64; 2],
}

#[derive(Clone, Copy, Default)]
struct Hit {
    x: f64,
    nodes: [usize; 3],
    shares: [f64; 3],
    /// The force of a unit pressure on its cell.
    inward: [f64; 3],
}

impl Hit {
    /// A force at the point, as parts of a nodal vector.
    fn spread(&self, force: [f64; 3]) -> impl Iterator<Item = (usize, f64)> {
        let corners = self.nodes.into_iter().zip(self.shares);
        corners.flat_map(move |(node, share)| (0..3).map(move |axis| (3 * node + axis, share * force[axis])))
    }
}

impl Wall {
    pub fn new(fold: &Fold, modes: usize) -> Self {
        let (hits, cell_mm) = cast(fold);
        let work = |hit: &Hit, force: [f64; 3], mode: usize| -> f64 {
            hit.spread(force).map(|(row, part)| part * fold.shapes[(row, mode)]).sum()
        };
        let sections = hits.as_chunks::<STATIONS>().0;
        Self {
            rest_mm: hits.iter().map(|hit| hit.x).collect(),
            lateral: Matrix::from_fn(modes, hits.len(), |mode, point| work(&hits[point], [1.0, 0.0, 0.0], mode)),
            thrust: Matrix::from_fn(modes, sections.len(), |mode, at| {
                sections[at].iter().map(|hit| work(hit, hit.inward, mode)).sum()
            }),
            cell_mm,
        }
    }
}

/// Nodal forces in columns, from the geometry alone: a pressure up to each section, and patches of contact on the
/// medial face. A pressure that ends below that face is rare, and counts for less.
pub fn likely_loads(fold: &Fold) -> Matrix {
    let ((hits, [dy, dz]), nearest) = (cast(fold), fold.extent(0)[0]);
    let on_face = |section: &usize| hits[section * STATIONS..][..STATIONS].iter().any(|hit| hit.x < nearest + FACE_MM);
    let (sections, mut loads) = (0..fold.physics.sections, vec![]);
    let mut add = |force: &dyn Fn(usize, &Hit) -> [f64; 3]| {
        let mut load = vec![0.0; 3 * fold.nodes.len()];
        for (point, hit) in hits.iter().enumerate() {
            hit.spread(force(point, hit)).for_each(|(row, part)| load[row] += part);
        }
        loads.extend(load);
    };
    for end in sections.clone() {
        let pressure = if on_face(&end) { 1.0 } else { 0.1 };
        add(&|point, hit| hit.inward.map(|part| if point / STATIONS <= end { pressure * part } else { 0.0 }));
    }
    for section in sections.filter(on_face).step_by((PATCH_MM / dy).ceil() as usize) {
        for station in 0..STATIONS {
            add(&|point, _| {
                let up = (point / STATIONS).abs_diff(section) as f64 * dy / (1.5 * PATCH_MM);
                let along = (point % STATIONS).abs_diff(station) as f64 / 2.0;
                [dy * dz * (-up * up - along * along).exp(), 0.0, 0.0]
            });
        }
    }
    View::from_column_major_slice(&loads, 3 * fold.nodes.len(), loads.len() / (3 * fold.nodes.len())).to_owned()
}

/// A ray that meets no tissue ends on a rigid wall behind the fold.
fn cast(fold: &Fold) -> (Vec<Hit>, [f64; 2]) {
    let sections = fold.physics.sections;
    let (counts, extents) = ([sections, STATIONS], [fold.extent(1), fold.extent(2)]);
    let cell = [0, 1].map(|axis| (extents[axis][1] - extents[axis][0]) / counts[axis] as f64);
    let mut hits = vec![Hit { x: fold.extent(0)[1], ..Hit::default() }; sections * STATIONS];
    for triangle in &fold.triangles {
        let nodes = triangle.corners();
        let corners = nodes.map(|node| fold.nodes[node].position());
        // In these coordinates the rays pass through whole numbers.
        let [a, b, c] = corners.map(|at| [0, 1].map(|axis| (at[axis + 1] - extents[axis][0]) / cell[axis] - 0.5));
        let span = |axis: usize| {
            let (least, most) = (a[axis].min(b[axis]).min(c[axis]), a[axis].max(b[axis]).max(c[axis]));
            least.floor() as usize..counts[axis].min(most as usize + 2)
        };
        let area =
            |p: [f64; 2], q: [f64; 2], r: [f64; 2]| (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0]);
        for (section, station) in span(0).flat_map(|section| span(1).map(move |station| (section, station))) {
            let ray = [section as f64, station as f64];
            let shares = [area(ray, b, c), area(a, ray, c), area(a, b, ray)].map(|part| part / area(a, b, c));
            let x = dense::dot(&shares, &corners.map(|corner| corner[0]));
            let hit = &mut hits[section * STATIONS + station];
            if shares.iter().all(|share| (-1e-9..=1.0 + 1e-9).contains(share)) && x < hit.x {
                (hit.x, hit.nodes, hit.shares) = (x, nodes, shares);
            }
        }
    }
    for point in 0..hits.len() {
        // The change of x across a cell, from its neighbours `stride` apart.
        let rise = |place: usize, count: usize, stride: usize| {
            let (back, ahead) = (usize::from(place > 0), usize::from(place + 1 < count));
            (hits[point + ahead * stride].x - hits[point - back * stride].x) / (back + ahead) as f64
        };
        let (up, along) = (rise(point / STATIONS, sections, STATIONS), rise(point % STATIONS, STATIONS, 1));
        hits[point].inward = [cell[0] * cell[1], -up * cell[1], -along * cell[0]];
    }
    (hits, cell)
}
