//! What was dropped or overwritten, for as long as it can be brought back.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::files::Removal;
use crate::manifests::ManifestId;
use crate::pages::{Item, Key, text_key};
use crate::partitions::TableManifest;
use crate::{DataFile, Location, Partition, TableName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrashKind {
    Table,
    Partitions,
    /// What an overwrite or a TRUNCATE removed.
    Data,
}

/// What one statement removed from one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrashItem {
    pub id: String,
    pub kind: TrashKind,
    pub table: TableName,
    /// The names of the first few partitions.
    pub partitions: Vec<String>,
    pub partition_count: usize,
    pub files: usize,
    pub bytes: u64,
    pub removed: DateTime<Utc>,
    pub expires: DateTime<Utc>,
    pub(crate) manifest: ManifestId,
}

impl Item for TrashItem {
    type Order = ();

    fn key(&self, (): &()) -> Key {
        trash_key(&self.id)
    }
}

/// An id is `version.number`, which sorts by age.
pub(crate) fn trash_key(id: &str) -> Key {
    let numbers = id.split('.').map(|part| part.parse().map(crate::pages::KeyPart::Number));
    numbers.collect::<Result<_, _>>().unwrap_or_else(|_| text_key(&[id]))
}

/// The manifest of a [`TrashItem`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trashed {
    pub removal: Removal,
    /// The table as it was. It has its partitions only if it was dropped whole.
    pub table: Arc<TableManifest>,
    pub parts: Vec<TrashedPart>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrashedPart {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<Partition>,
    pub directory: Option<Location>,
    /// Where they were.
    pub files: Vec<DataFile>,
}

impl TrashedPart {
    pub fn values(&self) -> &[String] {
        self.partition.as_ref().map_or(&[], |partition| &partition.values)
    }
}
