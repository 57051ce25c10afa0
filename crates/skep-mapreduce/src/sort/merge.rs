//! The sorted runs of one reducer, and their merge.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem::take;
use std::sync::Arc;

use async_stream::try_stream;
use bytes::{Buf, Bytes};
use datafusion::common::{Result, exec_datafusion_err};
use skep_tables::Counters;

use super::block::{BLOCK_BYTES, BlockWriter, HEADER_BYTES, Record, STARTS_RUN};
use super::{Spool, Stored};
use crate::keys::Keys;
use crate::lines::{CHUNK_BYTES, FRAMEWORK, Lines};

type Run = Vec<Stored>;

pub(crate) struct Runs {
    spool: Spool,
    runs: Vec<Run>,
    memory: usize,
    largest_block: usize,
    has_own_keys: bool,
}

impl Runs {
    /// Half of `memory` keeps blocks off the disk, and half holds a block of each merged run.
    pub fn new(memory: usize, keys: &Keys) -> Self {
        Self {
            spool: Spool::new(memory / 2),
            runs: Vec::new(),
            memory,
            largest_block: BLOCK_BYTES,
            has_own_keys: keys.order.is_some(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The blocks of each run come together and in order.
    pub fn add(&mut self, block: &[u8]) -> Result<()> {
        let stored = self.spool.put(block)?;
        self.largest_block = self.largest_block.max(block.len());
        match self.runs.last_mut() {
            Some(run) if block.first() != Some(&STARTS_RUN) => run.push(stored),
            _ => self.runs.push(vec![stored]),
        }
        Ok(())
    }

    /// Merges runs into longer ones until a block of each fits in memory.
    pub async fn narrowed(mut self) -> Result<Self> {
        let width = (self.memory / 2 / self.largest_block).max(2);
        while self.runs.len() > width {
            let count = width.min(self.runs.len() - width + 1);
            let mut merge = Merge::new(self.runs.drain(..count).collect(), &self.spool)?;
            let mut writer = BlockWriter::default();
            while let Some(record) = merge.first() {
                if let Some(block) = writer.push(record) {
                    self.add(&block)?;
                    tokio::task::consume_budget().await;
                }
                merge.leave(0, &self.spool)?;
            }
            writer.flush().map(|block| self.add(&block)).transpose()?;
        }
        Ok(self)
    }

    /// All records in order. They can be read any number of times.
    pub fn lines(self: Arc<Self>, counters: Arc<Counters>) -> Lines {
        Box::pin(try_stream! {
            let mut merge = Merge::new(self.runs.clone(), &self.spool)?;
            let mut groups = Groups::default();
            while let Some(chunk) = self.next_chunk(&mut merge, &mut groups)? {
                yield chunk;
                tokio::task::consume_budget().await;
            }
            counters.add(FRAMEWORK, "Reduce input groups", groups.count);
        })
    }

    fn next_chunk(&self, merge: &mut Merge, groups: &mut Groups) -> Result<Option<Bytes>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + BLOCK_BYTES);
        while chunk.len() < CHUNK_BYTES
            && let Some(record) = merge.first()
        {
            groups.see(&record.bytes[..record.key_length]);
            let left = record.write_lines(self.has_own_keys, &mut chunk, CHUNK_BYTES);
            merge.leave(left, &self.spool)?;
        }
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    }
}

/// Counts the different sort keys of records that come in order.
#[derive(Default)]
struct Groups {
    count: i64,
    key: Vec<u8>,
}

impl Groups {
    #[inline]
    fn see(&mut self, key: &[u8]) {
        if self.count == 0 || self.key != key {
            self.count += 1;
            key.clone_into(&mut self.key);
        }
    }
}

struct Merge(BinaryHeap<Box<Cursor>>);

impl Merge {
    fn new(runs: Vec<Run>, spool: &Spool) -> Result<Self> {
        let mut cursors = BinaryHeap::new();
        for run in runs {
            let mut cursor = Box::new(Cursor { blocks: run.into_iter(), ..Cursor::default() });
            if cursor.advance(spool)? {
                cursors.push(cursor);
            }
        }
        Ok(Self(cursors))
    }

    fn first(&self) -> Option<Record<'_>> {
        self.0.peek().map(|cursor| cursor.record())
    }

    /// Leaves so many copies of the first record.
    fn leave(&mut self, count: u32, spool: &Spool) -> Result<()> {
        let Some(mut cursor) = self.0.peek_mut() else { return Ok(()) };
        cursor.count = count;
        if count == 0 && !cursor.advance(spool)? {
            PeekMut::pop(cursor);
        }
        Ok(())
    }
}

/// A place in one run.
#[derive(Default)]
struct Cursor {
    prefix: u64,
    /// Starts with the current record, which has `length` bytes.
    rest: Bytes,
    length: usize,
    key_length: usize,
    count: u32,
    blocks: std::vec::IntoIter<Stored>,
}

impl Cursor {
    #[inline]
    fn record(&self) -> Record<'_> {
        Record { bytes: &self.rest[..self.length], key_length: self.key_length, count: self.count }
    }

    /// False at the end of the run.
    fn advance(&mut self, spool: &Spool) -> Result<bool> {
        self.rest.advance(take(&mut self.length));
        if self.rest.is_empty() {
            let Some(stored) = self.blocks.next() else { return Ok(false) };
            self.rest = spool.get(&stored)?;
            self.rest.advance(self.rest.len().min(1));
        }
        let record = Record::read(&self.rest);
        let record = record.ok_or_else(|| exec_datafusion_err!("a shuffle object is damaged"))?;
        (self.prefix, self.count) = (record.prefix(), record.count);
        (self.length, self.key_length) = (record.bytes.len(), record.key_length);
        self.rest.advance(HEADER_BYTES);
        Ok(true)
    }
}

/// Reversed, so that the heap gives the least record.
impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| other.record().compare(self.record()))
    }
}

impl PartialOrd for Cursor {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
