//! PNG and TIFF files, as one level for each pixel.

use std::io::Cursor;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult};

/// Of a picture's width and of its height.
const SIDE_LIMIT: u32 = 4096;

pub struct Picture {
    pub width: usize,
    /// One row after another. Only their differences mean anything.
    pub levels: Vec<f32>,
}

pub fn is_picture(name: &str) -> bool {
    let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
    ["png", "tif", "tiff"].contains(&ending.as_str())
}

/// Hands over each of these pages that the file has, with its number.
pub fn read(bytes: &[u8], pages: Range<usize>, mut take: impl FnMut(usize, Picture) -> Result<()>) -> Result<()> {
    if bytes.starts_with(b"\x89PNG") {
        return take(0, png(bytes)?);
    }
    let mut decoder = Decoder::new(Cursor::new(bytes)).context("this is neither a PNG nor a TIFF file")?;
    for page in 0..pages.end {
        if pages.contains(&page) {
            take(page, tiff(&mut decoder)?)?;
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image()?;
    }
    Ok(())
}

fn png(bytes: &[u8]) -> Result<Picture> {
    let (width, height) = lodepng::Decoder::new().inspect(bytes)?;
    let width = checked_width((width as u32, height as u32))?;
    let image = lodepng::decode_memory(bytes, lodepng::ColorType::RGBA, 16)?;
    let samples = image.bytes().as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair).into()).collect();
    Ok(Picture::of(width, samples, 4))
}

fn tiff(decoder: &mut Decoder<Cursor<&[u8]>>) -> Result<Picture> {
    let width = checked_width(decoder.dimensions()?)?;
    let colours = decoder.colortype().ok().context("it has a palette or other rare colours; save it in grey or RGB")?;
    let channels = match colours {
        ColorType::Gray(1 | 8..) => 1,
        ColorType::GrayA(8..) => 2,
        ColorType::RGB(8..) => 3,
        ColorType::RGBA(8..) => 4,
        _ => bail!("its pixels are {colours:?}; save it in grey or RGB"),
    };
    let samples = match decoder.read_image()? {
        DecodingResult::U8(packed) if colours == ColorType::Gray(1) => {
            let rows = packed.chunks_exact(width.div_ceil(8));
            rows.flat_map(|row| (0..width).map(|x| f32::from(row[x / 8] >> (7 - x % 8) & 1))).collect()
        }
        DecodingResult::U8(samples) => floats(samples),
        DecodingResult::U16(samples) => floats(samples),
        DecodingResult::F32(samples) if samples.iter().all(|sample| sample.is_finite()) => samples,
        _ => bail!("its pixels must be 1, 8 or 16 bits without a sign, or finite 32-bit floats"),
    };
    let pixels = width * decoder.dimensions()?.1 as usize;
    ensure!(samples.len() == pixels * channels, "its colours lie in separate planes; save it in grey");
    Ok(Picture::of(width, samples, channels))
}

fn floats(samples: Vec<impl Into<f32>>) -> Vec<f32> {
    samples.into_iter().map(Into::into).collect()
}

fn checked_width((width, height): (u32, u32)) -> Result<usize> {
    let fits = [width, height].iter().all(|side| (1..=SIDE_LIMIT).contains(side));
    ensure!(fits, "it is {width} by {height} pixels; the limit is {SIDE_LIMIT} each way");
    Ok(width as usize)
}

impl Picture {
    /// An even number of channels ends with opacity. A mask may lie in that alone.
    fn of(width: usize, samples: Vec<f32>, channels: usize) -> Self {
        let level = |pixel: &[f32]| match pixel {
            [_, opacity] | [_, _, _, opacity] => opacity * (1.0 + pixel[..channels - 1].iter().sum::<f32>()),
            _ => pixel.iter().sum(),
        };
        Self { width, levels: samples.chunks_exact(channels).map(level).collect() }
    }
}
