//! Encodes the values of a node as the streams of one stripe.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::compute::{cast, filter};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int64Type,
};
use indexmap::IndexSet;
use skep_types::HiveType;

use super::pack::{self, Integers};
use super::proto::{self, DATA, DICTIONARY_DATA, LENGTH, PRESENT, SECONDARY};
use super::statistics::Summary;
use super::time;
use super::types::Node;
use crate::calendar::{to_hybrid, with_day};
use crate::{Result, varint};

/// A dictionary is judged once it has seen this many strings, and again at the stripe's end.
const DICTIONARY_TRIAL: usize = 10_000;

/// A node's part of a stripe.
pub(super) struct Encoded {
    pub encoding: proto::Encoding,
    /// Each with its kind.
    pub streams: Vec<(u32, Vec<u8>)>,
    pub summary: Summary,
    pub statistics: proto::Statistics,
}

pub(super) struct Encoder {
    ty: HiveType,
    hybrid: bool,
    present: BooleanBufferBuilder,
    values: Values,
    summary: Summary,
    children: Vec<Encoder>,
}

enum Values {
    Booleans(BooleanBufferBuilder),
    /// TINYINTs, or the tags of a union.
    Bytes(Vec<u8>),
    Integers(Integers),
    Floats(Vec<u8>),
    Decimals {
        digits: Vec<u8>,
        scales: Integers,
    },
    Timestamps {
        seconds: Integers,
        nanos: Integers,
    },
    Strings(Strings),
    Lengths(Integers),
    Structs,
}

impl Encoder {
    pub fn new(node: &Node, hybrid: bool) -> Self {
        let values = match node.ty {
            HiveType::Boolean => Values::Booleans(BooleanBufferBuilder::new(0)),
            HiveType::TinyInt | HiveType::Union(_) => Values::Bytes(Vec::new()),
            HiveType::SmallInt | HiveType::Int | HiveType::BigInt | HiveType::Date => {
                Values::Integers(Integers::new(true))
            }
            HiveType::Float | HiveType::Double => Values::Floats(Vec::new()),
            HiveType::Decimal { .. } => {
                Values::Decimals { digits: Vec::new(), scales: Integers::new(true) }
            }
            HiveType::Timestamp | HiveType::TimestampLocalTz => {
                Values::Timestamps { seconds: Integers::new(true), nanos: Integers::new(false) }
            }
            HiveType::Array(_) | HiveType::Map(..) => Values::Lengths(Integers::new(false)),
            HiveType::Struct(_) => Values::Structs,
            _ => Values::Strings(Strings::new(node.ty.is_string())),
        };
        Self {
            ty: node.ty.clone(),
            hybrid,
            present: BooleanBufferBuilder::new(0),
            values,
            summary: Summary::default(),
            children: node.children.iter().map(|child| Self::new(child, hybrid)).collect(),
        }
    }

