//! The numbers in a `<DataArray>`: as text, inline or appended, compressed or not.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roxmltree::Node;

const BYTE_LIMIT: usize = 1 << 31;

/// How a file stores its binary arrays.
pub struct Encoding<'a> {
    /// Bytes in each number of an array's header.
    word: usize,
    compressed: bool,
    /// What follows the underscore in `<AppendedData>`, and whether it is base64.
    appended: (&'a [u8], bool),
}

/// Bytes that may be base64, in which case the header and the data may be encoded apart.
struct Stream<'a> {
    rest: &'a [u8],
    base64: bool,
    decoded: Vec<u8>,
}

impl<'a> Encoding<'a> {
    pub fn new(root: Node, appended: (&'a [u8], bool)) -> Result<Self> {
        ensure!(root.attribute("byte_order") != Some("BigEndian"), "it is big-endian; save it again from ParaView");
        let compressed = match root.attribute("compressor") {
            None | Some("") => false,
            Some("vtkZLibDataCompressor") => true,
            Some(other) => bail!("it is compressed with {other}; save it with zlib or without compression"),
        };
        Ok(Self { word: if root.attribute("header_type") == Some("UInt64") { 8 } else { 4 }, compressed, appended })
    }

    pub fn numbers(&self, array: Node) -> Result<Vec<f64>> {
        let text: String = array.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect();
        let bytes = match array.attribute("format") {
            Some("binary") => self.bytes(Stream {
                rest: text.split_ascii_whitespace().collect::<String>().as_bytes(),
                base64: true,
                decoded: vec![],
            })?,
            Some("appended") => {
                let rest = array
                    .attribute("offset")
                    .and_then(|offset| self.appended.0.get(offset.trim().parse::<usize>().ok()?..));
                self.bytes(Stream {
                    rest: rest.context("its offset lies outside the appended data")?,
                    base64: self.appended.1,
                    decoded: vec![],
                })?
            }
            _ => {
                return text
                    .split_ascii_whitespace()
                    .map(|word| word.parse().with_context(|| format!("`{word}` is not a number")))
                    .collect();
            }
        };
        macro_rules! all {
            ($kind:ty) => {
                bytes.as_chunks().0.iter().map(|value| <$kind>::from_le_bytes(*value) as f64).collect()
            };
        }
        Ok(match array.attribute("type").unwrap_or_default() {
            "Float32" => all!(f32),
            "Float64" => bytes.as_chunks().0.iter().map(|value| f64::from_le_bytes(*value)).collect(),
            "Int8" => all!(i8),
            "UInt8" => all!(u8),
            "Int16" => all!(i16),
            "UInt16" => all!(u16),
            "Int32" => all!(i32),
            "UInt32" => all!(u32),
            "Int64" => all!(i64),
            "UInt64" => all!(u64),
            other => bail!("its type `{other}` is not a number"),
        })
    }

    fn bytes(&self, mut stream: Stream) -> Result<Vec<u8>> {
        let word = |stream: &mut Stream| -> Result<usize> {
            Ok(stream.take(self.word)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
        };
        let first = word(&mut stream)?;
        if !self.compressed {
            return stream.take(first);
        }
        let (block, _last) = (word(&mut stream)?, word(&mut stream)?);
        ensure!(first.saturating_mul(block) <= BYTE_LIMIT + block.min(BYTE_LIMIT), "an array is limited to 2 GiB");
        let sizes: Vec<usize> = (0..first).map(|_| word(&mut stream)).collect::<Result<_>>()?;
        let mut bytes = vec![];
        for size in sizes {
            flate2::read::ZlibDecoder::new(&stream.take(size)?[..]).take(block as u64).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

impl Stream<'_> {
    fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        ensure!(count <= BYTE_LIMIT, "an array is limited to 2 GiB");
        while self.decoded.len() < count {
            let missing = count - self.decoded.len();
            let (piece, rest) = self
                .rest
                .split_at_checked(if self.base64 { missing.div_ceil(3) * 4 } else { missing })
                .context("its data is cut short")?;
            self.rest = rest;
            if self.base64 { STANDARD.decode_vec(piece, &mut self.decoded)? } else { self.decoded.extend(piece) }
        }
        let rest = self.decoded.split_off(count);
        Ok(std::mem::replace(&mut self.decoded, rest))
    }
}
