//! Masks in NIfTI-1 and NIfTI-2, gzipped or not.

use std::collections::BTreeSet;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use glam::{DAffine3, DMat3, DQuat, DVec3};

use crate::mask::Mask;
use crate::number::Number::{self, Float, Signed, Unsigned};
use crate::{Scale, Surface};

const VOXEL_LIMIT: f64 = (1_u64 << 30) as f64;
const LABEL_LIMIT: usize = 255;
const CUT_SHORT: &str = "it is cut short or damaged";

/// Where a version keeps each field of its header.
struct Layout {
    size: usize,
    datatype: usize,
    dim: (usize, Number),
    /// The type of `pixdim`, `scl_slope`, `quatern_b` and what follows each.
    real: Number,
    pixdim: usize,
    vox_offset: (usize, Number),
    scl_slope: usize,
    xyzt_units: (usize, Number),
    /// `sform_code` follows it, and then `quatern_b`, `qoffset_x` and `srow_x`.
    qform_code: (usize, Number),
}

const LAYOUTS: [Layout; 2] = [
    Layout {
        size: 348,
        datatype: 70,
        dim: (40, Signed(2)),
        real: Float(4),
        pixdim: 76,
        vox_offset: (108, Float(4)),
        scl_slope: 112,
        xyzt_units: (123, Unsigned(1)),
        qform_code: (252, Signed(2)),
    },
    Layout {
        size: 540,
        datatype: 12,
        dim: (16, Signed(8)),
        real: Float(8),
        pixdim: 104,
        vox_offset: (168, Signed(8)),
        scl_slope: 176,
        xyzt_units: (500, Signed(4)),
        qform_code: (344, Signed(4)),
    },
];

struct Header {
    bytes: Vec<u8>,
    layout: &'static Layout,
    big_endian: bool,
}

