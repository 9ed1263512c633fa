use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use language::Advice;
use records::{Record, Schema, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Task, Upstream};
use tables::{ReadOptions, Table};

use crate::agreement::{cohen, fleiss};
use crate::blind::Ballot;

const MOST_RATERS: usize = 200;

record! {
    pub struct Label in "labels" about "The class with the most of the raters' votes. It is empty where two tie" {
        vignette: String,
        label: Option<String>,
        votes_for: usize,
        votes: usize,
    }
}

record! {
    struct Agreement in "agreement" about "Fleiss' kappa of all raters, and Cohen's of each pair, on the vignettes that they share" {
        statistic: String,
        rater: Option<String>,
        other: Option<String>,
        vignettes: usize,
        kappa: Option<f64> => "1",
    }
}

/// Raters' votes on the sheet of a `language-blind` stage: the majority's labels, and how far the raters agree.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Votes {
    /// A `language-vignettes` stage.
    vignettes: Upstream,
    /// A table or a folder of tables, with the column `vignette`. Votes stand in `vote`, by the rater that
    /// `rater` or else the file names, or in a column for each rater.
    votes: String,
}

/// By each rater's folded name: that name as it was first spelled, and their vote on each vignette.
type Panel = BTreeMap<String, (String, Vec<Option<Advice>>)>;

impl Kind for Votes {
    const NAME: &str = "language-votes";
    const TABLES: &[&Schema] = &[&Label::SCHEMA, &Agreement::SCHEMA];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let files = vec![Needs::file("votes", &self.votes)?];
        Ok(Needs { inputs: vec![self.vignettes.input("vignettes", Reads::One)], files, ..Needs::default() })
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let (ballots, mut panel) = (Ballot::of(task.input("vignettes")?)?, Panel::new());
        let files = task.files().names();
        for file in &files {
            let name = file.rsplit('/').next().unwrap_or(file);
            // Beside the sheets may lie the pictures, and the files that spreadsheets and systems leave.
            if files.len() > 1 && (name.starts_with(['.', '~']) || name.to_lowercase().ends_with(".png")) {
                continue;
            }
            let options = ReadOptions { typed_by_hand: true, ..ReadOptions::default() };
            let rater = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            enter(&mut panel, &tables::read(file, task.files().read(file)?, &options)?, rater, &ballots)
                .context(file.to_string())?;
        }
        ensure!(!panel.is_empty(), "{} holds no vote", self.votes);

        let tally =
            |row: usize| Advice::ALL.map(|class| panel.values().filter(|(_, votes)| votes[row] == Some(class)).count());
        let tallies: Vec<[usize; 4]> = (0..ballots.len()).map(tally).collect();
        let label = |(ballot, tally): (&Ballot, &[usize; 4])| {
            let votes_for = tally.iter().copied().max().unwrap_or(0);
            let leaders: Vec<Advice> =
                Advice::ALL.into_iter().filter(|&class| tally[class as usize] == votes_for).collect();
            let label = (leaders.len() == 1).then(|| leaders[0].name().to_owned());
            Label { vignette: ballot.vignette.clone(), label, votes_for, votes: tally.iter().sum() }
        };
        Label::write(task, &ballots.iter().zip(&tallies).map(label).collect::<Vec<_>>())?;

        let shared: Vec<_> = tallies.into_iter().filter(|tally| tally.iter().sum::<usize>() > 1).collect();
        let all = Agreement {
            statistic: "fleiss".to_owned(),
            rater: None,
            other: None,
            vignettes: shared.len(),
            kappa: fleiss(&shared),
        };
        let mut rows = vec![all];
        for (index, (rater, first)) in panel.values().enumerate() {
            for (other, second) in panel.values().skip(index + 1) {
                let both: Vec<_> = first.iter().zip(second).filter_map(|(a, b)| Some([(*a)?, (*b)?])).collect();
                let (rater, other) = (Some(rater.clone()), Some(other.clone()));
                rows.push(Agreement {
                    statistic: "cohen".to_owned(),
                    rater,
                    other,
                    vignettes: both.len(),
                    kappa: cohen(&both),
                });
            }
        }
        Agreement::write(task, &rows)
    }
}

fn enter(panel: &mut Panel, table: &Table, file_rater: &str, ballots: &[Ballot]) -> Result<()> {
    let (names, raters) = (table.column("vignette")?, table.column("rater").ok());
    let is_rater = |name: &str| tables::find_name(Ballot::SCHEMA.names().into_iter(), name).is_none();
    let columns: Vec<_> = match table.column("vote") {
        Ok(votes) => vec![(votes, file_rater)],
        Err(missing) if raters.is_some() => bail!(missing),
        Err(_) => table
            .columns()
            .iter()
            .filter(|column| is_rater(&column.name))
            .map(|column| (column, &*column.name))
            .collect(),
    };
    ensure!(!columns.is_empty(), "it has no column `vote`, and none for a rater");
    let places: BTreeMap<&str, usize> = ballots.iter().map(|ballot| &*ballot.vignette).zip(0..).collect();
    for (row, (column, rater)) in (0..table.rows()).flat_map(|row| columns.iter().map(move |column| (row, column))) {
        let [name, vote] = [names, *column].map(|column| column.cell(row).to_string().trim().to_lowercase());
        if vote.is_empty() {
            continue;
        }
        ensure!(!name.is_empty(), "row {} below the header: a vote has no `vignette`", row + 1);
        let place = *places.get(&*name).with_context(|| format!("`{name}` is not on the sheet of these vignettes"))?;
        let plain = |advice: &Advice| [advice.name(), advice.words()].contains(&vote.trim_end_matches('.'));
        let Some(advice) = Advice::ALL.into_iter().find(plain) else {
            bail!("{name}, column `{}`: `{vote}` is not monitor, intensify, refer or urgent", column.name);
        };
        let rater = raters.map_or((*rater).to_owned(), |raters| raters.cell(row).to_string()).trim().to_lowercase();
        let key = tables::folded(&rater);
        ensure!(!key.is_empty(), "{name}: a vote has no `rater`");
        let (_, votes) = panel.entry(key).or_insert_with(|| (rater.clone(), vec![None; ballots.len()]));
        let earlier = votes[place].replace(advice);
        ensure!(earlier.is_none_or(|earlier| earlier == advice), "{name}: `{rater}` has voted twice, and differently");
        ensure!(panel.len() <= MOST_RATERS, "there are more than {MOST_RATERS} raters");
    }
    Ok(())
}
