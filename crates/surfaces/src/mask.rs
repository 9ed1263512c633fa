//! The surface of a set of voxels, by surface nets.

use std::collections::HashMap;

use anyhow::Result;
use glam::{DAffine3, DVec3, IVec3};

use crate::Surface;

/// One bit for each voxel. The first index runs fastest.
pub struct Mask {
    sizes: [usize; 3],
    bits: Vec<u64>,
}

impl Mask {
    pub fn new(sizes: [usize; 3]) -> Self {
        Self { sizes, bits: vec![0; sizes.iter().product::<usize>().div_ceil(64)] }
    }

    pub fn voxels(&self) -> usize {
        self.sizes.iter().product()
    }

    pub fn set(&mut self, voxel: usize) {
        self.bits[voxel / 64] |= 1 << (voxel % 64);
    }

    fn has(&self, voxel: usize) -> bool {
        self.bits[voxel / 64] >> (voxel % 64) & 1 == 1
    }

    /// Each side between a voxel that is set and one that is not gives a face, and each corner moves to
    /// the middle of the sides that meet in it. The surface stays open where the image cuts it off.
    pub fn outline(&self, to_space: DAffine3, surface: &mut Surface) -> Result<()> {
        let strides = [1, self.sizes[0], self.sizes[0] * self.sizes[1]];
        let (mut numbers, mut sums): (HashMap<IVec3, usize>, Vec<(DVec3, f64)>) = Default::default();
        let words = self.bits.iter().enumerate().filter(|(_, word)| **word != 0);
        for voxel in words.flat_map(|(word, _)| 64 * word..64 * word + 64).filter(|&voxel| self.has(voxel)) {
            let at = IVec3::from([0, 1, 2].map(|axis| (voxel / strides[axis] % self.sizes[axis]) as i32));
            for (axis, step) in [(0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1)] {
                let within = (0..self.sizes[axis] as i32).contains(&(at[axis] + step));
                if !within || self.has(voxel.wrapping_add_signed(step as isize * strides[axis] as isize)) {
                    continue;
                }
                let [out, u, v] = [0, 1, 2].map(|turn| IVec3::AXES[(axis + turn) % 3]);
                let middle = at.as_dvec3() + (out * step).as_dvec3() / 2.0;
                surface.add_face(&[IVec3::ZERO, u, u + v, v].map(|corner| {
                    let number = *numbers.entry(at + out * step.max(0) + corner).or_insert(sums.len());
                    sums.resize(sums.len().max(number + 1), (DVec3::ZERO, 0.0));
                    sums[number] = (sums[number].0 + middle, sums[number].1 + 1.0);
                    number as u32
                }))?;
            }
        }
        surface.points = sums.into_iter().map(|(sum, count)| to_space.transform_point3(sum / count)).collect();
        Ok(())
    }
}
