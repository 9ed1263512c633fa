//! The language model beside transformers and peft, on two threads. Its parts are `logits`, `decode`, `tune`, `report`.
//! `PYTHON` names a Python that has both. It runs the stages of this repository that it needs.

use std::collections::BTreeMap;
use std::process::Command;

use aorta::{Standard, Wall};
use engine::{Outputs, Project, StageResults};
use language::{Facts, Frozen, Pair, Picture, Scenes};
use language_chat::{Conversation, Subject};
use language_tune::{Course, Lora, Senses, Shape};
use learning::{Schedule, Trainer};
use serde_json::{Value, json};
use stage::Artifacts;
use store::Store;
use vlm::{Checkpoint, Decoder, Prefixes, Pretrained, Vision, generate};

use crate::measure::timed;
use crate::project::repository;
use crate::{python, ratios};

const QUESTION: &str = "An aorta is 52.5 mm wide. Describe, in détail, what strains its wall — and why?";
const DECODED: usize = 96;
/// Pairs in a step.
const BATCH: usize = 8;

/// The model's files, where transformers can read them.
struct Peer(tempfile::TempDir);

pub fn run(parts: &[&str]) {
    let wanted = |name: &str| parts.contains(&name);
    let further = [("logits", "aorta.dataset"), ("tune", "language.pairs"), ("report", "language.tuned")];
    let further = further.into_iter().filter(|(name, _)| wanted(name));
    let mut run = Command::new(env!("CARGO_BIN_EXE_pipeline"));
    run.args(["run", "language.model"]).args(further.map(|(_, stage)| stage));
    let ran = run.current_dir(repository()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));

    let store = Project::open_store(&repository()).unwrap();
    let (model, peer) = (outputs(&store, "language.model", None), Peer(tempfile::tempdir().unwrap()));
    <dyn Artifacts>::copy_all(&model, peer.0.path()).unwrap();
    let checkpoint = language::checkpoint(&model, "").unwrap();
    let case = || Standard::read(&outputs(&store, "aorta.fields", Some("a0001"))).unwrap();
    if wanted("logits") {
        logits(&checkpoint, &case().wall, &peer);
    }
    if wanted("decode") {
        decode(&checkpoint, &peer);
    }
    if wanted("tune") {
        tune(&checkpoint, &Scenes::read(&outputs(&store, "language.pairs", None)).unwrap(), &peer);
    }
    if wanted("report") {
        let facts = Facts { diameter_mm: 52.0, pressure_mmhg: 140.0, ..Facts::default() };
        let tuned = outputs(&store, "language.tuned", Some("full"));
        let (loading, mut conversation) =
            timed(|| Conversation::new(Subject::solved(facts, case(), 1180.0), [&model, &tuned], "").unwrap());
        let [first, second] =
            [(); 2].map(|()| timed(|| conversation.answer("Give a risk report.", &mut vec![]).unwrap()).0);
        println!("A risk report: {first:.2} s, and {second:.2} s for the next, after {loading:.2} s of loading");
    }
}

/// At every token of a question, alone and after a small and a whole image.
fn logits(checkpoint: &Checkpoint, wall: &Wall, peer: &Peer) {
    let (model, vision) = (Pretrained::load(checkpoint).unwrap(), Vision::load(checkpoint).unwrap());
    let whole = (1..).take_while(|&tokens| vision.side(tokens).is_ok()).last().unwrap();
    for tokens in [0, 2, whole] {
        let (mut prefixes, picture) =
            (Prefixes::new(&model.decoder), vision.side(tokens).ok().map(|side| Picture::of(wall, side)));
        let features = picture.iter().flat_map(|picture| learning::values(vision.encode(&picture.grey)));
        let image = prefixes.tokens_for(&features.collect::<Vec<_>>());
        let prompt = model.text.prompt(&image, &[QUESTION]).unwrap();
        let nodes = prefixes.read(&[&prompt]).remove(0);
        let logits = learning::values(model.head.logits(prefixes.states(nodes)));
        std::fs::write(peer.0.path().join("logits"), logits.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())
            .unwrap();
        let problem =
            json!({ "question": QUESTION, "image_tokens": image.len(), "grey": picture.map(|picture| picture.grey) });
        let Some([difference]) = peer.ask("logits", &problem) else { return };
        println!(
            "Logits of {} tokens, {} of them an image's, lie within {difference:.1e} of transformers'",
            prompt.len(),
            image.len()
        );
        assert!(difference < 1e-3);
    }
}

