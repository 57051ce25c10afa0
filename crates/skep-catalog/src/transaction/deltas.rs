//! Writes to transactional tables: their transactions, their conflicts and their folders.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use uuid::Uuid;

use super::Transaction;
use super::writes::check_layout;
use crate::acid::aborted;
use crate::files::{Fate, Scope};
use crate::partitions::TableManifest;
use crate::trash::TrashedPart;
use crate::{
    AcidChange, Compaction, CompactionRecord, DataFile, DeltaFile, DeltaFolder, DeltaKind,
    DeltaWrite, Deltas, DirectoryWrite, Error, Failures, History, Location, OpenTransaction,
    Operation, Partition, Purpose, Result, Statistics, Table, TrashKind, WriteMode, WriteRecord,
};

pub(super) fn history(manifest: &mut TableManifest) -> &mut History {
    Arc::make_mut(Arc::make_mut(&mut manifest.table).history.get_or_insert_default())
}

fn record(target: &mut Partition) -> &mut Deltas {
    Arc::make_mut(target.deltas.get_or_insert_default())
}

impl Transaction<'_> {
    pub(super) async fn apply_acid(&mut self, seen: &Table, change: &AcidChange) -> Result<()> {
        match change {
            AcidChange::Begin { token, purpose } => self.begin(seen, *token, purpose).await,
            AcidChange::Renew { token } => {
                let open = self.take_open(seen, *token).ok_or_else(|| aborted(&seen.name))?;
                self.state.transactions.push(OpenTransaction { heartbeat: self.now, ..open });
                self.state.transactions.sort_by_key(|open| open.id);
                Ok(())
            }
            AcidChange::End { token, failure } => match (self.take_open(seen, *token), failure) {
                (Some(open), Some(failure)) => self.record_failure(seen, open, failure).await,
                _ => Ok(()),
            },
            AcidChange::Write { token, operation, directories } => {
                let take = |token| self.take_open(seen, token).ok_or_else(|| aborted(&seen.name));
                let open = token.map(take).transpose()?;
                self.write_deltas(seen, open, *operation, directories).await
            }
            AcidChange::Adopt { partitions } => self.adopt_empty(seen, partitions).await,
        }
    }

    pub(super) fn abort_transactions(&mut self, ids: &[u64]) -> Result<()> {
        let open = &mut self.state.transactions;
        if let Some(id) = ids.iter().find(|id| open.iter().all(|it| it.id != **id)) {
            let advice = "SHOW TRANSACTIONS lists those that are";
            return Err(Error::Invalid(format!("transaction {id} is not open. {advice}")));
        }
        open.retain(|it| !ids.contains(&it.id));
        Ok(())
    }

    async fn begin(&mut self, seen: &Table, token: Uuid, purpose: &Purpose) -> Result<()> {
        let table = self.open(seen).await?.table;
        let now = self.now;
        self.state.transactions.retain(|open| !open.has_timed_out(now));
        let writes = !matches!(purpose.operation, Operation::Compact(_));
        let open = OpenTransaction {
            id: self.removal.version,
            token,
            table: table.name.clone(),
            table_id: table.id,
            write: writes.then(|| self.next_write(&table)),
            purpose: purpose.clone(),
            author: self.request.author.clone(),
            started: now,
            heartbeat: now,
        };
        self.state.transactions.push(open);
        Ok(())
    }

    /// The id of a write that was given up may be used again: none of its files reached the table.
    fn next_write(&self, table: &Table) -> u64 {
        let open = self.state.transactions.iter().filter(|open| open.table_id == table.id);
        let committed = table.history.as_ref().map_or(0, |history| history.last_write);
        open.filter_map(|open| open.write).fold(committed, u64::max) + 1
    }

    fn take_open(&mut self, table: &Table, token: Uuid) -> Option<OpenTransaction> {
        let open = &mut self.state.transactions;
        let index = open.iter().position(|it| it.token == token && it.table_id == table.id)?;
        Some(open.remove(index))
    }

    /// LOAD DATA and TRUNCATE, whose files hold no write id.
    pub(super) async fn write_whole_files(
        &mut self,
        seen: &Table,
        writes: &[DirectoryWrite],
    ) -> Result<()> {
        let delta = |write: &DirectoryWrite| {
            let files = write.files.iter().cloned();
            let files = files.map(|file| DeltaFile { file, deletes: false, statement: 0 });
            let (partition, mode) = (write.partition.clone(), write.mode.clone());
            DeltaWrite { partition, mode, seen: None, files: files.collect() }
        };
        let loads = writes.iter().any(|write| !write.files.is_empty());
        let operation = if loads { Operation::Load } else { Operation::Truncate };
        let writes: Vec<_> = writes.iter().map(delta).collect();
        self.write_deltas(seen, None, operation, &writes).await
    }

    async fn write_deltas(
        &mut self,
        seen: &Table,
        open: Option<OpenTransaction>,
        operation: Operation,
        writes: &[DeltaWrite],
    ) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let mut manifest = self.open(seen).await?;
        let table = manifest.table.clone();
        check_layout(seen, &table)?;
        let values = writes.iter().map(|write| write.partition.clone()).collect();
        let mut targets = self.targets(&manifest, values).await?;
        let id = open.as_ref().and_then(|it| it.write).unwrap_or_else(|| self.next_write(&table));
        let mut parts = Vec::new();
        for write in writes {
            let Some(target) = targets.get_mut(&write.partition) else { continue };
            match (&write.mode, operation, &open) {
                (WriteMode::Replace(files), Operation::Compact(kind), Some(open)) => {
                    let last = self.compact(target, files, &write.files, kind, open.id).await?;
                    history(&mut manifest).compacted(self.ended(open.clone(), kind, Ok(last)));
                }
                (WriteMode::Replace(_), ..) => {
                    let name = &table.name;
                    return Err(Error::Invalid(format!("only COMPACT can merge files of {name}")));
                }
                _ => parts.extend(self.add_write(&table, target, write, id).await?),
            }
        }
        if !matches!(operation, Operation::Compact(_)) {
            history(&mut manifest).wrote(WriteRecord {
                write: id,
                time: self.now,
                operation,
                author: self.request.author.clone(),
                partitions: writes.iter().filter(|write| !write.partition.is_empty()).count(),
                inserted: writes.iter().map(|write| rows(&write.files, false)).sum(),
                deleted: writes.iter().map(|write| rows(&write.files, true)).sum(),
            });
        }
        self.save_targets(&mut manifest, targets.into_values().collect()).await?;
        self.save(manifest).await?;
        let fate = self.superseded();
        self.record_in_trash(TrashKind::Data, TableManifest::new(table), parts, &fate).await
    }

    /// Never purged where another process may be reading.
    fn superseded(&self) -> Fate {
        if self.ledger.temporary.is_some() { Fate::Purged } else { Fate::Trashed }
    }

    /// Gives what an overwrite removed.
    async fn add_write(
        &mut self,
        table: &Table,
        target: &mut Partition,
        write: &DeltaWrite,
        id: u64,
    ) -> Result<Option<TrashedPart>> {
        let directory = target.directory()?.clone();
        let before = target.deltas.clone().unwrap_or_default();
        check_conflicts(&directory, &before, write, id)?;
        let appends = write.mode == WriteMode::Append;
        let mut removed = None;
        if !appends {
            let files = self.clear_for(table, &directory, &write.mode).await?;
            let partition = table.is_partitioned().then(|| target.clone());
            let directory = Some(directory.clone());
            removed = (!files.is_empty()).then_some(TrashedPart { partition, directory, files });
            record(target).reset(&BTreeMap::new());
            (record(target).floor, record(target).failures) = (id, None);
        }
        // A partition that is new must not be mistaken for one of its name that was dropped.
        if !appends || write.seen.is_some() || before.revision == 0 {
            record(target).revision = self.removal.version;
        }
        let kept = appends && !before.is_empty();
        if !write.files.is_empty() {
            super::writes::adopt_format(table, target, kept)?;
        }
        let base = DeltaFolder { last: id, kind: DeltaKind::Base, ..DeltaFolder::default() };
        let folder = |file: &DeltaFile| match appends {
            true => DeltaFolder { statement: Some(file.statement), ..delta(file, id, id) },
            false => base,
        };
        self.place(target, &write.files, folder).await?;
        let old = if kept { target.statistics.as_ref().and_then(|it| it.rows) } else { Some(0) };
        let changed = rows(&write.files, false).zip(rows(&write.files, true));
        let count = old.zip(changed).map(|(old, (new, gone))| (old + new).saturating_sub(gone));
        let (files, bytes) = record(target).size();
        target.statistics = Some(Statistics { files, bytes, rows: count, ..Default::default() });
        Ok(removed)
    }

    async fn clear_for(
        &mut self,
        table: &Table,
        directory: &Location,
        mode: &WriteMode,
    ) -> Result<Vec<DataFile>> {
        let present = self.plan.files(directory, Scope::Data).await?;
        if *mode == WriteMode::Create && !present.is_empty() {
            let name = &table.name;
            return Err(Error::Invalid(format!(
                "cannot create {name} from a query in {directory}, which holds data"
            )));
        }
        self.check_read(directory, &present)?;
        self.check_removable(directory)?;
        self.supersede(directory, &present).await?;
        Ok(present)
    }

    /// Removes files, and the folders that they are in with the hidden files that Hive puts there.
    async fn supersede(&mut self, directory: &Location, files: &[DataFile]) -> Result<()> {
        let mut folders: HashSet<_> = files.iter().filter_map(|it| it.location.parent()).collect();
        folders.remove(directory);
        let mut hidden = self.plan.files(directory, Scope::Everything).await?;
        hidden.retain(|file| {
            file.is_hidden_in(directory)
                && file.location.parent().is_some_and(|folder| folders.contains(&folder))
        });
        let fate = self.superseded();
        self.plan.remove(files, &fate);
        self.plan.remove(&hidden, &fate);
        self.emptied.extend(folders.into_iter().map(|folder| (folder.clone(), folder)));
        Ok(())
    }

    /// Adds files to their folders, and the folders to the record.
    async fn place(
        &mut self,
        target: &mut Partition,
        files: &[DeltaFile],
        folder: impl Fn(&DeltaFile) -> DeltaFolder,
    ) -> Result<()> {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            folders.entry(folder(file)).or_default().push(file.file.clone());
        }
        for (folder, files) in folders {
            self.add_files(&folder.location(target.directory()?), &files).await?;
            record(target).add(folder, &files.iter().map(|file| file.size).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// Rows keep their ids, so later and concurrent deletes still find them. Gives the highest
    /// write id that was compacted.
    async fn compact(
        &mut self,
        target: &mut Partition,
        replaced: &[DataFile],
        files: &[DeltaFile],
        kind: Compaction,
        transaction: u64,
    ) -> Result<u64> {
        let directory = target.directory()?.clone();
        let changed = || Error::Conflict(format!("{directory} changed while it was compacted"));
        let present = self.plan.files(&directory, Scope::Data).await?;
        let mut kept = record(target).select(&directory, present.clone()).map_err(|_| changed())?;
        let inputs = Deltas::by_folder(&directory, replaced.to_vec());
        let first = inputs.keys().map(|folder| folder.first).min().unwrap_or_default();
        let last = inputs.keys().map(|folder| folder.last).max().unwrap_or_default();
        let covers = |folder: &DeltaFolder| match kind {
            Compaction::Major => folder.last <= last,
            Compaction::Minor => folder.is_delta() && (first..=last).contains(&folder.last),
        };
        // A write that had timed out may have committed within the range.
        let covered: BTreeMap<_, _> = kept.extract_if(.., |folder, _| covers(folder)).collect();
        let places = |files: &[DataFile]| -> Vec<_> {
            files.iter().map(|file| (file.location.clone(), file.size)).collect()
        };
        if !covered.values().map(|it| places(it)).eq(inputs.values().map(|it| places(it))) {
            return Err(changed());
        }
        // With them go the folders that Hive had superseded, but not cleaned, when it was adopted.
        let mut old = present;
        old.retain(|file| {
            let folder = DeltaFolder::of(&directory, file);
            inputs.contains_key(&folder) || (folder.kind != DeltaKind::Original && covers(&folder))
        });
        self.supersede(&directory, &old).await?;

        let deltas = record(target);
        deltas.reset(&kept);
        (deltas.floor, deltas.failures) = (deltas.floor.max(last), None);
        let compaction = Some(transaction);
        let base = DeltaFolder { last, kind: DeltaKind::Base, compaction, ..Default::default() };
        let folder = |file: &DeltaFile| match kind {
            Compaction::Major => base,
            Compaction::Minor => DeltaFolder { compaction, ..delta(file, first, last) },
        };
        self.place(target, files, folder).await?;
        let size = record(target).size();
        let statistics = target.statistics.get_or_insert_default();
        (statistics.files, statistics.bytes) = size;
        Ok(last)
    }

    fn ended(
        &self,
        open: OpenTransaction,
        kind: Compaction,
        outcome: Result<u64, String>,
    ) -> CompactionRecord {
        let OpenTransaction { id, purpose: Purpose { partition, .. }, author, started, .. } = open;
        let ended = self.now;
        CompactionRecord { transaction: id, partition, kind, author, started, ended, outcome }
    }

    async fn record_failure(
        &mut self,
        seen: &Table,
        open: OpenTransaction,
        failure: &str,
    ) -> Result<()> {
        let Operation::Compact(kind) = open.purpose.operation else { return Ok(()) };
        let mut manifest = match self.open(seen).await {
            Err(Error::Conflict(_)) => return Ok(()),
            manifest => manifest?,
        };
        let values = std::slice::from_ref(&open.purpose.partition);
        let mut targets = self.existing_targets(&manifest, values).await?;
        for target in &mut targets {
            let count = record(target).failures.map_or(0, |failures| failures.count) + 1;
            record(target).failures = Some(Failures { count, last: self.now });
        }
        history(&mut manifest).compacted(self.ended(open, kind, Err(failure.into())));
        self.save_targets(&mut manifest, targets).await?;
        self.save(manifest).await
    }

    /// Those of these partitions that exist, or an unpartitioned table as its only one.
    pub(super) async fn existing_targets(
        &self,
        manifest: &TableManifest,
        values: &[Vec<String>],
    ) -> Result<Vec<Partition>> {
        match manifest.table.is_partitioned() {
            true => Ok(manifest.find(&self.manifests, values).await?.into_values().collect()),
            false => Ok(vec![manifest.table.as_partition()?]),
        }
    }
}

fn check_conflicts(directory: &Location, now: &Deltas, write: &DeltaWrite, id: u64) -> Result<()> {
    let reason = if write.seen.is_some_and(|seen| seen != now.revision) {
        "another statement changed rows of"
    } else if id <= now.floor {
        "a later transaction overwrote or compacted"
    } else {
        return Ok(());
    };
    Err(Error::Conflict(format!("{reason} {directory} meanwhile")))
}

fn delta(file: &DeltaFile, first: u64, last: u64) -> DeltaFolder {
    let kind = if file.deletes { DeltaKind::Deletes } else { DeltaKind::Inserts };
    DeltaFolder { first, last, kind, ..DeltaFolder::default() }
}

fn rows(files: &[DeltaFile], deletes: bool) -> Option<u64> {
    files.iter().filter(|file| file.deletes == deletes).map(|file| file.file.rows).sum()
}
