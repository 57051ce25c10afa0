//! Adding and dropping partitions: by name, by comparison, and from the directories that exist.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use skep_catalog::{Change, Partition, Table};
use skep_hiveql::ast::{BinaryOp, Msck, PartitionComparison, PartitionSpec, PartitionValue};

use crate::execution::{Execution, Reply};
use crate::{Error, Result};

impl Execution<'_> {
    pub(super) async fn add_partitions(
        &self,
        table: Arc<Table>,
        added: &[(PartitionSpec, Option<String>)],
        if_not_exists: bool,
    ) -> Result<()> {
        let partition = |(spec, location): &(PartitionSpec, Option<String>)| {
            let mut partition = table.new_partition(self.all_values(&table, spec)?)?;
            if let Some(location) = location {
                let is_relative = !location.starts_with('/') && !location.contains(":/");
                partition.location = Some(match is_relative {
                    true => table.directory()?.join(location)?,
                    false => self.locate(location)?,
                });
            }
            Ok(partition)
        };
        let partitions = added.iter().map(partition).collect::<Result<_>>()?;
        self.commit(vec![Change::AddPartitions { table, partitions, if_not_exists }]).await
    }

    pub(super) async fn drop_partitions(
        &self,
        table: Arc<Table>,
        selectors: &[Vec<PartitionComparison>],
        if_exists: bool,
        purge: bool,
    ) -> Result<()> {
        let mut dropped = BTreeSet::new();
        for selector in selectors {
            let selected = self.selected(&table, selector).await?;
            if let Some(first) = selector.first().filter(|_| selected.is_empty())
                && !(if_exists || self.session.ignores_missing())
            {
                let message = format!("Partition not found in {}", table.name);
                return Err(Error::coded(10006, message).at(first.column.span));
            }
            dropped.extend(selected.into_iter().map(|partition| partition.values));
        }
        let partitions = dropped.into_iter().collect();
        self.commit(vec![Change::DropPartitions { table, partitions, purge }]).await
    }

    /// Equalities are looked up, so that dropping one partition does not read them all.
    async fn selected(
        &self,
        table: &Table,
        selector: &[PartitionComparison],
    ) -> Result<Vec<Partition>> {
        let (equal, others): (Vec<_>, Vec<_>) =
            selector.iter().cloned().partition(|comparison| comparison.op == BinaryOp::Equal);
        let value =
            |c: PartitionComparison| PartitionValue { column: c.column, value: Some(c.value) };
        let candidates = self.matching(table, &equal.into_iter().map(value).collect()).await?;
        self.compared(table, candidates, &others).await
    }

    pub(crate) async fn msck(&self, msck: &Msck) -> Result<Reply> {
        let table = self.table_with_files(&msck.table).await?;
        if msck.repair && msck.add && table.is_transactional() {
            self.adopt_copied(&table).await?;
        }
        if !table.is_partitioned() {
            return Ok(Reply::Done);
        }
        let discovered = self.snapshot.discover_partitions(&table).await?;
        if let Some(stray) = discovered.strays.first() {
            let message = format!("{stray} is not named like a partition of {}", table.name);
            match self.settings().get("hive.msck.path.validation") {
                Some("skip" | "ignore") => self.counters.warn("msck", || message),
                _ => {
                    let advice = "SET hive.msck.path.validation=skip passes over such directories";
                    return Err(Error::semantic(format!("{message}. {advice}")));
                }
            }
        }
        let known = self.snapshot.partitions(&table).await?;
        let known_values: HashSet<_> = known.iter().map(|partition| &partition.values).collect();
        let on_disk: HashSet<_> =
            discovered.partitions.iter().map(|partition| &partition.location).collect();
        let new = discovered
            .partitions
            .iter()
            .filter(|partition| !known_values.contains(&partition.values));
        let new = self.compared(&table, new.cloned().collect(), &msck.selector).await?;
        let mut gone = Vec::new();
        for partition in known.iter().filter(|partition| !on_disk.contains(&partition.location)) {
            if self.session.catalog.stores().list(partition.directory()?).await?.is_empty() {
                gone.push(partition.clone());
            }
        }
        let gone = self.compared(&table, gone, &msck.selector).await?;

        let mut report = Vec::new();
        let mut changes = Vec::new();
        if !new.is_empty() {
            let repairs = msck.repair && msck.add;
            let title =
                if repairs { "Repair: added partitions" } else { "Partitions not in metastore" };
            report.push(listing(title, &table, &new));
            let table = Arc::clone(&table);
            changes.extend(repairs.then_some(Change::AddPartitions {
                table,
                partitions: new,
                if_not_exists: true,
            }));
        }
        if !gone.is_empty() {
            let repairs = msck.repair && msck.drop;
            let title = if repairs {
                "Repair: dropped partitions"
            } else {
                "Partitions missing from filesystem"
            };
            report.push(listing(title, &table, &gone));
            let partitions = gone.into_iter().map(|partition| partition.values).collect();
            changes.extend(repairs.then_some(Change::DropPartitions {
                table,
                partitions,
                purge: false,
            }));
        }
        if !changes.is_empty() {
            self.commit(changes).await?;
        }
        Ok(if report.is_empty() { Reply::Done } else { Reply::Notice(report.join("\n")) })
    }
}

fn listing(title: &str, table: &Table, partitions: &[Partition]) -> String {
    const SHOWN: usize = 20;
    let names =
        partitions.iter().take(SHOWN).map(|partition| table.partition_name(&partition.values));
    let more = partitions.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more", more + 1));
    format!("{title}: {}", names.chain(more).collect::<Vec<_>>().join(" "))
}
