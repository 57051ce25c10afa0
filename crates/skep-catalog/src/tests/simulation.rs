//! Writers, readers, compactions and the cleaner, together on a store that fails, stalls and loses
//! replies. Processes crash at any request, and now and then all of them freeze for days.
//!
//! A seed fixes the work and the faults. `SKEP_SEEDS=0..10000` chooses other seeds than the few
//! that run by default.

mod client;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::TimeDelta;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use self::client::{Client, Row};
use super::faulty::Fault;
use super::{Bucket, definition};
use crate::clock::{self, SIMULATED};
use crate::*;

const TABLES: [&str; 2] = ["a", "b"];

/// A protocol broken on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    UpdatesIgnoreConflicts,
    CompactionsRenumberRows,
    CleanerIgnoresReaders,
}

/// What a statement means for one partition of the model, which maps keys to counts.
#[derive(Clone, Copy, Debug)]
enum Effect {
    Insert(u64),
    Overwrite(u64),
    Increment(u64),
    Delete(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reply {
    Committed,
    Refused,
    Unknown,
}

#[derive(Clone, Debug)]
struct Statement {
    tables: &'static [&'static str],
    partition: String,
    effect: Effect,
    reply: Reply,
}

/// What an observer who cannot fail knows.
#[derive(Default)]
struct World {
    bucket: Bucket,
    flaw: Option<Flaw>,
    /// By the name that a table's history gives as the run.
    statements: Mutex<HashMap<String, Statement>>,
    /// Each table's history as some read saw it.
    seen: Mutex<Vec<(&'static str, Vec<String>)>>,
    faults: Mutex<Vec<String>>,
}

impl World {
    fn require(&self, holds: bool, fault: impl FnOnce() -> String) {
        self.faults.lock().extend((!holds).then(fault));
    }

    /// Reads every table, and compares it with its history's statements applied one at a time.
    async fn read(&self, catalog: &Catalog) -> Result<()> {
        let before = self.statements.lock().clone();
        let snapshot = catalog.snapshot();
        let mut appearances = HashMap::<String, usize>::new();
        for name in TABLES {
            let table = super::table(&snapshot, name).await?;
            let writes = table.history.iter().flat_map(|history| &history.writes);
            let runs: Vec<_> = writes.map(|write| write.author.run.clone()).collect();
            let mut rows = Vec::new();
            for partition in snapshot.partitions(&table).await? {
                let found = client::rows(&snapshot, &table, &partition).await?.into_iter();
                rows.extend(
                    found.map(|Row { key, count, .. }| ((partition.values.concat(), key), count)),
                );
            }
            rows.sort();
            let model = self.replay(&runs);
            self.require(rows == model, || format!("{name} has {rows:?}, not {model:?}"));
            runs.iter().for_each(|run| *appearances.entry(run.clone()).or_default() += 1);
            self.seen.lock().push((name, runs));
        }
        for (run, statement) in self.statements.lock().iter() {
            let count = appearances.get(run).copied().unwrap_or_default();
            let whole = count == statement.tables.len();
            let right = match (before.get(run).map(|it| it.reply), statement.reply) {
                (Some(Reply::Committed), _) => whole,
                (_, Reply::Refused) => count == 0,
                _ => whole || count == 0,
            };
            self.require(right, || format!("{statement:?} is in {count} histories"));
        }
        Ok(())
    }

    fn replay(&self, runs: &[String]) -> Vec<((String, u64), u64)> {
        let mut model = BTreeMap::new();
        for run in runs {
            let Statement { partition, effect, .. } = self.statements.lock()[run].clone();
            match effect {
                Effect::Insert(key) => _ = model.insert((partition, key), 0),
                Effect::Overwrite(key) => {
                    model.retain(|(other, _), _| *other != partition);
                    model.insert((partition, key), 0);
                }
                Effect::Increment(key) => {
                    _ = model.entry((partition, key)).and_modify(|it| *it += 1)
                }
                Effect::Delete(key) => _ = model.remove(&(partition, key)),
            }
        }
        model.into_iter().collect()
    }

