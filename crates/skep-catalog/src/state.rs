//! What a log entry holds.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::files::UnfinishedWrite;
use crate::manifests::{ManifestId, Manifests};
use crate::pages::{Item, Key, Pages, text_key};
use crate::partitions::TableManifest;
use crate::{DEFAULT_DATABASE, Database, OpenTransaction, Result, TableKind, TableName, TrashItem};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    /// The default database is left out until it is altered.
    pub databases: Pages<Database>,
    pub tables: Pages<TableEntry>,
    pub trash: Pages<TrashItem>,
    /// Committed writes whose files may not all be in place yet, oldest first.
    pub unfinished: Vec<UnfinishedWrite>,
    /// Those on transactional tables that are open, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transactions: Vec<OpenTransaction>,
    /// When garbage was last collected.
    pub swept: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    pub name: TableName,
    pub kind: TableKind,
    pub manifest: ManifestId,
}

impl Item for Database {
    type Order = ();

    fn key(&self, (): &()) -> Key {
        text_key(&[&self.name])
    }
}

impl Item for TableEntry {
    type Order = ();

    fn key(&self, (): &()) -> Key {
        table_key(&self.name)
    }
}

pub(crate) fn table_key(name: &TableName) -> Key {
    text_key(&[&name.database, &name.table])
}

impl State {
    pub async fn database(&self, manifests: &Manifests, name: &str) -> Result<Option<Database>> {
        let stored = self.databases.get(manifests, &(), &text_key(&[name])).await?;
        let implied = || Database {
            comment: Some("Default Hive database".into()),
            created: DateTime::UNIX_EPOCH,
            ..Database::new(name, &manifests.folder.warehouse)
        };
        Ok(stored.or_else(|| (name == DEFAULT_DATABASE).then(implied)))
    }

    pub async fn tables_in(
        &self,
        manifests: &Manifests,
        database: &str,
    ) -> Result<Vec<TableEntry>> {
        self.tables.starting_with(manifests, &(), &text_key(&[database])).await
    }

    pub async fn table(
        &self,
        manifests: &Manifests,
        name: &TableName,
    ) -> Result<Option<Arc<TableManifest>>> {
        match self.tables.get(manifests, &(), &table_key(name)).await? {
            Some(entry) => manifests.get(&entry.manifest).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn is_unfinished(&self, write: &UnfinishedWrite) -> bool {
        self.unfinished.iter().any(|other| other.version() == write.version())
    }
}
