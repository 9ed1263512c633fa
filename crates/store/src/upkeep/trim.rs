//! `gc` on the local store.

use std::fs;
use std::path::PathBuf;

use super::{Policy, Trimmed, cutoff};
use crate::space::measure;
use crate::{Digest, Result, Store, at};

impl Store {
    pub fn trim(&self, policy: &Policy) -> Result<Trimmed> {
        let kept = self.kept(policy)?;
        let mut trimmed = Trimmed { runs: kept.dropped_runs.len(), ..Trimmed::default() };
        let unkept = |table: &str| -> Result<Vec<Digest>> {
            let keys = self.select(&format!("SELECT key FROM {table}"), |row| row.get(0))?;
            Ok(keys.into_iter().filter(|key| !kept.keys.contains(key)).collect())
        };
        let (records, failures) = (unkept("records")?, unkept("failures")?);
        let mut superseded = self.select("SELECT key, result FROM superseded", |row| row.try_into())?;
        superseded.retain(|pair: &(Digest, Digest)| !kept.results.contains(pair));
        trimmed.records = records.len();

        let mut checkpoints = vec![];
        for folder in fs::read_dir(self.root.join("checkpoints")).into_iter().flatten().flatten() {
            let (bytes, modified) = measure(&folder.path());
            let wanted =
                folder.file_name().to_str().and_then(Digest::parse).is_some_and(|key| kept.keys.contains(&key));
            if wanted || modified >= cutoff(policy.grace) {
                trimmed.remaining_bytes += bytes;
            } else {
                trimmed.garbage_bytes += bytes;
                checkpoints.push(folder.path());
            }
        }
        let blobs = kept.claims.choose(&self.all_blobs()?, policy.max_bytes, &mut trimmed);
        if policy.dry_run {
            return Ok(trimmed);
        }

        // Files go first, because on a full disk the database cannot even delete.
        checkpoints.iter().try_for_each(|folder: &PathBuf| fs::remove_dir_all(folder).map_err(at(folder)))?;
        self.discard(&blobs)?;
        self.transact(|transaction| {
            for (table, keys) in [("records", &records), ("failures", &failures)] {
                let mut delete = transaction.prepare(&format!("DELETE FROM {table} WHERE key = ?"))?;
                keys.iter().try_for_each(|key| delete.execute([key]).map(drop))?;
            }
            let mut delete = transaction.prepare("DELETE FROM superseded WHERE key = ? AND result = ?")?;
            superseded.iter().try_for_each(|(key, result)| delete.execute([key, result]).map(drop))?;
            let mut delete = transaction.prepare("DELETE FROM runs WHERE id = ?")?;
            Ok(kept.dropped_runs.iter().try_for_each(|id| delete.execute([id]).map(drop))?)
        })?;
        if !(blobs.is_empty() && records.is_empty()) {
            self.compact();
        }
        Ok(trimmed)
    }
}
