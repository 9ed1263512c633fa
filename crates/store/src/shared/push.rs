//! Local records and their blobs, to the shared cache.

use std::fs::File;

use futures_util::TryStreamExt;

use super::bucket::each;
use super::envelope::{self, Opened};
use super::{Shared, TRANSFERS, blob_name, record_name};
use crate::{Commit, Digest, Record, Result, Store};

/// The local record of a key, for the shared cache.
#[derive(Clone, Copy)]
pub struct Offer {
    pub key: Digest,
    /// Whether it takes the place of another result, as that of a forced task does.
    pub insist: bool,
}

impl Offer {
    /// One that gives way to a result that is there already.
    pub fn yielding(key: Digest) -> Self {
        Self { key, insist: false }
    }
}

impl Store {
    /// Stores what the shared cache lacks. Where another result came first, that one is added to
    /// `rivals` with its outputs downloaded, for the caller to commit once no task relies on its own.
    pub fn push(&self, offers: &[Offer], rivals: &mut Vec<Commit>) -> Result<()> {
        let shared = self.require_shared()?;
        shared.bucket.wait(async {
            let push = |offer: Offer| async move { self.push_one(shared, offer).await.map(|rival| (offer.key, rival)) };
            let mut answers = each(offers.iter().copied(), TRANSFERS, push);
            while let Some((key, rival)) = answers.try_next().await? {
                match rival {
                    Some(Opened { record, signer }) => {
                        rivals.push(Commit { signer: Some(signer), ..Commit::of(key, record) })
                    }
                    None => shared.want([key]),
                }
            }
            Ok(())
        })
    }

    /// Lists the shared cache, so that [`Self::push`] sends nothing again that it holds now. That pays for many offers.
    pub fn survey(&self) -> Result<()> {
        let shared = self.require_shared()?;
        let listed = shared
            .bucket
            .wait(async { futures_util::try_join!(shared.bucket.list("records"), shared.bucket.list("blobs")) })?;
        shared.surveyed.get_or_init(|| listed.0.into_iter().chain(listed.1).map(|object| object.name).collect());
        Ok(())
    }

    /// Stores one local blob.
    pub fn push_blob(&self, digest: Digest) -> Result<()> {
        let shared = self.require_shared()?;
        shared.bucket.wait(self.upload(shared, digest)).map(drop)
    }

    async fn push_one(&self, shared: &Shared, Offer { key, insist }: Offer) -> Result<Option<Opened>> {
        let Some((ours, made_here)) = self.record_to_share(key)? else { return Ok(None) };
        let (name, held) = (record_name(key), |name: &str| shared.surveyed.get().is_some_and(|all| all.contains(name)));
        // A blob that no record names may be about to be trimmed, and sending it again renews it.
        let is_held = held(&name);
        let lacking = ours.blobs().filter(|&digest| !(is_held && held(&blob_name(digest))));
        each(lacking.collect::<Vec<_>>(), 8, |digest| self.upload(shared, digest)).try_collect::<Vec<_>>().await?;
        // A signature vouches for work, so what came from elsewhere gets none.
        let signer = shared.signer.as_ref().filter(|_| made_here);
        let sealed = envelope::seal(key, &ours, signer)?;
        if is_held || !shared.bucket.create(&name, sealed.clone()).await? {
            let theirs = shared.bucket.get(&name).await?.and_then(|bytes| envelope::open(key, &bytes));
            let replace = match &theirs {
                None => true,
                Some(theirs) if !shared.trusts(&theirs.signer) => signer.is_some(),
                Some(theirs) if theirs.record.result() == ours.result() => theirs.signer.is_empty() && signer.is_some(),
                Some(theirs) if insist || theirs.record.has_diverged() && !ours.has_diverged() => made_here,
                // Ours was forced in its place while the cache was out of reach.
                Some(theirs) if made_here && self.past_record(key, theirs.record.result())?.is_some() => true,
                Some(Opened { record, .. }) if self.can_adopt(shared, record).await? => return Ok(theirs),
                Some(_) => made_here,
            };
            if !replace {
                return Ok(None);
            }
            shared.bucket.put(&name, sealed).await?;
        }
        shared.traffic().stored += 1;
        Ok(None)
    }

    async fn can_adopt(&self, shared: &Shared, record: &Record) -> Result<bool> {
        self.download_all(shared, record.outputs.iter().map(|output| output.digest).collect()).await
    }

    /// False if it is missing or corrupt here. A small one is sent without asking, which costs the same.
    pub(crate) async fn upload(&self, shared: &Shared, digest: Digest) -> Result<bool> {
        let (bucket, name) = (&shared.bucket, blob_name(digest));
        let size = if let Some(bytes) = self.inline_blob(digest)? {
            let size = bytes.len() as u64;
            if Digest::of(&bytes) != digest {
                return Ok(false);
            }
            bucket.put(&name, bytes).await?;
            size
        } else {
            let Ok(size) = self.blob_path(digest).metadata().map(|metadata| metadata.len()) else { return Ok(false) };
            if bucket.size(&name).await? == Some(size) {
                return Ok(true);
            }
            let Ok(file) = File::open(self.blob_path(digest)) else { return Ok(false) };
            if !bucket.upload(&name, file, size, digest).await? {
                return Ok(false);
            }
            size
        };
        shared.traffic().uploaded_bytes += size;
        Ok(true)
    }
}
