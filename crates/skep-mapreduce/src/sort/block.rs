//! Sorted records as bytes. A block starts with a byte that says whether it starts a run. Each
//! record has three 32-bit numbers, its count and the lengths of its sort key and of itself.

use std::cmp::Ordering;
use std::mem::take;

use bytes::Bytes;

pub(super) const BLOCK_BYTES: usize = 64 << 10;
pub(super) const HEADER_BYTES: usize = 12;
pub(super) const STARTS_RUN: u8 = 1;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// The line with its end. A sort key that is not the line's own start comes before it.
    pub bytes: &'a [u8],
    pub key_length: usize,
    /// How many times it occurs.
    pub count: u32,
}

impl<'a> Record<'a> {
    /// The first record of `bytes`, unless it is cut short.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (count, bytes) = bytes.split_first_chunk()?;
        let (key_length, bytes) = bytes.split_first_chunk()?;
        let (length, bytes) = bytes.split_first_chunk()?;
        let key_length = u32::from_le_bytes(*key_length) as usize;
        let bytes = bytes.get(..u32::from_le_bytes(*length) as usize)?;
        (key_length < bytes.len()).then_some(Self {
            bytes,
            key_length,
            count: u32::from_le_bytes(*count),
        })
    }

    /// The start of the sort key, which settles most comparisons.
    #[inline]
    pub fn prefix(self) -> u64 {
        let key = &self.bytes[..self.key_length];
        let mut padded = [0; 8];
        padded.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(padded)
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        let parts =
            |record: Self| record.bytes[..record.bytes.len() - 1].split_at(record.key_length);
        parts(self).cmp(&parts(other))
    }

    /// Appends the line as often as it occurs, or until `out` has `limit` bytes. Gives how many
    /// times are left.
    #[inline]
    pub fn write_lines(self, has_own_key: bool, out: &mut Vec<u8>, limit: usize) -> u32 {
        let line = if has_own_key { &self.bytes[self.key_length..] } else { self.bytes };
        let mut left = self.count;
        while left > 0 && out.len() < limit {
            out.extend_from_slice(line);
            left -= 1;
        }
        left
    }
}

/// Writes one run.
#[derive(Default)]
pub(super) struct BlockWriter {
    block: Vec<u8>,
    has_begun: bool,
}

impl BlockWriter {
    /// Gives the block if the record filled it.
    #[inline]
    pub fn push(&mut self, record: Record) -> Option<Bytes> {
        if self.block.is_empty() {
            self.block.push(if self.has_begun { 0 } else { STARTS_RUN });
            self.has_begun = true;
        }
        for number in [record.count, record.key_length as u32, record.bytes.len() as u32] {
            self.block.extend_from_slice(&number.to_le_bytes());
        }
        self.block.extend_from_slice(record.bytes);
        if self.block.len() >= BLOCK_BYTES { self.flush() } else { None }
    }

    pub fn flush(&mut self) -> Option<Bytes> {
        Some(take(&mut self.block)).filter(|block| !block.is_empty()).map(Bytes::from)
    }
}
