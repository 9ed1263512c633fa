//! Records and small blobs, in SQLite.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use crate::{Digest, FORMAT_VERSION, Outcome, Record, Result, Staged, Store, StoreError, hold};

const SCHEMA: &str = "
    CREATE TABLE blobs (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE records (key BLOB PRIMARY KEY, result BLOB NOT NULL, diverged INTEGER NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE superseded (key BLOB, result BLOB, body TEXT NOT NULL, PRIMARY KEY (key, result)) WITHOUT ROWID;
    CREATE TABLE failures (key BLOB PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
    CREATE TABLE memos (subject TEXT PRIMARY KEY, stamp TEXT NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;
";

pub struct Commit {
    pub key: Digest,
    pub record: Record,
    pub blobs: Vec<Staged>,
}

/// As much of a record as scheduling needs.
#[derive(Clone, Copy)]
pub struct Hit {
    pub result: Digest,
    pub diverged: bool,
}

pub fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > FORMAT_VERSION {
        return Err(StoreError::Newer { path: path.to_owned(), found });
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000;")?;
    if found == 0 {
        connection.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"))?;
    }
    Ok(connection)
}

impl Store {
    /// Makes all of them durable, or none, with one sync.
    pub fn commit(&self, commits: &[Commit]) -> Result<()> {
        if let Some(rehearsal) = &self.rehearsal {
            let mut rehearsal = hold(rehearsal);
            for Commit { key, record, blobs } in commits {
                rehearsal.blobs.extend(blobs.iter().filter_map(|blob| Some((blob.digest, blob.inline.clone()?))));
                rehearsal.records.insert(*key, record.clone());
            }
            return Ok(());
        }
        self.transact(|transaction| {
            for Commit { key, record, blobs } in commits {
                insert_blobs(transaction, blobs)?;
                let body = serde_json::to_string(record)?;
                if let Outcome::Failed(_) = record.outcome {
                    transaction.prepare_cached("REPLACE INTO failures VALUES (?, ?)")?.execute(params![key, body])?;
                } else {
                    // Past runs still refer to what a key gave before it was forced.
                    let keep =
                        "REPLACE INTO superseded SELECT key, result, body FROM records WHERE key = ? AND result != ?";
                    let result = record.result();
                    transaction.prepare_cached(keep)?.execute([key, &result])?;
                    let row = params![key, result, record.outcome != Outcome::Done, body];
                    transaction.prepare_cached("REPLACE INTO records VALUES (?, ?, ?, ?)")?.execute(row)?;
                }
            }
            Ok(())
        })
    }

    pub fn lookup(&self, key: Digest) -> Result<Option<Hit>> {
        let reader = hold(&self.reader);
        let mut query = reader.prepare_cached("SELECT result, diverged FROM records WHERE key = ?")?;
        Ok(query.query_row([key], |row| Ok(Hit { result: row.get(0)?, diverged: row.get(1)? })).optional()?)
    }

    pub fn record(&self, key: Digest) -> Result<Option<Record>> {
        match self.rehearsal.as_ref().and_then(|rehearsal| hold(rehearsal).records.get(&key).cloned()) {
            Some(record) => Ok(Some(record)),
            None => self.body("SELECT body FROM records WHERE key = ?", &[key]),
        }
    }

    /// The record of `key` that had this result, whether or not it is still the current one.
    pub(crate) fn past_record(&self, key: Digest, result: Digest) -> Result<Option<Record>> {
        let sql = "SELECT body FROM records WHERE key = ?1 AND result = ?2 UNION ALL SELECT body FROM superseded WHERE key = ?1 AND result = ?2";
        self.body(sql, &[key, result])
    }

    /// The last attempt at `key` that crashed.
    pub fn failure(&self, key: Digest) -> Result<Option<Record>> {
        self.body("SELECT body FROM failures WHERE key = ?", &[key])
    }

    /// Turns keys into misses.
    pub fn forget(&self, keys: &[Digest]) -> Result<()> {
        self.transact(|transaction| {
            for key in keys {
                transaction.prepare_cached("DELETE FROM records WHERE key = ?")?.execute([key])?;
            }
            Ok(())
        })
    }

    /// What was noted about `subject`, if it had this stamp then. Memos only save time.
    pub fn memo(&self, subject: &str, stamp: &str) -> Result<Option<String>> {
        let reader = hold(&self.reader);
        let mut query = reader.prepare_cached("SELECT value FROM memos WHERE subject = ? AND stamp = ?")?;
        Ok(query.query_row([subject, stamp], |row| row.get(0)).optional()?)
    }

    /// Each is a subject, its stamp and a value.
    pub fn keep_memos(&self, memos: &[[String; 3]]) -> Result<()> {
        self.transact(|transaction| {
            for [subject, stamp, value] in memos {
                transaction.prepare_cached("REPLACE INTO memos VALUES (?, ?, ?)")?.execute([subject, stamp, value])?;
            }
            Ok(())
        })
    }

    pub(crate) fn inline_blob(&self, digest: Digest) -> Result<Option<Bytes>> {
        let reader = hold(&self.reader);
        let mut query = reader.prepare_cached("SELECT bytes FROM blobs WHERE digest = ?")?;
        Ok(query.query_row([digest], |row| row.get::<_, Vec<u8>>(0)).optional()?.map(Bytes::from))
    }

    pub(crate) fn transact<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut writer = hold(&self.writer);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    fn body(&self, sql: &str, digests: &[Digest]) -> Result<Option<Record>> {
        let body: Option<String> = hold(&self.reader)
            .prepare_cached(sql)?
            .query_row(rusqlite::params_from_iter(digests), |row| row.get(0))
            .optional()?;
        Ok(body.map(|body| serde_json::from_str(&body)).transpose()?)
    }
}

pub fn insert_blobs(transaction: &Transaction, blobs: &[Staged]) -> Result<()> {
    let sql = "INSERT INTO blobs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2 WHERE bytes != ?2";
    for blob in blobs {
        if let Some(bytes) = &blob.inline {
            transaction.prepare_cached(sql)?.execute(params![blob.digest, &bytes[..]])?;
        }
    }
    Ok(())
}
