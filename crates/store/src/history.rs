//! What each run did.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::{Digest, Ingredient, Record, Result, Sharing, Store, Traffic, hold};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub id: i64,
    /// In seconds since 1970.
    pub started: u64,
    pub seconds: f64,
    pub targets: Vec<String>,
    pub profile: Option<String>,
    /// What that profile said of its results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What was given with `--set`.
    pub settings: Vec<String>,
    /// Whether every target was reached.
    pub succeeded: bool,
    pub stages: BTreeMap<String, StageRun>,
    /// Of `pipeline`.
    #[serde(default)]
    pub version: Option<String>,
    #[serde(default)]
    pub cache: Option<Sharing>,
    #[serde(default)]
    pub traffic: Option<Traffic>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageRun {
    pub counts: Counts,
    /// Summed over the tasks that ran.
    pub seconds: f64,
    pub forced: bool,
    /// The blob that holds its [`Manifest`], unless its tasks were never known.
    pub manifest: Option<Digest>,
    /// Whether the run was asked for it.
    #[serde(default)]
    pub target: bool,
    #[serde(default)]
    pub reads: Vec<Read>,
    /// Whether it was kept out of shared caches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// When it had a task running, in seconds since the run started. Short gaps are closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub busy: Vec<[f32; 2]>,
    /// The case and cause of its first few failures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<(Option<String>, String)>,
}

/// An input of a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Read {
    /// The parameter that names it.
    pub name: String,
    pub stage: String,
    pub link: Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// The table that the stage runs over.
    Rows,
    /// Every task reads that stage's only one.
    Whole,
    /// Each task reads that stage's task for the same row.
    SameRow,
    /// Every task reads all of that stage's.
    Gather,
}

/// Each task counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub ran: usize,
    pub cached: usize,
    /// Crashed or diverged, in this run or, for a divergence, in an earlier one.
    pub failed: usize,
    pub blocked: usize,
    /// Still to run: after an interruption, or in a dry run.
    pub pending: usize,
}

/// A stage's tasks in one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The ingredients that all its keys share.
    pub recipe: Vec<Ingredient>,
    pub tasks: Vec<ManifestTask>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ManifestTask {
    /// The label of its row. A stage without `for_each` has none.
    pub case: Option<String>,
    /// None if its inputs were never ready.
    pub key: Option<Digest>,
    /// See [`Record::result`]. None unless it succeeded or diverged.
    pub result: Option<Digest>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crashed: bool,
}

impl Store {
    pub fn keep_manifest(&self, manifest: &Manifest) -> Result<Digest> {
        let bytes = serde_json::to_vec(manifest)?;
        let digest = Digest::of(&bytes);
        if !self.is_intact(digest) {
            self.keep_blobs(&[self.stage(bytes.into())?])?;
        }
        Ok(digest)
    }

    pub fn manifest(&self, digest: Digest) -> Result<Manifest> {
        Ok(serde_json::from_slice(&self.read(digest)?)?)
    }

    /// What became of a task of a manifest, if anything did.
    pub fn outcome_of(&self, task: &ManifestTask) -> Result<Option<Record>> {
        match task.key {
            Some(key) if task.crashed => self.failure(key),
            Some(key) => task.result.map_or(Ok(None), |result| self.past_record(key, result)),
            None => Ok(None),
        }
    }

    /// Returns its id.
    pub fn keep_run(&self, run: &Run) -> Result<i64> {
        self.transact(|transaction| {
            transaction.execute("INSERT INTO runs (body) VALUES (?)", [serde_json::to_string(run)?])?;
            Ok(transaction.last_insert_rowid())
        })
    }

    /// Newest first.
    pub fn runs(&self) -> impl Iterator<Item = Result<Run>> + '_ {
        let before = |id: i64| -> Result<Option<Run>> {
            let sql = "SELECT id, body FROM runs WHERE id < ? ORDER BY id DESC LIMIT 1";
            let row: Option<(i64, String)> =
                hold(&self.reader).query_row(sql, [id], |row| row.try_into()).optional()?;
            row.map(|(id, body)| Ok(Run { id, ..serde_json::from_str(&body)? })).transpose()
        };
        std::iter::successors(before(i64::MAX).transpose(), move |last| before(last.as_ref().ok()?.id).transpose())
    }
}

impl Run {
    pub fn counts(&self) -> Counts {
        let mut total = Counts::default();
        self.stages.values().for_each(|stage| total += stage.counts);
        total
    }

    pub fn verdict(&self) -> &'static str {
        match (self.succeeded, self.counts().pending) {
            (true, _) => "Finished",
            (false, 0) => "Failed",
            (false, _) => "Interrupted",
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.ran += other.ran;
        self.cached += other.cached;
        self.failed += other.failed;
        self.blocked += other.blocked;
        self.pending += other.pending;
    }
}
