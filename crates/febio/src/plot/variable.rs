//! A plot file's variables, and their values as fields.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use mesh::{DISPLACEMENT, Field, Mesh, STRESS, Site};

use super::chunk::Chunk;

const TYPE: u32 = 0x0102_0002;
const FORMAT: u32 = 0x0102_0003;
const NAME: u32 = 0x0102_0004;
const ARRAY_SIZE: u32 = 0x0102_0005;
const DIMENSION: u32 = 0x0102_0007;
const COMPONENT_LIMIT: u32 = 4096;

pub struct Variable {
    name: String,
    unit: String,
    components: Vec<String>,
    /// Where an element variable's values sit: 0 at a domain's nodes, 1 at its elements, 2 at
    /// each element's nodes, 3 at the domain itself.
    format: u32,
}

impl Variable {
    pub fn read(item: Chunk, units: Option<&str>) -> Result<Self> {
        // A renamed variable is stored as `type=alias`.
        let full = item.child(NAME)?.text().to_lowercase();
        let words = full.rsplit('=').next().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let size = item.word(ARRAY_SIZE).unwrap_or(0);
        ensure!(size <= COMPONENT_LIMIT, "`{name}` has more than {COMPONENT_LIMIT} components");
        let named = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        let components: Vec<String> = match item.word(TYPE)? {
            0 => named(&["value"]),
            1 if name == "displacement" => named(&DISPLACEMENT),
            1 => named(&["x", "y", "z"]),
            2 if name == "stress" || name == "nodal_stress" => named(&STRESS),
            2 => named(&["xx", "yy", "zz", "xy", "yz", "xz"]),
            3 => named(&["xx", "yy", "zz"]),
            4 => (1..=6).flat_map(|column| (1..=column).map(move |row| format!("c{row}{column}"))).collect(),
            5 => named(&["xx", "xy", "xz", "yx", "yy", "yz", "zx", "zy", "zz"]),
            6 => (1..=size).map(|index| format!("value{index}")).collect(),
            7 => (1..=size).flat_map(|index| ["x", "y", "z"].map(|axis| format!("{axis}{index}"))).collect(),
            other => bail!("`{name}` has the unknown type {other}"),
        };
        let unit = item.find(DIMENSION)?.zip(units).and_then(|(dimension, units)| unit(units, &dimension.text()));
        Ok(Self { name, unit: unit.unwrap_or_default().to_owned(), components, format: item.word(FORMAT)? })
    }

    /// `regions` are tagged with their domain's number. None if no domain has this variable.
    pub fn field(&self, mesh: &Mesh, nodal: bool, regions: &[Chunk]) -> Result<Option<Field>> {
        let kinds: &[Site] = match self.format {
            _ if nodal => &[Site::Node],
            0 => &[Site::Domain, Site::Node],
            1 => &[Site::Element],
            2 => &[Site::Element, Site::Node],
            3 => &[Site::Domain],
            other => bail!("`{}` has the unknown storage format {other}", self.name),
        };
        let mut sites: Vec<(Site, Vec<i64>)> = kinds.iter().map(|&site| (site, vec![])).collect();
        let mut values = vec![];
        for region in regions.iter().filter(|region| !region.bytes.is_empty()) {
            let mut add = |ids: &[i64]| sites.iter_mut().zip(ids).for_each(|((_, column), &id)| column.push(id));
            if nodal {
                mesh.node_ids.iter().for_each(|&id| add(&[id]));
            } else {
                let block = mesh
                    .blocks
                    .get((region.tag as usize).wrapping_sub(1))
                    .context("a variable names a domain that is not there")?;
                let (domain, id) = (i64::from(region.tag), |node: &u32| mesh.node_ids[*node as usize]);
                let mut seen = HashSet::new();
                match self.format {
                    0 => {
                        block.nodes.iter().filter(|node| seen.insert(**node)).for_each(|node| add(&[domain, id(node)]))
                    }
                    1 => block.ids.iter().for_each(|&element| add(&[element])),
                    2 => block
                        .ids
                        .iter()
                        .zip(block.elements())
                        .for_each(|(&element, nodes)| nodes.iter().for_each(|node| add(&[element, id(node)]))),
                    _ => add(&[domain]),
                }
            }
            values.extend(region.words().map(f32::from_bits));
            ensure!(
                values.len() == sites[0].1.len() * self.components.len(),
                "`{}` has the wrong number of values for its mesh",
                self.name
            );
        }
        Ok((!values.is_empty()).then(|| Field {
            name: self.name.clone(),
            unit: self.unit.clone(),
            sites,
            components: self.components.clone(),
            values,
        }))
    }
}

/// Each variable becomes a table, beside `nodes` and `elements`.
pub fn make_distinct(variables: &mut [Vec<Variable>]) {
    let mut taken = HashSet::from(["nodes".to_owned(), "elements".to_owned(), String::new()]);
    for variable in variables.iter_mut().flatten() {
        while !taken.insert(variable.name.clone()) {
            variable.name += "_2";
        }
    }
}

/// Lengths and pressures in FEBio's named systems.
fn unit(system: &str, dimension: &str) -> Option<&'static str> {
    let [length, pressure] = match system {
        "SI" => ["m", "Pa"],
        "mm-N-s" => ["mm", "MPa"],
        "mm-kg-s" => ["mm", "kPa"],
        "um-nN-s" => ["um", "kPa"],
        "CGS" => ["cm", "dyn/cm^2"],
        _ => return None,
    };
    [("L", length), ("P", pressure)].into_iter().find(|(name, _)| *name == dimension).map(|(_, unit)| unit)
}
