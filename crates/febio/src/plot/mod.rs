//! FEBio's plot files (`.xplt`), read one state at a time.

mod chunk;
mod variable;

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mesh::{Block, Mesh, Shape};

use crate::State;
use chunk::Chunk;
use variable::Variable;

/// What FEBio 4 writes. From 0x33 on, nodes carry their own ids.
const VERSIONS: std::ops::RangeInclusive<u32> = 0x31..=0x35;

const ROOT: u32 = 0x0100_0000;
const HEADER: u32 = 0x0101_0000;
const VERSION: u32 = 0x0101_0001;
const UNIT_SYSTEM: u32 = 0x0101_0007;
const DICTIONARY: u32 = 0x0102_0000;
const NODE_VARIABLES: u32 = 0x0102_3000;
const ELEMENT_VARIABLES: u32 = 0x0102_4000;
const MESH: u32 = 0x0104_0000;
const NODES: u32 = 0x0104_1000;
const COORDINATES: u32 = 0x0104_1200;
const DOMAINS: u32 = 0x0104_2000;
const DOMAIN_HEADER: u32 = 0x0104_2101;
const ELEMENT_TYPE: u32 = 0x0104_2102;
const DOMAIN_NAME: u32 = 0x0103_2105;
const ELEMENTS: u32 = 0x0104_2200;
const STATE: u32 = 0x0200_0000;
const STATE_HEADER: u32 = 0x0201_0000;
const TIME: u32 = 0x0201_0002;
const STATUS: u32 = 0x0201_0003;
const STATE_DATA: u32 = 0x0202_0000;
const VARIABLE_ID: u32 = 0x0202_0002;
const VARIABLE_DATA: u32 = 0x0202_0003;
const NODE_DATA: u32 = 0x0202_0300;
const ELEMENT_DATA: u32 = 0x0202_0400;

/// By the number that the file gives them.
const SHAPES: [Shape; 20] = {
    use Shape::*;
    [
        Hex8, Penta6, Tet4, Quad4, Tri3, Line2, Hex20, Tet10, Tet15, Hex27, Tri6, Quad8, Quad9, Penta15, Tet20, Tri10,
        Pyra5, Tet5, Pyra13, Line3,
    ]
};

pub struct Plot<R> {
    reader: R,
    pub mesh: Mesh,
    /// FEBio's name for the deck's system of units, if it has one.
    pub units: Option<String>,
    /// For a caller that knows that FEBio ended normally.
    pub run_succeeded: bool,
    /// Whether the file ended inside a state or among trial iterations, as it does after a crash.
    pub cut_short: bool,
    /// Those of nodes, then those of elements.
    variables: [Vec<Variable>; 2],
    /// A state that was read before its turn, and whether it is flagged.
    ahead: Option<(State, bool)>,
    last_time: f64,
}

impl Plot<BufReader<File>> {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(BufReader::new(File::open(path)?))
    }
}

impl<R: BufRead> Plot<R> {
    pub fn read(mut reader: R) -> Result<Self> {
        let mut magic = [0; 4];
        ensure!(reader.read_exact(&mut magic).is_ok() && &magic == b"BEF\0", "this is not an FEBio plot file");
        let mut plot = Self {
            reader,
            mesh: Mesh::default(),
            units: None,
            run_succeeded: false,
            cut_short: false,
            variables: Default::default(),
            ahead: None,
            last_time: 0.0,
        };
        let bytes = plot.expect(ROOT, "header")?;
        let root = Chunk { tag: ROOT, bytes: &bytes };
        let version = root.child(HEADER)?.word(VERSION)?;
        ensure!(
            VERSIONS.contains(&version),
            "it has plot format {version:#06x}; FEBio 4's {:#06x} to {:#06x} can be read",
            VERSIONS.start(),
            VERSIONS.end()
        );
        plot.units = root.child(HEADER)?.find(UNIT_SYSTEM)?.map(Chunk::counted_text);
        for (variables, tag) in plot.variables.iter_mut().zip([NODE_VARIABLES, ELEMENT_VARIABLES]) {
            *variables = root
                .child(DICTIONARY)?
                .list(tag)?
                .into_iter()
                .map(|item| Variable::read(item, plot.units.as_deref()))
                .collect::<Result<_>>()?;
        }
        variable::make_distinct(&mut plot.variables);
        plot.mesh = read_mesh(Chunk { tag: MESH, bytes: &plot.expect(MESH, "mesh")? }, version)?;
        Ok(plot)
    }

    /// The next solved state after the start, with its nodal and element variables.
    ///
    /// FEBio flags the states that it writes between steps: trial iterations, but also the one of
    /// PLOT_FINAL. So a flagged state counts unless a later one takes it back, or it ends a row of
    /// trials in a run that may have failed.
    pub fn next_state(&mut self) -> Result<Option<State>> {
        let mut retried = false;
        loop {
            let Some((state, flagged)) =
                self.ahead.take().map_or_else(|| self.read_state(), |ahead| Ok(Some(ahead)))?
            else {
                return Ok(None);
            };
            if state.time == self.last_time {
                continue;
            }
            if flagged {
                self.ahead = self.read_state()?;
                self.cut_short |= self.ahead.is_none() && retried && !self.run_succeeded;
                if self.ahead.as_ref().map_or(self.cut_short && retried, |(next, _)| next.time <= state.time) {
                    retried = true;
                    continue;
                }
            }
            self.last_time = state.time;
            return Ok(Some(state));
        }
    }

