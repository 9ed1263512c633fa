//! Equilibrium under one load, by L-BFGS on top of a factorised stiffness matrix.
//!
//! A factorisation costs as much as dozens of iterations, so one is kept, across loads too, until
//! the iterations that it wastes would have paid for a new one. Every choice is made by counting
//! and none by the clock, so the result is the same on every run.

use std::collections::VecDeque;

use crate::assembly::{Equations, Load, Point};
use crate::cholesky::{Factor, Precision, Structure};
use crate::{Effort, SolveError};

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

pub struct Newton<'a> {
    pub equations: Equations<'a>,
    pub effort: Effort,
    structure: Structure,
    factors: Factors,
    /// Iterations wasted on the present factor, or None if there is none to use.
    wasted: Option<f64>,
    /// The cost of a factorisation, in iterations.
    price: f64,
    secants: VecDeque<Secant>,
    tolerance: f64,
    /// A change in displacement that is rounding error, squared.
    noise: f64,
    /// The shear modulus of the softest domain.
    pub softness: f64,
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
        let size = model.nodes.as_flattened().iter().fold(1e-30_f64, |most, x| most.max(x.abs()));
        tracing::debug!("entries {} work {:e} n {}", structure.entries(), structure.work(), equations.unknowns());
        Ok(Self {
            factors: Factors::Single(Factor::new(&equations.pattern, &structure)),
            wasted: None,
            price: knob("PRICE", 10.0 + structure.work() / structure.entries().max(1) as f64 / 20.0),
            secants: VecDeque::new(),
            noise: (1e-13 * size).powi(2) * equations.unknowns() as f64,
            // Large entries keep the factor's far corners, which decay fast, clear of slow denormals.
            scale: 1e18 / (softness * size),
            effort: Effort::default(),
            softness,
            tolerance,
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
        self.wasted = None;
    }

    /// Moves `point`, which has been evaluated under `load`, to equilibrium.
    pub fn converge(&mut self, load: Load, point: &mut Point) -> Result<(), Stop> {
        let mut trial = point.clone();
        let (mut factorisations, mut since_factor) = (0, 0);
        let (mut previous, mut ratio) = (f64::INFINITY, 0.5_f64);
        if self.wasted.is_some_and(|wasted| wasted > knob("PAY", 0.5) * self.price) {
            self.wasted = None;
        }
        let free = knob("FREE", 3.0) as usize;
        loop {
            if (self.interrupted)() {
                return Err(Stop::Interrupted);
            }
            if self.wasted.is_none() {
                if factorisations == knob("MAXF", 40.0) as usize {
                    return Err(Stop::Stuck("the iteration did not settle"));
                }
                self.factorise(load, &point.displacement)?;
                (factorisations, since_factor) = (factorisations + 1, 0);
            }
            let direction = self.direction(&point.residual);
            self.effort.iterations += 1;
            since_factor += 1;
            if dot(&direction, &direction) <= self.noise {
                return Ok(());
            }
            let Some(length) = self.search(load, point, &direction, &mut trial) else {
                if since_factor == 1 && factorisations > 0 {
                    return Err(Stop::Stuck("every step turned an element inside out"));
                }
                self.wasted = None;
                continue;
            };
            let du = relative_change(&point.displacement, &trial.displacement);
            let ds = relative_change(point.stress.as_flattened(), trial.stress.as_flattened());
            let change = du.max(ds * 0.5) / (length / 0.2).min(1.0);
            tracing::debug!(since_factor, length, du, ds, "t={}", load.time);
            self.remember(point, &trial);
            std::mem::swap(point, &mut trial);
            if previous.is_finite() {
                ratio = (ratio * (change / previous).clamp(0.05, 1.5)).sqrt();
            }
            previous = change;
            let r = ratio.clamp(knob("RMIN", 0.3), 0.9);
            if change * r / (1.0 - r) < self.tolerance {
                return Ok(());
            }
            let wasted = self.wasted.unwrap_or(0.0) + f64::from(since_factor > free);
            let remaining = (self.tolerance / change).ln() / ratio.min(0.99).ln();
            let near = change < knob("NEAR", 0.02);
            let due = near && wasted + remaining > knob("MID", 0.7) * self.price && remaining > 3.0;
            let slow = since_factor as f64 >= knob("PAT", 0.7) * self.price && remaining > knob("REM", 0.7) * self.price;
            self.wasted = (!(since_factor > free && due || slow || since_factor as f64 > 3.0 * self.price)).then_some(wasted);
        }
    }

    fn factorise(&mut self, load: Load, displacement: &[f64]) -> Result<(), Stop> {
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
        for tension in
            std::iter::once(0.0).chain((0..10).map(|power| knob("TENS", 0.05) * 4_f64.powi(power) * self.softness))
        {
            self.effort.factorisations += 1;
            let at = (load, displacement, tension, self.scale);
            let definite = match &mut self.factors {
                Factors::Single(factor) => attempt(factor, &mut self.equations, &self.structure, at),
                Factors::Double(factor) => attempt(factor, &mut self.equations, &self.structure, at),
            };
            tracing::debug!(tension, definite, "factorised");
            if definite {
                self.wasted = Some(0.0);
                return Ok(());
            }
        }
        Err(Stop::Stuck("the stiffness matrix is singular: is the body held in every direction?"))
    }

    /// The two-loop recursion of L-BFGS.
    fn direction(&mut self, residual: &[f64]) -> Vec<f64> {
        let mut direction: Vec<f64> = residual.iter().map(|r| -r).collect();
        let mut shares = vec![];
        for secant in self.secants.iter().rev() {
            let share = secant.weight * dot(&secant.step, &direction);
            add_scaled(&mut direction, &secant.change, -share);
            shares.push(share);
        }
        match &mut self.factors {
            Factors::Single(factor) => factor.solve(&self.structure, self.scale, &mut direction),
            Factors::Double(factor) => factor.solve(&self.structure, self.scale, &mut direction),
        }
        for (secant, share) in self.secants.iter().zip(shares.into_iter().rev()) {
            let correction = share - secant.weight * dot(&secant.change, &direction);
            add_scaled(&mut direction, &secant.step, correction);
        }
        direction
    }

    /// Leaves in `trial` a point along `direction` where the energy's slope has flattened.
    fn search(&mut self, load: Load, point: &Point, direction: &[f64], trial: &mut Point) -> Option<f64> {
        let descent = -dot(direction, &point.residual);
        let (mut low, mut high) = ((0.0, -1.0), None::<(f64, f64)>);
        let mut length = 1.0;
        let flat = knob("FLAT", 0.5);
        for attempt in 0..20 {
            trial.displacement.copy_from_slice(&point.displacement);
            add_scaled(&mut trial.displacement, direction, length);
            self.effort.evaluations += 1;
            let valid = self.equations.evaluate(load, trial);
            let slope = if valid { dot(direction, &trial.residual) / descent } else { f64::INFINITY };
            if attempt == 0 && (-0.75..9.0).contains(&slope) && relative_change(point.stress.as_flattened(), trial.stress.as_flattened()) < knob("LIN", 0.05) {
                let length = 1.0 / (1.0 + slope);
                trial.blend(point, length);
                return Some(length);
            }
            if slope.abs() <= flat || (slope < 0.0 && (attempt >= 6 || length >= 8.0)) {
                return Some(length);
            }
            if slope < 0.0 {
                low = (length, slope);
            } else {
                high = Some((length, slope));
            }
            length = match high {
                None => length * (1.0 / (1.0 + slope).max(0.25)),
                Some(high) => {
                    // A steep slope comes from the quartic energy of a change in volume.
                    let share = low.1 / (low.1 - high.1);
                    let share = if high.1 > 3.0 { share.cbrt() * 0.7 } else { share };
                    low.0 + (high.0 - low.0) * share.clamp(0.2, 0.9)
                }
            };
        }
        None
    }

    fn remember(&mut self, from: &Point, to: &Point) {
        let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| b - a).collect::<Vec<f64>>();
        let step = difference(&from.displacement, &to.displacement);
        let change = difference(&from.residual, &to.residual);
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            if self.secants.len() == knob("MEM", 12.0) as usize {
                self.secants.pop_front();
            }
            self.secants.push_back(Secant { step, change, weight: curvature.recip() });
        }
    }
}

fn relative_change(from: &[f64], to: &[f64]) -> f64 {
    let change = sum_of(from, to, |a, b| (a - b) * (a - b));
    (change / dot(to, to).max(f64::MIN_POSITIVE)).sqrt()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of(a, b, |a, b| a * b)
}

/// Eight running sums, which the compiler may keep in SIMD registers.
#[inline(always)]
fn sum_of(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum::<f64>()
}

pub fn add_scaled(sum: &mut [f64], x: &[f64], factor: f64) {
    for (sum, x) in sum.iter_mut().zip(x) {
        *sum += factor * x;
    }
}