    /// The array must have the layout of the node's type.
    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.present.append_n(array.len(), true);
            return self.write_values(array);
        };
        self.present.append_buffer(nulls.inner());
        self.summary.has_null = true;
        self.write_values(&filter(array, &BooleanArray::new(nulls.inner().clone(), None))?)
    }

    /// The array has no NULL.
    fn write_values(&mut self, array: &ArrayRef) -> Result<()> {
        let (summary, hybrid) = (&mut self.summary, self.hybrid);
        summary.values += array.len() as u64;
        match (&mut self.values, &self.ty) {
            (Values::Booleans(bits), _) => {
                bits.append_buffer(array.as_boolean().values());
                summary.sum += array.as_boolean().true_count() as i128;
            }
            (Values::Bytes(tags), HiveType::Union(_)) => {
                let unions = array.as_struct();
                let found = unions.column(0).as_primitive::<Int8Type>();
                tags.extend(found.values().iter().map(|&tag| tag as u8));
                for (tag, choice) in self.children.iter_mut().enumerate() {
                    let chosen = BooleanArray::from_unary(found, |found| found == tag as i8);
                    choice.write(&filter(unions.column(tag + 1), &chosen)?)?;
                }
            }
            (Values::Bytes(bytes), _) => {
                let values = array.as_primitive::<Int8Type>().values();
                bytes.extend(values.iter().map(|&value| value as u8));
                summary.widen(values);
                summary.sum += values.iter().map(|&value| i128::from(value)).sum::<i128>();
            }
            (Values::Integers(integers), HiveType::Date) => {
                let days = array.as_primitive::<Date32Type>().values().iter();
                let days: Vec<_> = days.map(|&d| if hybrid { to_hybrid(d) } else { d }).collect();
                summary.widen(&days);
                integers.extend(days.into_iter().map(i64::from));
            }
            (Values::Integers(integers), _) => {
                let values = cast(array, &DataType::Int64)?;
                let values = values.as_primitive::<Int64Type>().values();
                integers.extend(values.iter().copied());
                summary.widen(values);
                summary.sum += values.iter().map(|&value| i128::from(value)).sum::<i128>();
            }
            (Values::Floats(bytes), HiveType::Float) => {
                for &value in array.as_primitive::<Float32Type>().values() {
                    bytes.extend(value.to_le_bytes());
                    summary.add_double(value.into());
                }
            }
            (Values::Floats(bytes), _) => {
                for &value in array.as_primitive::<Float64Type>().values() {
                    bytes.extend(value.to_le_bytes());
                    summary.add_double(value);
                }
            }
            (Values::Decimals { digits, scales }, _) => {
                let values = array.as_primitive::<Decimal128Type>();
                values.values().iter().for_each(|&value| varint::write_wide(value, digits));
                scales.extend(std::iter::repeat_n(i64::from(values.scale()), values.len()));
                summary.widen(values.values());
            }
            (Values::Timestamps { seconds, nanos }, _) => {
                let times = array.as_primitive::<Decimal128Type>().values().iter();
                let times = times.map(|&t| if hybrid { with_day(t, to_hybrid) } else { t });
                let times: Vec<_> = times.collect();
                summary.widen(&times);
                for (second, nano) in times.into_iter().map(time::stored) {
                    seconds.extend([second]);
                    nanos.extend([nano]);
                }
            }
            (Values::Strings(strings), ty) => strings.write(array, ty, summary),
            (Values::Lengths(lengths), _) => {
                let lists = array.as_list::<i32>();
                let offsets = lists.value_offsets();
                lengths.extend(offsets.windows(2).map(|ends| i64::from(ends[1] - ends[0])));
                let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
                let items = lists.values().slice(start, end - start);
                match self.children.as_mut_slice() {
                    [item] => item.write(&items)?,
                    entry => write_members(entry, &items)?,
                }
            }
            (Values::Structs, _) => write_members(&mut self.children, array)?,
        }
        Ok(())
    }

    pub fn memory(&self) -> usize {
        let values = match &self.values {
            Values::Booleans(bits) => bits.capacity() / 8,
            Values::Bytes(bytes) | Values::Floats(bytes) => bytes.capacity(),
            Values::Integers(integers) | Values::Lengths(integers) => integers.memory(),
            Values::Decimals { digits, scales } => digits.capacity() + scales.memory(),
            Values::Timestamps { seconds, nanos } => seconds.memory() + nanos.memory(),
            Values::Strings(strings) => strings.memory(),
            Values::Structs => 0,
        };
        values + self.present.capacity() / 8 + self.children.iter().map(Self::memory).sum::<usize>()
    }

    /// Appends this node and its descendants, in the order of their numbers.
    pub fn finish(mut self, nodes: &mut Vec<Encoded>) {
        let mut encoding = proto::Encoding { kind: Some(proto::DIRECT_V2), dictionary_size: None };
        if matches!(
            self.values,
            Values::Booleans(_) | Values::Bytes(_) | Values::Floats(_) | Values::Structs
        ) {
            encoding.kind = Some(proto::DIRECT);
        }
        let mut streams = match self.values {
            Values::Booleans(bits) => vec![(DATA, pack::bits(&bits))],
            Values::Bytes(bytes) => vec![(DATA, pack::bytes(&bytes))],
            Values::Integers(integers) => vec![(DATA, integers.finish())],
            Values::Floats(bytes) => vec![(DATA, bytes)],
            Values::Decimals { digits, scales } => {
                vec![(DATA, digits), (SECONDARY, scales.finish())]
            }
            Values::Timestamps { seconds, nanos } => {
                vec![(DATA, seconds.finish()), (SECONDARY, nanos.finish())]
            }
            Values::Strings(strings) => strings.finish(&mut encoding),
            Values::Lengths(lengths) => vec![(LENGTH, lengths.finish())],
            Values::Structs => Vec::new(),
        };
        if self.summary.has_null {
            streams.insert(0, (PRESENT, pack::bits(&self.present)));
        }
        let statistics = self.summary.message(&self.ty);
        nodes.push(Encoded { encoding, streams, summary: self.summary, statistics });
        self.children.drain(..).for_each(|child| child.finish(nodes));
    }
}

