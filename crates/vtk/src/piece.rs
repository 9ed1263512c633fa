//! The one piece of a file, whatever kind of data it holds.

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node};

use crate::array::Encoding;

/// Real files have about ten elements and one for each array.
const TAG_LIMIT: usize = 2000;

pub struct Piece<'a> {
    node: Node<'a, 'a>,
    encoding: Encoding<'a>,
}

impl<'a> Piece<'a> {
    /// `kind` is the file's `type`, and what to call that.
    pub fn read<T>(bytes: &[u8], (kind, called): (&str, &str), take: fn(&Piece) -> Result<T>) -> Result<T> {
        // Raw appended data is not XML, so the parser gets only what comes before it.
        let opening = bytes.windows(13).position(|window| window == b"<AppendedData");
        let (head, tail) = bytes.split_at(opening.unwrap_or(bytes.len()));
        let (tag, appended) = tail.split_at(tail.iter().position(|&byte| byte == b'_').map_or(0, |at| at + 1));
        let text = String::from_utf8_lossy(head) + if opening.is_some() { "</VTKFile>" } else { "" };
        ensure!(text.matches('<').count() <= TAG_LIMIT, "it has more than {TAG_LIMIT} tags");
        let document = Document::parse(&text).context("this is not VTK's XML format")?;
        let root = document.root_element();
        ensure!(root.attribute("type") == Some(kind), "this is not {called}");
        let encoding = Encoding::new(root, (appended, String::from_utf8_lossy(tag).contains("base64")))?;
        let [node] = root.descendants().filter(|node| node.has_tag_name("Piece")).collect::<Vec<_>>()[..] else {
            bail!("it must hold one piece; use ParaView's Merge Blocks");
        };
        take(&Piece { node, encoding })
    }

    pub fn arrays(&self, section: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
        let sections = self.node.children().filter(move |node| node.has_tag_name(section));
        sections.flat_map(|node| node.children()).filter(|node| node.has_tag_name("DataArray"))
    }

    pub fn numbers(&self, array: Node) -> Result<Vec<f64>> {
        let name = array.attribute("Name").unwrap_or_default();
        self.encoding.numbers(array).with_context(|| format!("the array `{name}`"))
    }

    pub fn named(&self, section: &'static str, name: &str) -> Result<Vec<f64>> {
        let array = self.arrays(section).find(|array| array.attribute("Name") == Some(name));
        self.numbers(array.with_context(|| format!("its cells have no {name}"))?)
    }

    pub fn points(&self) -> Result<Vec<[f64; 3]>> {
        Ok(self.numbers(self.arrays("Points").next().context("it has no points")?)?.as_chunks().0.to_vec())
    }

    /// The points of a section's cells, each of which is below `points`.
    pub fn connectivity(&self, section: &'static str, points: usize) -> Result<Vec<u32>> {
        let all = self.named(section, "connectivity")?;
        ensure!(all.iter().all(|point| (0.0..points as f64).contains(point)), "a cell names a point that is not there");
        Ok(all.into_iter().map(|point| point as u32).collect())
    }
}
