//! Finds what is corrupt, and replaces it from the other cache or else removes it.

use std::io;

use futures_util::TryStreamExt;

use super::trim_shared::{Records, named, read_records};
use crate::shared::bucket::{Object, each};
use crate::shared::{TRANSFERS, blob_name, envelope, record_name};
use crate::{Digest, Offer, Record, Result, Run, Store};

#[derive(Debug, Default)]
pub struct Findings {
    pub records: usize,
    pub blobs: usize,
    pub corrupt_records: usize,
    pub corrupt_blobs: usize,
    /// Of the corrupt blobs, those that the other cache had.
    pub restored_blobs: usize,
}

impl Store {
    pub fn verify(&self, repair: bool) -> Result<Findings> {
        let blobs = self.all_blobs()?;
        let mut corrupt: Vec<Digest> = blobs.iter().map(|(digest, _)| *digest).collect();
        corrupt.retain(|digest| !self.is_intact(*digest));
        let mut findings = Findings { blobs: blobs.len(), corrupt_blobs: corrupt.len(), ..Findings::default() };
        let tables = [
            ("records", "key", "result"),
            ("superseded", "key", "result"),
            ("failures", "key", "NULL"),
            ("runs", "id", "NULL"),
        ];
        for (table, id, result) in tables {
            let rows = self.select(&format!("SELECT {id}, {result}, body FROM {table}"), |row| {
                let (result, body) = (row.get::<_, Option<Digest>>(1), row.get_ref(2)?.as_bytes().unwrap_or_default());
                let sound = match (table, serde_json::from_slice::<Record>(body)) {
                    ("runs", _) => serde_json::from_slice::<Run>(body).is_ok(),
                    (_, Ok(record)) => result.is_ok_and(|result| result.is_none_or(|result| result == record.result())),
                    (_, Err(_)) => false,
                };
                (!sound).then(|| row.get::<_, rusqlite::types::Value>(0)).transpose()
            })?;
            findings.records += if table == "records" { rows.len() } else { 0 };
            findings.corrupt_records += rows.iter().flatten().count();
            for row in rows.into_iter().flatten().filter(|_| repair) {
                self.transact(|transaction| {
                    Ok(transaction.execute(&format!("DELETE FROM {table} WHERE {id} = ?"), [row])?)
                })?;
            }
        }
        if repair {
            self.discard(&corrupt)?;
            self.prefetch(corrupt.iter().copied())?;
            findings.restored_blobs = corrupt.iter().filter(|digest| self.has(**digest).is_ok_and(|has| has)).count();
        }
        Ok(findings)
    }

    /// Downloads everything, and keeps none of it.
    pub fn verify_shared(&self, repair: bool) -> Result<Findings> {
        let shared = self.require_shared()?;
        let bucket = &shared.bucket;
        let (findings, keys) = bucket.wait(async {
            let mut records = Records::new();
            read_records(shared, &mut records).await?;
            let damaged = records.iter().filter(|(key, (bytes, _))| envelope::open(**key, bytes).is_none());
            let keys: Vec<Digest> = damaged.map(|(key, _)| *key).collect();
            let blobs = named(bucket.list("blobs").await?);
            let mut findings = Findings {
                records: records.len(),
                blobs: blobs.len(),
                corrupt_records: keys.len(),
                ..Findings::default()
            };
            let check = |(digest, object): (Digest, Object)| async move {
                let found = bucket.download(&object.name, &mut io::sink()).await;
                found.map(|found| found.is_some_and(|found| found != digest).then_some(digest))
            };
            for digest in each(blobs, TRANSFERS, check).try_collect::<Vec<_>>().await?.into_iter().flatten() {
                findings.corrupt_blobs += 1;
                if repair {
                    bucket.delete(vec![blob_name(digest)]).await?;
                    findings.restored_blobs += usize::from(self.upload(shared, digest).await?);
                }
            }
            if repair {
                bucket.delete(keys.iter().copied().map(record_name).collect()).await?;
            }
            Ok((findings, keys))
        })?;
        if repair {
            self.push(&keys.into_iter().map(Offer::yielding).collect::<Vec<_>>(), &mut vec![])?;
        }
        Ok(findings)
    }
}
