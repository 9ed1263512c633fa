use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use language::{Advice, Pair, Reply, Rubric, Scene, Scenes, Vignette};
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};

use crate::agreement::{weighted_f1, wilson};
use crate::baselines::{self, Method, Verdict};
use crate::blind::Ballot;
use crate::reasoning;
use crate::votes::Label;

record! {
    struct Decision in "decisions" about "Agreement with the labels, which are a rubric's unless `labels` says raters, with its 95% Wilson interval. The reasoning score, out of 10, is automatic" {
        method: String,
        concordance_percent: f64 => "%",
        low_percent: f64 => "%",
        high_percent: f64 => "%",
        weighted_f1: f64 => "1",
        gray_zone_percent: Option<f64> => "%",
        discordant_percent: Option<f64> => "%",
        reasoning_score: Option<f64> => "1",
        false_numbers: Option<usize>,
        tuning: String,
        vignettes: usize,
        labels: String,
    }
}

record! {
    struct Confusion in "confusion" about "Vignettes by their label and by what each method recommended" {
        method: String,
        label: String,
        recommended: String,
        count: usize,
    }
}

record! {
    struct Questions in "questions" about "Held-out pairs, on unseen geometries and phrasings, that were answered word for word" {
        method: String,
        group: String,
        pairs: usize,
        exact_percent: f64 => "%",
        false_numbers: usize,
    }
}

record! {
    struct Said in "verdicts" about "Each method on each vignette" {
        method: String,
        vignette: String,
        label: String,
        recommended: String,
        text: Option<String>,
    }
}

/// Compares every method's advice on the vignettes with their labels.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    /// A `language-vignettes` stage.
    vignettes: Upstream,
    /// A `language-pairs` stage.
    pairs: Upstream,
    /// A `language-replies` stage.
    replies: Upstream,
    /// A `language-untuned` stage.
    untuned: Option<Upstream>,
    /// A `language-endpoint` stage.
    endpoint: Option<Upstream>,
    /// A `language-votes` stage, whose labels replace the rubric's. Vignettes without one are left out.
    labels: Option<Upstream>,
}

/// A vignette that has a label, and one method's verdict on it.
struct Judged<'a> {
    vignette: &'a Vignette,
    scene: &'a Scene,
    label: Advice,
    verdict: &'a Verdict,
}

