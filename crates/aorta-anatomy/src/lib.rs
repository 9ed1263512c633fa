//! From a segmented surface to the smooth wall of its ascending aorta. Lengths are in mm.

mod ascending;
mod centreline;
mod fit;
mod lumen;
mod section;
mod series;
mod trunk;
mod unit;
mod volume;

use anyhow::Result;
use surfaces::{Scale, Surface};

pub use ascending::{End, Segment};
pub use centreline::{Centreline, Station};
pub use fit::Fit;
pub use series::Series;
pub use unit::Unit;

use lumen::Lumen;
use section::Slicer;
use trunk::Trunk;

/// A vessel with the centreline of its trunk, which starts at the heart.
pub struct Anatomy {
    /// Without stray pieces and flat caps.
    pub surface: Surface,
    pub unit: Unit,
    pub centreline: Centreline,
    /// How the heart's end was told.
    pub direction: &'static str,
}

impl Anatomy {
    /// `reverse` takes the other end for the heart's.
    pub fn of(mut surface: Surface, scale: Scale, given: Option<Unit>, reverse: bool) -> Result<Self> {
        let known = Unit::known(given, scale)?;
        surface.points.iter_mut().for_each(|point| *point *= known.unwrap_or(Unit::MM).mm);
        let mut lumen = Lumen::of(surface);
        let mut trunk = Trunk::of(&lumen)?;
        let unit = Unit::settle(known, 2.0 * trunk.widest())?;
        if known.is_none() {
            lumen.scale(unit.mm.x);
            trunk.scale(unit.mm.x);
        }
        let mut centreline = Centreline::trace(&Slicer::new(&lumen.surface), &trunk, &lumen.mouths)?;
        let (backwards, direction) = ascending::direction(&centreline);
        if backwards != reverse {
            centreline = centreline.reversed();
        }
        Ok(Self {
            surface: lumen.surface,
            unit,
            centreline,
            direction: if reverse { "reversed as asked" } else { direction },
        })
    }

    /// The ascending aorta, with either end moved to so far along the centreline.
    pub fn segment(&self, start_mm: Option<f64>, end_mm: Option<f64>) -> Result<Segment> {
        Segment::of(&self.centreline, [start_mm, end_mm])
    }

    pub fn fit(&self, segment: &Segment) -> Result<Fit> {
        Fit::of(&Slicer::new(&self.surface), &self.centreline, segment)
    }
}
