//! The paper's PINN beside PyTorch, and the time of a prediction. Its parts are `step`, `predict`.
//! `PYTHON` names a Python that has PyTorch.

use aorta::{Course, Shape, Tissue, grid};
use aorta_learn::displacement::{Displacement, Loss};
use aorta_learn::{Aorta, Case, Method, Recipe};
use learning::{Layout, Tally, Trainer, cpu};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::measure::median;
use crate::project::Project;
use crate::{python, ratios};

pub fn run(parts: &[&str]) {
    let project = Project::from_template("studies");
    project.run("aorta.cases --set aorta.cases={samples=8,bicuspid=0,seed=7}");
    let table = project.table("aorta.cases");
    let aorta = |row: usize| {
        let row = stage::Row::of(&table, row);
        let wall = Shape::from_row(&row).unwrap().wall(Course::default());
        Aorta::new(wall, Tissue::from_row(&row, 1e4, 40.0, 80.0).unwrap())
    };
    if parts.contains(&"predict") {
        predict(&aorta);
    }
    if parts.contains(&"step") {
        // A step takes as long whatever the data are.
        let case = |aorta: Aorta| Case {
            label: String::new(),
            loadings: vec![aorta.loading(120.0)],
            fields: vec![vec![[1.0; 9]; grid::POINTS]],
            aorta,
        };
        let cases: Vec<Case> = (0..table.rows()).map(aorta).map(case).collect();
        // The paper's batch, and that of the standard profile.
        [(2048, 8192, 3), (256, 32, 30)].into_iter().for_each(|batch| step(&project, &cases, batch));
    }
}

/// Untrained weights take as long as trained ones.
fn predict(aorta: &(dyn Fn(usize) -> Aorta + Sync)) {
    let (form, layout) = aorta_learn::network(&Recipe::default()).unwrap();
    let (weights, columns, known) =
        (layout.load(&layout.initial(0), &cpu()), Vec::from_iter(0..grid::COLUMNS), aorta(0));
    let field = |aorta: &Aorta| drop(form.predict(&weights, aorta, &aorta.loading(120.0), &columns));
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let [whole, again] = pool.install(|| [median(41, || field(&aorta(1))), median(41, || field(&known))]);
        println!(
            "A field of `best` on {threads}: {:.1} ms from the parameters, {:.1} ms for another pressure",
            1e3 * whole,
            1e3 * again
        );
    }
}

fn step(project: &Project, cases: &[Case], (data_points, collocation_points, repeats): (u16, u16, usize)) {
    let mut recipe = Recipe {
        method: Method::Displacement,
        width: 256,
        depth: 8,
        data_points,
        collocation_points,
        ..Recipe::default()
    };
    (recipe.paper.adaptive, recipe.paper.tissue) = (false, true);
    let (mut layout, mut random, schedule) = (Layout::default(), ChaCha8Rng::seed_from_u64(1), recipe.schedule());
    let form = Displacement::new(&recipe, &mut layout);
    let (loss, mut trainer) = (Loss::new(&form, cases), Trainer::new(&layout, &schedule, &cpu()));
    let ours = median(repeats, || drop(trainer.step(&loss).unwrap()));

    // One batch for both, with a last layer that is not zero.
    let values: Vec<f32> =
        layout.initial(0).into_iter().map(|x| if x == 0.0 { random.random_range(-2e-4..2e-4) } else { x }).collect();
    let weights = layout.load(&values, &cpu());
    let (mut tally, mut batch) = (Tally::new(&layout, &weights, &schedule.emphasis), json!({}));
    for (site, count) in loss.batch() {
        let points = loss.draw(site, count, &mut random);
        let places: Vec<_> =
            points.places.iter().map(|(place, _)| [place.around, place.along, place.through]).collect();
        let directions: Vec<_> = points.places.iter().map(|(_, directions)| directions).collect();
        batch[format!("{site:?}")] = json!({ "places": places, "directions": directions, "context": points.inputs.context, "givens": points.givens });
        loss.add(&mut tally, site, points, count);
    }
    let problem = json!({
        "weights": values, "waves": form.position.waves, "emphasis": schedule.emphasis, "batch": batch, "repeats": repeats,
        "terms": tally.terms, "gradient": tally.gradient.into_values(),
    });
    project.write("problem.json", problem.to_string());
    let work = format!("a step with {collocation_points} collocation and {data_points} data points");
    println!("The paper's PINN, {work}: pipeline {ours:.4} s");
    let theirs = python::measure::<Value>("PyTorch", python::script("pinn_step.py").arg(project.path("problem.json")));
    let ratio = theirs.map(|theirs| {
        let [seconds, terms, gradient] = ["seconds", "terms", "gradient"].map(|name| theirs[name].as_f64().unwrap());
        println!("  PyTorch {seconds:.4} s. Terms agree within {terms:.0e} and gradients within {gradient:.0e}");
        assert!(terms < 1e-3 && gradient < 1e-3, "the two did not do the same work");
        seconds / ours
    });
    ratios::record("PyTorch", &work, ratio);
}
