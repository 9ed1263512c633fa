//! Forces and stiffness of quadratic tetrahedra, [`LANES`] elements at a time.

use std::array::from_fn;

use fearless_simd::{Level, Simd, dispatch};

use crate::lanes::{LANES, Lanes, Packed, members};
use crate::material::Elasticity;
use crate::model::Response;
use crate::shape::{VolumePoint, jacobian};
use crate::tensor::{
    IDENTITY, Matrix, Symmetric, Vector, add_scaled, apply, cofactor, determinant, dot, full, inverse, product, scale,
    shifted,
};
use crate::{Domain, Law, Real, Solid};

/// The node pairs (a, b) with b <= a of one element.
pub const PAIRS: usize = 55;

/// One domain, laid out for the kernels.
pub struct Elements {
    pub count: usize,
    /// For each batch, each of its ten nodes in each lane.
    pub nodes: Vec<[[u32; LANES]; 10]>,
    points: Vec<VolumePoint>,
    solids: Vec<Constituent>,
}

struct Constituent {
    /// For each batch and point, (∂X/∂ξ)⁻¹ F₀, so that the law sees ∂x/∂ξ times this.
    maps: Vec<Matrix<Packed>>,
    /// For each batch, the two fibre directions.
    fibres: Vec<[Vector<Packed>; 2]>,
}

#[derive(Clone, Copy, Default)]
pub struct Forces {
    pub nodal: [Vector<Packed>; 10],
    /// The unweighted mean over the integration points, as FEBio reports it.
    pub stress: Symmetric<Packed>,
    /// The smallest Jacobian ∂x/∂ξ among the points.
    pub volume: Packed,
}

/// The block of each of the [`PAIRS`], with the rows of node a and the columns of node b.
pub type Stiffness = [Matrix<Packed>; PAIRS];

impl Elements {
    /// `numbers` gives each node's place in the vectors that the kernels are handed.
    pub fn new(domain: &Domain, positions: &[Vector<f64>], numbers: &[u32]) -> Self {
        let count = domain.elements.len();
        let nodes = (0..count.div_ceil(LANES)).map(|batch| {
            let members = members(batch, count);
            from_fn(|node| members.map(|element| numbers[domain.elements[element][node] as usize]))
        });
        let mut elements = Self { count, nodes: nodes.collect(), points: domain.quadrature.points(), solids: vec![] };
        for solid in &domain.solids {
            elements.add_solid(domain, solid, positions);
        }
        elements
    }

    pub fn add_solid(&mut self, domain: &Domain, solid: &Solid, positions: &[Vector<f64>]) {
        let (sin, cos) = match solid.law {
            Law::Hgo { fibre_angle_deg, .. } => fibre_angle_deg.to_radians().sin_cos(),
            Law::NeoHookean { .. } => (0.0, 1.0),
        };
        let mut constituent = Constituent { maps: vec![], fibres: vec![] };
        for batch in 0..self.nodes.len() {
            let members = members(batch, self.count);
            let nodes = members.map(|element| domain.elements[element].map(|node| positions[node as usize]));
            for point in &self.points {
                let maps: [Matrix<f64>; LANES] = from_fn(|lane| {
                    let prestrain = solid.prestrain.as_ref().map_or(&IDENTITY, |all| &all[members[lane]]);
                    product(&inverse(&jacobian(&nodes[lane], &point.gradients)), prestrain)
                });
                constituent.maps.push(from_fn(|i| from_fn(|j| maps.map(|map| map[i][j]))));
            }
            let axes =
                members.map(|element| domain.axes.as_ref().map_or([IDENTITY[0], IDENTITY[1]], |all| all[element]));
            constituent.fibres.push([sin, -sin].map(|sin| from_fn(|i| axes.map(|[a, b]| cos * a[i] + sin * b[i]))));
        }
        self.solids.push(constituent);
    }

    /// f_a = Σ w σ cof(∂x/∂ξ) ∂N_a/∂ξ, with one of `laws` for each solid, for the batches from `first` on.
    pub fn forces(&self, first: usize, positions: &[Vector<f64>], laws: &[Response], out: &mut [Forces]) {
        dispatch!(Level::new(), simd => for (batch, out) in (first..).zip(out) {
            self.forces_in_lanes(simd, batch, positions, laws, out);
        });
    }

    #[inline(always)]
    fn forces_in_lanes<S: Simd>(
        &self,
        simd: S,
        batch: usize,
        positions: &[Vector<f64>],
        laws: &[Response],
        out: &mut Forces,
    ) {
        let zero = Lanes::splat(simd, 0.0);
        let nodes = self.gather(simd, batch, positions);
        let (mut nodal, mut mean, mut volume) = ([[zero; 3]; 10], [zero; 6], zero.constant(f64::INFINITY));
        for (index, point) in self.points.iter().enumerate() {
            let jacobian = jacobian(&nodes, &point.gradients);
            let stress = self.respond(simd, [batch, index], &jacobian, laws, None);
            add_scaled(&mut mean, &stress, zero.constant(1.0 / self.points.len() as f64));
            volume = volume.min(determinant(&jacobian));
            let piola = product(&full(&stress), &cofactor(&jacobian));
            for (force, gradient) in nodal.iter_mut().zip(&point.gradients) {
                for k in 0..3 {
                    add_scaled(
                        force,
                        &[piola[0][k], piola[1][k], piola[2][k]],
                        zero.constant(point.weight * gradient[k]),
                    );
                }
            }
        }
        for (out, force) in out.nodal.as_flattened_mut().iter_mut().zip(nodal.as_flattened()) {
            *out = force.packed();
        }
        for (out, stress) in out.stress.iter_mut().zip(&mean) {
            *out = stress.packed();
        }
        out.volume = volume.packed();
    }

