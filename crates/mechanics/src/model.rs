//! What is to be solved.

use crate::material::{Hgo, NeoHookean};
use crate::tensor::{Matrix, Vector};
use crate::{Quadrature, Volumetric};

/// A body, its supports and its loads. Nodes are referred to by their index in `nodes`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub nodes: Vec<Vector<f64>>,
    /// For each node, the components of its displacement that are held at zero.
    pub fixed: Vec<[bool; 3]>,
    pub domains: Vec<Domain>,
    pub pressures: Vec<Pressure>,
}

/// Elements of one material. The stresses of its solids add up.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    /// Four corners, then the nodes of [`crate::TET10_EDGES`].
    pub elements: Vec<[u32; 10]>,
    pub quadrature: Quadrature,
    /// For each element, its first two material axes, orthonormal. Without them, x and y.
    pub axes: Option<Vec<[Vector<f64>; 2]>>,
    pub solids: Vec<Solid>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Solid {
    pub law: Law,
    /// For each element, F₀. The law then sees (I + ∇u) F₀.
    pub prestrain: Option<Vec<Matrix<f64>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Law {
    /// [`Hgo`], with its fibres at ± `fibre_angle_deg` from the first material axis.
    Hgo {
        mu: Timed,
        k1: Timed,
        k2: Timed,
        kappa: Timed,
        bulk: Timed,
        volumetric: Volumetric,
        fibre_angle_deg: f64,
    },
    NeoHookean {
        young: Timed,
        poisson: Timed,
    },
}

/// A pressure that stays normal to the surface as it moves, and pushes against its normals.
#[derive(Clone, Debug, PartialEq)]
pub struct Pressure {
    /// Three corners, then the nodes between 0 and 1, 1 and 2, 2 and 0.
    pub facets: Vec<[u32; 6]>,
    pub value: Timed,
}

/// A value that may be multiplied by a curve in time.
#[derive(Clone, Debug, PartialEq)]
pub struct Timed {
    pub scale: f64,
    pub curve: Option<Curve>,
}

/// A function of time that keeps its first and last values beyond its points.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// Time and value: at least one, in order of time.
    pub points: Vec<[f64; 2]>,
    pub interpolation: Interpolation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Linear,
    /// The value of the next point.
    Step,
}

/// A law at one time.
#[derive(Clone, Copy)]
pub enum Response {
    Hgo(Hgo<f64>),
    NeoHookean(NeoHookean),
}

impl Model {
    /// Everything that follows a curve, at `time`.
    pub(crate) fn drivers(&self, time: f64) -> Vec<f64> {
        self.timed().filter(|value| value.curve.is_some()).map(|value| value.at(time)).collect()
    }

    /// The times at which a curve has a point.
    pub(crate) fn corners(&self) -> Vec<f64> {
        let curves = self.timed().filter_map(|value| value.curve.as_ref());
        let mut times: Vec<f64> = curves.flat_map(|curve| curve.points.iter().map(|point| point[0])).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        times
    }

    fn timed(&self) -> impl Iterator<Item = &Timed> {
        let solids = self.domains.iter().flat_map(|domain| &domain.solids);
        let parameters = solids.flat_map(|solid| match &solid.law {
            Law::Hgo { mu, k1, k2, kappa, bulk, .. } => vec![mu, k1, k2, kappa, bulk],
            Law::NeoHookean { young, poisson } => vec![young, poisson],
        });
        parameters.chain(self.pressures.iter().map(|pressure| &pressure.value))
    }
}

impl Law {
    /// An HGO law that does not change in time.
    pub fn hgo(law: &Hgo<f64>, fibre_angle_deg: f64) -> Self {
        let [mu, k1, k2, kappa, bulk] = [law.mu, law.k1, law.k2, law.kappa, law.bulk].map(Timed::from);
        Self::Hgo { mu, k1, k2, kappa, bulk, volumetric: law.volumetric, fibre_angle_deg }
    }

    pub(crate) fn at(&self, time: f64) -> Response {
        match self {
            Self::Hgo { mu, k1, k2, kappa, bulk, volumetric, .. } => {
                let [mu, k1, k2, kappa, bulk] = [mu, k1, k2, kappa, bulk].map(|value| value.at(time));
                Response::Hgo(Hgo { mu, k1, k2, kappa, bulk, volumetric: *volumetric })
            }
            Self::NeoHookean { young, poisson } => {
                Response::NeoHookean(NeoHookean::new(young.at(time), poisson.at(time)))
            }
        }
    }

    /// The shear modulus at small strain.
    pub(crate) fn shear_modulus(&self, time: f64) -> f64 {
        match self {
            Self::Hgo { mu, k1, .. } => mu.at(time) + k1.at(time),
            Self::NeoHookean { young, poisson } => young.at(time) / (2.0 + 2.0 * poisson.at(time)),
        }
    }
}

impl Timed {
    pub fn at(&self, time: f64) -> f64 {
        self.scale * self.curve.as_ref().map_or(1.0, |curve| curve.at(time))
    }
}

impl From<f64> for Timed {
    fn from(scale: f64) -> Self {
        Self { scale, curve: None }
    }
}

impl Curve {
    pub fn at(&self, time: f64) -> f64 {
        let next = self.points.partition_point(|point| point[0] <= time);
        if next == 0 || time == self.points[0][0] {
            return self.points[0][1];
        }
        let [t0, y0] = self.points[next - 1];
        match (self.points.get(next), self.interpolation) {
            (None, _) => y0,
            (Some(&[_, y1]), Interpolation::Step) => y1,
            (Some(&[t1, y1]), Interpolation::Linear) => y0 + (y1 - y0) * (time - t0) / (t1 - t0),
        }
    }
}
