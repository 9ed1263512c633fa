//! The model's equations: the residual of equilibrium and its matrix of derivatives.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::cholesky::Precision;
use crate::element::{Elements, Forces, PAIRS, Stiffness};
use crate::lanes::{LANES, Packed};
use crate::material::NeoHookean;
use crate::model::Response;
use crate::ordering::Numbering;
use crate::pattern::{Pattern, Slot};
use crate::pressure::Facets;
use crate::tensor::{Symmetric, Vector};
use crate::{Law, Model, Solid};

/// Vectors of unknowns hold three entries for each node that can move, in the order of `numbers`.
pub struct Equations<'a> {
    pub model: &'a Model,
    pub numbers: Vec<u32>,
    pub pattern: Pattern,
    /// For each unknown, whether it is held although its node can move in another direction.
    held: Option<Vec<bool>>,
    rest: Vec<Vector<f64>>,
    positions: Vec<Vector<f64>>,
    forces: Vec<Vector<f64>>,
    domains: Vec<Elements>,
    /// For each domain and element, the slot of each pair of its nodes.
    slots: Vec<Vec<[Option<Slot>; PAIRS]>>,
    surfaces: Vec<Facets>,
    stiffened: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub time: f64,
    /// Young's modulus of a neo-Hookean solid that is added to every element for continuation.
    pub stiffener: f64,
}

/// A displacement with what it leads to.
#[derive(Clone, Default)]
pub struct Point {
    pub displacement: Vec<f64>,
    /// Internal minus external force.
    pub residual: Vec<f64>,
    /// For each element of each domain.
    pub stress: Vec<Symmetric<f64>>,
}

impl Point {
    /// Moves to `share` of the way from `start` to here, as if everything were linear.
    pub fn blend(&mut self, start: &Self, share: f64) {
        let pairs = [
            (&mut self.displacement[..], &start.displacement[..]),
            (&mut self.residual[..], &start.residual[..]),
            (self.stress.as_flattened_mut(), start.stress.as_flattened()),
        ];
        for (values, starts) in pairs {
            values.iter_mut().zip(starts).for_each(|(value, start)| *value = start + share * (*value - start));
        }
    }
}

impl<'a> Equations<'a> {
    pub fn new(model: &'a Model) -> Self {
        let Numbering { numbers, graph } = Numbering::new(model);
        let (mut rest, mut fixed) = (model.nodes.clone(), model.fixed.clone());
        for (node, &number) in numbers.iter().enumerate() {
            rest[number as usize] = model.nodes[node];
            fixed[number as usize] = model.fixed[node];
        }
        let held = fixed[..graph.len()].as_flattened().to_vec();
        let pattern = Pattern::new(graph);
        let slots = |nodes: &[u32; 10]| {
            let nodes = nodes.map(|node| numbers[node as usize]);
            let mut slots = [None; PAIRS];
            for (slot, (a, b)) in slots.iter_mut().zip(pairs()) {
                *slot = pattern.slot(nodes[a], nodes[b]);
            }
            slots
        };
        Self {
            model,
            held: held.contains(&true).then_some(held),
            positions: rest.clone(),
            forces: rest.clone(),
            rest,
            domains: model.domains.iter().map(|domain| Elements::new(domain, &model.nodes, &numbers)).collect(),
            slots: model.domains.iter().map(|domain| domain.elements.iter().map(slots).collect()).collect(),
            surfaces: model.pressures.iter().map(|pressure| Facets::new(&pressure.facets, &numbers)).collect(),
            stiffened: false,
            numbers,
            pattern,
        }
    }

    pub fn unknowns(&self) -> usize {
        3 * self.pattern.graph().len()
    }

    /// Fills in `point` from its displacement. False if that turns an element inside out.
    pub fn evaluate(&mut self, load: Load, point: &mut Point) -> bool {
        let laws = self.prepare(load, &point.displacement);
        self.forces.fill([0.0; 3]);
        point.stress.clear();
        let mut valid = true;
        for (elements, laws) in self.domains.iter().zip(&laws) {
            let compute = |first, out: &mut [Forces]| elements.forces(first, &self.positions, laws, out);
            in_waves(elements.nodes.len(), 32, Forces::default(), compute, |batch, out| {
                let used = used_lanes(batch, elements.count);
                scatter(&mut self.forces, &elements.nodes[batch], &out.nodal, used);
                point.stress.extend((0..used).map(|lane| out.stress.map(|component| component[lane])));
                valid &= out.volume.iter().all(|&volume| volume > 0.0);
            });
        }
        dispatch!(Level::new(), simd => {
            for (facets, pressure) in self.surfaces.iter().zip(&self.model.pressures) {
                let pressure = pressure.value.at(load.time);
                for (batch, nodes) in facets.nodes.iter().enumerate() {
                    let nodal = facets.forces(simd, batch, &self.positions, pressure);
                    scatter(&mut self.forces, nodes, &nodal, used_lanes(batch, facets.count));
                }
            }
        });
        point.residual.clear();
        point.residual.extend_from_slice(&self.forces.as_flattened()[..self.unknowns()]);
        for (force, &held) in point.residual.iter_mut().zip(self.held.iter().flatten()) {
            if held {
                *force = 0.0;
            }
        }
        valid && point.residual.iter().all(|force| force.abs() < 1e100)
    }

