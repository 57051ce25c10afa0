//! Amounts of memory and CPU, written as Kubernetes writes them.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const SUFFIXES: [(&str, f64); 10] = [
    ("", 1.0),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
];

/// An amount such as `512Mi`, `250m` or `2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Quantity {
    // Wider than `IntOrString`: the API server admits any 64-bit number here, and one object that
    // does not parse would stop the watch of them all.
    Number(i64),
    Text(String),
}

impl Quantity {
    /// The shortest exact spelling of a number of bytes.
    pub fn from_bytes(bytes: u64) -> Self {
        let units = [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
        let (suffix, unit) =
            units.into_iter().find(|(_, unit)| bytes.is_multiple_of(*unit)).unwrap_or(("", 1));
        Self::Text(format!("{}{suffix}", bytes / unit))
    }

    /// The amount in whole units; `None` unless it is well formed and at least one.
    pub fn bytes(&self) -> Option<u64> {
        self.scaled(1.0)
    }

    /// The amount in thousandths; `None` unless it is well formed and at least one.
    pub fn millis(&self) -> Option<u64> {
        self.scaled(1e3)
    }

    fn scaled(&self, scale: f64) -> Option<u64> {
        let text = self.to_string();
        let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, suffix) = text.split_at(digits);
        let (_, unit) = SUFFIXES.iter().find(|(name, _)| *name == suffix)?;
        let amount = (number.parse::<f64>().ok()? * unit * scale).round();
        (1.0..i64::MAX as f64).contains(&amount).then_some(amount as u64)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[0-9]+(\.[0-9]+)?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$",
            "maxLength": 32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Quantity {
        Quantity::Text(text.into())
    }

    #[test]
    fn suffixes_scale_as_in_kubernetes() {
        assert_eq!(text("1.5Gi").bytes(), Some(3 << 29));
        assert_eq!(text("2G").bytes(), Some(2_000_000_000));
        assert_eq!(text("250m").millis(), Some(250));
        assert_eq!(text("0.1").millis(), Some(100));
        assert_eq!(Quantity::Number(2).millis(), Some(2000));
    }

    #[test]
    fn malformed_empty_and_huge_amounts_are_refused() {
        for bad in ["", "Gi", "1.2.3", "1gi", "0", "-1", "99999999999999Ti", "1m"] {
            assert_eq!(text(bad).bytes(), None, "{bad}");
        }
        assert_eq!(Quantity::Number(-4).bytes(), None);
    }

    #[test]
    fn bytes_round_trip() {
        for bytes in [1, 1000, 1024, 3 << 20, 5 << 30] {
            assert_eq!(Quantity::from_bytes(bytes).bytes(), Some(bytes));
        }
        assert_eq!(Quantity::from_bytes(512 << 20), text("512Mi"));
    }
}
