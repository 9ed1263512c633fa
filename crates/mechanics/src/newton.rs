//! Equilibrium under one load, by L-BFGS on top of a factorised stiffness matrix.
//!
//! A factorisation costs as much as twenty iterations, so one is kept, across loads too, for as long
//! as [`Pace`] advises. Each step lowers the energy, so the equilibrium that is found is stable.

use std::collections::VecDeque;

use crate::assembly::{Equations, Load, Point};
use crate::cholesky::{Factor, Precision, Structure};
use crate::pace::{Advice, Pace};
use crate::vectors::{add_scaled, dot, relative_change};
use crate::{Effort, SolveError};

const SECANTS: usize = 12;
/// For one load.
const FACTORISATION_LIMIT: usize = 40;
/// A line search ends where the energy's slope is this share of what it was.
const FLAT: f64 = 0.3;
/// Across a step that changes the stress by less than this, the residual is nearly linear.
const LINEAR: f64 = 0.05;

pub struct Newton<'a> {
    pub equations: Equations<'a>,
    pub effort: Effort,
    /// The shear modulus of the softest domain.
    pub softness: f64,
    structure: Structure,
    factors: Factors,
    pace: Pace,
    secants: VecDeque<Secant>,
    /// How many steps of added tension the last matrix needed to be positive definite.
    tensioned: u8,
    /// The norm of a displacement that moves every node by the body's size.
    size: f64,
    /// The matrix is stored times this.
    scale: f64,
    interrupted: &'a (dyn Fn() -> bool + Sync),
}

enum Factors {
    Single(Factor<f32>),
    Double(Factor<f64>),
}

/// A step, the change in residual that it caused, and the inverse of their product.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    weight: f64,
}

pub enum Stop {
    Stuck(&'static str),
    Interrupted,
}

impl<'a> Newton<'a> {
    pub fn new(
        equations: Equations<'a>,
        tolerance: f64,
        interrupted: &'a (dyn Fn() -> bool + Sync),
    ) -> Result<Self, SolveError> {
        let structure = Structure::new(&equations.pattern).ok_or(SolveError::TooLarge)?;
        let model = equations.model;
        let moduli =
            model.domains.iter().map(|domain| domain.solids.iter().map(|solid| solid.law.shear_modulus(0.0)).sum());
        let softness = moduli.fold(f64::INFINITY, f64::min).max(1e-30);
        let extent = model.nodes.as_flattened().iter().fold(1e-30_f64, |most, x| most.max(x.abs()));
        Ok(Self {
            factors: Factors::Single(Factor::new(&equations.pattern, &structure)),
            pace: Pace::new(8.0 + structure.work_per_entry() / 24.0, tolerance),
            secants: VecDeque::new(),
            tensioned: 0,
            size: extent * (equations.unknowns() as f64).sqrt(),
            // Large entries keep the factor's far corners, which decay fast, clear of slow denormals.
            scale: 1e18 / (softness * extent),
            effort: Effort::default(),
            softness,
            structure,
            equations,
            interrupted,
        })
    }

    /// Drops what was learned, and factorises in double precision from now on.
    pub fn become_careful(&mut self) {
        if let Factors::Single(_) = self.factors {
            self.factors = Factors::Double(Factor::new(&self.equations.pattern, &self.structure));
        }
        self.pace.distrust_factor();
    }

    /// Moves `point`, which has been evaluated under `load`, to equilibrium.
    pub fn converge(&mut self, load: Load, point: &mut Point) -> Result<(), Stop> {
        let (mut trial, mut factorisations, mut advice) = (point.clone(), 0, self.pace.start_load());
        while advice != Advice::Converged {
            if (self.interrupted)() {
                return Err(Stop::Interrupted);
            }
            if advice == Advice::Factorise {
                if factorisations == FACTORISATION_LIMIT {
                    return Err(Stop::Stuck("the iteration did not settle"));
                }
                self.factorise(load, &point.displacement, factorisations > 0)?;
                factorisations += 1;
            }
            let direction = self.direction(&point.residual);
            self.effort.iterations += 1;
            if dot(&direction, &direction).sqrt() <= 1e-13 * self.size {
                break;
            }
            advice = match self.search(load, point, &direction, &mut trial) {
                None if advice == Advice::Factorise => {
                    return Err(Stop::Stuck("every step turned an element inside out"));
                }
                None => Advice::Factorise,
                Some(_) if dot(&trial.displacement, &trial.displacement).sqrt() > 100.0 * self.size => {
                    return Err(Stop::Stuck("the displacement grows without bound"));
                }
                Some(length) => {
                    let displacement = relative_change(&point.displacement, &trial.displacement);
                    let stress = relative_change(point.stress.as_flattened(), trial.stress.as_flattened());
                    tracing::debug!(
                        "time {}: a step of {length:.2} changed displacement by {displacement:.1e} and stress by {stress:.1e}",
                        load.time
                    );
                    self.remember(point, &trial);
                    std::mem::swap(point, &mut trial);
                    // A step that the search cut short says little about the distance that is left.
                    self.pace.after(displacement.max(stress / 2.0) / (length / 0.2).min(1.0))
                }
            };
        }
        Ok(())
    }

