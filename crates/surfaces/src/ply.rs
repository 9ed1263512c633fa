//! Stanford PLY, as text or binary: its vertices and faces.

use anyhow::{Context, Result, bail, ensure};
use glam::DVec3;

use crate::number::Number;
use crate::{Surface, check_count, lines};

const HEADER_LIMIT: usize = 1 << 20;
const CUT_SHORT: &str = "the file is cut short";

struct Element<'a> {
    name: &'a str,
    count: usize,
    /// The name, the type of its length if it is a list, and the type of its values.
    properties: Vec<(&'a str, Option<Number>, Number)>,
}

struct Body<'a> {
    rest: &'a [u8],
    /// None for text.
    big_endian: Option<bool>,
}

pub fn read(bytes: &[u8], surface: &mut Surface) -> Result<()> {
    let start = &bytes[..bytes.len().min(HEADER_LIMIT)];
    let end = start.windows(10).position(|word| word == b"end_header");
    let (header, rest) = bytes.split_at(end.context("it is cut short, or not PLY: there is no `end_header`")?);
    let header = String::from_utf8_lossy(header);
    let line_end = rest.iter().position(|&byte| byte == b'\n').map_or(10, |at| at + 1);
    let (mut body, mut elements) = (Body { rest: &rest[line_end..], big_endian: None }, vec![]);
    for (number, line) in lines(&header) {
        declare(line, &mut body, &mut elements).with_context(|| format!("line {number}"))?;
    }
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        let has = |name: &str| element.properties.iter().any(|property| property.0 == name);
        ensure!(element.name != "vertex" || ["x", "y", "z"].into_iter().all(has), "its vertices lack x, y or z");
        for number in 1..=element.count {
            body.add(element, surface).with_context(|| format!("{} {number} of {}", element.name, element.count))?;
        }
    }
    Ok(())
}

fn declare<'a>(line: &'a str, body: &mut Body, elements: &mut Vec<Element<'a>>) -> Result<()> {
    let mut add =
        |property| elements.last_mut().context("no element comes first").map(|last| last.properties.push(property));
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["format", "ascii", ..] => {}
        ["format", "binary_little_endian", ..] => body.big_endian = Some(false),
        ["format", "binary_big_endian", ..] => body.big_endian = Some(true),
        ["property", "list", length, kind, name] => add((name, Some(number(length)?), number(kind)?))?,
        ["property", kind, name] => add((name, None, number(kind)?))?,
        ["element", name, count] => {
            let count = count.parse().ok().with_context(|| format!("`{count:.40}` is not a count"))?;
            check_count(if name == "face" { count } else { count / 3 })?;
            elements.push(Element { name, count, properties: vec![] });
        }
        ["format" | "property" | "element", ..] => bail!("`{line:.60}` is not PLY"),
        _ => {}
    }
    Ok(())
}

fn number(kind: &str) -> Result<Number> {
    Ok(match kind {
        "char" | "int8" => Number::Signed(1),
        "uchar" | "uint8" => Number::Unsigned(1),
        "short" | "int16" => Number::Signed(2),
        "ushort" | "uint16" => Number::Unsigned(2),
        "int" | "int32" => Number::Signed(4),
        "uint" | "uint32" => Number::Unsigned(4),
        "float" | "float32" => Number::Float(4),
        "double" | "float64" => Number::Float(8),
        _ => bail!("`{kind:.40}` is not a type of PLY"),
    })
}

impl Body<'_> {
    /// Reads one of an element.
    fn add(&mut self, element: &Element, surface: &mut Surface) -> Result<()> {
        let (mut point, mut corners) = (DVec3::ZERO, vec![]);
        for &(name, length, kind) in &element.properties {
            for _ in 0..length.map_or(Ok(1.0), |length| self.next(length))? as usize {
                let value = self.next(kind)?;
                match name {
                    "x" => point.x = value,
                    "y" => point.y = value,
                    "z" => point.z = value,
                    "vertex_indices" | "vertex_index" => {
                        ensure!(value >= 0.0, "{value} names no point");
                        check_count(corners.len())?;
                        corners.push(value as u32);
                    }
                    _ => {}
                }
            }
        }
        surface.points.extend((element.name == "vertex").then_some(point));
        if element.name == "face" { surface.add_face(&corners) } else { Ok(()) }
    }

    fn next(&mut self, kind: Number) -> Result<f64> {
        if let Some(big_endian) = self.big_endian {
            return Ok(kind.read(self.rest.split_off(..kind.size()).context(CUT_SHORT)?, big_endian));
        }
        let text = self.rest.trim_ascii_start();
        let word;
        (word, self.rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
        ensure!(!word.is_empty(), CUT_SHORT);
        let word = String::from_utf8_lossy(word);
        word.parse().ok().with_context(|| format!("`{word:.40}` is not a number"))
    }
}
