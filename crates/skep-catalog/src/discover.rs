//! From directories to the catalog: partitions that other tools made, and folders that are empty.

use crate::model::parse_partition_directory;
use crate::stores::concurrently;
use crate::{Error, Location, Partition, Result, Snapshot, Table};

/// What a partitioned table's directory holds.
#[derive(Clone, Debug, Default)]
pub struct Discovered {
    /// One for each directory named as a partition, whether or not the catalog has it.
    pub partitions: Vec<Partition>,
    /// Directories and files that are not hidden and belong to no partition.
    pub strays: Vec<Location>,
}

impl Snapshot {
    pub async fn discover_partitions(&self, table: &Table) -> Result<Discovered> {
        if !table.is_partitioned() {
            return Err(Error::Invalid(format!("{} is not partitioned", table.name)));
        }
        let home = table.directory()?;
        let mut found = Discovered::default();
        let (ledger, entry) = self.layer(table.temporary).await?;
        if ledger.is_rehearsal() {
            return Ok(found);
        }
        // Otherwise a partition whose drop is committed, but not carried out, would be found again.
        for write in &entry.state.unfinished {
            if write.touches(home) {
                ledger.help(write, entry).await?;
            }
        }
        let visible = |location: &Location| !location.name().starts_with(['_', '.']);
        let mut level = vec![(home.clone(), Vec::new())];
        for column in &table.partition_columns {
            let listings =
                concurrently(level.iter().map(|(folder, _)| ledger.stores.list_folder(folder)))
                    .await?;
            let mut next = Vec::new();
            for ((_, values), (folders, files)) in level.into_iter().zip(listings) {
                found.strays.extend(files.into_iter().map(|file| file.location).filter(visible));
                for folder in folders {
                    match parse_partition_directory(folder.name(), &column.name) {
                        Some(value) => next.push((folder, [values.as_slice(), &[value]].concat())),
                        None => found.strays.extend(Some(folder).filter(visible)),
                    }
                }
            }
            level = next;
        }
        let template = table.new_partition(Vec::new())?;
        let partition =
            |(location, values)| Partition { values, location: Some(location), ..template.clone() };
        found.partitions = level.into_iter().map(partition).collect();
        Ok(found)
    }

    /// Whether a database, table or partition has its directory here or below. Hive makes those
    /// directories, but S3 has none until a file is written.
    pub async fn implies_folder(&self, folder: &Location) -> Result<bool> {
        for database in self.databases().await? {
            if folder.contains(&database.location) {
                return Ok(true);
            }
            let summaries = self.tables(&database.name).await?;
            let tables = concurrently(summaries.iter().map(|it| self.table(&it.name))).await?;
            for table in tables.into_iter().flatten() {
                if self.holds_folder(&table, folder).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    async fn holds_folder(&self, table: &Table, folder: &Location) -> Result<bool> {
        let Some(home) = &table.location else { return Ok(false) };
        if folder.contains(home) {
            return Ok(true);
        }
        let Some(levels) = home.relative(folder) else { return Ok(false) };
        let mut columns = table.partition_columns.iter();
        let value = |level: &str| parse_partition_directory(level, &columns.next()?.name);
        let Some(values) = levels.split('/').map(value).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        Ok(!self.partitions_starting_with(table, &values).await?.is_empty())
    }
}
