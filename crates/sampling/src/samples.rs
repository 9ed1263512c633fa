use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LIMIT: u64 = 10_000_000;

/// A number of samples, or the rising totals of a design that has grown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Written")]
pub struct Samples(Vec<usize>);

#[derive(JsonSchema)]
#[schemars(untagged, rename = "Samples")]
#[expect(dead_code, reason = "it only describes the two forms")]
enum Written {
    Count(usize),
    Grown(Vec<usize>),
}

impl Samples {
    pub fn totals(&self) -> &[usize] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.last().copied().unwrap_or(0)
    }
}

impl TryFrom<Value> for Samples {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let totals = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let totals: Option<Vec<usize>> = totals
            .iter()
            .map(|total| total.as_u64().filter(|total| (1..=LIMIT).contains(total)).map(|total| total as usize))
            .collect();
        let rising = totals.filter(|totals| (1..=100).contains(&totals.len()) && totals.is_sorted_by(|a, b| a < b));
        rising.map(Self).ok_or(format!(
            "`samples` must be a whole number from 1 to {LIMIT}, such as 64, or rising totals, such as [64, 128]"
        ))
    }
}
