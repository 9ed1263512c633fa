use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Each part goes in with its length, so no two lists give the same bytes.
    pub fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut bytes = Vec::with_capacity(512);
        for part in parts {
            bytes.extend((part.as_ref().len() as u64).to_le_bytes());
            bytes.extend(part.as_ref());
        }
        Self::of(&bytes)
    }

    pub fn random() -> Self {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
        Self(bytes)
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self::of_copy(File::open(path)?, io::sink())?.0)
    }

    /// Copies a stream, and returns the digest and size of what passed.
    pub fn of_copy(mut from: impl Read, mut to: impl Write) -> io::Result<(Self, u64)> {
        let (mut hasher, mut buffer) = (blake3::Hasher::new(), Vec::with_capacity(1 << 16));
        while (&mut from).take(1 << 16).read_to_end(&mut buffer)? > 0 {
            hasher.update(&buffer);
            to.write_all(&buffer)?;
            buffer.clear();
        }
        Ok((Self(hasher.finalize().into()), hasher.count()))
    }

    pub fn parse(hex: &str) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Self(hash.into()))
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not a digest"))
    }
}

impl ToSql for Digest {
    fn to_sql(&self, assign: rusqlite::types::Assign) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}
