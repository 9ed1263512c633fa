//! A record as it lies in a shared cache: one line of JSON that seals it, then the record.

use std::collections::HashSet;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Digest, Outcome, Record, Result, StoreError};

const PUBLIC: &str = "ed25519:";
const SECRET: &str = "ed25519-secret:";

pub struct SigningKey(Ed25519KeyPair);

#[derive(Serialize, Deserialize)]
struct Seal {
    /// Of the key and the record, so that neither a flipped bit nor a renamed object passes.
    digest: Digest,
    signer: Option<String>,
    signature: Option<String>,
}

/// A record that is whole and names only files below its own folder.
pub struct Opened {
    pub record: Record,
    /// The public key whose signature it bears, or nothing.
    pub signer: String,
}

impl SigningKey {
    /// A new secret key, as text.
    pub fn generate() -> String {
        format!("{SECRET}{}", BASE64.encode(Digest::random()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let seed = text.trim().strip_prefix(SECRET).and_then(|seed| BASE64.decode(seed).ok());
        let pair =
            seed.filter(|seed| seed.len() == 32).and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok());
        pair.map(Self)
            .ok_or_else(|| StoreError::Sharing("the signing key is not one that `pipeline keygen` wrote".into()))
    }

    pub fn public(&self) -> String {
        format!("{PUBLIC}{}", BASE64.encode(self.0.public_key()))
    }
}

pub fn public_key(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.strip_prefix(PUBLIC)?).ok().filter(|key| key.len() == 32)
}

pub fn seal(key: Digest, record: &Record, signer: Option<&SigningKey>) -> Result<Bytes> {
    let body = serde_json::to_vec(record)?;
    let digest = digest(key, &body);
    let signature = signer.map(|signer| BASE64.encode(signer.0.sign(digest.as_ref())));
    let seal = serde_json::to_vec(&Seal { digest, signer: signer.map(SigningKey::public), signature })?;
    Ok([seal, body].join(&b'\n').into())
}

pub fn open(key: Digest, bytes: &[u8]) -> Option<Opened> {
    let (seal, body) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
    let seal: Seal = serde_json::from_slice(seal).ok().filter(|seal: &Seal| seal.digest == digest(key, body))?;
    if let Some(signer) = &seal.signer {
        let signature = BASE64.decode(seal.signature?).ok()?;
        UnparsedPublicKey::new(&ED25519, public_key(signer)?).verify(seal.digest.as_ref(), &signature).ok()?;
    }
    let record: Record = serde_json::from_slice(body).ok()?;
    let sound = !matches!(record.outcome, Outcome::Failed(_)) && record.seconds >= 0.0 && has_plain_names(&record);
    sound.then(|| Opened { record, signer: seal.signer.unwrap_or_default() })
}

/// Whether its outputs can all be written below one folder.
fn has_plain_names(record: &Record) -> bool {
    let names: HashSet<&str> = record.outputs.iter().map(|output| output.name.as_str()).collect();
    let plain = |part: &str| !["", ".", ".."].contains(&part) && part.len() <= 255 && !part.contains('\0');
    let below_a_file = |name: &str| name.match_indices('/').any(|(end, _)| names.contains(&name[..end]));
    names.len() == record.outputs.len()
        && names.iter().all(|name| name.len() <= 4096 && name.split('/').all(plain) && !below_a_file(name))
}

fn digest(key: Digest, body: &[u8]) -> Digest {
    Digest::of_parts([b"pipeline record 1", key.as_ref(), body])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Artifact;

    fn record(names: &[&str]) -> Record {
        let output =
            |name: &&str| Artifact { name: (*name).into(), digest: Digest::default(), size: 1, executable: false };
        Record { outputs: names.iter().map(output).collect(), ..Record::default() }
    }

    #[test]
    fn no_changed_byte_and_no_other_key_passes() {
        let (key, signer) = (Digest::of(b"key"), SigningKey::parse(&SigningKey::generate()).unwrap());
        let sealed = seal(key, &record(&["a/b.csv"]), Some(&signer)).unwrap();
        assert_eq!(open(key, &sealed).unwrap().signer, signer.public());
        assert!(open(Digest::of(b"other"), &sealed).is_none());
        for place in 0..sealed.len() {
            let mut changed = sealed.to_vec();
            changed[place] ^= 1;
            assert!(open(key, &changed).is_none_or(|opened| opened.signer.is_empty()), "byte {place}");
            assert!(open(key, &sealed[..place]).is_none());
        }
    }

    #[test]
    fn names_that_leave_their_folder_or_collide_are_refused() {
        let opens = |names: &[&str]| open(Digest::default(), &seal(Digest::default(), &record(names), None).unwrap());
        assert!(opens(&["a", "b/c", "..d"]).is_some());
        for names in
            [&["../a"][..], &["/a"], &["a/../../b"], &[""], &["a//b"], &["."], &["a", "a"], &["a", "a/b"], &["a\0"]]
        {
            assert!(opens(names).is_none(), "{names:?}");
        }
    }
}
