//! A file's unit of length.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use glam::DVec3;
use surfaces::Scale;

/// Of the widest ball in an aorta. The ends are less than tenfold apart, so no two units can both fit.
const WIDTHS_MM: RangeInclusive<f64> = 15.0..=120.0;
const NAMED: [(&str, f64); 3] = [("mm", 1.0), ("cm", 10.0), ("m", 1000.0)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    /// Along x, y and z.
    pub mm: DVec3,
    /// `given`, `stated` by the file, or `inferred` from the vessel's width.
    pub source: &'static str,
}

impl Unit {
    pub(crate) const MM: Self = Self { mm: DVec3::ONE, source: "stated" };

    pub(crate) fn known(given: Option<Self>, scale: Scale) -> Result<Option<Self>> {
        Ok(match (given, scale) {
            (None, Scale::Voxels) => bail!(
                "how large are its voxels? Its coordinates count voxels, and it gives no size for them. \
                 Give `unit`: the spacing in mm, such as 0.7x0.7x1.25, or mm if each voxel is 1 mm"
            ),
            (None, Scale::Stated(mm)) => Some(Self { mm: DVec3::splat(mm), ..Self::MM }),
            _ => given,
        })
    }

    /// `width` is the lumen's: in mm if the unit is known, else in the file's unit.
    pub(crate) fn settle(known: Option<Self>, width: f64) -> Result<Self> {
        let usual = format!("an aorta is {} to {} mm wide", WIDTHS_MM.start(), WIDTHS_MM.end());
        if let Some(unit) = known {
            ensure!(WIDTHS_MM.contains(&width), "its lumen is {width:.1} mm at its widest, and {usual}; check `unit`");
            return Ok(unit);
        }
        let (_, mm) = NAMED.into_iter().find(|(_, mm)| WIDTHS_MM.contains(&(mm * width))).with_context(|| {
            let width = width as f32;
            format!("what is its unit? Its lumen is {width:.3e} at its widest, and {usual}, so it is not mm, cm or m. Give `unit`: the mm in one unit")
        })?;
        Ok(Self { mm: DVec3::splat(mm), source: "inferred" })
    }
}

/// `mm`, `cm`, `m`, a number of mm, or three as in `0.7x0.7x1.25`.
impl FromStr for Unit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let named = NAMED.into_iter().find(|(name, _)| *name == lower).map(|(_, mm)| vec![mm]);
        let number = |part: &str| part.trim().parse().ok().filter(|mm| (1e-6..=1e6).contains(mm));
        let mm = match named.or_else(|| lower.trim_end_matches("mm").split(['x', '×']).map(number).collect()).as_deref()
        {
            Some(&[mm]) => DVec3::splat(mm),
            Some(&[x, y, z]) => DVec3::new(x, y, z),
            _ => bail!("`unit` is `{text}`, not mm, cm, m, a size in mm, or three as in 0.7x0.7x1.25"),
        };
        Ok(Self { mm, source: "given" })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED.into_iter().find(|(_, mm)| DVec3::splat(*mm) == self.mm) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "{}x{}x{} mm", self.mm.x, self.mm.y, self.mm.z),
        }
    }
}