    fn read_state(&mut self) -> Result<Option<(State, bool)>> {
        let Some((tag, bytes)) = self.next_chunk()? else { return Ok(None) };
        ensure!(tag != MESH, "its mesh changes during the run, so its states do not fit one table");
        ensure!(tag == STATE, "it is corrupt: chunk {tag:#010x} stands where a state should");
        let state = Chunk { tag, bytes: &bytes };
        let header = state.child(STATE_HEADER)?;
        // Through its shortest decimal, so that the deck's 0.1 is 0.1 again.
        let time: f64 = f32::from_bits(header.word(TIME)?).to_string().parse()?;
        let flagged = header.find(STATUS)?.is_some_and(|status| status.words().any(|word| word != 0));
        let mut fields = vec![];
        for (variables, tag) in self.variables.iter().zip([NODE_DATA, ELEMENT_DATA]) {
            for entry in state.child(STATE_DATA)?.list(tag)? {
                let variable = variables
                    .get((entry.word(VARIABLE_ID)? as usize).wrapping_sub(1))
                    .context("a state holds an undeclared variable")?;
                fields.extend(variable.field(&self.mesh, tag == NODE_DATA, &entry.list(VARIABLE_DATA)?)?);
            }
        }
        Ok(Some((State { time, fields }, flagged)))
    }

    fn expect(&mut self, wanted: u32, name: &str) -> Result<Vec<u8>> {
        match self.next_chunk()? {
            Some((tag, bytes)) if tag == wanted => Ok(bytes),
            Some(_) => bail!("it is corrupt: its {name} is missing"),
            None => bail!("it ends inside its {name}"),
        }
    }

    /// Each top-level chunk may be a zlib stream of its own. The header's flag for that is not to
    /// be trusted: builds without zlib set it too. No tag starts with zlib's first byte.
    fn next_chunk(&mut self) -> Result<Option<(u32, Vec<u8>)>> {
        let Some(&first) = self.reader.fill_buf()?.first() else { return Ok(None) };
        let read = |reader: &mut dyn Read, to_end: bool| -> std::io::Result<(u32, Vec<u8>)> {
            let (mut head, mut bytes) = ([0; 8], vec![]);
            reader.read_exact(&mut head)?;
            let (tag, length) = chunk::header(&head);
            // Asking for one byte more makes zlib finish its stream, checksum included.
            let found = reader.take(length as u64 + u64::from(to_end)).read_to_end(&mut bytes)?;
            if found < length { Err(ErrorKind::UnexpectedEof.into()) } else { Ok((tag, bytes)) }
        };
        let chunk = if first == 0x78 {
            read(&mut flate2::bufread::ZlibDecoder::new(&mut self.reader), true)
        } else {
            read(&mut self.reader, false)
        };
        match chunk {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.cut_short = true;
                Ok(None)
            }
            other => Ok(Some(other.context("it is corrupt")?)),
        }
    }
}

fn read_mesh(chunk: Chunk, version: u32) -> Result<Mesh> {
    let mut mesh = Mesh::default();
    let words: Vec<u32> = chunk.child(NODES)?.child(COORDINATES)?.words().collect();
    for (number, &[id, x, y, z]) in (1..).zip(words.as_chunks().0) {
        mesh.node_ids.push(if version >= 0x33 { i64::from(id as i32) } else { number });
        mesh.positions.push([x, y, z].map(|bits| f32::from_bits(bits).into()));
    }
    for (number, domain) in (1..).zip(chunk.list(DOMAINS)?) {
        let header = domain.child(DOMAIN_HEADER)?;
        let kind = header.word(ELEMENT_TYPE)?;
        let shape = *SHAPES
            .get(kind as usize)
            .with_context(|| format!("domain {number} has elements of the unknown type {kind}"))?;
        let name = header.find(DOMAIN_NAME)?.map(Chunk::counted_text).filter(|name| !name.is_empty());
        let mut block = Block::new(name.unwrap_or(format!("domain{number}")), shape);
        for element in domain.list(ELEMENTS)? {
            let mut words = element.words();
            block.ids.extend(words.next().map(|id| i64::from(id as i32)));
            ensure!(
                words.len() == shape.nodes(),
                "an element of domain {number} has {} nodes, not {}",
                words.len(),
                shape.nodes()
            );
            block.nodes.extend(words);
        }
        ensure!(
            block.nodes.iter().all(|&node| (node as usize) < mesh.positions.len()),
            "domain {number} names a node that is not there"
        );
        mesh.blocks.push(block);
    }
    Ok(mesh)
}