    /// Where the body is unstable, tension is added to the matrix alone until it is positive
    /// definite. With `again`, that starts just below what the last matrix needed.
    fn factorise(&mut self, load: Load, displacement: &[f64], again: bool) -> Result<(), Stop> {
        fn attempt<T: Precision>(
            factor: &mut Factor<T>,
            equations: &mut Equations,
            structure: &Structure,
            (load, displacement, tension, scale): (Load, &[f64], f64, f64),
        ) -> bool {
            equations.assemble(load, displacement, tension, scale, &mut factor.matrix);
            factor.factorise(&equations.pattern, structure)
        }
        self.secants.clear();
        for level in if again { self.tensioned.saturating_sub(1) } else { 0 }..12 {
            self.effort.factorisations += 1;
            let tension = if level == 0 { 0.0 } else { 0.01 * 4_f64.powi(level.into()) * self.softness };
            let at = (load, displacement, tension, self.scale);
            let definite = match &mut self.factors {
                Factors::Single(factor) => attempt(factor, &mut self.equations, &self.structure, at),
                Factors::Double(factor) => attempt(factor, &mut self.equations, &self.structure, at),
            };
            tracing::debug!(tension, definite, "factorised");
            if definite {
                self.tensioned = level;
                self.pace.factorised();
                return Ok(());
            }
        }
        Err(Stop::Stuck("the stiffness matrix is singular; is the body held in every direction?"))
    }

    /// The two-loop recursion of L-BFGS.
    fn direction(&self, residual: &[f64]) -> Vec<f64> {
        let mut direction: Vec<f64> = residual.iter().map(|r| -r).collect();
        let mut shares = vec![];
        for secant in self.secants.iter().rev() {
            let share = secant.weight * dot(&secant.step, &direction);
            add_scaled(&mut direction, &secant.change, -share);
            shares.push(share);
        }
        match &self.factors {
            Factors::Single(factor) => factor.solve(&self.structure, self.scale, &mut direction),
            Factors::Double(factor) => factor.solve(&self.structure, self.scale, &mut direction),
        }
        for (secant, share) in self.secants.iter().zip(shares.into_iter().rev()) {
            let correction = share - secant.weight * dot(&secant.change, &direction);
            add_scaled(&mut direction, &secant.step, correction);
        }
        direction
    }

    /// Leaves in `trial` a point along `direction` where the energy's slope has flattened, and
    /// returns how far along that is. Slopes are relative to the first, which is −1.
    fn search(&mut self, load: Load, point: &Point, direction: &[f64], trial: &mut Point) -> Option<f64> {
        let descent = -dot(direction, &point.residual);
        let (mut low, mut high, mut length) = ((0.0, -1.0), None::<(f64, f64)>, 1.0);
        for attempt in 0..20 {
            trial.displacement.copy_from_slice(&point.displacement);
            add_scaled(&mut trial.displacement, direction, length);
            self.effort.evaluations += 1;
            let slope = if self.equations.evaluate(load, trial) {
                dot(direction, &trial.residual) / descent
            } else {
                f64::INFINITY
            };
            if attempt == 0
                && (-0.75..9.0).contains(&slope)
                && relative_change(point.stress.as_flattened(), trial.stress.as_flattened()) < LINEAR
            {
                trial.blend(point, 1.0 / (1.0 + slope));
                return Some(1.0 / (1.0 + slope));
            }
            if slope.abs() <= FLAT || (slope < 0.0 && (attempt >= 6 || length >= 8.0)) {
                return Some(length);
            }
            if slope < 0.0 {
                low = (length, slope)
            } else {
                high = Some((length, slope))
            }
            length = match high {
                None => length / (1.0 + slope).max(0.25),
                Some(high) => {
                    // A steep slope comes from the quartic energy of a change in volume.
                    let share = low.1 / (low.1 - high.1);
                    low.0 + (high.0 - low.0) * if high.1 > 3.0 { share.cbrt() * 0.7 } else { share }.clamp(0.2, 0.9)
                }
            };
        }
        None
    }

    fn remember(&mut self, from: &Point, to: &Point) {
        let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| b - a).collect::<Vec<f64>>();
        let (step, change) =
            (difference(&from.displacement, &to.displacement), difference(&from.residual, &to.residual));
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            if self.secants.len() == SECANTS {
                self.secants.pop_front();
            }
            self.secants.push_back(Secant { step, change, weight: curvature.recip() });
        }
    }
}