    /// K_ab = Σ w [B_aᵀ c B_b + (∇N_a · (σ + tension I) ∇N_b) I]. A `tension` above zero makes an
    /// unstable body's matrix positive definite.
    pub fn stiffness(
        &self,
        batch: usize,
        positions: &[Vector<f64>],
        laws: &[Response],
        tension: f64,
        out: &mut Stiffness,
    ) {
        dispatch!(Level::new(), simd => self.stiffness_in_lanes(simd, batch, positions, laws, tension, out));
    }

    #[inline(always)]
    fn stiffness_in_lanes<S: Simd>(
        &self,
        simd: S,
        batch: usize,
        positions: &[Vector<f64>],
        laws: &[Response],
        tension: f64,
        out: &mut Stiffness,
    ) {
        let zero = Lanes::splat(simd, 0.0);
        let nodes = self.gather(simd, batch, positions);
        let mut blocks = [[[zero; 3]; 3]; PAIRS];
        for (index, point) in self.points.iter().enumerate() {
            let jacobian = jacobian(&nodes, &point.gradients);
            let mut c = [[zero; 6]; 6];
            let stress = self.respond(simd, [batch, index], &jacobian, laws, Some(&mut c));
            let stress = full(&shifted(&stress, zero.constant(tension)));
            let weight = zero.constant(point.weight) / determinant(&jacobian);
            let cofactor = cofactor(&jacobian);
            let mut gradients = [[zero; 3]; 10];
            for (spatial, g) in gradients.iter_mut().zip(&point.gradients) {
                *spatial = apply(&cofactor, &[zero.constant(g[0]), zero.constant(g[1]), zero.constant(g[2])]);
            }
            let mut pair = 0;
            for (a, gradient) in gradients.iter().enumerate() {
                let g = scale(gradient, weight);
                let traction = apply(&stress, &g);
                // Row i of B_aᵀ c, as a tensor: applied to ∇N_b it is row i of the block.
                let mut rows = [[[zero; 3]; 3]; 3];
                for (row, strains) in rows.iter_mut().zip(full(&[0, 1, 2, 3, 4, 5])) {
                    let mut sum = [zero; 6];
                    for (&strain, &g) in strains.iter().zip(&g) {
                        add_scaled(&mut sum, &c[strain], g);
                    }
                    *row = full(&sum);
                }
                for other in &gradients[..=a] {
                    let geometric = dot(&traction, other);
                    for (i, (sum, row)) in blocks[pair].iter_mut().zip(&rows).enumerate() {
                        for k in 0..3 {
                            add_scaled(sum, &row[k], other[k]);
                        }
                        sum[i] = sum[i] + geometric;
                    }
                    pair += 1;
                }
            }
        }
        for (out, entry) in
            out.as_flattened_mut().as_flattened_mut().iter_mut().zip(blocks.as_flattened().as_flattened())
        {
            *out = entry.packed();
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, batch: usize, positions: &[Vector<f64>]) -> [Vector<Lanes<S>>; 10] {
        let mut nodes = [[Lanes::splat(simd, 0.0); 3]; 10];
        for (node, numbers) in nodes.iter_mut().zip(&self.nodes[batch]) {
            *node = Lanes::gather(simd, positions, numbers);
        }
        nodes
    }

    /// The mixture's stress at one point and, if asked for, its tangent.
    #[inline(always)]
    fn respond<S: Simd>(
        &self,
        simd: S,
        [batch, point]: [usize; 2],
        jacobian: &Matrix<Lanes<S>>,
        laws: &[Response],
        mut tangent: Option<&mut Elasticity<Lanes<S>>>,
    ) -> Symmetric<Lanes<S>> {
        let zero = Lanes::splat(simd, 0.0);
        let mut total = [zero; 6];
        for (solid, law) in self.solids.iter().zip(laws) {
            let f = product(jacobian, &Lanes::load_matrix(simd, &solid.maps[batch * self.points.len() + point]));
            let stress = match law {
                Response::Hgo(law) => {
                    let law = law.like(zero);
                    let [first, second] = &solid.fibres[batch];
                    let fibres = [Lanes::load_vector(simd, first), Lanes::load_vector(simd, second)];
                    if let Some(c) = &mut tangent {
                        law.add_tangent(&f, &fibres, c);
                    }
                    law.stress(&f, &fibres)
                }
                Response::NeoHookean(law) => {
                    if let Some(c) = &mut tangent {
                        law.add_tangent(&f, c);
                    }
                    law.stress(&f)
                }
            };
            add_scaled(&mut total, &stress, zero.constant(1.0));
        }
        total
    }
}
