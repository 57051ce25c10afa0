//! The partitions that come and go by themselves, and what a table holds.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use skep_api::Reason;
use skep_catalog::{Catalog, Change, DataFile, Partition, Snapshot, Table};

use super::Pass;
use super::retention::Expiry;
use crate::Result;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub partitions: u64,
    pub files: u64,
    pub bytes: u64,
}

/// Adds the partitions that have appeared and drops those that are too old, in one commit.
pub async fn partitions(
    catalog: &Catalog,
    table: &Arc<Table>,
    discover: bool,
    expiry: Option<&Expiry>,
    pass: &mut Pass,
) -> Result<()> {
    if !discover && expiry.is_none() {
        return Ok(());
    }
    let snapshot = catalog.snapshot();
    let known = snapshot.partitions(table).await?;
    let expired = |it: &Partition| expiry.and_then(|expiry| expiry.has_passed(&it.values));
    let named = |partitions: &[&Partition]| match partitions {
        [] => None,
        [only] => Some(table.partition_name(&only.values)),
        [first, rest @ ..] => {
            Some(format!("{} and {} more", table.partition_name(&first.values), rest.len()))
        }
    };
    let (mut changes, mut done) = (Vec::new(), Vec::new());

    if discover {
        let found = snapshot.discover_partitions(table).await?;
        let strays = found.strays.first();
        pass.warnings.extend(strays.map(|stray| format!("{stray} is not named like a partition")));
        let values: HashSet<_> = known.iter().map(|partition| &partition.values).collect();
        let places: HashSet<_> = known.iter().map(|partition| &partition.location).collect();
        // The files of an external table's expired partition are still there.
        let is_new = |it: &&Partition| {
            !values.contains(&it.values)
                && !places.contains(&it.location)
                && expired(it) != Some(true)
        };
        let new: Vec<_> = found.partitions.iter().filter(is_new).collect();
        if let Some(names) = named(&new) {
            done.push((Reason::PartitionsAdded, format!("added {names}")));
            let (table, partitions) = (table.clone(), new.into_iter().cloned().collect());
            changes.push(Change::AddPartitions { table, partitions, if_not_exists: true });
        }
    }
    if let Some(expiry) = expiry {
        let undated: Vec<_> = known.iter().filter(|it| expired(it).is_none()).collect();
        pass.warnings.extend(named(&undated).map(|names| {
            format!("retention keeps what does not read as {}: {names}", expiry.format)
        }));
        let old: Vec<_> = known.iter().filter(|it| expired(it) == Some(true)).collect();
        if let Some(names) = named(&old) {
            done.push((Reason::PartitionsExpired, format!("dropped {names}")));
            let partitions = old.into_iter().map(|partition| partition.values.clone()).collect();
            changes.push(Change::DropPartitions { table: table.clone(), partitions, purge: false });
        }
    }
    if !changes.is_empty() {
        pass.warnings.extend(snapshot.commit(changes).await?.warning);
        pass.done.extend(done);
    }
    Ok(())
}

/// Lists a range of partitions at a time, so that a large table takes little memory.
pub async fn measure(snapshot: &Snapshot, table: &Table) -> Result<Size> {
    let mut size = Size::default();
    if !table.is_partitioned() {
        size.add(&snapshot.table_files(table).await?);
        return Ok(size);
    }
    for range in snapshot.partition_ranges(table).await? {
        let partitions = snapshot.partitions_in(table, &[range]).await?;
        size.partitions += partitions.len() as u64;
        snapshot
            .partition_files(table, &partitions)
            .await?
            .iter()
            .for_each(|files| size.add(files));
    }
    Ok(size)
}

impl Size {
    fn add(&mut self, files: &[DataFile]) {
        self.files += files.len() as u64;
        self.bytes += files.iter().map(|file| file.size).sum::<u64>();
    }
}

/// The bytes, rounded.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
        match units.into_iter().find(|(_, shift)| self.bytes >> shift > 0) {
            Some((unit, shift)) => {
                write!(f, "{:.1}{unit}", self.bytes as f64 / (1_u64 << shift) as f64)
            }
            None => write!(f, "{}B", self.bytes),
        }
    }
}