impl Kind for Decisions {
    const NAME: &str = "language-decisions";
    const TABLES: &[&Schema] = &[&Decision::SCHEMA, &Confusion::SCHEMA, &Questions::SCHEMA, &Said::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let single =
            [("vignettes", Some(&self.vignettes)), ("pairs", Some(&self.pairs)), ("labels", self.labels.as_ref())];
        let single =
            single.into_iter().chain(self.others()).filter_map(|(name, stage)| Some(stage?.input(name, Reads::One)));
        Ok(Needs { inputs: single.chain([self.replies.input("replies", Reads::All)]).collect(), ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let Scenes::<Vignette> { rows: vignettes, setting } = Scenes::read(task.input("vignettes")?)?;
        let (pairs, labels, mut replies) =
            (Scenes::<Pair>::read(task.input("pairs")?)?.rows, self.labels(task, &vignettes)?, vec![]);
        for (name, _) in self.others().filter(|(_, stage)| stage.is_some()) {
            replies.extend(Reply::read(task.input(name)?)?);
        }
        for (_, outputs) in task.gathered("replies")?.successes() {
            replies.extend(Reply::read(outputs)?);
        }
        let (on_pairs, on_vignettes): (Vec<Reply>, Vec<Reply>) =
            replies.into_iter().partition(|reply| reply.about == "pairs");
        let mut methods =
            baselines::all(&vignettes.iter().map(|(_, scene)| scene).collect::<Vec<_>>(), &pairs, &setting.rubric)?;
        methods.extend(on_vignettes.chunk_by(|a, b| a.method == b.method).map(method));

        let (mut decisions, mut confusion, mut said) = (vec![], vec![], vec![]);
        for method in &methods {
            ensure!(
                method.verdicts.len() == vignettes.len(),
                "`{}` answered other vignettes, or two rows have that name",
                method.name
            );
            let all = vignettes.iter().zip(&labels).zip(&method.verdicts);
            let judged: Vec<Judged> = all
                .filter_map(|(((vignette, scene), label), verdict)| {
                    Some(Judged { vignette, scene, label: (*label)?, verdict })
                })
                .collect();
            decisions.push(self.decision(method, &judged, &setting.rubric));
            let recommended = |advice: Option<Advice>| advice.map_or("none", Advice::name).to_owned();
            for label in Advice::ALL {
                confusion.extend(Advice::ALL.map(Some).into_iter().chain([None]).map(|given| Confusion {
                    method: method.name.clone(),
                    label: label.name().to_owned(),
                    recommended: recommended(given),
                    count: judged.iter().filter(|one| one.label == label && one.verdict.advice == given).count(),
                }));
            }
            said.extend(judged.iter().map(|one| Said {
                method: method.name.clone(),
                vignette: one.vignette.vignette.clone(),
                label: one.label.name().to_owned(),
                recommended: recommended(one.verdict.advice),
                text: one.verdict.said.as_ref().map(|(text, _)| text.clone()),
            }));
        }
        Decision::write(task, &decisions)?;
        Confusion::write(task, &confusion)?;
        Questions::write(task, &questions(&on_pairs, &pairs))?;
        Said::write(task, &said)
    }
}

impl Decisions {
    fn others(&self) -> impl Iterator<Item = (&'static str, Option<&Upstream>)> {
        [("untuned", self.untuned.as_ref()), ("endpoint", self.endpoint.as_ref())].into_iter()
    }

    fn labels(&self, task: &dyn Task, vignettes: &[(Vignette, Scene)]) -> Result<Vec<Option<Advice>>> {
        if self.labels.is_none() {
            return Ok(vignettes.iter().map(|(vignette, _)| Advice::given_in(&vignette.label)).collect());
        }
        let (voted, ballots) = (Label::read(task.input("labels")?)?, Ballot::of(task.input("vignettes")?)?);
        let same = voted.iter().map(|label| &label.vignette).eq(ballots.iter().map(|ballot| &ballot.vignette));
        ensure!(same, "`labels` holds votes on other vignettes");
        ensure!(voted.iter().any(|label| label.label.is_some()), "no vignette has a majority of the votes");
        Ok(voted.iter().map(|label| Advice::given_in(label.label.as_ref()?)).collect())
    }

    fn decision(&self, method: &Method, judged: &[Judged], rubric: &Rubric) -> Decision {
        let is_right = |one: &Judged| one.verdict.advice == Some(one.label);
        let percent = |chosen: fn(&Vignette) -> bool| {
            let marks = judged.iter().filter(|one| chosen(one.vignette)).map(|one| 100.0 * f64::from(is_right(one)));
            Some(dense::mean(&marks.collect::<Vec<_>>())).filter(|mean| mean.is_finite())
        };
        let right = judged.iter().filter(|one| is_right(one)).count();
        let [low_percent, high_percent] = wilson(right, judged.len()).map(|share| 100.0 * share);
        let score = |one: &Judged| {
            one.verdict.said.as_ref().map(|(text, wrong)| reasoning::score(text, *wrong, one.scene, rubric))
        };
        Decision {
            method: method.name.clone(),
            concordance_percent: 100.0 * right as f64 / judged.len() as f64,
            low_percent,
            high_percent,
            weighted_f1: weighted_f1(&judged.iter().map(|one| (one.label, one.verdict.advice)).collect::<Vec<_>>()),
            gray_zone_percent: percent(|vignette| vignette.gray_zone),
            discordant_percent: percent(|vignette| vignette.discordant),
            reasoning_score: judged.iter().map(score).collect::<Option<Vec<_>>>().map(|scores| dense::mean(&scores)),
            false_numbers: judged.iter().map(|one| Some(one.verdict.said.as_ref()?.1)).sum(),
            tuning: method.tuning.clone(),
            vignettes: judged.len(),
            labels: if self.labels.is_some() { "raters" } else { "rule-labelled" }.to_owned(),
        }
    }
}

/// A model's advice is read from what it wrote.
fn method(replies: &[Reply]) -> Method {
    let verdict = |reply: &Reply| Verdict {
        advice: Advice::given_in(&reply.text),
        said: Some((reply.text.clone(), reply.false_numbers)),
    };
    Method {
        name: replies[0].method.clone(),
        tuning: replies[0].tuning.clone(),
        verdicts: replies.iter().map(verdict).collect(),
    }
}

/// By part, and for three kinds of pair that cut across the parts.
fn questions(replies: &[Reply], pairs: &[(Pair, Scene)]) -> Vec<Questions> {
    let mut groups: BTreeMap<(&str, &str), Vec<&Reply>> = BTreeMap::new();
    for reply in replies {
        let pair = &pairs[reply.row].0;
        let kinds = [
            (pair.withheld, "stress_withheld"),
            (pair.topic == "outside", "off_subject"),
            (pair.questions().len() > 1, "later_turn"),
        ];
        for (_, group) in kinds.into_iter().chain([(true, "all"), (true, &*pair.part)]).filter(|(holds, _)| *holds) {
            groups.entry((&reply.method, group)).or_default().push(reply);
        }
    }
    let row = |((method, group), replies): ((&str, &str), Vec<&Reply>)| Questions {
        method: method.to_owned(),
        group: group.to_owned(),
        pairs: replies.len(),
        exact_percent: 100.0 * replies.iter().filter(|reply| reply.exact == Some(true)).count() as f64
            / replies.len() as f64,
        false_numbers: replies.iter().map(|reply| reply.false_numbers).sum(),
    };
    groups.into_iter().map(row).collect()
}
