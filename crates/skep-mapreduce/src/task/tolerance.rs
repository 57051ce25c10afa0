//! Tasks whose programs may fail: further attempts, skipped records, and giving a task up.
//!
//! The engine runs a task again when its executor or the store fails. A program's failure is dealt
//! with here, inside the task, which then holds its output back until an attempt has succeeded.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, future, stream};

use super::attempt::Task;
use super::part::StagedFile;
use super::{JOB_COUNTERS, Pieces, Report, pieces_in};
use crate::external;
use crate::job::Tolerance;
use crate::lines::{self, Lines};
use crate::program::ProgramError;
use crate::sort::{Runs, Spool, Stored};

pub(super) fn map(task: Task, input: Lines) -> Pieces {
    if task.spec.map_tolerance.is_none() {
        return task.map(input);
    }
    tolerant_map(task, input).try_flatten_stream().boxed()
}

pub(super) async fn reduce(task: Task, mut batches: SendableRecordBatchStream) -> Result<Pieces> {
    let mut runs = Runs::new(task.memory, &task.spec.keys);
    let mut bytes = 0;
    while let Some(batch) = batches.try_next().await? {
        for block in pieces_in(&batch) {
            runs.add(block)?;
            bytes += block.len();
        }
    }
    task.reservation.resize(bytes.min(task.memory));
    let (runs, limits) = (Arc::new(runs.narrowed().await?), task.spec.reduce_tolerance);
    if limits.is_none() {
        return Ok(task.reduce(runs));
    }
    match attempts(&task, limits, |task| task.reduce(Arc::clone(&runs))).await? {
        Ok(pieces) => Ok(pieces),
        Err(failure) => give_up(&task, limits, failure).await,
    }
}

async fn tolerant_map(task: Task, input: Lines) -> Result<Pieces> {
    let limits = task.spec.map_tolerance;
    let records = Arc::new(Records::keep(input, task.memory / 8).await?);
    let all = 0..records.count;
    let failure = match attempts(&task, limits, |task| task.map(records.read(all.clone()))).await? {
        Ok(pieces) => return Ok(pieces),
        Err(failure) => failure,
    };
    let limit = limits.skipped_records as usize;
    let bad = bad_records(&task, &records, limit).await?;
    if bad.is_empty() {
        return give_up(&task, limits, failure).await;
    }
    if bad.len() > limit {
        let excess = format!("more records crash the mapper than the {limit} that may be skipped");
        return give_up(&task, limits, ProgramError(format!("{excess}: {failure}"))).await;
    }
    let bad = Arc::new(bad);
    let select = |is_bad: bool| {
        let bad = Arc::clone(&bad);
        records.select(all.clone(), move |number| bad.contains(&number) == is_bad)
    };
    let pieces = match attempts(&task, limits, |task| task.map(select(false))).await? {
        Ok(pieces) => pieces,
        Err(failure) => return give_up(&task, limits, failure).await,
    };
    task.counters.add(JOB_COUNTERS, "Skipped map records", bad.len() as i64);
    task.counters.warn("skipped", || "records were skipped; see _skipped in the output".into());
    let report = save(&task, "_skipped", select(true)).await?;
    let report = task.piece(&Report { skipped: bad.len() as u64, ..report });
    Ok(pieces.chain(stream::iter([report])).boxed())
}

/// The output of the first attempt that succeeds, which alone is counted.
async fn attempts(
    task: &Task,
    limits: Tolerance,
    run: impl Fn(Task) -> Pieces,
) -> Result<Result<Pieces, ProgramError>> {
    let mut attempt = 0;
    loop {
        let mut own = task.apart();
        own.attempt = attempt;
        attempt += 1;
        let counters = Arc::clone(&own.counters);
        let failure = match hold_back(run(own), task.memory / 8).await {
            Ok(pieces) => {
                task.counters.merge(&counters.values());
                return Ok(Ok(pieces));
            }
            Err(error) => ProgramError::of(error)?,
        };
        if attempt >= limits.attempts {
            return Ok(Err(failure));
        }
        task.counters.log(&format!("attempt {attempt} failed: {failure}\n"));
    }
}

