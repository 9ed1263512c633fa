//! The settings that every stage takes. None of them is part of a key.

use std::num::NonZeroUsize;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub kind: String,
    /// Makes one task for each row of that stage's first table, or of `stage/table`.
    pub for_each: Option<String>,
    /// Cores for one task. The default is 1, and it never gets more than `--jobs`.
    pub cores: Option<NonZeroUsize>,
    /// Memory that one task needs, such as "2 GB". Tasks start only while theirs adds up to less than the machine's.
    #[schemars(with = "Option<String>")]
    pub memory: Option<Memory>,
    /// Stops a task that takes longer than this, such as "90s", "10m" or "2h".
    #[schemars(with = "Option<String>")]
    pub time_limit: Option<TimeLimit>,
    /// How often a task that crashed or ran out of time is started again.
    #[serde(default)]
    pub retries: u32,
    /// How many of the tasks that it gathers must succeed: a count, or a share such as 0.9. The default is all.
    #[schemars(with = "Option<f64>")]
    pub min_success: Option<MinSuccess>,
    /// Whether its results may go to a shared cache. The default is true, but false for the kinds that assess patients and for a stage that reads one that is not shared.
    pub share: Option<bool>,
    /// GPUs that Slurm gives one task.
    #[serde(default)]
    pub gpus: u32,
    /// For Slurm. The default is that of `[slurm]` in workflows.toml.
    pub partition: Option<String>,
    /// For Slurm. The default is that of `[slurm]` in workflows.toml.
    pub account: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Memory(pub u64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct TimeLimit(pub Duration);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Number")]
pub enum MinSuccess {
    Count(u64),
    Share(f64),
}

impl Settings {
    pub const NAMES: [&str; 11] = [
        "kind",
        "for_each",
        "cores",
        "memory",
        "time_limit",
        "retries",
        "min_success",
        "share",
        "gpus",
        "partition",
        "account",
    ];
}

impl MinSuccess {
    pub fn of(self, tasks: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Share(share) => (share * tasks as f64 - 1e-9).ceil() as usize,
        }
    }
}

impl TryFrom<Value> for Memory {
    type Error = &'static str;
    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let with_unit = value.as_str().filter(|text| text.ends_with(char::is_alphabetic));
        let size = with_unit.and_then(|text| text.parse::<bytesize::ByteSize>().ok());
        size.map(|size| Self(size.0)).ok_or("`memory` must be a size with its unit, such as \"2 GB\"")
    }
}

impl TryFrom<Value> for TimeLimit {
    type Error = &'static str;
    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let limit =
            value.as_str().and_then(|text| humantime::parse_duration(text).ok()).filter(|limit| !limit.is_zero());
        limit.map(Self).ok_or("`time_limit` must be a time with its unit, such as \"90s\", \"10m\" or \"2h\"")
    }
}

impl TryFrom<Number> for MinSuccess {
    type Error = &'static str;
    fn try_from(number: Number) -> Result<Self, Self::Error> {
        let share = || number.as_f64().filter(|share| (0.0..=1.0).contains(share)).map(Self::Share);
        number
            .as_u64()
            .map(Self::Count)
            .or_else(share)
            .ok_or("`min_success` must be a count, or a share from 0.0 to 1.0")
    }
}
