//! Decodes ORC's run-length encodings of bytes, booleans and integers.

use arrow::buffer::BooleanBuffer;

use super::chunks::{Stream, ended};
use super::corrupt;
use crate::Result;
use crate::rows::cursor::Cursor;
use crate::varint::{self, unzigzag};

/// No run of any encoding is longer than this.
const LONGEST_RUN: usize = 8 << 10;

/// Decodes runs until there are `count` values, and removes them from `values`.
fn take<T>(
    stream: &mut Stream,
    values: &mut Vec<T>,
    count: usize,
    run: impl Fn(&mut Cursor, &mut Vec<T>) -> Option<()>,
) -> Result<Vec<T>> {
    // The count may be corrupt.
    values.reserve(count.min(1 << 16) + 512);
    while values.len() < count {
        let bytes = stream.peek(LONGEST_RUN)?;
        let mut cursor = Cursor(bytes);
        loop {
            run(&mut cursor, values).ok_or_else(ended)?;
            if values.len() >= count || cursor.0.len() < LONGEST_RUN {
                break;
            }
        }
        let used = bytes.len() - cursor.0.len();
        stream.consume(used);
    }
    let rest = values.split_off(count);
    Ok(std::mem::replace(values, rest))
}

pub(super) struct ByteRuns {
    stream: Stream,
    ahead: Vec<u8>,
}

impl ByteRuns {
    pub fn new(stream: Stream) -> Self {
        Self { stream, ahead: Vec::new() }
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u8>> {
        take(&mut self.stream, &mut self.ahead, count, |cursor, out| {
            match usize::from(cursor.byte()?) {
                repeats @ ..128 => out.resize(out.len() + repeats + 3, cursor.byte()?),
                header => out.extend_from_slice(cursor.take(256 - header)?),
            }
            Some(())
        })
    }
}

pub(super) struct BitRuns {
    bytes: ByteRuns,
    /// How many bits of the next byte have been read.
    used: usize,
}

impl BitRuns {
    pub fn new(stream: Stream) -> Self {
        Self { bytes: ByteRuns::new(stream), used: 0 }
    }

    pub fn read(&mut self, count: usize) -> Result<BooleanBuffer> {
        let (start, end) = (self.used, self.used + count);
        let mut bytes = self.bytes.read(end.div_ceil(8))?;
        self.used = end % 8;
        if let Some(&last) = bytes.last().filter(|_| self.used > 0) {
            self.bytes.ahead.insert(0, last);
        }
        bytes.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        Ok(BooleanBuffer::new(bytes.into(), start, count))
    }
}

pub(super) struct IntegerRuns {
    stream: Stream,
    version_2: bool,
    signed: bool,
    ahead: Vec<i64>,
}

impl IntegerRuns {
    pub fn new(stream: Stream, version_2: bool, signed: bool) -> Self {
        Self { stream, version_2, signed, ahead: Vec::new() }
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<i64>> {
        let (version_2, signed) = (self.version_2, self.signed);
        take(&mut self.stream, &mut self.ahead, count, |cursor, out| match version_2 {
            true => run_2(cursor, signed, out),
            false => run_1(cursor, signed, out),
        })
    }

    /// The offsets of values that have the next lengths.
    pub fn offsets(&mut self, count: usize) -> Result<Vec<i32>> {
        let lengths = self.read(count)?;
        let (mut offsets, mut end) = (Vec::with_capacity(count + 1), 0i32);
        offsets.push(0);
        for length in lengths {
            let next = u32::try_from(length).ok().and_then(|n| end.checked_add_unsigned(n));
            end = next.ok_or_else(|| corrupt("a batch of a column's values exceeds 2 GiB"))?;
            offsets.push(end);
        }
        Ok(offsets)
    }
}

fn decode(stored: u64, signed: bool) -> i64 {
    if signed { unzigzag(stored) } else { stored as i64 }
}

fn progression(first: i64, step: i64, count: usize, out: &mut Vec<i64>) {
    out.extend((0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))));
}

fn run_1(cursor: &mut Cursor, signed: bool, out: &mut Vec<i64>) -> Option<()> {
    let header = usize::from(cursor.byte()?);
    if header < 128 {
        let step = i64::from(cursor.byte()? as i8);
        progression(decode(varint::read(cursor)?, signed), step, header + 3, out);
    } else {
        for _ in header..256 {
            out.push(decode(varint::read(cursor)?, signed));
        }
    }
    Some(())
}

