//! Numbers as people write them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Value;

/// The mark before a number's fraction. The other one may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl Decimal {
    /// None for text, and for codes that only look like numbers: `007`, or 20 digits.
    pub(crate) fn parse(self, cell: &str) -> Option<Value> {
        let (mark, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
        let negative = cell.starts_with(['-', '\u{2212}']);
        if ["nan", "inf", "infinity"].iter().any(|word| digits.eq_ignore_ascii_case(word)) {
            return digits.parse().ok().map(|x: f64| Value::Float(if negative { -x } else { x }));
        }
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (whole, rest) = digits.split_at(digits.find([mark, 'e', 'E']).unwrap_or(digits.len()));
        if whole.len() > 1 && whole.starts_with('0') || rest.contains(group) {
            return None;
        }
        let mut plain = String::with_capacity(cell.len());
        plain.extend(negative.then_some('-'));
        let mut groups = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']);
        let first = groups.next()?;
        plain.push_str(first);
        for group in groups {
            if group.len() != 3 || first.len() > 3 {
                return None;
            }
            plain.push_str(group);
        }
        if rest.is_empty() {
            return plain.parse().ok().map(Value::Int);
        }
        plain.extend(rest.chars().map(|c| if c == mark { '.' } else { c }));
        plain.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Float)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn spellings() {
        let both =
            |cell| [Decimal::Point, Decimal::Comma].map(|mark| mark.parse(cell).and_then(|value| value.number()));
        assert_eq!(both("1,234"), [Some(1234.0), Some(1.234)]);
        assert_eq!(both("0,234"), [None, Some(0.234)]);
        assert_eq!(both("1.234,5"), [None, Some(1234.5)]);
        assert_eq!(both("\u{2212}1 200.5"), [Some(-1200.5), None]);
        assert_eq!(both("1,5E-3"), [None, Some(0.0015)]);
        for text in ["007", "12345678901234567890", "1.2.3", "2024-01-02", "e5", "--1", "1 2", "."] {
            assert_eq!(both(text), [None, None], "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn what_we_print_reads_back(x in proptest::num::f64::NORMAL) {
            let text = Value::Float(x).to_string();
            prop_assert_eq!(Decimal::Point.parse(&text).and_then(|value| value.number()), Some(x));
            prop_assert_eq!(Decimal::Comma.parse(&text.replace('.', ",")).and_then(|value| value.number()), Some(x));
        }
    }
}
