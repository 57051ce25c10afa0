use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skep_types::Column;
use uuid::Uuid;

use super::{
    Bucketed, Constraint, DEFAULT_PARTITION, Field, Owner, Properties, Statistics, Storage,
    TableName, partition_name,
};
use crate::{Deltas, Error, History, Location, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    Managed,
    External,
    View,
    /// Has both a [`View`] and files, which it owns as a managed table does.
    MaterializedView,
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Tells a table from a later one of the same name. A rename keeps it.
    pub id: Uuid,
    pub name: TableName,
    pub kind: TableKind,
    /// Private to a session, where it hides any other table of its name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub temporary: bool,
    /// Left `None` in a new table, the commit fills in Hive's default. A view has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    pub storage: Storage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_columns: Vec<Field>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<View>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<Constraint>,
    /// TBLPROPERTIES. As in Hive, the table's comment is the property `comment`.
    #[serde(default, skip_serializing_if = "Properties::is_empty")]
    pub properties: Properties,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    pub created: DateTime<Utc>,
    /// This and `bucketed` describe an unpartitioned table's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statistics: Option<Statistics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucketed: Option<Bucketed>,
    /// The committed files of a transactional table that is not partitioned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deltas: Option<Arc<Deltas>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<Arc<History>>,
}

/// The query behind a view. Its columns are the table's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The query as HiveQL, with variables already replaced.
    pub text: String,
    /// The database in which the query's unqualified names are found.
    pub database: String,
    /// The tables that the query reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<TableName>,
    /// A materialized view's ENABLE REWRITE.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewrite: bool,
}

impl Table {
    pub fn new(name: TableName, kind: TableKind, storage: Storage) -> Self {
        Self {
            id: Uuid::new_v4(),
            name,
            kind,
            temporary: false,
            location: None,
            storage,
            partition_columns: Vec::new(),
            view: None,
            constraints: Vec::new(),
            properties: Properties::new(),
            owner: None,
            created: Utc::now(),
            statistics: None,
            bucketed: None,
            deltas: None,
            history: None,
        }
    }

    /// The data columns, then the partition columns.
    pub fn columns(&self) -> Vec<Column> {
        self.storage.columns.iter().chain(&self.partition_columns).map(Field::column).collect()
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partition_columns.is_empty()
    }

    /// The table's location. Fails for a view.
    pub fn directory(&self) -> Result<&Location> {
        let no_files = || Error::Invalid(format!("{} is a view, and has no files", self.name));
        self.location.as_ref().ok_or_else(no_files)
    }

    /// Whether a property is set to `true`.
    pub fn flag(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Which of Hive's hashes assigns rows to buckets: 1 or 2.
    pub fn bucketing_version(&self) -> u8 {
        if self.properties.get("bucketing_version").is_some_and(|it| it == "2") { 2 } else { 1 }
    }

    /// Whether dropping the table or a partition removes its files.
    pub fn owns_files(&self) -> bool {
        match self.kind {
            TableKind::Managed | TableKind::MaterializedView => true,
            TableKind::External => self.flag("external.table.purge"),
            TableKind::View => false,
        }
    }

    pub fn partition_name(&self, values: &[String]) -> String {
        partition_name(&self.partition_columns, values)
    }

    /// An unpartitioned table as its own only partition, which has no values.
    pub fn as_partition(&self) -> Result<Partition> {
        let (statistics, bucketed) = (self.statistics.clone(), self.bucketed.clone());
        let deltas = self.deltas.clone();
        Ok(Partition { statistics, bucketed, deltas, ..self.new_partition(Vec::new())? })
    }

    /// A partition in the table's format and in its default place, yet to be added.
    pub fn new_partition(&self, mut values: Vec<String>) -> Result<Partition> {
        for value in values.iter_mut().filter(|value| value.is_empty()) {
            *value = DEFAULT_PARTITION.into();
        }
        let name = self.partition_name(&values);
        Ok(Partition {
            location: self.location.as_ref().map(|table| table.join(&name)).transpose()?,
            values,
            storage: Arc::new(self.storage.clone()),
            properties: Properties::new(),
            created: Utc::now(),
            statistics: None,
            bucketed: None,
            deltas: None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition<S = Arc<Storage>> {
    /// One for each partition column, unescaped. NULL is [`DEFAULT_PARTITION`].
    pub values: Vec<String>,
    /// A view's partition has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// A manifest holds each distinct storage once, and an index here.
    pub storage: S,
    #[serde(default, skip_serializing_if = "Properties::is_empty")]
    pub properties: Properties,
    pub created: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statistics: Option<Statistics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucketed: Option<Bucketed>,
    /// Its committed files, if the table is transactional.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deltas: Option<Arc<Deltas>>,
}

impl<S> Partition<S> {
    /// The partition's location. Fails for a view's.
    pub fn directory(&self) -> Result<&Location> {
        let no_files = || Error::Invalid("a partition of a view has no files".into());
        self.location.as_ref().ok_or_else(no_files)
    }

    pub(crate) fn with_storage<T>(self, storage: T) -> Partition<T> {
        let Self { values, location, properties, created, statistics, bucketed, deltas, .. } = self;
        Partition { values, location, storage, properties, created, statistics, bucketed, deltas }
    }
}
