//! Writes ORC's run-length encodings of bytes, booleans and (version 2) integers.

use arrow::array::BooleanBufferBuilder;

use super::unpack::WIDTHS;
use crate::varint::{self, zigzag};

const LONGEST_RUN: usize = 512;
/// A shorter progression saves too little to be worth breaking packed values for.
const SHORTEST_PROGRESSION: usize = 8;

pub(super) fn bytes(mut values: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&first) = values.first() {
        let repeats = values.iter().take(130).take_while(|&&byte| byte == first).count();
        if repeats >= 3 {
            out.extend([repeats as u8 - 3, first]);
            values = &values[repeats..];
            continue;
        }
        let next_run = values.windows(3).take(128).position(|w| w[0] == w[1] && w[1] == w[2]);
        let (literals, rest) = values.split_at(next_run.unwrap_or(values.len().min(128)));
        out.push((256 - literals.len()) as u8);
        out.extend_from_slice(literals);
        values = rest;
    }
    out
}

pub(super) fn bits(values: &BooleanBufferBuilder) -> Vec<u8> {
    bytes(&values.as_slice().iter().map(|byte| byte.reverse_bits()).collect::<Vec<_>>())
}

pub(super) struct Integers {
    signed: bool,
    waiting: Vec<i64>,
    out: Vec<u8>,
}

impl Integers {
    pub fn new(signed: bool) -> Self {
        Self { signed, waiting: Vec::new(), out: Vec::new() }
    }

    pub fn extend(&mut self, values: impl IntoIterator<Item = i64>) {
        for value in values {
            self.waiting.push(value);
            if self.waiting.len() == LONGEST_RUN {
                self.encode();
            }
        }
    }

    pub fn memory(&self) -> usize {
        self.out.capacity() + self.waiting.capacity() * 8
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.encode();
        self.out
    }

    fn encode(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        let (mut packed_from, mut at) = (0, 0);
        while at + 1 < waiting.len() {
            let step = waiting[at + 1].checked_sub(waiting[at]);
            let steps = waiting[at..].windows(2).take_while(|w| w[1].checked_sub(w[0]) == step);
            let count = steps.count() + 1;
            match step.filter(|_| count >= SHORTEST_PROGRESSION) {
                Some(step) => {
                    self.packed(&waiting[packed_from..at]);
                    self.deltas(0, count, waiting[at], step);
                    at += count;
                    packed_from = at;
                }
                None => at += count - 1,
            }
        }
        self.packed(&waiting[packed_from..]);
        waiting.clear();
        self.waiting = waiting;
    }

    /// Writes the values as they are, or if they only rise and that is shorter, their differences.
    fn packed(&mut self, values: &[i64]) {
        if values.is_empty() {
            return;
        }
        let signed = self.signed;
        let stored = values.iter().map(|&value| store(value, signed));
        let code = width_code(stored.clone().fold(0, |all, value| all | value));
        let rise = |pair: &[i64]| u64::try_from(pair[1].checked_sub(pair[0])?).ok();
        let rises = values.windows(2).try_fold(0, |all, pair| Some(all | rise(pair)?));
        // Code 0 means that all differences are equal, so they take two bits at least.
        match (rises.map(|all| width_code(all | 2)), values) {
            (Some(narrower), &[first, second, _, ..]) if narrower < code && second > first => {
                self.deltas(narrower, values.len(), first, second - first);
                self.bits(WIDTHS[narrower], values[1..].windows(2).filter_map(rise));
            }
            _ => {
                self.header(1, code, values.len());
                self.bits(WIDTHS[code], stored);
            }
        }
    }

    fn deltas(&mut self, code: usize, count: usize, first: i64, step: i64) {
        self.header(3, code, count);
        varint::write(store(first, self.signed), &mut self.out);
        varint::write(zigzag(step), &mut self.out);
    }

    fn header(&mut self, kind: usize, code: usize, count: usize) {
        self.out.extend(((kind << 14 | code << 9 | (count - 1)) as u16).to_be_bytes());
    }

    fn bits(&mut self, width: usize, values: impl Iterator<Item = u64>) {
        if width >= 8 {
            values.for_each(|value| self.out.extend(&value.to_be_bytes()[8 - width / 8..]));
            return;
        }
        let (mut byte, mut free) = (0, 8);
        for value in values {
            free -= width;
            byte |= (value as u8) << free;
            if free == 0 {
                self.out.push(byte);
                (byte, free) = (0, 8);
            }
        }
        if free < 8 {
            self.out.push(byte);
        }
    }
}

fn store(value: i64, signed: bool) -> u64 {
    if signed { zigzag(value) } else { value as u64 }
}

/// As in Hive, widths divide a byte or are whole bytes, which compress and decode best.
fn width_code(all_bits: u64) -> usize {
    let needed = (u64::BITS - all_bits.leading_zeros()) as usize;
    let width = if needed <= 8 { needed.next_power_of_two() } else { needed.next_multiple_of(8) };
    WIDTHS.partition_point(|&known| known < width)
}
