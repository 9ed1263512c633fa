//! How a project tells `gc` in other projects which records it needs.

use std::time::Duration;

use super::Shared;
use crate::{Digest, Result, Store, hold};

/// A run pins what it has used at least this often.
pub const PIN_INTERVAL: Duration = Duration::from_secs(2);
/// An object is written again with further keys until it holds this many.
const KEYS_PER_OBJECT: usize = 4096;

#[derive(Default)]
pub struct Pending {
    /// The object that is being filled, and the keys in it.
    object: Option<(Digest, Vec<Digest>)>,
    waiting: Vec<Digest>,
}

impl Shared {
    pub(super) fn want(&self, keys: impl IntoIterator<Item = Digest>) {
        if self.writable {
            hold(&self.pins).waiting.extend(keys);
        }
    }

    pub async fn write_pins(&self, object: Digest, keys: &[Digest]) -> Result<()> {
        let bytes: Vec<u8> = keys.iter().flat_map(|key| key.as_ref()).copied().collect();
        self.bucket.put(&format!("pins/{}/{object:.32}", self.project), bytes.into()).await
    }
}

impl Store {
    /// Pins the keys that were pulled or pushed since the last call. Until then they count as not pushed.
    pub fn pin(&self) -> Result<()> {
        let Some(shared) = &self.shared else { return Ok(()) };
        let (new, (object, mut keys)) = match &mut *hold(&shared.pins) {
            Pending { waiting, .. } if waiting.is_empty() => return Ok(()),
            Pending { object, waiting } => {
                (std::mem::take(waiting), object.take().unwrap_or_else(|| (Digest::random(), vec![])))
            }
        };
        let public = new.iter().zip(self.lookup(&new)?).filter(|(_, hit)| !hit.is_some_and(|hit| hit.private));
        keys.extend(public.map(|(key, _)| key));
        if let Err(error) = shared.bucket.wait(shared.write_pins(object, &keys)) {
            shared.want(new);
            return Err(error);
        }
        hold(&shared.pins).object = (keys.len() < KEYS_PER_OBJECT).then_some((object, keys));
        self.set_marks(&new, Some(shared.mark))
    }
}

pub fn keys(object: &[u8]) -> impl Iterator<Item = Digest> {
    object.as_chunks().0.iter().map(|bytes| blake3::Hash::from_bytes(*bytes).into())
}
