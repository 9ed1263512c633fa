//! Trimming and checking the local and the shared cache. The caller holds the run lock.

mod claims;
mod salvage;
mod trim;
mod trim_shared;
mod verify;

use std::time::Duration;

pub(crate) use salvage::is_damage;
pub use verify::Findings;

/// What `gc` keeps.
pub struct Policy {
    /// This many of the newest runs. The last result of each stage under each profile is kept besides.
    pub keep_runs: usize,
    /// Runs and results younger than this.
    pub grace: Duration,
    /// Above it, outputs of intermediate stages go.
    pub max_bytes: Option<u64>,
    /// Intermediate stages whose outputs go, whatever their age.
    pub evict: Vec<String>,
    /// In a shared cache, the pins of projects that have been idle for longer go.
    pub forget_projects: Option<Duration>,
    pub dry_run: bool,
}

/// What `gc` removed, or would.
#[derive(Debug, Default)]
pub struct Trimmed {
    pub runs: usize,
    pub records: usize,
    /// Of what nothing needs.
    pub garbage_bytes: u64,
    /// Of outputs that are made again when a task needs them.
    pub evicted_bytes: u64,
    pub remaining_bytes: u64,
}

/// The time before which something is older than `age`, in seconds since 1970.
fn cutoff(age: Duration) -> u64 {
    (crate::now() + 1).saturating_sub(age.as_secs())
}
