//! Gmsh's MSH 4.1 format, as text.

use std::collections::{BTreeMap, HashMap};
use std::str::{FromStr, SplitAsciiWhitespace};

use anyhow::{Context, Result, bail, ensure};
use mesh::{Block, Mesh, Shape};

/// A dimension and a tag.
type Entity = (usize, i64);

struct Numbers<'a>(SplitAsciiWhitespace<'a>);

/// An element in several physical groups is in the block of each.
pub fn parse(text: &str) -> Result<Mesh> {
    let format = section(text, "MeshFormat").context("it is not an MSH file")?.trim();
    ensure!(
        format.starts_with("4.1 0"),
        "its format is `{}`, not 4.1 as text; remove Mesh.Binary and Mesh.MshFileVersion from the script",
        format.lines().next().unwrap_or_default()
    );
    let (names, groups) = (physical_names(text), physical_groups(text)?);
    let mut mesh = Mesh::default();

    let mut numbers = Numbers::of(text, "Nodes")?;
    let [entities, _, _, _] = numbers.take::<usize, 4>()?;
    for _ in 0..entities {
        let [dimension, _, parametric, count] = numbers.take::<usize, 4>()?;
        for _ in 0..count {
            mesh.node_ids.push(numbers.next()?);
        }
        for _ in 0..count {
            mesh.positions.push(numbers.take()?);
            numbers.skip(parametric * dimension);
        }
    }

    let places = mesh::places(&mesh.node_ids);
    let mut blocks: BTreeMap<(std::cmp::Reverse<usize>, i64, Shape), Block> = BTreeMap::new();
    let mut numbers = Numbers::of(text, "Elements")?;
    let [entities, _, _, _] = numbers.take::<usize, 4>()?;
    for _ in 0..entities {
        let [dimension, tag, kind, count] = numbers.take::<usize, 4>()?;
        if dimension == 0 {
            numbers.skip(2 * count);
            continue;
        }
        let (shape, order) = shape(kind)?;
        let mut read = Block::new("", shape);
        for _ in 0..count {
            read.ids.push(numbers.next()?);
            let nodes: Vec<i64> = (0..shape.nodes()).map(|_| numbers.next()).collect::<Result<_>>()?;
            for place in 0..shape.nodes() {
                let id = nodes[order.get(place).copied().unwrap_or(place)];
                read.nodes
                    .push(*places.get(&id).with_context(|| format!("an element names node {id}, which is not there"))?);
            }
        }
        for &group in groups.get(&(dimension, tag as i64)).filter(|groups| !groups.is_empty()).unwrap_or(&vec![0]) {
            let kind = ["point", "curve", "surface", "volume"][dimension.min(3)];
            let name = names
                .get(&(dimension, group))
                .cloned()
                .unwrap_or_else(|| if group == 0 { kind.into() } else { format!("{kind}{group}") });
            let block =
                blocks.entry((std::cmp::Reverse(dimension), group, shape)).or_insert_with(|| Block::new(name, shape));
            block.ids.extend(&read.ids);
            block.nodes.extend(&read.nodes);
        }
    }
    mesh.blocks = blocks.into_values().collect();
    Ok(mesh)
}

/// For each of FEBio's nodes, its place among Gmsh's, where the orders differ.
fn shape(kind: usize) -> Result<(Shape, &'static [usize])> {
    Ok(match kind {
        1 => (Shape::Line2, &[]),
        2 => (Shape::Tri3, &[]),
        3 => (Shape::Quad4, &[]),
        4 => (Shape::Tet4, &[]),
        5 => (Shape::Hex8, &[]),
        6 => (Shape::Penta6, &[]),
        7 => (Shape::Pyra5, &[]),
        8 => (Shape::Line3, &[]),
        9 => (Shape::Tri6, &[]),
        10 => (Shape::Quad9, &[]),
        11 => (Shape::Tet10, &[0, 1, 2, 3, 4, 5, 6, 7, 9, 8]),
        12 => (
            Shape::Hex27,
            &[0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 21, 23, 24, 22, 20, 25, 26],
        ),
        16 => (Shape::Quad8, &[]),
        17 => (Shape::Hex20, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15]),
        18 => (Shape::Penta15, &[0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11]),
        19 => (Shape::Pyra13, &[0, 1, 2, 3, 4, 5, 8, 10, 6, 7, 9, 11, 12]),
        _ => bail!(
            "FEBio has no element like Gmsh's type {kind}; for prisms and pyramids set Mesh.SecondOrderIncomplete = 1"
        ),
    })
}

fn section<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("${name}"))?.1.split_once(&format!("$End{name}"))?.0)
}

fn physical_names(text: &str) -> HashMap<Entity, String> {
    let entry = |line: &str| {
        let mut parts = line.trim().splitn(3, ' ');
        Some(((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?), parts.next()?.trim_matches('"').to_owned()))
    };
    section(text, "PhysicalNames").unwrap_or_default().lines().filter_map(entry).collect()
}

fn physical_groups(text: &str) -> Result<HashMap<Entity, Vec<i64>>> {
    let mut groups = HashMap::new();
    let mut numbers = Numbers::of(text, "Entities")?;
    for (dimension, count) in numbers.take::<usize, 4>()?.into_iter().enumerate() {
        for _ in 0..count {
            let tag = numbers.next()?;
            numbers.skip(if dimension == 0 { 3 } else { 6 });
            // A negative tag only reverses the group's orientation.
            let tags = (0..numbers.next::<usize>()?).map(|_| numbers.next().map(i64::abs)).collect::<Result<_>>()?;
            groups.insert((dimension, tag), tags);
            let bounds = if dimension == 0 { 0 } else { numbers.next()? };
            numbers.skip(bounds);
        }
    }
    Ok(groups)
}

impl<'a> Numbers<'a> {
    fn of(text: &'a str, name: &str) -> Result<Self> {
        Ok(Self(
            section(text, name).with_context(|| format!("it has no {}", name.to_lowercase()))?.split_ascii_whitespace(),
        ))
    }

    fn next<T: FromStr>(&mut self) -> Result<T> {
        let word = self.0.next().context("a section ends too soon")?;
        word.parse().ok().with_context(|| format!("`{word}` is not the number that belongs here"))
    }

    fn take<T: FromStr + Default + Copy, const N: usize>(&mut self) -> Result<[T; N]> {
        let mut values = [T::default(); N];
        for value in &mut values {
            *value = self.next()?;
        }
        Ok(values)
    }

    fn skip(&mut self, count: usize) {
        self.0.by_ref().take(count).for_each(drop);
    }
}