pub fn read(bytes: &[u8], label: Option<usize>, surface: &mut Surface) -> Result<Scale> {
    let mut stream: Box<dyn Read> = if bytes.starts_with(&[0x1f, 0x8b]) {
        Box::new(flate2::read::MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let header = Header::read(&mut stream)?;
    let (to_space, scale) = header.geometry();
    let volume = to_space.matrix3.determinant();
    ensure!(volume.is_finite() && volume != 0.0, "its header gives its voxels no size");
    header.mask(&mut stream, label)?.outline(to_space, surface)?;
    Ok(scale)
}

impl Header {
    fn read(stream: &mut impl Read) -> Result<Self> {
        let mut bytes = vec![0; 4];
        stream.read_exact(&mut bytes).context(CUT_SHORT)?;
        let mut forms = LAYOUTS.iter().flat_map(|layout| [(layout, false), (layout, true)]);
        let (layout, big_endian) = forms
            .find(|&(layout, big_endian)| Signed(4).read(&bytes, big_endian) == layout.size as f64)
            .context("it has no NIfTI header")?;
        bytes.resize(layout.size, 0);
        stream.read_exact(&mut bytes[4..]).context(CUT_SHORT)?;
        Ok(Self { bytes, layout, big_endian })
    }

    fn numbers<const N: usize>(&self, (at, kind): (usize, Number)) -> [f64; N] {
        std::array::from_fn(|index| kind.read(&self.bytes[at + index * kind.size()..], self.big_endian))
    }

    /// From a voxel's indices to its middle.
    fn geometry(&self) -> (DAffine3, Scale) {
        let &Layout { real, pixdim, xyzt_units, qform_code, .. } = self.layout;
        let ([handedness, spacing @ ..], [qform, sform]) =
            (self.numbers::<4>((pixdim, real)), self.numbers(qform_code));
        let forms: [f64; 18] = self.numbers((qform_code.0 + 2 * qform_code.1.size(), real));
        let (spacing, vector) = (DVec3::from(spacing), |at: usize| DVec3::from_slice(&forms[at..]));
        let to_space = if sform > 0.0 {
            let matrix = DMat3::from_cols(vector(6), vector(10), vector(14)).transpose();
            DAffine3::from_mat3_translation(matrix, DVec3::new(forms[9], forms[13], forms[17]))
        } else if qform > 0.0 {
            let turn = DQuat::from_vec4(vector(0).extend((1.0 - vector(0).length_squared()).max(0.0).sqrt()));
            let mirror = DVec3::new(1.0, 1.0, if handedness < 0.0 { -1.0 } else { 1.0 });
            DAffine3::from_scale_rotation_translation(spacing * mirror, turn.normalize(), vector(3))
        } else {
            DAffine3::from_scale(spacing)
        };
        let scale = match self.numbers::<1>(xyzt_units)[0] as u8 & 7 {
            1 => Scale::Stated(1000.0),
            2 => Scale::Stated(1.0),
            3 => Scale::Stated(0.001),
            // As when an array is saved with no geometry.
            _ if to_space == DAffine3::IDENTITY => Scale::Voxels,
            _ => Scale::Unstated,
        };
        (to_space, scale)
    }

    /// The voxels that have `label`. Without one, those of its only label, or of a probability above a half.
    fn mask(&self, stream: &mut impl Read, label: Option<usize>) -> Result<Mask> {
        let &Layout { size, datatype, dim, real, vox_offset, scl_slope, .. } = self.layout;
        let [rank, sizes @ ..] = self.numbers::<8>(dim);
        ensure!((3.0..=7.0).contains(&rank) && sizes[..3].iter().all(|&size| size >= 1.0), "it is not a 3D image");
        ensure!(sizes[3..rank as usize].iter().all(|&size| size <= 1.0), "it holds several volumes; save one");
        ensure!(sizes[..3].iter().product::<f64>() <= VOXEL_LIMIT, "it is over the limit of 2^30 voxels; crop it");
        let kind = match self.numbers::<1>((datatype, Signed(2)))[0] as i32 {
            2 => Unsigned(1),
            4 => Signed(2),
            8 => Signed(4),
            16 => Float(4),
            64 => Float(8),
            256 => Signed(1),
            512 => Unsigned(2),
            768 => Unsigned(4),
            1024 => Signed(8),
            1280 => Unsigned(8),
            other => bail!("its voxels have the datatype {other}, which is not one number each"),
        };
        let [slope, intercept] = match self.numbers((scl_slope, real)) {
            [slope, intercept] if slope.is_normal() && intercept.is_finite() => [slope, intercept],
            _ => [1.0, 0.0],
        };
        let extensions =
            (self.numbers::<1>(vox_offset)[0].max((size + 4) as f64).min(VOXEL_LIMIT)) as u64 - size as u64;
        io::copy(&mut stream.take(extensions), &mut io::sink()).context(CUT_SHORT)?;

        let mut mask = Mask::new([0, 1, 2].map(|axis| sizes[axis] as usize));
        let (mut labels, mut last, mut chunk) = (BTreeSet::new(), 0.0, vec![0; 4096 * kind.size()]);
        for first in (0..mask.voxels()).step_by(4096) {
            let chunk = &mut chunk[..(mask.voxels() - first).min(4096) * kind.size()];
            stream.read_exact(chunk).context(CUT_SHORT)?;
            if intercept == 0.0 && chunk.iter().fold(0, |any, byte| any | byte) == 0 {
                continue;
            }
            for (voxel, bytes) in (first..).zip(chunk.chunks(kind.size())) {
                let value = (kind.read(bytes, self.big_endian) * slope + intercept).round();
                if value != last && value != 0.0 && !value.is_nan() {
                    last = value;
                    labels.insert(value as i64);
                    ensure!(labels.len() <= LABEL_LIMIT, "it has too many values for a mask; segment the aorta first");
                }
                if label.map_or(value > 0.0, |label| value == label as f64) {
                    mask.set(voxel);
                }
            }
        }
        let listed = labels.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        ensure!(labels.last().is_some_and(|&highest| highest > 0), "the mask is empty");
        match label {
            None => ensure!(labels.len() == 1, "which of its labels is the aorta? Give `label`: one of {listed}"),
            Some(label) => ensure!(labels.contains(&(label as i64)), "it has no label {label}, only {listed}"),
        }
        Ok(mask)
    }
}
