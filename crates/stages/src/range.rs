//! The values that one parameter of a design can take.

use sampling::tidy;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tables::Value;

/// Either a plain list, or a table that says more.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ListOr<L, T> {
    List(L),
    Table(T),
}

pub type Range = ListOr<[f64; 2], Scale>;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// Even in the logarithm.
    Log([f64; 2]),
    /// Whole numbers, both ends included.
    Integer([i64; 2]),
    Choices(Vec<Choice>),
}

/// A number, text, true or false.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a choice must be a number, text, true or false")]
pub enum Choice {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Range {
    /// What it must be, if it is not.
    pub fn fault(&self) -> Option<&'static str> {
        match self {
            Self::List([low, high]) if low > high => Some("[low, high]"),
            Self::Table(Scale::Log([low, high])) if *low <= 0.0 || low > high => Some("{ log = [low, high] }, above 0"),
            Self::Table(Scale::Integer([low, high])) if low > high || high.abs_diff(*low) >= 1 << 52 => {
                Some("{ integer = [low, high] }")
            }
            Self::Table(Scale::Choices(choices)) if choices.is_empty() => Some("at least one choice"),
            _ => None,
        }
    }

    /// The value at `share` of the way through it.
    pub fn at(&self, share: f64) -> Value {
        match self {
            Self::List([low, high]) => Value::Float(tidy(low + share * (high - low))),
            Self::Table(Scale::Log([low, high])) => Value::Float(tidy(low * (high / low).powf(share))),
            Self::Table(Scale::Integer([low, high])) => Value::Int(low + (share * (high - low + 1) as f64) as i64),
            Self::Table(Scale::Choices(choices)) => choices[(share * choices.len() as f64) as usize].value(),
        }
    }
}

impl Choice {
    pub fn value(&self) -> Value {
        match self.clone() {
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Text(value) => Value::Text(value),
        }
    }
}

/// By hand, because serde's untagged enums lose the reason why a variant did not fit.
impl<'de, L: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for ListOr<L, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<L, T>(std::marker::PhantomData<(L, T)>);
        impl<'de, L: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de> for Either<L, T> {
            type Value = ListOr<L, T>;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a list, such as [1.0, 2.0], or a table")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                L::deserialize(SeqAccessDeserializer::new(list)).map(ListOr::List)
            }
            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(ListOr::Table)
            }
        }
        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}
