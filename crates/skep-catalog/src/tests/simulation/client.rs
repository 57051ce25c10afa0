//! A process of the simulation. It uses the catalog as a session does, with lines of text as events.

use std::sync::Arc;

use itertools::Itertools;
use object_store::ObjectStoreExt;
use rand::Rng;
use rand::rngs::StdRng;

use super::{Effect, Flaw, Reply, Statement, TABLES, World};
use crate::tests::table;
use crate::*;

/// A row's id is its write id and its number.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    id: (u64, u64),
    pub key: u64,
    pub count: u64,
}

/// Those that insert, and those that delete.
type Events = [Vec<Row>; 2];

async fn events(
    snapshot: &Snapshot,
    table: &Table,
    partition: &Partition,
    files: &[DataFile],
) -> Result<Events> {
    let source = snapshot.file_source(table).await?;
    let mut events = Events::default();
    for file in files {
        let (store, path) = source.open(snapshot.catalog().stores(), file)?;
        let bytes = async { store.get(&path).await?.bytes().await }.await;
        let bytes = bytes.map_err(|error| Error::store(&file.location, error))?;
        let numbers =
            str::from_utf8(&bytes).unwrap().split_whitespace().map(|it| it.parse::<u64>().unwrap());
        let rows =
            numbers.tuples().map(|(write, row, key, count)| Row { id: (write, row), key, count });
        let deletes = DeltaFolder::of(partition.directory()?, file).kind == DeltaKind::Deletes;
        events[usize::from(deletes)].extend(rows);
    }
    Ok(events)
}

fn merged([mut rows, deleted]: Events) -> Vec<Row> {
    rows.retain(|row| deleted.iter().all(|other| other.id != row.id));
    rows
}

pub async fn rows(snapshot: &Snapshot, table: &Table, partition: &Partition) -> Result<Vec<Row>> {
    let files = snapshot.partition_files(table, std::slice::from_ref(partition)).await?.concat();
    events(snapshot, table, partition, &files).await.map(merged)
}

pub struct Client<'a> {
    world: &'a World,
    snapshot: Snapshot,
    /// Names the statement, and is the key that it inserts.
    name: u64,
    partition: String,
    dice: u32,
}

impl<'a> Client<'a> {
    pub fn new(world: &'a World, catalog: Catalog, random: &mut StdRng) -> Self {
        let name = random.random::<u64>();
        let snapshot =
            catalog.with_author(Author { run: name.to_string(), ..Author::default() }).snapshot();
        let partition = u8::from(random.random_ratio(1, 5)).to_string();
        Self { world, snapshot, name, partition, dice: random.random_range(0..20) }
    }

    pub async fn act(&self) -> Result<()> {
        let catalog = self.snapshot.catalog();
        match self.dice {
            0..=3 => self.write(&TABLES[..1], Effect::Insert(self.name), None).await,
            4 => self.write(&TABLES, Effect::Insert(self.name), None).await,
            5 => self.write(&TABLES[..1], Effect::Overwrite(self.name), None).await,
            6..=10 => self.change(Effect::Increment).await,
            11 => self.change(Effect::Delete).await,
            12 | 13 => self.compact(Compaction::Major).await,
            14 => self.compact(Compaction::Minor).await,
            15 => {
                let open = self.snapshot.transactions().await?;
                let ids = open.iter().take(1).map(|open| open.id).collect();
                self.snapshot.commit(vec![Change::AbortTransactions(ids)]).await.ok();
                catalog.maintain().await
            }
            _ => self.world.read(catalog).await,
        }
    }

    async fn first_table(&self) -> Result<Option<(Arc<Table>, Partition)>> {
        let table = table(&self.snapshot, TABLES[0]).await?;
        let partition =
            self.snapshot.partition(&table, std::slice::from_ref(&self.partition)).await?;
        Ok(partition.map(|partition| (table, partition)))
    }

    /// Everybody picks the same row, so that there are conflicts.
    async fn change(&self, effect: fn(u64) -> Effect) -> Result<()> {
        let Some((table, partition)) = self.first_table().await? else {
            return self.write(&TABLES[..1], Effect::Insert(self.name), None).await;
        };
        let rows = rows(&self.snapshot, &table, &partition).await?;
        let Some(row) = rows.into_iter().min_by_key(|row| row.key) else { return Ok(()) };
        let revision = partition.deltas.map_or(0, |deltas| deltas.revision);
        self.write(&TABLES[..1], effect(row.key), Some((row, revision))).await
    }

