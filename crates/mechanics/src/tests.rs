//! The whole solver, on a quarter of a tube.

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

use rand::{Rng, SeedableRng};

use crate::assembly::{Equations, Load, Point};
use crate::tensor::{IDENTITY, Vector};
use crate::*;

const INNER: f64 = 10.0;
const OUTER: f64 = 15.0;

/// `cells` through the wall and twice as many around, in plane strain, with its lumen under a
/// pressure that rises by `pressure` in each unit of time.
fn quarter_tube(cells: i32, quadrature: Quadrature, law: Law, pressure: f64) -> Model {
    let (mut places, mut lattice, mut elements) = (HashMap::new(), vec![], vec![]);
    for (i, j) in (0..cells).flat_map(|i| (0..2 * cells).map(move |j| (i, j))) {
        // Six tetrahedra, one for each order of the three axes; the odd orders are turned over.
        for (order, odd) in [
            ([0, 1, 2], false),
            ([1, 2, 0], false),
            ([2, 0, 1], false),
            ([1, 0, 2], true),
            ([0, 2, 1], true),
            ([2, 1, 0], true),
        ] {
            let mut corners = [[2 * i, 2 * j, 0]; 4];
            (0..3).for_each(|step| corners[step + 1..].iter_mut().for_each(|corner| corner[order[step]] += 2));
            corners.swap(0, usize::from(odd));
            let middles =
                TET10_EDGES.map(|[a, b]| std::array::from_fn(|axis| (corners[a][axis] + corners[b][axis]) / 2));
            elements.push(std::array::from_fn(|node| {
                let at: [i32; 3] = if node < 4 { corners[node] } else { middles[node - 4] };
                *places.entry(at).or_insert_with(|| (lattice.len() as u32, lattice.push(at)).0)
            }));
        }
    }
    let position = |&[i, j, k]: &[i32; 3]| {
        let (radius, angle) = (
            INNER + (OUTER - INNER) * f64::from(i) / f64::from(2 * cells),
            FRAC_PI_2 * f64::from(j) / f64::from(4 * cells),
        );
        [radius * angle.cos(), radius * angle.sin(), f64::from(k) * 2.0 / f64::from(cells)]
    };
    let faces = elements.iter().flat_map(|element: &[u32; 10]| TET10_FACES.map(|face| face.map(|node| element[node])));
    let facets = faces.filter(|face| face.iter().all(|&node| lattice[node as usize][0] == 0)).collect();
    let curve = Curve { points: vec![[0.0, 0.0], [100.0, 100.0]], interpolation: Interpolation::Linear };
    Model {
        nodes: lattice.iter().map(position).collect(),
        fixed: lattice.iter().map(|&[_, j, k]| [j == 4 * cells, j == 0, k != 1]).collect(),
        domains: vec![Domain { elements, quadrature, axes: None, solids: vec![Solid { law, prestrain: None }] }],
        pressures: vec![Pressure { facets, value: Timed { scale: pressure, curve: Some(curve) } }],
    }
}

fn hgo(k1: f64, bulk: f64, volumetric: Volumetric) -> Law {
    Law::hgo(&Hgo { mu: 1.0, k1, k2: 4.0, kappa: 0.15, bulk, volumetric }, 35.0)
}

fn solve(model: &Model, times: &[f64]) -> Result<(State, Effort), SolveError> {
    let mut solver = Solver::new(model, 1e-8, &|| false)?;
    let states = times.iter().map(|&time| solver.advance(time)).collect::<Result<Vec<_>, _>>()?;
    Ok((states[states.len() - 1].clone(), solver.effort()))
}

/// Against `exact`, the radial displacement at a radius, in the L2 norm over the nodes.
fn radial_error(model: &Model, exact: impl Fn(f64) -> f64) -> f64 {
    let (mut error, mut norm) = (0.0, 0.0);
    for (x, u) in model.nodes.iter().zip(solve(model, &[1.0]).unwrap().0.displacement) {
        let radius = x[0].hypot(x[1]);
        error += (u[0] - exact(radius) * x[0] / radius).powi(2) + (u[1] - exact(radius) * x[1] / radius).powi(2);
        norm += exact(radius).powi(2);
    }
    (error / norm).sqrt()
}

#[test]
fn a_good_guess_saves_work_and_a_bad_one_changes_no_result() {
    let model = quarter_tube(2, Quadrature::FourPoint, hgo(1.0, 100.0, Volumetric::Quadratic), 0.3);
    let (cold, cold_effort) = solve(&model, &[1.0]).unwrap();
    for (factor, saves) in [(1.001, true), (-40.0, false)] {
        let guess: Vec<Vector<f64>> = cold.displacement.iter().map(|u| u.map(|u| u * factor)).collect();
        let mut solver = Solver::new(&model, 1e-8, &|| false).unwrap();
        let warm = solver.advance_from(1.0, &guess).unwrap();
        assert!(vectors::relative_change(cold.displacement.as_flattened(), warm.displacement.as_flattened()) < 1e-6);
        assert!(!saves || 2 * solver.effort().iterations < cold_effort.iterations);
    }
}