fn decode(checkpoint: &Checkpoint, peer: &Peer) {
    let model = Pretrained::load(checkpoint).unwrap().quantized();
    let prompts = [model.text.prompt(&[], &[QUESTION]).unwrap()];
    let once = |_| {
        let mut prefixes = Prefixes::new(&model.decoder);
        prefixes.read(&[&prompts[0][..prompts[0].len() - 1]]);
        let next = |_: &[usize], sequences: &[&[u32]]| Ok(model.next(&mut prefixes, sequences));
        timed(|| generate(&prompts, (None, DECODED), next).unwrap().remove(0))
    };
    let (seconds, answers): (Vec<f64>, Vec<_>) = (0..3).map(once).unzip();
    let ours = DECODED as f64 / dense::quantile(&seconds, 0.5);
    println!("Decoding: pipeline {ours:.1} tokens/s");
    let theirs =
        peer.ask("decode", &json!({ "prompt": prompts[0], "answer": answers[0] })).map(|[single, half, same]| {
            println!("  transformers {single:.1} in f32 and {half:.1} in bf16");
            println!("  After the same start, f32 chooses {same} of our {DECODED} tokens");
            single.max(half)
        });
    ratios::record("transformers", "decoding, against the faster of f32 and bf16", theirs.map(|theirs| ours / theirs));
}

/// The first epoch includes the frozen layers, whose states later ones reuse.
fn tune(checkpoint: &Checkpoint, pairs: &Scenes<Pair>, peer: &Peer) {
    let (text, tuned_layers) = (checkpoint.text().unwrap(), 2);
    let training = pairs.rows.iter().enumerate().filter(|(_, (pair, _))| pair.split == "train");
    let wanted: Vec<_> = training.map(|(row, (pair, _))| (row, pair, true)).collect();
    let decoder = Decoder::load(checkpoint, 0..checkpoint.depth() - tuned_layers).unwrap();
    let (freezing, frozen) = timed(|| Frozen::compute(&decoder, &text, &wanted, &|_, _| true).unwrap());
    let rows: Vec<usize> = wanted.iter().map(|(row, ..)| *row).collect();
    let model = (
        Senses::default(),
        Shape { layers: 4, heads: 8, width: 128, pieces: 16 },
        Some(Lora { rank: 16, alpha: 32.0 }),
    );
    let course = Course::new(checkpoint, (pairs, &frozen, &rows), model, (&BTreeMap::new(), BATCH)).unwrap();
    let steps = (rows.len() / BATCH) as u32;
    let schedule =
        Schedule { steps, learning_rate: 1e-3, weight_decay: 0.0, seed: 1, emphasis: vec![1.0], balance: None };
    let mut trainer = Trainer::new(&course.layout, &schedule, &checkpoint.device);
    let (epoch, ()) = timed(|| (0..steps).for_each(|_| drop(trainer.step(&course).unwrap())));
    println!(
        "An epoch of {} pairs: pipeline {:.1} s the first time and {epoch:.1} s after that",
        rows.len(),
        freezing + epoch
    );
    let example = |(_, pair, _): &(usize, &Pair, bool)| {
        let answer = [text.encode(&format!(" {}", pair.answer)).unwrap(), vec![text.end]].concat();
        [language::prompt(&text, &pair.questions()).unwrap(), answer]
    };
    let problem =
        json!({ "examples": wanted.iter().map(example).collect::<Vec<_>>(), "batch": BATCH, "layers": tuned_layers });
    let theirs = peer.ask("tune", &problem).inspect(|[theirs]| println!("  peft {theirs:.1} s"));
    for (work, ours) in [("the first epoch", freezing + epoch), ("a later epoch", epoch)] {
        ratios::record("peft", work, theirs.map(|[theirs]| theirs / ours));
    }
}

impl Peer {
    fn ask<const N: usize>(&self, what: &str, problem: &Value) -> Option<[f64; N]> {
        std::fs::write(self.0.path().join("problem.json"), problem.to_string()).unwrap();
        let figures = python::measure::<Vec<f64>>(
            "transformers",
            python::script("language_peer.py").arg(what).arg(self.0.path()),
        );
        Some(figures?.try_into().unwrap())
    }
}

fn outputs<'a>(store: &'a Store, stage: &str, case: Option<&str>) -> Outputs<'a> {
    StageResults::latest(store, stage, |_| true).unwrap().unwrap().outputs(case).unwrap().unwrap()
}