    async fn stage(
        &self,
        staging: &Staging,
        table: &Table,
        events: Events,
    ) -> Result<Vec<DeltaFile>> {
        let mut files = Vec::new();
        for (rows, deletes) in events.iter().zip([false, true]).filter(|(rows, _)| !rows.is_empty())
        {
            let line =
                |Row { id: (write, row), key, count }: &Row| format!("{write} {row} {key} {count}");
            let text = rows.iter().map(line).join("\n");
            let (source, size) =
                (staging.folder().child(&format!("{}-{deletes}", table.name)), text.len() as u64);
            self.snapshot.catalog().stores().put(&source, text.into()).await?;
            let file = NewFile { source, name: "bucket_00000".into(), size, rows: None };
            files.push(DeltaFile { file, deletes, statement: 0 });
        }
        Ok(files)
    }

    async fn write(
        &self,
        names: &'static [&'static str],
        effect: Effect,
        read: Option<(Row, u64)>,
    ) -> Result<()> {
        let (run, partition) = (self.name.to_string(), self.partition.clone());
        let statement = Statement { tables: names, partition, effect, reply: Reply::Unknown };
        self.world.statements.lock().insert(run.clone(), statement);
        let (operation, mode, new) = match (effect, read) {
            (Effect::Insert(key), _) => (Operation::Insert, WriteMode::Append, Some((key, 0))),
            (Effect::Overwrite(key), _) => {
                (Operation::Overwrite, WriteMode::Overwrite, Some((key, 0)))
            }
            (Effect::Increment(key), Some((old, _))) => {
                (Operation::Update, WriteMode::Append, Some((key, old.count + 1)))
            }
            _ => (Operation::Delete, WriteMode::Append, None),
        };
        let mut tables = Vec::new();
        for name in names {
            tables.push(table(&self.snapshot, name).await?);
        }
        let checks = self.world.flaw != Some(Flaw::UpdatesIgnoreConflicts);
        let seen = read.map(|(_, revision)| revision).filter(|_| checks);
        let events = |write| {
            let new = new.map(|(key, count)| Row { id: (write, 0), key, count });
            [new.into_iter().collect(), read.iter().map(|(old, _)| *old).collect()]
        };
        let outcome = self.transact(tables, operation, (mode, seen), events).await;
        self.world.statements.lock().get_mut(&run).unwrap().reply = match outcome {
            Ok(()) => Reply::Committed,
            Err(Error::Unsettled(_)) => Reply::Unknown,
            Err(_) => Reply::Refused,
        };
        outcome
    }

    async fn compact(&self, kind: Compaction) -> Result<()> {
        let Some((table, partition)) = self.first_table().await? else { return Ok(()) };
        let files = self.snapshot.compactable(&table, &partition, kind).await?;
        if files.is_empty() {
            return Ok(());
        }
        let mut events = events(&self.snapshot, &table, &partition, &files).await?;
        if kind == Compaction::Major {
            events = [merged(events), Vec::new()];
            if self.world.flaw == Some(Flaw::CompactionsRenumberRows) {
                events[0].iter_mut().for_each(|row| row.id.1 += 1);
            }
        }
        let mode = (WriteMode::Replace(files), None);
        self.transact(vec![table], Operation::Compact(kind), mode, |_| events.clone()).await?;
        if self.world.flaw == Some(Flaw::CleanerIgnoresReaders) {
            let catalog = self.world.bucket.catalog();
            catalog.stores().delete_tree(&catalog.system_folder("trash")).await?;
        }
        Ok(())
    }

    async fn transact(
        &self,
        tables: Vec<Arc<Table>>,
        operation: Operation,
        (mode, seen): (WriteMode, Option<u64>),
        events: impl Fn(u64) -> Events,
    ) -> Result<()> {
        let (staging, partition) = (Staging::new(&self.snapshot), vec![self.partition.clone()]);
        let purpose = Purpose { operation, partition: partition.clone() };
        let purposes = tables.iter().map(|table| (table.clone(), purpose.clone())).collect();
        let ticket = Ticket::open(self.snapshot.catalog(), purposes).await?;
        let mut changes = Vec::new();
        for table in tables {
            let files =
                self.stage(&staging, &table, events(ticket.write_id(&table).unwrap())).await?;
            let write =
                DeltaWrite { partition: partition.clone(), mode: mode.clone(), seen, files };
            let change = AcidChange::Write {
                token: ticket.token(&table),
                operation,
                directories: vec![write],
            };
            changes.push(Change::Acid { table, change });
        }
        let outcome = staging.commit(changes).await;
        match &outcome {
            Ok(_) => ticket.committed(),
            Err(error) => ticket.end(Some(error.to_string())).await,
        }
        outcome.map(drop)
    }
}
