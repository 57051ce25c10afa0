//! The `CompactionPolicy` resource: which tables to compact, and when.

// Clippy takes printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Executors, Quantity};

/// The tables to look after, and the thresholds at which they are compacted.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "skep.dev",
    version = "v1alpha1",
    kind = "CompactionPolicy",
    plural = "compactionpolicies",
    category = "skep",
    namespaced,
    status = "CompactionPolicyStatus",
    doc = "Compacts the tables that it selects whenever they need it.",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Tables", type_ = "integer", json_path = ".status.tables"),
    printcolumn(name = "Succeeded", type_ = "integer", json_path = ".status.succeeded"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.failed"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message")
)]
#[serde(rename_all = "camelCase")]
pub struct CompactionPolicySpec {
    /// A table must match both the names and the labels. With neither, every table does.
    pub tables: TableSelector,

    /// A table or partition with more delta directories than this gets a minor compaction, or a
    /// major one if it has no base. Defaults to 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_deltas: Option<i32>,

    /// Deltas whose bytes exceed this percentage of the base's call for a major compaction.
    /// Defaults to 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000))]
    pub max_delta_percent: Option<i32>,

    /// Also merges the files of plain managed tables that are under half the target size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub small_files: Option<SmallFiles>,

    /// The size at which files of plain and insert-only tables are cut. A bucket's file is not.
    /// Defaults to 256M.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_file_size: Option<Quantity>,

    /// The hours in which compactions may start. Defaults to all day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,

    /// How many compactions run at once. Defaults to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 32))]
    pub concurrency: Option<i32>,

    /// How often the tables are checked. Defaults to 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86_400))]
    pub interval_seconds: Option<i32>,

    /// The size and number of each compaction's pods. The chart's values fill in what is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executors: Option<Executors>,

    /// Starts no more compactions. Those that are running finish.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableSelector {
    /// Patterns for `database.table`, in which `*` stands for any text. One without a dot is for
    /// tables of the default database.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 512)))]
    pub names: Vec<String>,

    /// Values that the table's TBLPROPERTIES must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SmallFiles {
    /// A table or partition with more small files than this has them merged. Defaults to 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_files: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// As `HH:MM`.
    #[schemars(regex(pattern = r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub start: String,

    /// As `HH:MM`. One that is not after the start is on the next day.
    #[schemars(regex(pattern = r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub end: String,

    /// An IANA name. Defaults to UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

/// What was done, what waits and what failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CompactionPolicyStatus {
    /// One line on the last check.
    pub message: String,

    /// `Ready` is false if the spec is invalid, selects nothing, or the tables cannot be read.
    pub conditions: Vec<Condition>,

    /// When the tables were last checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_check_time: Option<Time>,

    /// How many tables it looks after.
    pub tables: i64,

    /// How many compactions have succeeded.
    pub succeeded: i64,

    /// How many have failed.
    pub failed: i64,

    /// The compactions under way.
    pub running: Vec<CompactionStatus>,

    /// The first 20 that are due and have not started, each with the reason.
    pub waiting: Vec<CompactionStatus>,

    /// The latest 20 that have ended.
    pub recent: Vec<CompactionStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CompactionStatus {
    /// The table, and its partition if it has any.
    pub target: String,

    /// `minor`, `major` or `merge`.
    pub kind: String,

    /// The HiveQuery that carries it out. A failed one is kept for five minutes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub run: String,

    /// Why it waits, or how it ended.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,

    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
}
