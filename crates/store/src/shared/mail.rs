//! Messages from a cluster's workers to their driver.

use bytes::Bytes;
use futures_util::TryStreamExt;

use super::TRANSFERS;
use super::bucket::each;
use crate::{Digest, Result, Store};

impl Store {
    pub fn post(&self, mailbox: &str, message: Vec<u8>) -> Result<()> {
        let bucket = &self.require_shared()?.bucket;
        bucket.wait(bucket.put(&format!("jobs/{mailbox}/{:.32}", Digest::random()), message.into()))
    }

    /// Takes every message out of a mailbox.
    pub fn collect_mail(&self, mailbox: &str) -> Result<Vec<Bytes>> {
        let bucket = &self.require_shared()?.bucket;
        bucket.wait(async {
            let names: Vec<String> =
                bucket.list(&format!("jobs/{mailbox}")).await?.into_iter().map(|o| o.name).collect();
            let read = |name: String| async move { bucket.get(&name).await };
            let messages: Vec<_> = each(names.clone(), TRANSFERS, read).try_collect().await?;
            // Where deleting is not allowed they come again, which does no harm.
            bucket.delete(names).await.ok();
            Ok(messages.into_iter().flatten().collect())
        })
    }
}
