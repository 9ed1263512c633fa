//! Follows a model through time, with continuation where a step is too hard to take at once.

use crate::Model;
use crate::assembly::{Equations, Load, Point};
use crate::newton::{Newton, Stop};
use crate::predictor::Predictor;
use crate::shape::jacobian;
use crate::tensor::{Symmetric, Vector, determinant};
use crate::vectors::dot;

/// How many times a step may be halved.
const CUTS: usize = 6;

/// Solves a model at one time after another, starting from rest at time zero.
pub struct Solver<'a> {
    newton: Newton<'a>,
    predictor: Predictor,
    corners: Vec<f64>,
    time: f64,
    point: Point,
}

/// The body in equilibrium.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// For each node.
    pub displacement: Vec<Vector<f64>>,
    /// Cauchy stress for each element of each domain: the mean over its integration points.
    pub stress: Vec<Symmetric<f64>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub factorisations: usize,
    pub iterations: usize,
    pub evaluations: usize,
    /// Steps that had to be halved or stiffened.
    pub continuations: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum SolveError {
    /// `element` counts through all domains.
    #[error("an element is flat, folded or inside out before any load")]
    Inverted { element: usize },
    #[error(
        "the model is too large: the limit is {} nodes and 2^30 entries in the factorised matrix",
        Solver::NODE_LIMIT
    )]
    TooLarge,
    #[error("no equilibrium at time {time}: {cause}")]
    Diverged { time: f64, cause: &'static str },
    #[error("interrupted")]
    Interrupted,
}

impl<'a> Solver<'a> {
    /// The error in displacement, and half the error in stress, at which an iteration stops:
    /// relative, in the L2 norm, as estimated from its last steps.
    pub const TOLERANCE: f64 = 4e-5;
    pub const NODE_LIMIT: usize = 2_000_000;

    /// `interrupted` is asked before each iteration.
    pub fn new(
        model: &'a Model,
        tolerance: f64,
        interrupted: &'a (dyn Fn() -> bool + Sync),
    ) -> Result<Self, SolveError> {
        if model.nodes.len() > Self::NODE_LIMIT {
            return Err(SolveError::TooLarge);
        }
        let mut elements = model.domains.iter().flat_map(|domain| {
            let points = domain.quadrature.points();
            domain.elements.iter().map(move |nodes| {
                let nodes = nodes.map(|node| model.nodes[node as usize]);
                points.iter().all(|point| determinant(&jacobian(&nodes, &point.gradients)) > 0.0)
            })
        });
        if let Some(element) = elements.position(|valid| !valid) {
            return Err(SolveError::Inverted { element });
        }
        let equations = Equations::new(model);
        let point = Point { displacement: vec![0.0; equations.unknowns()], ..Point::default() };
        let newton = Newton::new(equations, tolerance, interrupted)?;
        Ok(Self { newton, predictor: Predictor::default(), corners: model.corners(), time: 0.0, point })
    }

    /// Finds equilibrium at `time`, which is later than the last.
    pub fn advance(&mut self, time: f64) -> Result<State, SolveError> {
        // A load that rises and falls between two times may leave the body on another branch.
        let corners: Vec<f64> = self.corners.iter().copied().filter(|&t| t > self.time && t < time).collect();
        for target in corners.into_iter().chain([time]) {
            self.reach(target, CUTS).map_err(|stop| match stop {
                Stop::Stuck(cause) => SolveError::Diverged { time: target, cause },
                Stop::Interrupted => SolveError::Interrupted,
            })?;
        }
        Ok(self.state())
    }

    /// Goes straight to `time` from a guess at each node's displacement. If no equilibrium lies
    /// near the guess, it does what [`Self::advance`] does.
    pub fn advance_from(&mut self, time: f64, guess: &[Vector<f64>]) -> Result<State, SolveError> {
        let (load, equations) = (Load { time, stiffener: 0.0 }, &mut self.newton.equations);
        let mut point = Point { displacement: vec![0.0; equations.unknowns()], ..Point::default() };
        let (moved, _) = point.displacement.as_chunks_mut::<3>();
        for ((&number, guess), fixed) in equations.numbers.iter().zip(guess).zip(&equations.model.fixed) {
            if let Some(moved) = moved.get_mut(number as usize) {
                *moved = std::array::from_fn(|axis| if fixed[axis] { 0.0 } else { guess[axis] });
            }
        }
        self.newton.effort.evaluations += 1;
        let valid = equations.evaluate(load, &mut point);
        let Ok(point) = self.settle(load, valid.then_some(point)) else {
            self.newton.become_careful();
            return self.advance(time);
        };
        self.predictor.push(time, &point.displacement);
        (self.time, self.point) = (time, point);
        Ok(self.state())
    }

    pub fn effort(&self) -> Effort {
        self.newton.effort
    }

    fn state(&self) -> State {
        let (moved, _) = self.point.displacement.as_chunks();
        let numbers = self.newton.equations.numbers.iter();
        let displacement = numbers.map(|&number| moved.get(number as usize).copied().unwrap_or_default()).collect();
        State { displacement, stress: self.point.stress.clone() }
    }

    fn reach(&mut self, time: f64, cuts: usize) -> Result<(), Stop> {
        let load = Load { time, stiffener: 0.0 };
        let guess = self.first_guess(load);
        let point = match self.settle(load, guess) {
            Err(Stop::Stuck(cause)) => {
                tracing::info!("time {time}: {cause}; trying continuation");
                self.newton.effort.continuations += 1;
                self.newton.become_careful();
                let model = self.newton.equations.model;
                if cuts > 0 && model.drivers(self.time) != model.drivers(time) {
                    self.reach((self.time + time) / 2.0, cuts - 1)?;
                    return self.reach(time, cuts - 1);
                }
                self.fade_stiffener(time)?
            }
            other => other?,
        };
        self.predictor.push(time, &point.displacement);
        (self.time, self.point) = (time, point);
        Ok(())
    }

    /// The extrapolation with the smallest residual, unless staying put is far better.
    fn first_guess(&mut self, load: Load) -> Option<Point> {
        let guesses = self.predictor.guesses(self.newton.equations.model, load.time);
        let evaluate = |(displacement, handicap): (Vec<f64>, f64)| {
            let mut point = Point { displacement, ..Point::default() };
            self.newton.effort.evaluations += 1;
            self.newton
                .equations
                .evaluate(load, &mut point)
                .then(|| (handicap * dot(&point.residual, &point.residual), point))
        };
        let still = (self.point.displacement.clone(), 1e4);
        let all = guesses.into_iter().map(|guess| (guess, 1.0)).chain([still]);
        all.filter_map(evaluate).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point)
    }

    fn settle(&mut self, load: Load, start: Option<Point>) -> Result<Point, Stop> {
        let mut point = start.ok_or(Stop::Stuck("the stress is not finite"))?;
        self.newton.converge(load, &mut point)?;
        Ok(point)
    }

    /// Solves with a stiff neo-Hookean solid in every element, then takes it away in steps.
    fn fade_stiffener(&mut self, time: f64) -> Result<Point, Stop> {
        let mut point = self.point.clone();
        let softness = self.newton.softness;
        for stiffener in (0..8).map(|step| 100.0 * softness / 4_f64.powi(step)).chain([0.0]) {
            self.newton.become_careful();
            let load = Load { time, stiffener };
            let valid = self.newton.equations.evaluate(load, &mut point);
            point = self.settle(load, valid.then_some(point))?;
        }
        Ok(point)
    }
}