    /// One process after another, each of which does one thing unless it crashes.
    async fn work(self: Arc<Self>, mut random: StdRng) {
        for _ in 0..5 {
            let failing = [40, 200, u32::MAX][random.random_range(0..3)];
            let (catalog, store) =
                self.bucket.process(Fault::Random { seed: random.random(), failing });
            if random.random_ratio(1, 6) {
                store.crash_at(random.random_range(0..80));
            }
            let started = SIMULATED.get();
            let client = Client::new(&self, catalog, &mut random);
            match client.act().await {
                Ok(()) | Err(Error::Conflict(_) | Error::Unsettled(_)) => {}
                Err(error) if error.is_transient() || error.to_string().contains("aborted") => {}
                // Only a process that has been frozen may find that its files are gone.
                Err(error) => self.require(SIMULATED.get() != started, || error.to_string()),
            }
        }
    }

    /// Every other process stalls in mid-step while time passes and the cleaner runs.
    async fn freeze(&self, time: TimeDelta) {
        SIMULATED.set(SIMULATED.get().map(|ahead| ahead + time));
        let catalog = self.bucket.catalog();
        tokio::task::unconstrained(catalog.shared.maintain(clock::now())).await.unwrap();
    }

    /// Once everything is quiet and cleaned, a directory holds its committed files and no others.
    async fn check_cleaned(&self) {
        let catalog = self.bucket.catalog();
        let snapshot = catalog.snapshot();
        let mut committed = HashSet::new();
        for name in TABLES {
            let table = super::table(&snapshot, name).await.unwrap();
            let files = super::list(&snapshot, &table).await.unwrap_or_default();
            committed.extend(files.into_iter().map(|file| file.location));
        }
        let files = catalog.stores().list(catalog.warehouse()).await.unwrap();
        let kept = |file: &Location| {
            committed.contains(file) || catalog.system_folder("catalog").contains(file)
        };
        let left: Vec<_> = files.iter().map(|it| &it.location).filter(|it| !kept(it)).collect();
        self.require(left.is_empty(), || format!("the cleaner left {left:?}"));
    }
}

async fn simulate(seed: u64, flaw: Option<Flaw>) -> Vec<String> {
    let mut random = StdRng::seed_from_u64(seed);
    let world = Arc::new(World { flaw, ..World::default() });
    let create = |name| {
        let properties = [("transactional".into(), "true".into())].into();
        Change::CreateTable(Table { properties, ..definition(name, true) })
    };
    world.bucket.catalog().snapshot().commit(TABLES.map(create).into()).await.unwrap();
    let workers: Vec<_> =
        (0..4).map(|_| tokio::spawn(world.clone().work(StdRng::from_rng(&mut random)))).collect();
    if let Some(&minutes) = [6, 6000].get(random.random_range(0..5)) {
        for _ in 0..random.random_range(0..2000) {
            tokio::task::yield_now().await;
        }
        world.freeze(TimeDelta::minutes(minutes)).await;
    }
    for worker in workers {
        worker.await.unwrap();
    }
    // The first finishes what crashes left, and the second finds it old enough to delete.
    world.freeze(TimeDelta::days(5)).await;
    world.freeze(TimeDelta::days(5)).await;
    let last = world.read(&world.bucket.catalog()).await;
    world.require(last.is_ok(), || format!("the last read failed: {last:?}"));
    world.check_cleaned().await;
    let seen = world.seen.lock();
    let whole: HashMap<_, _> = seen.iter().cloned().collect();
    for (table, runs) in seen.iter() {
        world.require(whole[table].starts_with(runs), || format!("{table} lost one of {runs:?}"));
    }
    world.faults.lock().clone()
}

fn faults(seed: u64, flaw: Option<Flaw>) -> Vec<String> {
    SIMULATED.set(Some(TimeDelta::zero()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(simulate(seed, flaw))
}

#[test]
fn every_read_matches_the_model() {
    let seeds = std::env::var("SKEP_SEEDS").unwrap_or("0..20".into());
    let (first, end) = seeds.split_once("..").expect("SKEP_SEEDS is a range such as 0..100");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        assert_eq!(faults(seed, None), Vec::<String>::new(), "seed {seed}");
    }
}

#[test]
fn a_broken_protocol_is_caught() {
    use Flaw::*;
    for flaw in [UpdatesIgnoreConflicts, CompactionsRenumberRows, CleanerIgnoresReaders] {
        let caught = (0..2000).find_map(|seed| Some((seed, faults(seed, Some(flaw)).pop()?)));
        let (seed, fault) = caught.unwrap_or_else(|| panic!("{flaw:?} went unnoticed"));
        println!("{flaw:?}, seed {seed}: {fault}");
    }
}
