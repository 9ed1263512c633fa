//! The inside of a lumen as voxels, each with its distance from the wall.

use glam::{DAffine3, DVec2, DVec3};

use crate::lumen::{Lumen, principal_axes};

const VOXEL_LIMIT: f64 = 3e6;
/// How many voxels' sides would cover the wall.
const ON_THE_WALL: f64 = 16_000.0;

/// Its outermost voxels are all outside.
pub struct Volume {
    pub strides: [usize; 3],
    /// In voxels; 0 outside.
    pub radii: Vec<f32>,
    /// The side of a voxel.
    pub step: f64,
    sizes: [usize; 3],
    to_space: DAffine3,
}

impl Volume {
    /// Along the vessel's own axes, which keeps it small however the vessel lies.
    pub fn of(Lumen { surface, lids, .. }: &Lumen) -> Self {
        let middles =
            surface.triangles.iter().map(|triangle| (surface.middle(triangle), surface.area(triangle).length()));
        let (centre, axes) = principal_axes(middles);
        let triangles =
            || surface.triangles.iter().map(|triangle| surface.corners(triangle)).chain(lids.iter().copied());
        let local = triangles().flatten().map(|point| axes.transpose() * (point - centre));
        let [low, high] = local.fold([DVec3::ZERO; 2], |[low, high], point| [low.min(point), high.max(point)]);
        let step = ((high - low).element_product() / VOXEL_LIMIT)
            .cbrt()
            .max((surface.area_of(&surface.triangles) / ON_THE_WALL).sqrt())
            .max((high - low).max_element() / 1000.0);
        // Odd margins, so that no line of voxels runs through a mesh's edges.
        let to_space = DAffine3::from_mat3_translation(
            axes * step,
            centre + axes * (low - DVec3::new(1.137, 1.291, 1.419) * step),
        );
        let sizes = ((high - low) / step).to_array().map(|size| size as usize + 4);
        let (strides, to_voxels) = ([1, sizes[0], sizes[0] * sizes[1]], to_space.inverse());
        let mut volume = Self { strides, radii: vec![], step, sizes, to_space };
        volume.radii = volume.distances(
            &volume.inside(triangles().map(|corners| corners.map(|point| to_voxels.transform_point3(point)))),
        );
        volume
    }

    pub fn position(&self, voxel: usize) -> DVec3 {
        self.to_space.transform_point3(self.indices(voxel).map(|index| index as f64).into())
    }

    fn indices(&self, voxel: usize) -> [usize; 3] {
        [0, 1, 2].map(|axis| voxel / self.strides[axis] % self.sizes[axis])
    }

    /// A voxel is inside if the lines to it along two of the three axes cross the surface an odd number of
    /// times. The vote lets a flaw in the mesh spoil no more than its surroundings.
    fn inside(&self, triangles: impl Iterator<Item = [DVec3; 3]>) -> Vec<bool> {
        let (Self { sizes, strides, .. }, mut odd) = (self, vec![0_u8; self.sizes.iter().product()]);
        for corners in triangles {
            for (axis, u, v) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
                let [a, b, c] = corners.map(|corner| DVec2::new(corner[u], corner[v]));
                let (low, high, twice) = (a.min(b).min(c).ceil(), a.max(b).max(c), (b - a).perp_dot(c - a));
                for (i, j) in (low.x as usize..=high.x as usize)
                    .flat_map(|i| (low.y as usize..=high.y as usize).map(move |j| (i, j)))
                {
                    let at = DVec2::new(i as f64, j as f64);
                    let shares =
                        DVec3::new((b - at).perp_dot(c - at), (c - at).perp_dot(a - at), (a - at).perp_dot(b - at))
                            / twice;
                    if shares.is_finite() && shares.min_element() >= 0.0 {
                        let k = (shares.dot(corners.map(|corner| corner[axis]).into()).ceil() as usize)
                            .min(sizes[axis] - 1);
                        odd[k * strides[axis] + i * strides[u] + j * strides[v]] ^= 1 << axis;
                    }
                }
            }
        }
        let mut inside = vec![false; odd.len()];
        for (j, k) in (1..sizes[2] - 1).flat_map(|k| (1..sizes[1] - 1).map(move |j| (j, k))) {
            for voxel in (1..sizes[0] - 1).map(|i| i + j * strides[1] + k * strides[2]) {
                odd[voxel] ^= (odd[voxel - 1] & 1) | (odd[voxel - strides[1]] & 2) | (odd[voxel - strides[2]] & 4);
                inside[voxel] = odd[voxel].count_ones() >= 2;
            }
        }
        inside
    }

    /// The exact Euclidean transform, an axis at a time.
    fn distances(&self, inside: &[bool]) -> Vec<f32> {
        let mut squares: Vec<f32> = inside.iter().map(|&inside| if inside { f32::MAX } else { 0.0 }).collect();
        for stride in self.strides {
            let nearest = |(voxel, &own): (usize, &f32)| {
                let (mut least, mut away) = (own, 1);
                // It meets a voxel that is outside before it can leave the volume.
                while ((away * away) as f32) < least {
                    let beside = squares[voxel - away * stride].min(squares[voxel + away * stride]);
                    (least, away) = (least.min(beside + (away * away) as f32), away + 1);
                }
                least
            };
            squares = squares.iter().enumerate().map(nearest).collect();
        }
        squares.into_iter().map(f32::sqrt).collect()
    }
}
