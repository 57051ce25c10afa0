//! Adding and removing a table's files: INSERT, LOAD DATA, TRUNCATE and CONCATENATE.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Transaction;
use crate::files::{Fate, Scope, listing_digest};
use crate::partitions::TableManifest;
use crate::trash::TrashedPart;
use crate::{
    Bucketed, DataFile, DirectoryWrite, Error, Location, NewFile, Partition, Result, Statistics,
    Storage, Table, TrashKind, WriteMode,
};

impl Transaction<'_> {
    pub(super) async fn write(&mut self, seen: &Table, writes: &[DirectoryWrite]) -> Result<()> {
        let mut manifest = self.open(seen).await?;
        let table = manifest.table.clone();
        check_layout(seen, &table)?;
        let values = writes.iter().map(|write| write.partition.clone()).collect();
        let mut targets = self.targets(&manifest, values).await?;
        let directories: Vec<_> = targets.values().filter_map(|it| it.location.clone()).collect();
        self.plan.prepare(&directories).await?;

        let fate = self.fate(&table, false);
        let mut parts = Vec::new();
        for write in writes {
            let Some(target) = targets.get_mut(&write.partition) else { continue };
            let partition = table.is_partitioned().then(|| target.clone());
            let files = self.write_directory(&table, target, write, &fate).await?;
            if write.mode == WriteMode::Overwrite && !files.is_empty() {
                parts.push(TrashedPart { partition, directory: target.location.clone(), files });
            }
        }
        self.save_targets(&mut manifest, targets.into_values().collect()).await?;
        self.save(manifest).await?;
        self.record_in_trash(TrashKind::Data, TableManifest::new(table), parts, &fate).await
    }

    /// The partitions written, old or new. An unpartitioned table acts as one with no values.
    pub(super) async fn targets(
        &mut self,
        manifest: &TableManifest,
        values: Vec<Vec<String>>,
    ) -> Result<HashMap<Vec<String>, Partition>> {
        let table = &manifest.table;

        if !table.is_partitioned() && values.iter().all(Vec::is_empty) {
            return Ok(HashMap::from([(Vec::new(), table.as_partition()?)]));
        }
        let mut targets = manifest.find(&self.manifests, &values).await?;
        for values in values {
            if let std::collections::hash_map::Entry::Vacant(slot) = targets.entry(values) {
                let partition = table.new_partition(slot.key().clone())?;
                self.created.push(slot.insert(partition).directory()?.clone());
            }
        }
        Ok(targets)
    }

    pub(super) async fn save_targets(
        &self,
        manifest: &mut TableManifest,
        mut targets: Vec<Partition>,
    ) -> Result<()> {
        if let Some(whole) = targets.pop_if(|target| target.values.is_empty()) {
            let table = Arc::make_mut(&mut manifest.table);
            (table.statistics, table.bucketed) = (whole.statistics, whole.bucketed);
            table.deltas = whole.deltas;
        }
        manifest.edit(&self.manifests, &[], targets).await
    }

    /// Gives the files that were removed.
    async fn write_directory(
        &mut self,
        table: &Table,
        target: &mut Partition,
        write: &DirectoryWrite,
        fate: &Fate,
    ) -> Result<Vec<DataFile>> {
        let directory = target.directory()?.clone();
        let present = self.plan.files(&directory, Scope::Data).await?;
        let removed = match &write.mode {
            WriteMode::Create if !present.is_empty() => {
                let name = &table.name;
                return Err(Error::Invalid(format!(
                    "cannot create {name} from a query in {directory}, which holds data"
                )));
            }
            WriteMode::Append | WriteMode::Create => Vec::new(),
            WriteMode::Overwrite => {
                self.check_read(&directory, &present)?;
                self.clear(&directory, Scope::Data, fate).await?
            }
            WriteMode::Replace(files) => {
                let files = still_present(files, &present)?;
                self.plan.remove(&files, &Fate::Trashed);
                files
            }
        };
        let gone: HashSet<_> = removed.iter().map(|file| &file.location).collect();
        let kept: Vec<_> =
            present.iter().filter(|it| !gone.contains(&it.location)).cloned().collect();
        if !write.files.is_empty() && !matches!(write.mode, WriteMode::Replace(_)) {
            adopt_format(table, target, kept.iter().any(|file| file.size > 0))?;
        }
        target.bucketed = bucketed(target, &kept, write);
        target.statistics = Some(statistics(target, &present, &kept, write));
        self.add_files(&directory, &write.files).await?;
        Ok(removed)
    }

    /// Overwriting a directory with rows made from it would lose what was written in between.
    pub(super) fn check_read(&self, directory: &Location, present: &[DataFile]) -> Result<()> {
        match self.request.reads.get(directory) {
            Some(read) if *read != listing_digest(present) => Err(Error::Conflict(format!(
                "the files in {directory} changed after the statement read them"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) async fn add_files(
        &mut self,
        directory: &Location,
        files: &[NewFile],
    ) -> Result<()> {
        let (staged, loaded): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| self.ledger.staging.contains(&file.source));
        for file in staged {
            self.plan.add(file.source.clone(), file.size, directory.child(&file.name));
        }
        let sources: Vec<_> = loaded.iter().map(|file| file.source.clone()).collect();
        sources.iter().try_for_each(|source| self.check_location(source))?;
        for (file, source) in loaded.into_iter().zip(self.plan.existing(&sources).await?) {
            self.plan.take(source, directory.child(&file.name));
        }
        Ok(())
    }
}

/// Files written for the table as it was `seen` must still be right for it.
pub(super) fn check_layout(seen: &Table, table: &Table) -> Result<()> {
    let hash = |table: &Table| {
        table.storage.buckets.clone().map(|it| (it.columns, it.count, it.sorted_by))
    };
    let unchanged = table.storage.same_format(&seen.storage)
        && table.storage.data_columns().starts_with(&seen.storage.data_columns())
        && table.transactional() == seen.transactional()
        && table.partition_columns.len() == seen.partition_columns.len()
        && (hash(table), table.bucketing_version()) == (hash(seen), seen.bucketing_version());
    if unchanged {
        Ok(())
    } else {
        Err(Error::Conflict(format!("{} was altered meanwhile", seen.name)))
    }
}

fn still_present(files: &[DataFile], present: &[DataFile]) -> Result<Vec<DataFile>> {
    let present: HashMap<_, _> = present.iter().map(|file| (&file.location, file)).collect();
    let find = |file: &DataFile| match present.get(&file.location) {
        Some(found) if file.size == found.size && (file.tag.is_none() || file.tag == found.tag) => {
            Ok((*found).clone())
        }
        _ => Err(Error::Conflict(format!("{} was removed meanwhile", file.location))),
    };
    files.iter().map(find).collect()
}

/// New files are in the table's format. As in Hive the partition takes that format, but keeps its
/// columns; unlike Hive, not if that would make its other files unreadable.
pub(super) fn adopt_format(
    table: &Table,
    partition: &mut Partition,
    keeps_rows: bool,
) -> Result<()> {
    if !partition.storage.same_format(&table.storage) && keeps_rows {
        return Err(Error::Invalid(format!(
            "cannot add to partition {} of {}: its files are not in the table's present format. \
             Overwrite the partition instead",
            table.partition_name(&partition.values),
            table.name
        )));
    }
    let storage = Storage { columns: partition.storage.columns.clone(), ..table.storage.clone() };
    if *partition.storage != storage {
        partition.storage = Arc::new(storage);
    }
    Ok(())
}

fn bucketed(target: &Partition, kept: &[DataFile], write: &DirectoryWrite) -> Option<Bucketed> {
    let buckets =
        target.storage.buckets.clone().filter(|_| write.bucketed || write.files.is_empty())?;
    let kept_are =
        kept.is_empty() || target.bucketed.as_ref().is_some_and(|it| it.covers(&buckets, kept));
    let kept = kept.iter().map(|file| (file.location.name(), file.size));
    let added = write.files.iter().map(|file| (file.name.as_str(), file.size));
    kept_are.then(|| Bucketed { buckets, digest: Bucketed::digest(kept.chain(added)) })
}

fn statistics(
    target: &Partition,
    present: &[DataFile],
    kept: &[DataFile],
    write: &DirectoryWrite,
) -> Statistics {
    let bytes = |files: &[DataFile]| files.iter().map(|file| file.size).sum::<u64>();
    let current =
        |old: &&Statistics| (old.files, old.bytes) == (present.len() as u64, bytes(present));
    let old_rows = target.statistics.as_ref().filter(current).and_then(|old| old.rows);
    let new_rows = write.files.iter().map(|file| file.rows).sum::<Option<u64>>();
    Statistics {
        files: (kept.len() + write.files.len()) as u64,
        bytes: bytes(kept) + write.files.iter().map(|file| file.size).sum::<u64>(),
        rows: match write.mode {
            _ if kept.is_empty() => new_rows,
            WriteMode::Replace(_) => old_rows,
            _ => old_rows.zip(new_rows).map(|(old, new)| old + new),
        },
        columns: Default::default(),
    }
}
