//! DROP TABLE, and UNDROP, which takes a drop or an overwrite back.

use skep_catalog::{Change, Table, TableKind, TrashKind};
use skep_hiveql::ast::{self, DropTable, PartitionSpec};

use crate::execution::Execution;
use crate::{Error, Result};

impl Execution<'_> {
    pub(crate) async fn drop_table(&self, drop: &DropTable) -> Result<()> {
        let tolerated = drop.if_exists || self.session.ignores_missing();
        if tolerated && self.find_table(&drop.name).await?.is_none() {
            return Ok(());
        }
        let table = self.table(&drop.name).await?;
        match check_kind(&table, drop.kind, "DROP") {
            Err(_) if drop.if_exists => Ok(()),
            Err(error) => Err(error.at(drop.name.span)),
            Ok(()) => self.commit(vec![Change::DropTable { table, purge: drop.purge }]).await,
        }
    }

    /// Brings back a dropped table, or else what was last dropped or overwritten in it.
    pub(crate) async fn undrop(&self, name: &ast::TableName, spec: &PartitionSpec) -> Result<()> {
        let mut partition = Vec::new();
        if !spec.is_empty() {
            let given = self.given_values(&*self.table(name).await?, spec)?;
            partition.extend(given.into_iter().map_while(|value| value));
            if partition.len() != spec.len() {
                return Err(Error::semantic("UNDROP needs values for the first partition columns"));
            }
        }
        let qualified = self.qualify(name);
        let kinds = match self.find_table(name).await? {
            None => &[TrashKind::Table][..],
            Some(_) => &[TrashKind::Partitions, TrashKind::Data],
        };
        let mut items = Vec::new();
        for kind in kinds {
            items.extend(self.snapshot.find_in_trash(*kind, &qualified, &partition).await?);
        }
        let Some(item) = items.into_iter().max_by_key(|item| item.removed) else {
            let message =
                format!("The trash holds nothing like this of {qualified}. SHOW TRASH lists it");
            return Err(Error::semantic(message).at(name.span));
        };
        self.commit(vec![Change::Undrop { id: item.id, partition, rename: None }]).await
    }
}

/// Refuses a statement that calls a view a table, or the reverse.
pub(super) fn check_kind(table: &Table, stated: ast::TableKind, verb: &str) -> Result<()> {
    let (actual, words) = match table.kind {
        TableKind::Managed | TableKind::External => (ast::TableKind::Table, "TABLE"),
        TableKind::View => (ast::TableKind::View, "VIEW"),
        TableKind::MaterializedView => (ast::TableKind::MaterializedView, "MATERIALIZED VIEW"),
    };
    if actual == stated {
        return Ok(());
    }
    Err(Error::semantic(format!(
        "{} is a {}. Use {verb} {words}",
        table.name,
        words.to_lowercase()
    )))
}
