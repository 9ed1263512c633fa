//! Who needs each blob, and which may go.

use std::collections::{HashMap, HashSet};

use super::{Policy, Trimmed, cutoff};
use crate::{Digest, Link, Record, Result, Run, Store, StoreError};

/// From the weakest to the strongest. Of several claims on a blob, the strongest holds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Claim {
    /// A kept record names it, and nothing more is known.
    Named,
    /// The output of an intermediate stage, with the seconds that it took to make per byte.
    Intermediate(f64),
    Young,
    /// The output of an intermediate stage that is to be evicted.
    Unwanted,
    /// A target's output, a table of rows, a manifest, or something of another project's.
    Needed,
}

#[derive(Clone, Default)]
pub struct Claims(HashMap<Digest, Claim>);

/// What this project's kept runs need.
#[derive(Default)]
pub struct Kept {
    pub dropped_runs: Vec<i64>,
    pub keys: HashSet<Digest>,
    /// Each key with a result that a kept run had from it.
    pub results: HashSet<(Digest, Digest)>,
    pub claims: Claims,
}

impl Claims {
    pub fn add(&mut self, digest: Digest, claim: Claim) {
        let held = self.0.entry(digest).or_insert(claim);
        if claim > *held {
            *held = claim;
        }
    }

    pub fn add_record(&mut self, record: &Record, claim: Claim) {
        record.outputs.iter().for_each(|output| self.add(output.digest, claim));
        record.log.into_iter().for_each(|log| self.add(log, Claim::Named));
    }

    /// Of blobs with their sizes, those that go. What is cheapest to make again is evicted first.
    pub fn choose(&self, blobs: &[(Digest, u64)], max_bytes: Option<u64>, trimmed: &mut Trimmed) -> Vec<Digest> {
        let (mut doomed, mut candidates) = (vec![], vec![]);
        for &(digest, size) in blobs {
            match self.0.get(&digest) {
                None => trimmed.garbage_bytes += size,
                Some(Claim::Unwanted) => trimmed.evicted_bytes += size,
                Some(claim) => {
                    trimmed.remaining_bytes += size;
                    if let Claim::Intermediate(cost) = claim {
                        candidates.push((*cost, digest, size));
                    }
                    continue;
                }
            }
            doomed.push(digest);
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.2.cmp(&a.2)));
        for (_, digest, size) in candidates {
            if max_bytes.is_some_and(|limit| trimmed.remaining_bytes > limit) {
                trimmed.remaining_bytes -= size;
                trimmed.evicted_bytes += size;
                doomed.push(digest);
            }
        }
        doomed
    }
}

impl Store {
    pub(super) fn kept(&self, policy: &Policy) -> Result<Kept> {
        let (mut kept, young) = (Kept::default(), cutoff(policy.grace));
        let (mut latest, mut read) = (HashSet::new(), HashSet::new());
        for (age, run) in self.runs().enumerate() {
            let run = run?;
            let whole = run
                .stages
                .iter()
                .filter(|(_, stage)| stage.counts.pending == 0 && stage.counts.ran + stage.counts.cached > 0);
            // What `--set` tried does not displace the results of a profile itself.
            let fresh = whole
                .filter(|(name, _)| latest.insert(((*name).clone(), run.profile.clone(), run.settings.is_empty())));
            if fresh.count() == 0 && age >= policy.keep_runs && run.started < young {
                kept.dropped_runs.push(run.id);
                continue;
            }
            for (name, stage) in &run.stages {
                let role = role(&run, name);
                let Some(manifest) = stage.manifest.filter(|manifest| read.insert((*manifest, role))) else { continue };
                kept.claims.add(manifest, Claim::Needed);
                let tasks = match self.manifest(manifest) {
                    Err(StoreError::Lost(_)) => continue,
                    manifest => manifest?.tasks,
                };
                for task in tasks {
                    kept.keys.extend(task.key);
                    kept.results.extend(task.key.zip(task.result));
                    let Some(record) = self.outcome_of(&task)? else { continue };
                    let bytes: u64 = record.outputs.iter().map(|output| output.size).fold(1, u64::saturating_add);
                    let claim = match role {
                        Role::Needed => Claim::Needed,
                        Role::Intermediate if policy.evict.contains(name) => Claim::Unwanted,
                        Role::Intermediate => Claim::Intermediate(record.seconds / bytes as f64),
                        Role::Unknown => Claim::Named,
                    };
                    kept.claims.add_record(&record, claim);
                }
            }
        }
        // A run that was killed has left records, and no list of them.
        self.each_record(|key, stored, record| {
            let young = stored >= young;
            if young || kept.keys.contains(&key) {
                kept.keys.insert(key);
                kept.claims.add_record(&record, if young { Claim::Young } else { Claim::Named });
            }
        })?;
        Ok(kept)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Needed,
    Intermediate,
    /// Runs stored in format 1 do not say.
    Unknown,
}

fn role(run: &Run, name: &str) -> Role {
    let readers = || run.stages.values().flat_map(|stage| &stage.reads).filter(|read| read.stage == name);
    if run.stages[name].target || readers().any(|read| read.link == Link::Rows) {
        Role::Needed
    } else if readers().next().is_some() {
        Role::Intermediate
    } else {
        Role::Unknown
    }
}
