use std::io::{BufRead, IsTerminal, Write};

use anyhow::{Context, Result, anyhow};
use aorta::Standard;
use engine::{DefinitionError, Outputs, StageResults};
use language::{Facts, Vignette};
use language_chat::{Conversation, Subject};
use records::{NOT_A_DEVICE, Record};
use stage::Artifacts;
use store::{Run, Store};

const TUNED: &str = "language.tuned";

#[derive(clap::Args)]
pub struct Arguments {
    /// A vignette, such as v001, or the name or file of an assessed case
    #[arg(default_value = "v001")]
    case: String,
    /// Answer these and end. Without them, questions are read line by line
    questions: Vec<String>,
    /// The profile whose model answers [default: that of the last run of the language branch]
    #[arg(short, long, env = "PIPELINE_PROFILE", add = crate::completion::profiles())]
    profile: Option<String>,
    /// A row of language.variants
    #[arg(long, default_value = "full")]
    variant: String,
    /// Where the model runs
    #[arg(long, env = "PIPELINE_DEVICE", default_value = learning::DEVICES[0])]
    device: String,
}

pub fn run(Arguments { case, questions, profile, variant, device }: Arguments, out: &mut impl Write) -> Result<()> {
    let store = super::history()?;
    let mut runs = store.runs().flatten().filter(|run| profile.is_none() || run.profile == profile);
    let found = runs.find_map(|run| outputs(&store, &run, TUNED, Some(&variant)).ok().map(|tuned| (run, tuned)));
    let (run, tuned) = found.ok_or_else(|| {
        let option = profile.as_ref().map(|profile| format!(" --profile {profile}")).unwrap_or_default();
        DefinitionError::new(format!("no run has tuned the model `{variant}`"))
            .hint(format!("pipeline run language{option}"))
    })?;
    let model = outputs(&store, &run, "language.model", None)?;
    let subject = vignette(&store, &run, &case)?.map_or_else(|| assessed(&store, &case), Ok)?;
    let mut conversation = Conversation::new(subject, [&model, &tuned], &device)?;
    let profile = run.profile.as_ref().map(|profile| format!(" of the {profile} profile")).unwrap_or_default();
    eprintln!("{}\nThe model is `{variant}`{profile}, tuned on a rubric. {NOT_A_DEVICE}", conversation.facts().text());
    if !questions.is_empty() {
        return questions.iter().try_for_each(|question| conversation.answer(question, out));
    }

    let interactive = std::io::stdin().is_terminal();
    let prompt = || interactive.then(|| eprint!("\n> "));
    interactive.then(|| eprintln!("Ask about its stress, size or guidelines, or name another pressure. `quit` ends."));
    prompt();
    for line in std::io::stdin().lock().lines() {
        match line.context("cannot read the question")?.trim() {
            "quit" | "exit" => break,
            "" => {}
            question => match conversation.answer(question, out) {
                Err(error) if interactive && !error.is::<std::io::Error>() => eprintln!("{error:#}"),
                other => other?,
            },
        }
        prompt();
    }
    Ok(())
}

/// Of the run that tuned the model.
fn vignette(store: &Store, run: &Run, name: &str) -> Result<Option<Subject>> {
    let Ok(vignettes) = outputs(store, run, "language.vignettes", None) else { return Ok(None) };
    let table = <dyn Artifacts>::table(&vignettes, Vignette::SCHEMA.name)?;
    let names: Vec<String> = records::cells(&table, "vignette")?;
    let Some(row) = names.iter().position(|known| known.eq_ignore_ascii_case(name)) else { return Ok(None) };
    let facts = Facts::from_table(&table)?.swap_remove(row);
    let fields = outputs(store, run, "aorta.fields", Some(&facts.geometry))?;
    Subject::predicted(facts, &fields, &outputs(store, run, "aorta.pinn", None)?).map(Some)
}

fn assessed(store: &Store, name: &str) -> Result<Subject> {
    let solved = crate::assessed::find(store, name)?.solved.map_err(|why| anyhow!("{name} has no stress: {why}"))?;
    let known: aorta_assess::Facts = report::only(&*solved)?;
    let aorta_assess::Facts { diameter_mm, growth_mm_per_year, marfan, bicuspid, hypertension, pressure_mmhg, .. } =
        known;
    let facts =
        Facts { diameter_mm, growth_mm_per_year, marfan, bicuspid, hypertension, pressure_mmhg, ..Facts::default() };
    if !known.assumed.is_empty() {
        eprintln!("Assumed, not given: {}.", known.assumed.replace(' ', ", "));
    }
    Ok(Subject::solved(facts, Standard::read(&*solved)?, known.strength_kpa))
}

fn outputs<'a>(store: &'a Store, run: &Run, stage: &str, case: Option<&str>) -> Result<Outputs<'a>> {
    let found = StageResults::of(store, run, stage)?.map_or(Ok(None), |results| results.outputs(case))?;
    found.with_context(|| format!("run {} has no result of `{stage}`; `pipeline run language` makes one", run.id))
}
