//! What the catalog describes: databases, tables, views and partitions.
//!
//! These types are stored as they serialise. A field may be added, with a default; none may be
//! renamed or change its meaning.

mod constraint;
mod names;
mod statistics;
mod storage;
mod table;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use constraint::{Constraint, ConstraintKind};
pub use names::{DEFAULT_PARTITION, TableName, escape_partition_value, partition_name};
pub(crate) use names::{check_name, directory_name, parse_partition_directory};
pub use statistics::{Bucketed, ColumnStatistics, Statistics};
pub use storage::{Buckets, Field, Skew, SortColumn, Storage};
pub use table::{Partition, Table, TableKind, View};

use crate::Location;

pub type Properties = BTreeMap<String, String>;

/// The database that every warehouse has, and that cannot be dropped.
pub const DEFAULT_DATABASE: &str = "default";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    /// In lower case.
    pub name: String,
    /// The folder in which new tables get theirs.
    pub location: Location,
    /// Takes the place of `location` for managed tables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub managed_location: Option<Location>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: Properties,
    pub created: DateTime<Utc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    User(String),
    Role(String),
    Group(String),
}

impl Database {
    /// A database in Hive's default place: `WAREHOUSE/name.db`.
    pub fn new(name: &str, warehouse: &Location) -> Self {
        let name = name.to_lowercase();
        let location = match name.as_str() {
            DEFAULT_DATABASE => warehouse.clone(),
            name => warehouse.child(&format!("{}.db", directory_name(name))),
        };
        Self {
            name,
            location,
            managed_location: None,
            comment: None,
            owner: None,
            properties: Properties::new(),
            created: Utc::now(),
        }
    }

    /// Where a table lives that names no LOCATION.
    pub fn table_location(&self, table: &str, kind: TableKind) -> Location {
        let managed = self.managed_location.as_ref().filter(|_| kind != TableKind::External);
        managed.unwrap_or(&self.location).child(&directory_name(&table.to_lowercase()))
    }
}
