//! Load curves, and the times at which a deck wants results.

use std::collections::HashMap;

use anyhow::Result;
use mechanics::{Curve, Interpolation, Timed};

use super::xml::Tag;

const STEP_LIMIT: f64 = 100_000.0;

/// Settings that steer FEBio's iteration and leave the solution as it is.
const STEERING: [&str; 27] = [
    "symmetric_stiffness",
    "equation_scheme",
    "equation_order",
    "optimize_bw",
    "lstol",
    "lsmin",
    "lsiter",
    "ls_check_jacobians",
    "max_refs",
    "check_zero_diagonal",
    "zero_diagonal_tol",
    "force_partition",
    "reform_each_time_step",
    "reform_augment",
    "diverge_reform",
    "do_reforms",
    "min_residual",
    "max_residual",
    "dtol",
    "etol",
    "rtol",
    "rhoi",
    "beta",
    "gamma",
    "logSolve",
    "qn_method",
    "linear_solver",
];

#[derive(Default)]
pub struct Curves(HashMap<i64, Curve>);

impl Curves {
    pub fn add(&mut self, tag: Tag) -> Result<()> {
        if tag.name() != "load_controller" || tag.attribute("type")? != "loadcurve" {
            return Err(tag.refuse());
        }
        tag.attributes(&["id", "name", "type"])?.containing(&["interpolate", "extend", "points"])?;
        let interpolation = match tag.word("interpolate")?.map(str::to_uppercase).as_deref() {
            None | Some("LINEAR" | "0") => Interpolation::Linear,
            Some("STEP" | "1") => Interpolation::Step,
            Some(other) => return Err(tag.unsupported(format!("the interpolation {other}"))),
        };
        if let Some(other) = tag.word("extend")?.filter(|word| !word.eq_ignore_ascii_case("CONSTANT") && *word != "0") {
            return Err(tag.unsupported(format!("curves that extend by {other}")));
        }
        let points: Vec<[f64; 2]> = tag
            .required("points")?
            .containing(&["pt", "point"])?
            .children()
            .map(Tag::numbers)
            .collect::<Result<_>>()?;
        if points.is_empty() || !points.is_sorted_by(|a, b| a[0] < b[0]) {
            return Err(tag.error("a load curve needs points, at rising times"));
        }
        // FEBio numbers them by their place, whatever their ids say.
        if tag.id("id")? != self.0.len() as i64 + 1 {
            return Err(tag.error("load controllers must be numbered 1, 2, 3 in order"));
        }
        self.0.insert(tag.id("id")?, Curve { points, interpolation });
        Ok(())
    }

    /// A parameter that may follow a curve.
    pub fn timed(&self, tag: Tag) -> Result<Timed> {
        let [scale] = tag.attributes(&["lc"])?.numbers()?;
        let Some(id) = tag.node.attribute("lc") else { return Ok(scale.into()) };
        let curve =
            self.0.get(&tag.parse(id)?).ok_or_else(|| tag.error(format!("there is no load controller {id}")))?;
        Ok(Timed { scale, curve: Some(curve.clone()) })
    }
}

/// The times of the results, and the tolerance on displacement.
pub fn read(control: Tag, curves: &Curves) -> Result<(Vec<f64>, Option<f64>)> {
    let defaults = [
        ("plot_zero_state", "0"),
        ("plot_range", "0,-1"),
        ("plot_stride", "1"),
        ("output_stride", "1"),
        ("adaptor_re_solve", "1"),
    ];
    let known = ["analysis", "time_steps", "step_size", "plot_level", "output_level", "time_stepper", "solver"];
    only_defaults(control, &known, &defaults)?;
    if let Some(other) = control.word("analysis")?.filter(|word| !word.eq_ignore_ascii_case("STATIC") && *word != "0") {
        return Err(control.unsupported(format!("{other} analysis")));
    }
    let mut tolerance = None;
    if let Some(solver) = control.child("solver") {
        if solver.node.attribute("type").is_some_and(|kind| kind != "solid") {
            return Err(solver.refuse());
        }
        only_defaults(
            solver,
            &STEERING,
            &[("alpha", "1"), ("arc_length", "0"), ("arc_length_scale", "0"), ("init_accelerations", "1")],
        )?;
        tolerance = solver.number("dtol")?.filter(|&tolerance| tolerance > 0.0);
    }

    let (steps, size) = (control.number("time_steps")?.unwrap_or(10.0), control.number("step_size")?.unwrap_or(0.1));
    if !(1.0..=STEP_LIMIT).contains(&steps) || steps.fract() != 0.0 || size <= 0.0 {
        return Err(control
            .error(format!("<time_steps> must be a whole number from 1 to {STEP_LIMIT}, and <step_size> above 0")));
    }
    // 3 × 0.1 should be the 0.3 that the user has in mind.
    let tidy = |time: f64| format!("{time:.12e}").parse().unwrap_or(time);
    let end = tidy(steps * size);
    let mut musts = vec![];
    if let Some(stepper) = control.child("time_stepper") {
        stepper.containing(&["max_retries", "opt_iter", "dtmin", "dtmax", "aggressiveness", "cutback", "dtforce"])?;
        let curve = stepper.child("dtmax").map(|tag| curves.timed(tag)).transpose()?.and_then(|timed| timed.curve);
        musts = curve
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|point| tidy(point[0]))
            .filter(|&time| time > 0.0 && time <= end)
            .collect();
    }
    let mut times = match control.word("plot_level")? {
        Some("PLOT_MUST_POINTS") if musts.is_empty() => {
            return Err(control.error("PLOT_MUST_POINTS needs a load curve on <dtmax> with a point after time 0"));
        }
        Some("PLOT_MUST_POINTS") => musts,
        Some("PLOT_FINAL" | "PLOT_STEP_FINAL") => vec![end],
        None | Some("PLOT_MAJOR_ITRS" | "PLOT_NEVER") => {
            (1..=steps as usize).map(|step| tidy(step as f64 * size)).chain(musts).collect()
        }
        Some(other) => return Err(control.unsupported(format!("the plot level {other}"))),
    };
    times.sort_by(f64::total_cmp);
    times.dedup();
    Ok((times, tolerance))
}

/// FEBio Studio writes every setting, so those that we lack may stand at their defaults.
fn only_defaults(tag: Tag, known: &[&str], defaults: &[(&str, &str)]) -> Result<()> {
    for child in tag.children().filter(|child| !known.contains(&child.name())) {
        if !defaults.contains(&(child.name(), &child.text().unwrap_or_default().replace(' ', ""))) {
            return Err(child.refuse());
        }
    }
    Ok(())
}
