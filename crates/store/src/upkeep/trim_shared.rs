//! `gc` on a shared cache, while other projects use it.
//!
//! Records go first, so that no run can hit them any more. A run that hit one just before pins it
//! within seconds, so the pins are read again after a wait, and such records are put back. Only then
//! do blobs go.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;

use super::claims::{Claim, Claims, Kept};
use super::{Policy, Trimmed, cutoff};
use crate::shared::bucket::{Object, each};
use crate::shared::pins::{self, PIN_INTERVAL};
use crate::shared::{LOOKUPS, Shared, blob_name, envelope, record_name};
use crate::{Digest, Result, Store};

/// No driver comes back for older reports of its workers.
const MAIL_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Each record's bytes, and when it was stored.
pub(super) type Records = HashMap<Digest, (Bytes, u64)>;

#[derive(Default)]
struct Pins {
    /// Of other projects.
    keys: HashSet<Digest>,
    /// This project's objects, and those of projects that are forgotten.
    obsolete: Vec<String>,
}

impl Store {
    pub fn trim_shared(&self, policy: &Policy) -> Result<Trimmed> {
        let (shared, kept) = (self.require_shared()?, self.kept(policy)?);
        let (bucket, young) = (&shared.bucket, cutoff(policy.grace));
        if !policy.dry_run {
            self.set_marks(&self.keys()?.into_iter().filter(|key| !kept.keys.contains(key)).collect::<Vec<_>>(), None)?;
        }
        bucket.wait(async {
            let blobs = named(bucket.list("blobs").await?);
            let mut records = Records::new();
            read_records(shared, &mut records).await?;
            let mut pins = read_pins(shared, policy).await?;
            let wanted = |pins: &Pins, key: &Digest| kept.keys.contains(key) || pins.keys.contains(key);
            let unwanted = records.iter().filter(|(key, (_, stored))| *stored < young && !wanted(&pins, key));
            let mut garbage: HashSet<Digest> = unwanted.map(|(key, _)| *key).collect();

            if !policy.dry_run {
                let private = self.private_keys()?;
                for keys in kept.keys.difference(&private).copied().collect::<Vec<_>>().chunks(1 << 20) {
                    shared.write_pins(Digest::random(), keys).await?;
                }
                let mail = bucket.list("jobs").await?.into_iter().filter(|note| note.modified < cutoff(MAIL_AGE));
                let names = garbage.iter().map(|key| record_name(*key)).chain(mail.map(|note| note.name));
                bucket.delete(names.chain(std::mem::take(&mut pins.obsolete)).collect()).await?;
                tokio::time::sleep(2 * PIN_INTERVAL + Duration::from_secs(1)).await;
                pins.keys.extend(read_pins(shared, policy).await?.keys);
                for key in garbage.extract_if(|key| pins.keys.contains(key)).collect::<Vec<_>>() {
                    bucket.create(&record_name(key), records[&key].0.clone()).await?;
                }
                records.retain(|key, _| !garbage.contains(key));
                let before: HashSet<Digest> = records.keys().copied().collect();
                read_records(shared, &mut records).await?;
                pins.keys.extend(records.keys().filter(|key| !before.contains(key)));
            } else {
                records.retain(|key, _| !garbage.contains(key));
            }

            let mut claims = claims(&kept, &pins, &records, young);
            blobs
                .iter()
                .filter(|(_, blob)| blob.modified >= young)
                .for_each(|(digest, _)| claims.add(*digest, Claim::Young));
            let sizes: Vec<(Digest, u64)> = blobs.iter().map(|(digest, blob)| (*digest, blob.size)).collect();
            let mut trimmed = Trimmed { records: garbage.len(), ..Trimmed::default() };
            let doomed = claims.choose(&sizes, policy.max_bytes, &mut trimmed);
            if !policy.dry_run {
                bucket.delete(doomed.into_iter().map(blob_name).collect()).await?;
            }
            Ok(trimmed)
        })
    }
}

fn claims(kept: &Kept, pins: &Pins, records: &Records, young: u64) -> Claims {
    let mut claims = kept.claims.clone();
    for (key, (bytes, stored)) in records {
        let claim = match pins.keys.contains(key) {
            true => Claim::Needed,
            false if *stored >= young => Claim::Young,
            false => Claim::Named,
        };
        envelope::open(*key, bytes).inspect(|opened| claims.add_record(&opened.record, claim));
    }
    claims
}

/// The objects that are named by a digest. Others are not ours, and are left alone.
pub(super) fn named(objects: Vec<Object>) -> Vec<(Digest, Object)> {
    objects.into_iter().filter_map(|object| Some((Digest::parse(object.name.split_once('/')?.1)?, object))).collect()
}

/// Adds those that are new, or were stored again.
pub(super) async fn read_records(shared: &Shared, records: &mut Records) -> Result<()> {
    let mut listed = named(shared.bucket.list("records").await?);
    listed.retain(|(key, object)| records.get(key).is_none_or(|(_, stored)| *stored != object.modified));
    let read = |(key, object): (Digest, Object)| async move {
        shared.bucket.get(&object.name).await.map(|bytes| bytes.map(|bytes| (key, (bytes, object.modified))))
    };
    records.extend(each(listed, LOOKUPS, read).try_collect::<Vec<_>>().await?.into_iter().flatten());
    Ok(())
}

async fn read_pins(shared: &Shared, policy: &Policy) -> Result<Pins> {
    'again: loop {
        let mut projects: HashMap<String, Vec<Object>> = HashMap::new();
        for object in shared.bucket.list("pins").await? {
            projects.entry(object.name.split('/').nth(1).unwrap_or_default().to_owned()).or_default().push(object);
        }
        let (mut pins, mut others) = (Pins::default(), vec![]);
        for (project, objects) in projects {
            let idle = |age| objects.iter().all(|object| object.modified < cutoff(age));
            let obsolete = project == shared.project || policy.forget_projects.is_some_and(idle);
            if obsolete { &mut pins.obsolete } else { &mut others }
                .extend(objects.into_iter().map(|object| object.name));
        }
        let mut objects = each(others, LOOKUPS, |name: String| async move { shared.bucket.get(&name).await });
        while let Some(object) = objects.try_next().await? {
            // Its project's own `gc` has just replaced it with one that was not listed.
            let Some(object) = object else { continue 'again };
            pins.keys.extend(pins::keys(&object));
        }
        return Ok(pins);
    }
}