async fn hold_back(mut pieces: Pieces, memory: usize) -> Result<Pieces> {
    let (mut spool, mut held) = (Spool::new(memory), Vec::new());
    while let Some((part, piece)) = pieces.try_next().await? {
        held.push((part, spool.put(&piece)?));
    }
    Ok(stream::iter(held).map(move |(part, stored)| Ok((part, spool.get(&stored)?))).boxed())
}

/// A task that may fail gives no output but the account of its failure.
async fn give_up(task: &Task, limits: Tolerance, failure: ProgramError) -> Result<Pieces> {
    if limits.failed_percent == 0 {
        return Err(external(failure));
    }
    task.counters.add(JOB_COUNTERS, &format!("Failed {} tasks", task.stage()), 1);
    task.counters.warn("failed", || "tasks failed; see _failed in the output".into());
    let text = format!("{failure}\n");
    task.counters.log(&text);
    let report = save(task, "_failed", stream::iter([Ok(text.into())]).boxed()).await?;
    Ok(stream::iter([task.piece(&Report { failure: Some(failure.0), ..report })]).boxed())
}

async fn save(task: &Task, folder: &str, mut lines: Lines) -> Result<Report> {
    let mut file = StagedFile::new(&task.spec.staging, &task.stores, None)?;
    while let Some(chunk) = lines.try_next().await? {
        file.write(chunk).await?;
    }
    let name = format!("{folder}/{}-{:05}", task.stage(), task.number);
    Ok(Report { staged: file.finish().await?, name, ..Report::default() })
}

/// Finds, by halving, the records that each crash the mapper alone. It stops at one over `limit`.
async fn bad_records(task: &Task, records: &Arc<Records>, limit: usize) -> Result<BTreeSet<usize>> {
    let mut bad = BTreeSet::new();
    // A mapper that fails with no input at all has no record to blame.
    if limit == 0 || crashes(task, records.read(0..0)).await? {
        return Ok(bad);
    }
    let mut suspects = Vec::from_iter(Some(0..records.count));
    while let Some(range) = suspects.pop().filter(|_| bad.len() <= limit) {
        if range.is_empty() || !crashes(task, records.read(range.clone())).await? {
            continue;
        }
        match range.start + range.len() / 2 {
            only if only == range.start => drop(bad.insert(only)),
            middle => suspects.extend([middle..range.end, range.start..middle]),
        }
    }
    Ok(bad)
}

async fn crashes(task: &Task, input: Lines) -> Result<bool> {
    let output = task.spec.mapper.run(&task.apart().caller(), input);
    match output.try_for_each(|_| future::ready(Ok(()))).await {
        Ok(()) => Ok(false),
        Err(error) => ProgramError::of(error).map(|_| true),
    }
}

/// A task's input, kept so that any range of its records can be read again.
struct Records {
    spool: Spool,
    /// Each chunk, with the numbers of its records.
    chunks: Vec<(Range<usize>, Stored)>,
    count: usize,
}

impl Records {
    async fn keep(mut input: Lines, memory: usize) -> Result<Self> {
        let mut records = Self { spool: Spool::new(memory), chunks: Vec::new(), count: 0 };
        while let Some(chunk) = input.try_next().await? {
            let numbers = records.count..records.count + lines::count(&chunk);
            records.count = numbers.end;
            records.chunks.push((numbers, records.spool.put(&chunk)?));
        }
        Ok(records)
    }

    fn read(self: &Arc<Self>, range: Range<usize>) -> Lines {
        self.select(range, |_| true)
    }

    fn select(
        self: &Arc<Self>,
        range: Range<usize>,
        is_wanted: impl Fn(usize) -> bool + Send + 'static,
    ) -> Lines {
        let first = self.chunks.partition_point(|(numbers, _)| numbers.end <= range.start);
        let end = self.chunks.partition_point(|(numbers, _)| numbers.start < range.end);
        let records = Arc::clone(self);
        let chunks = stream::iter(first..end).map(move |index| {
            let (numbers, stored) = &records.chunks[index];
            let (chunk, mut chosen) = (records.spool.get(stored)?, Vec::new());
            for (number, line) in numbers.clone().zip(lines::each(&chunk)) {
                if range.contains(&number) && is_wanted(number) {
                    chosen.extend_from_slice(line);
                    chosen.push(b'\n');
                }
            }
            Ok(Bytes::from(chosen))
        });
        chunks.boxed()
    }
}
