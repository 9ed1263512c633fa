//! A deck's nodes, elements, sets and per-element data.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use mechanics::Quadrature;
use mesh::{Block, Mesh, Shape};

use super::xml::Tag;

#[derive(Default)]
pub struct Geometry<'a> {
    pub mesh: Mesh,
    places: HashMap<i64, u32>,
    element_ids: HashSet<i64>,
    /// For each block.
    pub blocks: Vec<(Tag<'a>, Quadrature)>,
    node_sets: HashMap<&'a str, Vec<u32>>,
    surfaces: HashMap<&'a str, Vec<[u32; 6]>>,
    /// FEBio keeps the last rule that a deck named for plain `tet10`.
    last_rule: Option<Quadrature>,
}

impl<'a> Geometry<'a> {
    /// Takes in one child of `<Mesh>`.
    pub fn add(&mut self, tag: Tag<'a>) -> Result<()> {
        match tag.name() {
            "Nodes" => {
                let start = self.mesh.node_ids.len() as u32;
                for node in tag.attributes(&["name"])?.containing(&["node"])?.children() {
                    let id = node.id("id")?;
                    if self.places.insert(id, self.mesh.node_ids.len() as u32).is_some() {
                        return Err(node.error(format!("there is already a node {id}")));
                    }
                    self.mesh.node_ids.push(id);
                    self.mesh.positions.push(node.numbers()?);
                }
                self.node_sets.extend(
                    tag.node.attribute("name").map(|name| (name, (start..self.mesh.node_ids.len() as u32).collect())),
                );
            }
            "Elements" => self.add_elements(tag.attributes(&["type", "name"])?.containing(&["elem"])?)?,
            "NodeSet" => {
                let nodes = self.ranges(tag.attributes(&["name"])?)?;
                if self.node_sets.insert(tag.attribute("name")?, nodes).is_some() {
                    return Err(tag.error("there is already a node set with this name"));
                }
            }
            "Surface" => {
                let facets = tag
                    .attributes(&["name"])?
                    .containing(&["tri6"])?
                    .children()
                    .map(|facet| self.nodes(facet))
                    .collect::<Result<_>>()?;
                if self.surfaces.insert(tag.attribute("name")?, facets).is_some() {
                    return Err(tag.error("there is already a surface with this name"));
                }
            }
            _ => return Err(tag.refuse()),
        }
        Ok(())
    }

    /// The nodes that the attribute `node_set` stands for.
    pub fn node_set(&self, tag: Tag) -> Result<Vec<u32>> {
        let name = tag.attribute("node_set")?;
        match name.strip_prefix("@surface:") {
            Some(surface) => Ok(self.surface(tag, surface)?.as_flattened().to_vec()),
            None if name.starts_with('@') => Err(tag.unsupported(format!("node_set=\"{name}\""))),
            None => {
                self.node_sets.get(name).cloned().ok_or_else(|| tag.error(format!("there is no node set \"{name}\"")))
            }
        }
    }

    pub fn surface(&self, tag: Tag, name: &str) -> Result<&[[u32; 6]]> {
        self.surfaces.get(name).map(Vec::as_slice).ok_or_else(|| tag.error(format!("there is no surface \"{name}\"")))
    }

    /// One value for each element of `block`, from an `<ElementData>`.
    pub fn element_data<T>(block: &Block, tag: Tag, read: impl Fn(Tag) -> Result<T>) -> Result<Vec<T>> {
        let mut values: Vec<Option<T>> = block.ids.iter().map(|_| None).collect();
        for entry in tag.containing(&["e", "elem"])?.children() {
            let slot = usize::try_from(entry.id("lid")? - 1).ok().and_then(|place| values.get_mut(place));
            *slot.ok_or_else(|| entry.error(format!("`lid` must be from 1 to {}", block.ids.len())))? =
                Some(read(entry)?);
        }
        let value = |(value, id): (Option<T>, &i64)| {
            value.ok_or_else(|| tag.error(format!("there is no value for element {id}")))
        };
        values.into_iter().zip(&block.ids).map(value).collect()
    }

    pub fn rule(tag: Tag, name: &str) -> Result<Quadrature> {
        match name {
            "TET10G4" => Ok(Quadrature::FourPoint),
            "TET10G8" => Ok(Quadrature::EightPoint),
            _ => Err(tag.unsupported(format!("elements of type \"{name}\""))),
        }
    }

    fn add_elements(&mut self, tag: Tag<'a>) -> Result<()> {
        let rule = match tag.attribute("type")? {
            "tet10" => self.last_rule.unwrap_or(Quadrature::EightPoint),
            name => *self.last_rule.insert(Self::rule(tag, name)?),
        };
        let mut block = Block::new(tag.attribute("name")?, Shape::Tet10);
        if self.mesh.blocks.iter().any(|other| other.name == block.name) {
            return Err(tag.error("there are already elements with this name"));
        }
        for element in tag.children() {
            let id = element.id("id")?;
            if !self.element_ids.insert(id) {
                return Err(element.error(format!("there is already an element {id}")));
            }
            block.ids.push(id);
            block.nodes.extend(self.nodes::<10>(element)?);
        }
        self.mesh.blocks.push(block);
        self.blocks.push((tag, rule));
        Ok(())
    }

    fn nodes<const N: usize>(&self, tag: Tag) -> Result<[u32; N]> {
        let mut nodes = [0; N];
        for (place, id) in tag.list::<i64, N>()?.into_iter().enumerate() {
            nodes[place] = self.place(tag, id)?;
            if nodes[..place].contains(&nodes[place]) {
                return Err(tag.error(format!("node {id} stands twice in this <{}>", tag.name())));
            }
        }
        Ok(nodes)
    }

    /// Ids, and ranges as `first:last` or `first:last:step`.
    fn ranges(&self, tag: Tag) -> Result<Vec<u32>> {
        let mut nodes = vec![];
        for range in tag.text()?.split(',').filter(|range| !range.trim().is_empty()) {
            let (first, last, step) = match range.split(':').map(|id| tag.parse(id)).collect::<Result<Vec<i64>>>()?[..]
            {
                [id] => (id, id, 1),
                [first, last] => (first, last, 1),
                [first, last, step] if step > 0 => (first, last, step as usize),
                _ => return Err(tag.error(format!("`{range}` is not a range of nodes"))),
            };
            for id in (first..=last).step_by(step) {
                nodes.push(self.place(tag, id)?);
            }
        }
        Ok(nodes)
    }

    fn place(&self, tag: Tag, id: i64) -> Result<u32> {
        self.places.get(&id).copied().ok_or_else(|| tag.error(format!("there is no node {id}")))
    }
}
