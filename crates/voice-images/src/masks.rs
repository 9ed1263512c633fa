//! A folder of masks, or a stack of them in one TIFF file.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use stage::Artifacts;

use crate::blobs;
use crate::midline::{Outlines, Patch};
use crate::picture::{self, Picture};

/// Of the marked pixels in one frame.
const PIXEL_LIMIT: usize = 200_000;

/// The pixels that stand out from a frame's border.
struct Mask {
    size: [usize; 2],
    pixels: Vec<usize>,
    contrast: f32,
}

/// `window` counts from the first frame. Also returns how many stray blobs were dropped.
pub fn read(files: &dyn Artifacts, window: Range<usize>) -> Result<(Outlines, usize)> {
    let is_hidden = |name: &str| name.rsplit('/').next().is_some_and(|last| last.starts_with('.'));
    let names: Vec<&str> =
        files.names().into_iter().filter(|name| picture::is_picture(name) && !is_hidden(name)).collect();
    let mut masks: Vec<(usize, Mask)> = vec![];
    let mut add = |number: usize, picture: Picture| {
        let mask = Mask::of(&picture)?;
        let ([width, height], first) = (mask.size, masks.first().map_or(mask.size, |(_, first)| first.size));
        ensure!(
            mask.size == first,
            "it is {width} by {height} pixels, but the first frame {} by {}",
            first[0],
            first[1]
        );
        masks.push((number, mask));
        Ok(())
    };
    match names[..] {
        [] => bail!("it holds no PNG or TIFF file"),
        [stack] => picture::read(&files.read(stack)?, window, &mut add).context(stack.to_owned())?,
        _ => {
            for (number, name) in numbered(&names)?.into_iter().filter(|(number, _)| window.contains(number)) {
                let one_page = |page: usize, picture: Picture| {
                    ensure!(page == 0, "it holds several pages; name it alone as `masks`");
                    add(number, picture)
                };
                picture::read(&files.read(name)?, 0..2, one_page).context(name.to_owned())?;
            }
        }
    }

    // What stands out in a blank frame is the noise of its compression.
    let faint = masks.iter().map(|(_, mask)| mask.contrast).fold(0.0, f32::max) / 4.0;
    let size = masks.first().map_or([1; 2], |(_, mask)| mask.size);
    if let Some((number, _)) = masks.iter().find(|(_, mask)| mask.contrast >= faint && mask.pixels.len() > PIXEL_LIMIT)
    {
        bail!("frame {number} marks more than {PIXEL_LIMIT} pixels; scale the masks down");
    }
    let shown = |(number, mask): (usize, Mask)| (number, if mask.contrast < faint { vec![] } else { mask.pixels });
    let (numbers, mut frames): (Vec<usize>, Vec<Vec<usize>>) = masks.into_iter().map(shown).unzip();
    let strays = blobs::keep_glottis(&mut frames, size);
    let patch =
        |pixel: usize| Patch { at: [(pixel % size[0]) as f64, (pixel / size[0]) as f64], length: 1.0, width: 1.0 };
    Ok((
        numbers.into_iter().zip(frames.into_iter().map(|pixels| pixels.into_iter().map(patch).collect())).collect(),
        strays,
    ))
}

/// By the last number in each name, less the lowest.
fn numbered<'a>(names: &[&'a str]) -> Result<Vec<(usize, &'a str)>> {
    let mut frames = BTreeMap::new();
    for &name in names {
        let runs = name.rsplit('/').next().unwrap_or(name).rsplit(|c: char| !c.is_ascii_digit());
        let number: Option<usize> = runs.into_iter().find_map(|run| run.parse().ok());
        let number = number.with_context(|| format!("{name} has no frame number in its name"))?;
        if let Some(other) = frames.insert(number, name) {
            bail!("{other} and {name} are both frame {number}; the last number in a name counts");
        }
    }
    let lowest = frames.keys().next().copied().unwrap_or(0);
    Ok(frames.into_iter().map(|(number, name)| (number - lowest, name)).collect())
}

impl Mask {
    fn of(Picture { width, levels }: &Picture) -> Result<Self> {
        let rows = || levels.chunks_exact(*width);
        let sides = rows().flat_map(|row| [&row[0], &row[width - 1]]);
        let border = sides.chain(&levels[..*width]).chain(&levels[levels.len() - width..]);
        let background = dense::quantile(&Vec::from_iter(border.map(|&level| f64::from(level))), 0.5) as f32;
        let heights = || levels.iter().map(|level| (level - background).abs());
        let contrast = heights().fold(0.0, f32::max);
        let above = |share: f32| heights().filter(|&height| height > share * contrast).count();
        let (clear, between) = (above(0.75), above(0.15) - above(0.75));
        ensure!(
            between <= clear.max(levels.len() / 20),
            "it has many levels of grey, so it is no mask; segment the glottis first"
        );
        let pixels =
            heights().enumerate().filter(|(_, height)| *height > contrast / 2.0).map(|(pixel, _)| pixel).collect();
        Ok(Self { size: [*width, rows().len()], pixels, contrast })
    }
}
