//! The `Table` resource: a table of the catalog, declared and kept up.

// Clippy takes printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The table as it should be. An edit that could lose or misread data is refused in status.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "skep.dev",
    version = "v1alpha1",
    kind = "Table",
    category = "skep",
    namespaced,
    status = "TableStatus",
    doc = "A table of the warehouse's catalog.",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Table", type_ = "string", json_path = ".status.table"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[0].status"),
    printcolumn(name = "Partitions", type_ = "integer", json_path = ".status.partitions"),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message")
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.database) ? self.database : 'default') == (has(oldSelf.database) ? oldSelf.database : 'default') \
        && has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)",
    "message": "database and name cannot change; declare the other table in a resource of its own",
}]))]
#[serde(rename_all = "camelCase")]
pub struct TableSpec {
    /// Created if it does not exist. The default is `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub database: Option<String>,

    /// The table's name. The default is the resource's, with `_` for each `-` and `.`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 250))]
    pub name: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,

    /// The columns that the files hold. More may be added at the end, and types may be widened.
    #[schemars(length(min = 1))]
    pub columns: Vec<TableColumn>,

    /// The partition columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitioned_by: Vec<TableColumn>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buckets: Option<TableBuckets>,

    /// What follows STORED AS, such as `textfile`, `parquet`, `orc`, `avro` or `jsonfile`. The
    /// default is `orc` for a transactional table, and otherwise `textfile`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,

    /// The SerDe's class, if it is not the format's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serde: Option<String>,

    /// SERDEPROPERTIES, such as `field.delim`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub serde_properties: BTreeMap<String, String>,

    /// The table's folder, as in LOCATION. The default is in its database's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,

    /// Whether the files stay when the table or a partition is dropped.
    #[serde(default)]
    pub external: bool,

    /// Whether the table takes UPDATE, DELETE and MERGE. It cannot be turned off again.
    #[serde(default)]
    pub transactional: bool,

    /// TBLPROPERTIES. Those that are not listed here are left alone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,

    /// Whether directories that other tools have made are added as partitions.
    #[serde(default)]
    pub discover_partitions: bool,

    /// Drops partitions by the date in their values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,

    /// How often the table is compared, measured, searched for partitions and trimmed. The
    /// default is 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86_400))]
    pub refresh_seconds: Option<i32>,

    /// What deleting the resource does: `Retain` keeps the table, and `Delete` is DROP TABLE.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableColumn {
    pub name: String,
    /// A type of Hive's, such as `bigint` or `map<string,decimal(8,2)>`.
    #[serde(rename = "type")]
    pub ty: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

/// CLUSTERED BY and SORTED BY.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableBuckets {
    #[schemars(length(min = 1))]
    pub columns: Vec<String>,
    #[schemars(range(min = 1, max = 1_000_000))]
    pub count: i32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sorted_by: Vec<SortedColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SortedColumn {
    pub name: String,
    #[serde(default)]
    pub descending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retention {
    /// A partition is dropped this many days after the end, in UTC, of the time that it names.
    #[schemars(range(min = 1, max = 100_000))]
    pub days: i32,

    /// The partition columns that hold the date. The default is the first one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,

    /// How their values read when joined by `/`, in terms of `yyyy`, `MM`, `dd` and `HH`. The
    /// default is `yyyy-MM-dd`. A partition that does not read so is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

/// The table as it was last seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableStatus {
    /// `Ready` holds when the catalog has the table as the spec declares it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,

    /// Why the table is not ready, or what deserves a look.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,

    /// The first 32 ways in which the catalog differs from the spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh_time: Option<Time>,

    /// The table's full name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,

    /// The table that last matched the spec. `deletionPolicy` applies to no other of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_id: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i64>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<i64>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<i64>,

    /// `bytes`, rounded for reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
}
