//! How rows are laid out in files, in Hive's own terms.

use serde::{Deserialize, Serialize};
use skep_types::{Column, HiveType};

use super::Properties;

/// A declared column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: HiveType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: HiveType) -> Self {
        Self { name: name.into(), ty, comment: None }
    }

    pub fn column(&self) -> Column {
        Column { name: self.name.clone(), ty: self.ty.clone() }
    }
}

impl From<Column> for Field {
    fn from(column: Column) -> Self {
        Self::new(column.name, column.ty)
    }
}

/// Hive's storage descriptor without its location. A partition keeps the one that its table had
/// when it was added. A view has only `columns`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    /// The columns that the files hold: all but the partition columns.
    pub columns: Vec<Field>,
    /// This and the two formats are names of Hive's classes.
    pub serde: String,
    pub input_format: String,
    pub output_format: String,
    #[serde(skip_serializing_if = "Properties::is_empty")]
    pub serde_properties: Properties,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buckets: Option<Buckets>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew: Option<Skew>,
}

impl Storage {
    pub fn data_columns(&self) -> Vec<Column> {
        self.columns.iter().map(Field::column).collect()
    }

    /// Whether files written for `other` are read the same way under this.
    pub(crate) fn same_format(&self, other: &Self) -> bool {
        self.serde == other.serde
            && self.input_format == other.input_format
            && self.serde_properties == other.serde_properties
    }
}

/// CLUSTERED BY ... SORTED BY ... INTO ... BUCKETS.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buckets {
    pub columns: Vec<String>,
    pub count: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sorted_by: Vec<SortColumn>,
    /// Hive's hash, 1 or 2. A commit sets it from the table's `bucketing_version` property.
    pub version: u8,
}

/// NULLs come first when ascending and last when descending, as Hive requires of SORTED BY.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortColumn {
    pub name: String,
    pub ascending: bool,
}

/// SKEWED BY ... ON ... [STORED AS DIRECTORIES].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Skew {
    pub columns: Vec<String>,
    /// Each holds a value for every column.
    pub values: Vec<Vec<String>>,
    pub stored_as_directories: bool,
}
