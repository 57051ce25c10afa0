//! The sizes of an object's parts. A stage has one for each map and reducer, so they are kept packed.

use std::mem::replace;
use std::ops::Range;

use prost::Message;

use super::varints;

/// One reducer's share of an object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Part {
    /// Its length in the object.
    pub(crate) length: u64,
    /// Its size before compression.
    pub(crate) bytes: u64,
    pub(crate) rows: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Parts {
    /// Three varints for each.
    #[prost(bytes = "vec", tag = "1")]
    packed: Vec<u8>,
}

impl Parts {
    pub(crate) fn iter(&self) -> impl Iterator<Item = Part> {
        varints::unpack(&self.packed).map(|[length, bytes, rows]| Part { length, bytes, rows })
    }

    /// They saturate, since a report may claim anything.
    pub(crate) fn sums(&self) -> Sums {
        let mut total = Part::default();
        let numbers = self.packed.iter().filter(|byte| byte.is_ascii()).count();
        let mut ends = Vec::with_capacity(numbers / 3);
        for Part { length, bytes, rows } in self.iter() {
            total.length = total.length.saturating_add(length);
            total.bytes = total.bytes.saturating_add(bytes);
            total.rows = total.rows.saturating_add(rows);
            ends.push(End { length: total.length, bytes: total.bytes });
        }
        Sums { ends, total }
    }
}

impl FromIterator<Part> for Parts {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let numbers: Vec<_> = parts.into_iter().map(|it| [it.length, it.bytes, it.rows]).collect();
        Self { packed: varints::pack(numbers.into_iter()) }
    }
}

/// The parts of one object, unpacked so that any run of them is measured at once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sums {
    ends: Vec<End>,
    pub(crate) total: Part,
}

/// The sum of the parts up to and including one.
#[derive(Clone, Copy, Debug, Default)]
struct End {
    length: u64,
    bytes: u64,
}

impl Sums {
    pub(crate) fn count(&self) -> usize {
        self.ends.len()
    }

    /// Where these parts lie in the object.
    pub(super) fn range(&self, parts: &Range<usize>) -> Range<u64> {
        self.before(parts.start).length..self.before(parts.end).length
    }

    /// Their size before compression.
    pub(super) fn bytes(&self, parts: &Range<usize>) -> u64 {
        self.before(parts.end).bytes - self.before(parts.start).bytes
    }

    /// The size of each part before compression.
    pub(super) fn each_bytes(&self) -> impl Iterator<Item = u64> {
        self.ends.iter().scan(0, |before, end| Some(end.bytes - replace(before, end.bytes)))
    }

    fn before(&self, part: usize) -> End {
        self.ends[..part.min(self.ends.len())].last().copied().unwrap_or_default()
    }
}