#[test]
fn a_thick_tube_converges_to_lame_s_solution() {
    let (pressure, poisson) = (1e-7, 0.3);
    let exact = |r: f64| {
        pressure * INNER.powi(2) / (OUTER.powi(2) - INNER.powi(2))
            * (1.0 + poisson)
            * ((1.0 - 2.0 * poisson) * r + OUTER.powi(2) / r)
    };
    for quadrature in [Quadrature::FourPoint, Quadrature::EightPoint] {
        let law = || Law::NeoHookean { young: 1.0.into(), poisson: poisson.into() };
        let errors = [2, 4, 8].map(|cells| radial_error(&quarter_tube(cells, quadrature, law(), pressure), exact));
        assert!(errors[0] > 6.0 * errors[1] && errors[1] > 6.0 * errors[2] && errors[2] < 5e-5, "{errors:?}");
    }
}

#[test]
fn an_incompressible_thick_tube_converges_at_large_strain() {
    // With r² = R² + c, the pressure is μ [ln λ − 1/(2λ²)] between the two surfaces.
    let exact = |radius: f64| (radius * radius + 125.0_f64).sqrt() - radius;
    let primitive = |radius: f64| (1.0 + exact(radius) / radius).ln() - 0.5 / (1.0 + exact(radius) / radius).powi(2);
    let model = |cells| {
        quarter_tube(
            cells,
            Quadrature::FourPoint,
            hgo(0.0, 2e4, Volumetric::Quadratic),
            primitive(INNER) - primitive(OUTER),
        )
    };
    let errors = [2, 4, 8].map(|cells| radial_error(&model(cells), exact));
    assert!(errors[0] > 2.0 * errors[1] && errors[1] > 2.0 * errors[2] && errors[2] < 1e-3, "{errors:?}");
}

#[test]
fn the_matrix_is_the_derivative_of_the_residual() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let laws = [Volumetric::Quadratic, Volumetric::Logarithmic, Volumetric::Mixed]
        .map(|volumetric| hgo(0.8, 20.0, volumetric));
    for law in laws.into_iter().chain([Law::NeoHookean { young: 2.0.into(), poisson: 0.3.into() }]) {
        let mut model = quarter_tube(1, Quadrature::EightPoint, law, 0.5);
        let prestrain = model.domains[0]
            .elements
            .iter()
            .map(|_| IDENTITY.map(|row| row.map(|x| x + random.random_range(-0.15..0.15))));
        model.domains[0].solids[0].prestrain = Some(prestrain.collect());
        let (load, fixed) = (Load { time: 1.0, stiffener: 0.3 }, model.fixed.clone());
        let mut equations = Equations::new(&model);
        let mut draw = |size: f64| {
            let mut vector: Vec<Vector<f64>> = vec![[0.0; 3]; fixed.len()];
            for (&number, fixed) in equations.numbers.iter().zip(&fixed) {
                vector[number as usize] = fixed.map(|held| if held { 0.0 } else { random.random_range(-size..size) });
            }
            vector.as_flattened()[..equations.unknowns()].to_vec()
        };
        let (displacement, direction) = (draw(0.1), draw(1.0));
        let mut matrix = vec![0.0; equations.pattern.entries()];
        equations.assemble(load, &displacement, 0.0, 1.0, &mut matrix);
        let (lower, mut product) = (equations.pattern.lower(), vec![0.0; direction.len()]);
        for (column, entries) in (0..direction.len())
            .map(|column| (column, lower.row_idx_of_col(column).zip(&matrix[lower.col_range(column)])))
        {
            for (row, entry) in entries.filter(|&(row, _)| row >= column) {
                product[row] += entry * direction[column];
                product[column] += if row > column { entry * direction[row] } else { 0.0 };
            }
        }
        let [ahead, behind] = [1e-6, -1e-6].map(|h| {
            let mut point = Point {
                displacement: displacement.iter().zip(&direction).map(|(u, d)| u + h * d).collect(),
                ..Point::default()
            };
            assert!(equations.evaluate(load, &mut point));
            point.residual
        });
        let difference: Vec<f64> = ahead.iter().zip(behind).map(|(a, b)| (a - b) / 2e-6).collect();
        let error = vectors::relative_change(&difference, &product);
        assert!(error < 1e-7, "{error} for {:?}", model.domains[0].solids[0].law);
    }
}

#[test]
fn one_leap_and_many_steps_and_any_number_of_threads_agree() {
    let model = quarter_tube(6, Quadrature::FourPoint, hgo(0.3, 300.0, Volumetric::Quadratic), 0.1);
    let steps: Vec<f64> = (1..=10).map(f64::from).collect();
    let on = |threads, times| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| solve(&model, times).unwrap().0)
    };
    let (stepped, leapt) = (on(1, &steps), on(1, &[10.0]));
    assert!(vectors::relative_change(stepped.displacement.as_flattened(), leapt.displacement.as_flattened()) < 1e-6);
    assert!(on(3, &steps) == stepped);
}

#[test]
fn a_load_past_the_limit_point_diverges_there() {
    // An incompressible neo-Hookean tube bears at most μ ln(outer / inner), which is 0.405.
    let model = quarter_tube(2, Quadrature::FourPoint, hgo(0.0, 100.0, Volumetric::Logarithmic), 0.3);
    assert!(matches!(solve(&model, &[1.0, 2.0]), Err(SolveError::Diverged { time: 2.0, .. })));
}

#[test]
fn an_element_that_is_inside_out_is_named() {
    let mut model = quarter_tube(1, Quadrature::FourPoint, hgo(0.0, 1.0, Volumetric::Mixed), 0.1);
    let [a, b, c, d, ab, bc, ca, ad, bd, cd] = model.domains[0].elements[7];
    model.domains[0].elements[7] = [b, a, c, d, ab, ca, bc, bd, ad, cd];
    assert!(matches!(solve(&model, &[1.0]), Err(SolveError::Inverted { element: 7 })));
}
