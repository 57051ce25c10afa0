//! Names of tables and partitions, and the directories that Hive derives from them.

use std::fmt;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::Field;
use crate::{Error, Result};

/// The partition value that stands for NULL and for the empty string.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

const MAX_NAME_BYTES: usize = 250;

/// A table's full name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
    let fault = if name.is_empty() {
        "it is empty"
    } else if name.contains(|c: char| c == '.' || c.is_control()) {
        "it holds a dot or a control character"
    } else if directory_name(name).len() > MAX_NAME_BYTES {
        "it is too long to name a directory"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("{name:?} is not a valid {kind} name: {fault}")))
}

/// Hive spells any character but a letter, a digit or `_` as its code between dashes. So no
/// table's directory has a dot in its name, and names with one are free for skep's own use.
pub(crate) fn directory_name(name: &str) -> String {
    let mut directory = String::new();
    for c in name.chars() {
        if c.is_alphanumeric() || c == '_' {
            directory.push(c);
        } else {
            directory.push_str(&format!("-{}-", u32::from(c)));
        }
    }
    directory
}

/// A partition value or column as it appears in a directory's name.
pub fn escape_partition_value(value: &str) -> String {
    if value.is_empty() {
        return DEFAULT_PARTITION.into();
    }
    let mut escaped = String::with_capacity(value.len());
    for c in value.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            escaped.push_str(&format!("%{:02X}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `a=1/b=x`: what SHOW PARTITIONS prints, and the partition's path within its table.
pub fn partition_name(columns: &[Field], values: &[String]) -> String {
    let escape = escape_partition_value;
    let level = |(column, value): (&Field, &String)| {
        format!("{}={}", escape(&column.name.to_lowercase()), escape(value))
    };
    columns.iter().zip(values).map(level).join("/")
}

/// The value in a directory named `column=value`.
pub(crate) fn parse_partition_directory(directory: &str, column: &str) -> Option<String> {
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy();
    let (name, value) = directory.split_once('=')?;
    let matches = unescape(name).to_lowercase() == column.to_lowercase() && !value.is_empty();
    matches.then(|| unescape(value).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use skep_types::HiveType;

    use super::*;
    use crate::Location;

    #[test]
    fn partition_names_are_escaped_as_hive_does() {
        let columns = [Field::new("A", HiveType::String), Field::new("b", HiveType::String)];
        let name = |a: &str, b: &str| partition_name(&columns, &[a.into(), b.into()]);
        assert_eq!(name("a/b", "50%"), "a=a%2Fb/b=50%25");
        assert_eq!(name("x y+é}", ""), "a=x y+é}/b=__HIVE_DEFAULT_PARTITION__");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_value_round_trips_and_stays_inside_its_table(value in "[./%=a2F\\\\\n\0é ]{1,6}") {
            let table = Location::parse("s3://bucket/t").unwrap();
            let name = partition_name(&[Field::new("p", HiveType::String)], std::slice::from_ref(&value));
            let directory = table.join(&name).unwrap();
            prop_assert_eq!(directory.parent(), Some(table));
            prop_assert_eq!(parse_partition_directory(directory.name(), "p"), Some(value));
        }
    }
}
