//! The records of a map task that fit in memory.

use std::hash::BuildHasher;
use std::mem::{replace, take};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::block::{BlockWriter, Record};
use crate::keys::{Cut, Keys};
use crate::lines::{self, CHUNK_BYTES};

/// Looking for repeats stops when under one in `RARE` of `TRIAL` records is one.
const TRIAL: u32 = 1 << 17;
const RARE: u32 = 50;
/// An entry, and its place in a table that has just grown.
const ENTRY_BYTES: usize = size_of::<Entry>() + 16;

#[derive(Clone, Copy)]
struct Entry {
    prefix: u64,
    reducer: u32,
    start: u32,
    length: u32,
    key_length: u32,
    count: u32,
}

impl Entry {
    #[inline]
    fn record<'a>(&self, arena: &'a [u8]) -> Record<'a> {
        let bytes = &arena[self.start as usize..][..self.length as usize];
        Record { bytes, key_length: self.key_length as usize, count: self.count }
    }
}

pub(crate) struct SortBuffer {
    keys: Arc<Keys>,
    cut: Cut,
    /// Far below 4Gi, so that offsets fit in 32 bits.
    limit: usize,
    arena: Vec<u8>,
    entries: Vec<Entry>,
    /// Finds the entry of a record that came before. Counting it is far cheaper than sorting it.
    seen: Option<HashTable<u32>>,
    hasher: RandomState,
    records: u32,
    repeats_in_trial: u32,
}

impl SortBuffer {
    pub fn new(keys: Arc<Keys>, cut: Cut, limit: usize) -> Self {
        Self {
            keys,
            cut,
            limit,
            arena: Vec::new(),
            entries: Vec::new(),
            seen: Some(HashTable::new()),
            hasher: RandomState::default(),
            records: 0,
            repeats_in_trial: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.arena.len() + self.entries.len() * ENTRY_BYTES
    }

    pub fn is_full(&self) -> bool {
        self.bytes() >= self.limit || self.records > u32::MAX / 2
    }

    pub fn add(&mut self, chunk: &[u8]) {
        if self.entries.is_empty() {
            // Pages cost nothing until they are touched, and growing would copy them.
            self.arena.reserve(self.limit + 8 * CHUNK_BYTES);
            self.entries.reserve(self.limit / ENTRY_BYTES + CHUNK_BYTES);
        }
        lines::each(chunk).for_each(|line| self.add_line(line));
    }

    #[inline]
    fn add_line(&mut self, line: &[u8]) {
        let (key, value) = self.cut.apply(line);
        let start = self.arena.len();
        self.keys.write_sort_key(key, &mut self.arena);
        let key_length = self.arena.len() - start;
        if self.keys.order.is_some() {
            self.arena.extend_from_slice(key);
        }
        self.arena.extend_from_slice(self.keys.separator.as_bytes());
        self.arena.extend_from_slice(value);
        self.arena.push(b'\n');
        self.records += 1;
        if self.records.is_multiple_of(TRIAL) && take(&mut self.repeats_in_trial) < TRIAL / RARE {
            self.seen = None;
        }
        if self.count_repeat(start, key_length) {
            return self.arena.truncate(start);
        }
        let record = Record { bytes: &self.arena[start..], key_length, count: 1 };
        let sort_key = &record.bytes[..key_length];
        self.entries.push(Entry {
            prefix: record.prefix(),
            reducer: self.keys.partitioner.reducer(key, sort_key, self.keys.reducers) as u32,
            start: start as u32,
            length: record.bytes.len() as u32,
            key_length: key_length as u32,
            count: 1,
        });
    }

    /// Counts the record at the arena's end if it came before. Otherwise it must be the next entry.
    #[inline]
    fn count_repeat(&mut self, start: usize, key_length: usize) -> bool {
        let Self { seen: Some(seen), arena, entries, hasher, .. } = self else { return false };
        let bytes = &arena[start..];
        let hash = hasher.hash_one(bytes);
        let is_equal = |index: &u32| {
            let other = entries[*index as usize].record(arena);
            other.key_length == key_length && other.bytes == bytes
        };
        if let Some(&index) = seen.find(hash, is_equal) {
            entries[index as usize].count += 1;
            self.repeats_in_trial += 1;
            return true;
        }
        let rehash = |index: &u32| hasher.hash_one(entries[*index as usize].record(arena).bytes);
        seen.insert_unique(hash, entries.len() as u32, rehash);
        false
    }

    /// Empties the buffer.
    pub fn take_sorted(&mut self) -> Sorted {
        let empty = Self::new(Arc::clone(&self.keys), self.cut.clone(), self.limit);
        let Self { arena, mut entries, keys, .. } = replace(self, empty);
        entries.sort_unstable_by(|a, b| {
            let by_prefix = (a.reducer, a.prefix).cmp(&(b.reducer, b.prefix));
            by_prefix.then_with(|| a.record(&arena).compare(b.record(&arena)))
        });
        Sorted { arena, entries, next: 0, has_own_keys: keys.order.is_some() }
    }
}

/// Records by reducer, and in order for each.
pub(crate) struct Sorted {
    arena: Vec<u8>,
    entries: Vec<Entry>,
    next: usize,
    has_own_keys: bool,
}

impl Sorted {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// One run for each reducer that has records.
    pub fn into_blocks(mut self) -> impl Iterator<Item = (usize, Bytes)> {
        let mut writer = BlockWriter::default();
        std::iter::from_fn(move || {
            loop {
                let entry = self.entries.get(self.next)?;
                self.next += 1;
                let mut block = writer.push(entry.record(&self.arena));
                if self.entries.get(self.next).is_none_or(|next| next.reducer != entry.reducer) {
                    block = block.or(take(&mut writer).flush());
                }
                if let Some(block) = block {
                    return Some((entry.reducer as usize, block));
                }
            }
        })
    }

    /// The records as chunks of lines.
    pub fn into_lines(mut self) -> impl Iterator<Item = Bytes> {
        std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            while chunk.len() < CHUNK_BYTES
                && let Some(entry) = self.entries.get_mut(self.next)
            {
                let record = entry.record(&self.arena);
                entry.count = record.write_lines(self.has_own_keys, &mut chunk, CHUNK_BYTES);
                self.next += usize::from(entry.count == 0);
            }
            (!chunk.is_empty()).then(|| chunk.into())
        })
    }
}