/// The widths in bits that version 2 has codes for.
pub(super) const WIDTHS: [usize; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28,
    30, 32, 40, 48, 56, 64,
];

fn run_2(cursor: &mut Cursor, signed: bool, out: &mut Vec<i64>) -> Option<()> {
    let header = usize::from(cursor.byte()?);
    if header >> 6 == 0 {
        let value = decode(big_endian(cursor.take((header >> 3) + 1)?), signed);
        out.resize(out.len() + (header & 7) + 3, value);
        return Some(());
    }
    let code = header >> 1 & 31;
    let count = ((header & 1) << 8 | usize::from(cursor.byte()?)) + 1;
    let start = out.len();
    match header >> 6 {
        1 => {
            bits(cursor, WIDTHS[code], count, out)?;
            if signed {
                out[start..].iter_mut().for_each(|value| *value = unzigzag(*value as u64));
            }
        }
        2 => patched(cursor, WIDTHS[code], count, out)?,
        _ => {
            let first = decode(varint::read(cursor)?, signed);
            let step = unzigzag(varint::read(cursor)?);
            if code == 0 {
                progression(first, step, count, out);
                return Some(());
            }
            let mut last = first.wrapping_add(step);
            out.extend([first, last]);
            bits(cursor, WIDTHS[code], count.checked_sub(2)?, out)?;
            for value in &mut out[start + 2..] {
                last = if step < 0 { last.wrapping_sub(*value) } else { last.wrapping_add(*value) };
                *value = last;
            }
        }
    }
    Some(())
}

/// Distances from a base, with the high bits of the few large ones in a list of their own.
fn patched(cursor: &mut Cursor, width: usize, count: usize, out: &mut Vec<i64>) -> Option<()> {
    let [third, fourth] = cursor.array::<2>()?.map(usize::from);
    let (base_bytes, patch_width) = ((third >> 5) + 1, WIDTHS[third & 31]);
    let (gap_width, patch_count) = ((fourth >> 5) + 1, fourth & 31);
    let (base, sign) = (big_endian(cursor.take(base_bytes)?), 1u64 << (base_bytes * 8 - 1));
    let base = if base & sign == 0 { base as i64 } else { -((base ^ sign) as i64) };
    let start = out.len();
    bits(cursor, width, count, out)?;
    let entry_width = WIDTHS.into_iter().find(|&bits| bits >= gap_width + patch_width)?;
    let mut patches = Vec::new();
    bits(cursor, entry_width, patch_count, &mut patches)?;
    let mut at = start;
    for entry in patches {
        at += (entry as u64 >> patch_width) as usize;
        let high = entry as u64 & ((1 << patch_width) - 1);
        *out.get_mut(at)? |= high.checked_shl(width as u32)? as i64;
    }
    out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Some(())
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Appends values that are packed with their highest bit first.
fn bits(cursor: &mut Cursor, width: usize, count: usize, out: &mut Vec<i64>) -> Option<()> {
    // Any width but 64 fits in eight bytes at any offset, and that one is never offset.
    let source = cursor.0;
    cursor.take((width * count).div_ceil(8))?;
    out.extend((0..count).map(|index| {
        let (rest, offset) = (&source[index * width / 8..], index * width % 8);
        let word = match rest.first_chunk() {
            Some(word) => u64::from_be_bytes(*word),
            None => big_endian(rest) << (64 - 8 * rest.len()),
        };
        (word << offset >> (64 - width)) as i64
    }));
    Some(())
}

/// The unscaled digits of decimals, each a signed varint of any length.
pub(super) fn digits(stream: &mut Stream, count: usize) -> Result<Vec<i128>> {
    let mut values = Vec::with_capacity(count.min(1 << 16));
    while values.len() < count {
        let bytes = stream.peek(LONGEST_RUN)?;
        let mut cursor = Cursor(bytes);
        loop {
            values.push(varint::read_wide(&mut cursor).ok_or_else(ended)?);
            if values.len() == count || cursor.0.len() < varint::LONGEST_WIDE {
                break;
            }
        }
        let used = bytes.len() - cursor.0.len();
        stream.consume(used);
    }
    Ok(values)
}