    /// Writes `scale` times the stiffness matrix into `matrix`. See [`Elements::stiffness`].
    pub fn assemble<T: Precision>(
        &mut self,
        load: Load,
        displacement: &[f64],
        tension: f64,
        scale: f64,
        matrix: &mut [T],
    ) {
        let laws = self.prepare(load, displacement);
        matrix.fill(T::default());
        for ((elements, laws), slots) in self.domains.iter().zip(&laws).zip(&self.slots) {
            let compute = |first, out: &mut [Stiffness]| {
                (first..)
                    .zip(out)
                    .for_each(|(batch, out)| elements.stiffness(batch, &self.positions, laws, tension, out));
            };
            in_waves(elements.nodes.len(), 4, [Default::default(); PAIRS], compute, |batch, out| {
                let nodes = &elements.nodes[batch];
                for (lane, slots) in slots[batch * LANES..].iter().take(LANES).enumerate() {
                    for ((slot, block), (a, b)) in slots.iter().zip(out).zip(pairs()) {
                        if let Some(slot) = *slot {
                            add_block(matrix, slot, nodes[a][lane] < nodes[b][lane], |i, j| scale * block[i][j][lane]);
                        }
                    }
                }
            });
        }
        for (facets, pressure) in self.surfaces.iter().zip(&self.model.pressures) {
            facets.stiffness(&self.positions, scale * pressure.value.at(load.time), |a, b, block| {
                if let Some(slot) = self.pattern.slot(a, b) {
                    add_block(matrix, slot, a < b, |i, j| block[i][j]);
                }
            });
        }
        if let Some(held) = &self.held {
            self.pattern.hold(matrix, held, T::narrowed(scale));
        }
    }

    /// Moves the nodes, and returns each domain's laws.
    fn prepare(&mut self, load: Load, displacement: &[f64]) -> Vec<Vec<Response>> {
        for ((x, rest), u) in
            self.positions.as_flattened_mut().iter_mut().zip(self.rest.as_flattened()).zip(displacement)
        {
            *x = rest + u;
        }
        if load.stiffener > 0.0 && !std::mem::replace(&mut self.stiffened, true) {
            let solid = Solid { law: Law::NeoHookean { young: 1.0.into(), poisson: 0.0.into() }, prestrain: None };
            for (elements, domain) in self.domains.iter_mut().zip(&self.model.domains) {
                elements.add_solid(domain, &solid, &self.model.nodes);
            }
        }
        let stiffener = (load.stiffener > 0.0).then(|| Response::NeoHookean(NeoHookean::new(load.stiffener, 0.0)));
        let domains = self.model.domains.iter();
        domains
            .map(|domain| domain.solids.iter().map(|solid| solid.law.at(load.time)).chain(stiffener).collect())
            .collect()
    }
}

/// Computes batches on every thread, `run` at a time, and collects them in order on one, so that
/// sums do not depend on the number of threads. One wave is collected while the next is computed.
fn in_waves<T: Copy + Send + Sync>(
    batches: usize,
    run: usize,
    blank: T,
    compute: impl Fn(usize, &mut [T]) + Sync,
    mut collect: impl FnMut(usize, &T) + Send,
) {
    let wave = run * if rayon::current_num_threads() > 1 { 16 } else { 1 };
    let (mut computed, mut computing) = (vec![], vec![]);
    for first in (0..batches + wave).step_by(wave) {
        computing.resize(wave.min(batches.saturating_sub(first)), blank);
        rayon::join(
            || (first.saturating_sub(wave)..).zip(&computed).for_each(|(batch, out)| collect(batch, out)),
            || computing.par_chunks_mut(run).enumerate().for_each(|(index, out)| compute(first + index * run, out)),
        );
        std::mem::swap(&mut computed, &mut computing);
    }
}

#[inline(always)]
fn pairs() -> impl Iterator<Item = (usize, usize)> {
    const ALL: [(usize, usize); PAIRS] = {
        let (mut all, mut pair) = ([(0, 0); PAIRS], 1);
        while pair < PAIRS {
            let (a, b) = all[pair - 1];
            all[pair] = if a == b { (a + 1, 0) } else { (a, b + 1) };
            pair += 1;
        }
        all
    };
    ALL.iter().copied()
}

#[inline(always)]
fn used_lanes(batch: usize, count: usize) -> usize {
    LANES.min(count - batch * LANES)
}

#[inline(always)]
fn scatter(forces: &mut [Vector<f64>], nodes: &[[u32; LANES]], nodal: &[Vector<Packed>], used: usize) {
    for (nodes, nodal) in nodes.iter().zip(nodal) {
        for (lane, &node) in nodes.iter().enumerate().take(used) {
            for (force, part) in forces[node as usize].iter_mut().zip(nodal) {
                *force += part[lane];
            }
        }
    }
}

#[inline(always)]
fn add_block<T: Precision>(matrix: &mut [T], slot: Slot, transposed: bool, entry: impl Fn(usize, usize) -> f64) {
    for i in 0..3 {
        for j in 0..3 {
            matrix[slot.entry(transposed, i, j)] += T::narrowed(entry(i, j));
        }
    }
}