fn write_members(members: &mut [Encoder], structs: &ArrayRef) -> Result<()> {
    let columns = structs.as_struct().columns();
    members.iter_mut().zip(columns).try_for_each(|(member, array)| member.write(array))
}

/// Strings go into a dictionary for as long as enough of them repeat.
struct Strings {
    dictionary: Option<Dictionary>,
    bytes: Vec<u8>,
    lengths: Integers,
}

#[derive(Default)]
struct Dictionary {
    entries: IndexSet<Box<[u8]>>,
    entry_bytes: usize,
    indices: Vec<u32>,
}

impl Strings {
    fn new(try_dictionary: bool) -> Self {
        let dictionary = try_dictionary.then(Dictionary::default);
        Self { dictionary, bytes: Vec::new(), lengths: Integers::new(false) }
    }

    fn write(&mut self, array: &ArrayRef, ty: &HiveType, summary: &mut Summary) {
        match *ty {
            HiveType::Binary => {
                for bytes in array.as_binary::<i32>().iter().flatten() {
                    summary.sum += bytes.len() as i128;
                    self.push_direct(bytes);
                }
            }
            HiveType::Char(length) => {
                for text in array.as_string_view().iter().flatten() {
                    self.push(format!("{text:<0$}", usize::from(length)).as_bytes(), summary);
                }
            }
            _ => array.as_string_view().bytes_iter().for_each(|bytes| self.push(bytes, summary)),
        }
        if self.dictionary.as_ref().is_some_and(|known| known.indices.len() >= DICTIONARY_TRIAL) {
            self.judge();
        }
    }

    fn push(&mut self, value: &[u8], summary: &mut Summary) {
        summary.sum += value.len() as i128;
        let Some(dictionary) = &mut self.dictionary else {
            summary.widen_strings(value);
            return self.push_direct(value);
        };
        let index = dictionary.entries.get_index_of(value).unwrap_or_else(|| {
            summary.widen_strings(value);
            dictionary.entry_bytes += value.len();
            dictionary.entries.insert_full(value.into()).0
        });
        dictionary.indices.push(index as u32);
    }

    fn push_direct(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.lengths.extend([value.len() as i64]);
    }

    /// Gives the dictionary up if four in five strings are new, which is Hive's threshold.
    fn judge(&mut self) {
        let useless = |known: &mut Dictionary| known.entries.len() * 5 >= known.indices.len() * 4;
        if let Some(Dictionary { entries, indices, .. }) = self.dictionary.take_if(useless) {
            indices.into_iter().for_each(|index| self.push_direct(&entries[index as usize]));
        }
    }

    fn memory(&self) -> usize {
        const ENTRY_OVERHEAD: usize = 48;
        let dictionary = self.dictionary.as_ref().map_or(0, |known| {
            known.entry_bytes + known.entries.len() * ENTRY_OVERHEAD + known.indices.capacity() * 4
        });
        dictionary + self.bytes.capacity() + self.lengths.memory()
    }

    fn finish(mut self, encoding: &mut proto::Encoding) -> Vec<(u32, Vec<u8>)> {
        self.judge();
        let Some(Dictionary { entries, indices, .. }) = self.dictionary.take() else {
            return vec![(DATA, self.bytes), (LENGTH, self.lengths.finish())];
        };
        encoding.kind = Some(proto::DICTIONARY_V2);
        encoding.dictionary_size = Some(entries.len() as u32);
        let mut sorted: Vec<usize> = (0..entries.len()).collect();
        sorted.sort_unstable_by_key(|&index| &entries[index]);
        let mut ranks = vec![0; entries.len()];
        for (rank, index) in sorted.into_iter().enumerate() {
            ranks[index] = rank as i64;
            self.push_direct(&entries[index]);
        }
        let mut data = Integers::new(false);
        data.extend(indices.into_iter().map(|index| ranks[index as usize]));
        vec![(DATA, data.finish()), (LENGTH, self.lengths.finish()), (DICTIONARY_DATA, self.bytes)]
    }
}
