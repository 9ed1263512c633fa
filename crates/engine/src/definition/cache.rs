//! Which shared cache a project uses.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use store::Sharing;

use super::{DefinitionError, Node, Overrides};

/// A cache that several machines share.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CacheSettings {
    /// `s3://bucket/folder`, `gs://…`, `az://…`, `file:///…` or a path. `--cache` and `PIPELINE_CACHE` override it.
    url: Option<String>,
    /// Takes results from it, and stores none.
    read_only: bool,
    /// Public keys from `pipeline keygen`. If there are any, only records that they signed count.
    trusted_keys: Vec<String>,
    /// Allows asking the cloud's metadata service for credentials.
    instance_credentials: bool,
}

impl CacheSettings {
    pub fn check(&self, document: &Node) -> Result<(), DefinitionError> {
        // Without an excerpt, since what stands there may be the secret key.
        match self.trusted_keys.iter().position(|key| !Sharing::is_public_key(key)) {
            None => Ok(()),
            Some(index) => {
                let file = &document.place.text.name;
                Err(DefinitionError::new(format!("{file}: entry {} of `trusted_keys` is not a public key", index + 1))
                    .hint("`pipeline keygen` prints one; it starts with ed25519:"))
            }
        }
    }

    pub fn resolve(&self, root: &Path, overrides: &Overrides) -> Option<Sharing> {
        let place = [&overrides.cache, &self.url].into_iter().flatten().find(|url| !url.is_empty())?;
        (place != "none").then(|| Sharing {
            url: if place.contains("://") { place.clone() } else { Sharing::url_of(&root.join(place)) },
            read_only: overrides.cache_read_only || self.read_only,
            trusted_keys: self.trusted_keys.clone(),
            instance_credentials: self.instance_credentials,
        })
    }
}
