//! Triangle surfaces, from the files that segmentation programs write.

mod mask;
mod nifti;
mod number;
mod obj;
mod ply;
mod stl;
#[cfg(test)]
mod tests;
mod topology;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use glam::DVec3;

pub use stl::write_stl;
pub use topology::{SMOOTH_COSINE, patches, rims};

pub const ENDINGS: [&str; 6] = [".stl", ".obj", ".ply", ".vtp", ".nii", ".nii.gz"];
const BYTE_LIMIT: u64 = 1 << 30;
const TRIANGLE_LIMIT: usize = 5_000_000;

pub type Triangle = [u32; 3];

/// Its triangles need not agree on which side is out.
#[derive(Clone, Debug, Default)]
pub struct Surface {
    pub points: Vec<DVec3>,
    pub triangles: Vec<Triangle>,
}

/// What a file tells of its unit of length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Unstated,
    /// It counts voxels, whose size is not in the file.
    Voxels,
    /// So many mm.
    Stated(f64),
}

/// The one of [`ENDINGS`] that `name` has, in any letter case.
pub fn ending(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    ENDINGS.into_iter().find(|ending| name.ends_with(ending))
}

/// Refuses what can be refused without reading it. Returns the name's ending.
pub fn check(name: &str, bytes: u64) -> Result<&'static str> {
    let ending = ending(name).with_context(|| format!("its name does not end in any of {}", ENDINGS.join(", ")))?;
    ensure!(bytes > 0, "the file is empty");
    ensure!(bytes <= BYTE_LIMIT, "the file is over the limit of 1 GiB; crop or decimate it");
    Ok(ending)
}

/// Reads by the ending of `name`, and joins corners that lie at the same place. `label` picks a value of a mask.
pub fn read(name: &str, bytes: &[u8], label: Option<usize>) -> Result<(Surface, Scale)> {
    let (mut surface, mut scale) = (Surface::default(), Scale::Unstated);
    match check(name, bytes.len() as u64)? {
        ".stl" => stl::read(bytes, &mut surface)?,
        ".obj" => obj::read(bytes, &mut surface)?,
        ".ply" => ply::read(bytes, &mut surface)?,
        ".vtp" => {
            let vtk::Polygons { points, faces } = vtk::read_polygons(bytes)?;
            surface.points = points.into_iter().map(DVec3::from).collect();
            faces.iter().try_for_each(|face| surface.add_face(face))?;
        }
        _ => scale = nifti::read(bytes, label, &mut surface)?,
    }
    if let Some(point) = surface.triangles.as_flattened().iter().find(|&&point| point as usize >= surface.points.len())
    {
        bail!("a face names point {}, but there are {}", u64::from(*point) + 1, surface.points.len());
    }
    if let Some(point) = surface.points.iter().position(|point| !point.as_vec3().is_finite()) {
        bail!("point {} is not finite", point + 1);
    }
    let [low, high] = surface.bounds();
    let surface = surface.welded(1e-7 * low.distance(high));
    ensure!(!surface.triangles.is_empty(), "it holds no faces");
    // Marching cubes without a spacing leaves every corner on a whole or half step.
    if scale == Scale::Unstated && surface.points.iter().all(|point| (2.0 * point).fract() == DVec3::ZERO) {
        scale = Scale::Voxels;
    }
    Ok((surface, scale))
}

impl Surface {
    pub fn corners(&self, triangle: &Triangle) -> [DVec3; 3] {
        triangle.map(|point| self.points[point as usize])
    }

    /// Normal to it, and as long as its area.
    pub fn area(&self, triangle: &Triangle) -> DVec3 {
        let [a, b, c] = self.corners(triangle);
        (b - a).cross(c - a) / 2.0
    }

    pub fn area_of(&self, triangles: &[Triangle]) -> f64 {
        triangles.iter().map(|triangle| self.area(triangle).length()).sum()
    }

    pub fn middle(&self, triangle: &Triangle) -> DVec3 {
        self.corners(triangle).iter().sum::<DVec3>() / 3.0
    }

    /// The lowest and highest corner of the box around its triangles.
    pub fn bounds(&self) -> [DVec3; 2] {
        let points = self.triangles.iter().flat_map(|triangle| self.corners(triangle));
        points.fold([DVec3::MAX, DVec3::MIN], |[low, high], point| [low.min(point), high.max(point)])
    }

    /// With the points in each cube of side `cell` joined at their mean, and without what that flattens or repeats.
    pub fn welded(&self, cell: f64) -> Self {
        let (mut cubes, mut sums, mut joined) = (HashMap::new(), vec![], vec![None; self.points.len()]);
        let mut join = |point: u32| {
            *joined[point as usize].get_or_insert_with(|| {
                let position = self.points[point as usize];
                let number = *cubes.entry((position / cell).round().as_i64vec3()).or_insert(sums.len());
                sums.resize(sums.len().max(number + 1), (DVec3::ZERO, 0.0));
                sums[number] = (sums[number].0 + position, sums[number].1 + 1.0);
                number as u32
            })
        };
        let mut triangles: Vec<Triangle> = self.triangles.iter().map(|triangle| triangle.map(&mut join)).collect();
        triangles.iter_mut().for_each(|triangle| triangle.sort_unstable());
        triangles.sort_unstable();
        triangles.dedup();
        triangles.retain(|[a, b, c]| a != b && b != c);
        Self { points: sums.into_iter().map(|(sum, count)| sum / count).collect(), triangles }
    }

    fn add_face(&mut self, corners: &[u32]) -> Result<()> {
        check_count(self.triangles.len() + corners.len().saturating_sub(2))?;
        self.triangles.extend((2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]));
        Ok(())
    }
}

fn check_count(triangles: usize) -> Result<()> {
    ensure!(triangles <= TRIANGLE_LIMIT, "it is over the limit of 5 million triangles; crop or decimate it");
    Ok(())
}

/// The lines of a text with their numbers, from 1.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .flat_map(|(number, line)| line.split('\r').map(move |line| (number, line)))
}

/// The next three words.
fn point<'a>(words: &mut impl Iterator<Item = &'a str>) -> Result<DVec3> {
    let mut number = || {
        let word = words.next().context("a point needs three numbers; the file may be cut short")?;
        word.parse().ok().with_context(|| format!("`{word:.40}` is not a number"))
    };
    Ok(DVec3::new(number()?, number()?, number()?))
}
