//! Decodes the streams of a node into arrays in the layout of its type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Int8Array, ListArray, PrimitiveArray,
    StringViewArray, StructArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Field, Float32Type, Float64Type, Int16Type,
    Int32Type, Int64Type,
};
use bytes::Bytes;
use skep_types::{HiveType, Zone, decimal, fields};

use super::chunks::{Framing, Stream};
use super::corrupt;
use super::proto::{self, DATA, DICTIONARY_DATA, LENGTH, PRESENT, SECONDARY};
use super::time::Clock;
use super::types::Node;
use super::unpack::{self, BitRuns, ByteRuns, IntegerRuns};
use crate::Result;
use crate::adapt::text_of;
use crate::calendar::from_hybrid;

/// What has been fetched of a stripe.
pub(super) struct Streams {
    /// By node and kind. A stream that would be empty may be left out.
    pub stored: HashMap<(usize, u32), Bytes>,
    pub encodings: Vec<proto::Encoding>,
    pub framing: Framing,
    pub clock: Clock,
}

impl Streams {
    fn take(&mut self, node: usize, kind: u32) -> Stream {
        self.framing.stream(self.stored.remove(&(node, kind)).unwrap_or_default())
    }
}

/// Which of a node's entries are not NULL.
pub(super) struct Presence(Option<BitRuns>);

impl Presence {
    pub fn new(node: usize, streams: &mut Streams) -> Self {
        let has_nulls = streams.stored.contains_key(&(node, PRESENT));
        Self(has_nulls.then(|| BitRuns::new(streams.take(node, PRESENT))))
    }

    /// The NULLs of the next rows, among which are those of `parent`.
    pub fn read(
        &mut self,
        count: usize,
        parent: Option<&NullBuffer>,
    ) -> Result<Option<NullBuffer>> {
        let Some(bits) = &mut self.0 else { return Ok(parent.cloned()) };
        let present = bits.read(count - parent.map_or(0, NullBuffer::null_count))?;
        Ok(Some(NullBuffer::new(spread_bits(present, parent))).filter(|n| n.null_count() > 0))
    }
}

pub(super) struct Decoder {
    ty: HiveType,
    presence: Presence,
    values: Values,
}

enum Values {
    Booleans(BitRuns),
    Bytes(ByteRuns),
    Integers(IntegerRuns),
    HybridDates(IntegerRuns),
    Floats(Stream),
    Decimals {
        digits: Stream,
        scales: IntegerRuns,
        precision: u8,
        scale: u8,
    },
    Timestamps {
        seconds: IntegerRuns,
        nanos: IntegerRuns,
        clock: Clock,
    },
    Strings {
        lengths: IntegerRuns,
        bytes: Stream,
    },
    Dictionary {
        indices: IntegerRuns,
        entries: ArrayRef,
    },
    /// An array's items, or a map's keys and values.
    Lists {
        lengths: IntegerRuns,
        children: Vec<Decoder>,
    },
    Structs(Vec<Decoder>),
    Unions {
        tags: ByteRuns,
        choices: Vec<Decoder>,
    },
}

impl Decoder {
    pub fn new(node: &Node, streams: &mut Streams) -> Result<Self> {
        let children = node.children.iter().map(|child| Self::new(child, streams));
        let children = children.collect::<Result<Vec<_>>>()?;
        let presence = Presence::new(node.id, streams);
        let encoding = streams.encodings.get(node.id).cloned();
        let encoding = encoding.ok_or_else(|| corrupt("a column has no encoding"))?;
        let (clock, version_2) = (streams.clock, encoding.kind() >= proto::DIRECT_V2);
        let mut stream = |kind| streams.take(node.id, kind);
        let signed = |stream| IntegerRuns::new(stream, version_2, true);
        let unsigned = |stream| IntegerRuns::new(stream, version_2, false);
        let values = match (&node.ty, encoding.kind()) {
            (ty, proto::DICTIONARY | proto::DICTIONARY_V2) if ty.is_string() => {
                let offsets =
                    unsigned(stream(LENGTH)).offsets(encoding.dictionary_size() as usize)?;
                let entries = strings(offsets, &mut stream(DICTIONARY_DATA), None, ty)?;
                Values::Dictionary { indices: unsigned(stream(DATA)), entries }
            }
            (_, kind) if kind != proto::DIRECT && kind != proto::DIRECT_V2 => {
                return Err(corrupt("a column has an unknown encoding"));
            }
            (HiveType::Boolean, _) => Values::Booleans(BitRuns::new(stream(DATA))),
            (HiveType::TinyInt, _) => Values::Bytes(ByteRuns::new(stream(DATA))),
            (HiveType::Date, _) if clock.hybrid => Values::HybridDates(signed(stream(DATA))),
            (HiveType::SmallInt | HiveType::Int | HiveType::BigInt | HiveType::Date, _) => {
                Values::Integers(signed(stream(DATA)))
            }
            (HiveType::Float | HiveType::Double, _) => Values::Floats(stream(DATA)),
            (&HiveType::Decimal { precision, scale }, _) => {
                let scales = signed(stream(SECONDARY));
                Values::Decimals { digits: stream(DATA), scales, precision, scale }
            }
            (ty @ (HiveType::Timestamp | HiveType::TimestampLocalTz), _) => Values::Timestamps {
                seconds: signed(stream(DATA)),
                nanos: unsigned(stream(SECONDARY)),
                clock: match ty {
                    HiveType::Timestamp => clock,
                    _ => Clock::new(Zone::UTC, clock.hybrid),
                },
            },
            (HiveType::Array(_) | HiveType::Map(..), _) => {
                Values::Lists { lengths: unsigned(stream(LENGTH)), children }
            }
            (HiveType::Struct(_), _) => Values::Structs(children),
            (HiveType::Union(_), _) => {
                Values::Unions { tags: ByteRuns::new(stream(DATA)), choices: children }
            }
            _ => Values::Strings { lengths: unsigned(stream(LENGTH)), bytes: stream(DATA) },
        };
        Ok(Self { ty: node.ty.clone(), presence, values })
    }

    /// The next `count` rows. Those that are NULL in `parent` have no entry in the streams.
    pub fn read(&mut self, count: usize, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
        let (ty, nulls) = (&self.ty, self.presence.read(count, parent)?);
        let stored = count - nulls.as_ref().map_or(0, NullBuffer::null_count);
        Ok(match &mut self.values {
            Values::Booleans(bits) => {
                Arc::new(BooleanArray::new(spread_bits(bits.read(stored)?, nulls.as_ref()), nulls))
            }
            Values::Bytes(bytes) => Arc::new(tiny_ints(bytes.read(stored)?, nulls)),
            Values::Integers(runs) => integers(runs.read(stored)?, nulls, ty),
            Values::HybridDates(runs) => {
                let days = runs.read(stored)?.into_iter().map(|day| from_hybrid(day as i32));
                Arc::new(primitives::<Date32Type>(days.collect(), nulls))
            }
            Values::Floats(stream) if *ty == HiveType::Float => {
                let values = floats(stream, stored, f32::from_le_bytes)?;
                Arc::new(primitives::<Float32Type>(values, nulls))
            }
            Values::Floats(stream) => {
                let values = floats(stream, stored, f64::from_le_bytes)?;
                Arc::new(primitives::<Float64Type>(values, nulls))
            }
            Values::Decimals { digits, scales, precision, scale } => {
                let mut values = unpack::digits(digits, stored)?;
                for (value, from) in values.iter_mut().zip(scales.read(stored)?) {
                    *value = rescale(*value, from, *scale).unwrap_or(i128::MAX);
                }
                let fit = values.iter().all(|&value| decimal::fits(value, *precision));
                let values = primitives::<Decimal128Type>(values, nulls);
                let values =
                    if fit { values } else { values.null_if_overflow_precision(*precision) };
                Arc::new(values.with_data_type(ty.arrow()))
            }
            Values::Timestamps { seconds, nanos, clock } => {
                let parts = seconds.read(stored)?.into_iter().zip(nanos.read(stored)?);
                let times = parts.map(|(seconds, nanos)| clock.timestamp(seconds, nanos));
                let times = primitives::<Decimal128Type>(times.collect(), nulls);
                Arc::new(times.with_data_type(ty.arrow()))
            }
            Values::Strings { lengths, bytes } => {
                strings(spread_offsets(lengths.offsets(stored)?, nulls.as_ref()), bytes, nulls, ty)?
            }
            Values::Dictionary { indices, entries } => {
                let indices = indices.read(stored)?;
                if indices.iter().any(|&index| index as u64 >= entries.len() as u64) {
                    return Err(corrupt("a string is not in its dictionary"));
                }
                if stored == 0 {
                    return Ok(Arc::new(StringViewArray::new_null(count)));
                }
                let indices = indices.into_iter().map(|index| index as u32).collect();
                let indices = UInt32Array::new(spread(indices, nulls.as_ref()).into(), nulls);
                take(entries.as_ref(), &indices, None)?
            }
            Values::Lists { lengths, children } => {
                let offsets = spread_offsets(lengths.offsets(stored)?, nulls.as_ref());
                let length = offsets.last().map_or(0, |&end| end as usize);
                let items = match children.as_mut_slice() {
                    [item] => item.read(length, None)?,
                    entry => structs(entry, ty, length, None)?,
                };
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(ListArray::try_new(
                    field,
                    OffsetBuffer::new(offsets.into()),
                    items,
                    nulls,
                )?)
            }
            Values::Structs(members) => structs(members, ty, count, nulls)?,
            Values::Unions { tags, choices } => unions(tags.read(stored)?, choices, ty, nulls)?,
        })
    }
}

/// Gives each value the next row that is not NULL.
fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut rows = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| rows[row] = value);
    rows
}

fn spread_bits(values: BooleanBuffer, nulls: Option<&NullBuffer>) -> BooleanBuffer {
    let Some(nulls) = nulls else { return values };
    let mut values = values.iter();
    BooleanBuffer::collect_bool(nulls.len(), |row| {
        nulls.is_valid(row) && values.next() == Some(true)
    })
}

fn spread_offsets(offsets: Vec<i32>, nulls: Option<&NullBuffer>) -> Vec<i32> {
    let Some(nulls) = nulls else { return offsets };
    let mut taken = 0;
    let ends = nulls.iter().map(|is_valid| {
        taken += usize::from(is_valid);
        offsets[taken]
    });
    std::iter::once(0).chain(ends).collect()
}

fn primitives<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(spread(values, nulls.as_ref()).into(), nulls)
}

fn tiny_ints(bytes: Vec<u8>, nulls: Option<NullBuffer>) -> Int8Array {
    primitives(bytes.into_iter().map(|byte| byte as i8).collect(), nulls)
}

fn integers(values: Vec<i64>, nulls: Option<NullBuffer>, ty: &HiveType) -> ArrayRef {
    let ints = || values.iter().map(|&value| value as i32).collect();
    match ty {
        HiveType::SmallInt => {
            Arc::new(primitives::<Int16Type>(values.iter().map(|&v| v as i16).collect(), nulls))
        }
        HiveType::Int => Arc::new(primitives::<Int32Type>(ints(), nulls)),
        HiveType::Date => Arc::new(primitives::<Date32Type>(ints(), nulls)),
        _ => Arc::new(primitives::<Int64Type>(values, nulls)),
    }
}

fn floats<const N: usize, T>(
    stream: &mut Stream,
    count: usize,
    from_bytes: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    Ok(stream.take(count * N)?.as_chunks::<N>().0.iter().map(|bytes| from_bytes(*bytes)).collect())
}

/// Each stored decimal has a scale of its own, which old writers let be negative.
fn rescale(value: i128, from: i64, to: u8) -> Option<i128> {
    match u8::try_from(from) {
        Ok(from) => decimal::rescale(value, from, to),
        Err(_) => decimal::rescale(value, 0, u8::try_from(i64::from(to).checked_sub(from)?).ok()?),
    }
}

fn strings(
    offsets: Vec<i32>,
    stream: &mut Stream,
    nulls: Option<NullBuffer>,
    ty: &HiveType,
) -> Result<ArrayRef> {
    let bytes = Buffer::from(stream.take(offsets.last().map_or(0, |&end| end as usize))?);
    let binaries = BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes, nulls)?;
    Ok(match ty {
        HiveType::Binary => Arc::new(binaries),
        _ => text_of(&binaries, matches!(ty, HiveType::Char(_))),
    })
}

fn structs(
    members: &mut [Decoder],
    ty: &HiveType,
    count: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let columns = members.iter_mut().map(|member| member.read(count, nulls.as_ref()));
    let columns = columns.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields(&ty.members()), columns, nulls, count)?))
}

fn unions(
    tags: Vec<u8>,
    choices: &mut [Decoder],
    ty: &HiveType,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if tags.iter().any(|&tag| usize::from(tag) >= choices.len()) {
        return Err(corrupt("a union has an unknown tag"));
    }
    let tags = tiny_ints(tags, nulls.clone());
    let mut columns: Vec<ArrayRef> = vec![Arc::new(tags.clone())];
    for (tag, choice) in choices.iter_mut().enumerate() {
        let chosen: NullBuffer = tags.iter().map(|found| found == Some(tag as i8)).collect();
        columns.push(choice.read(tags.len(), Some(&chosen))?);
    }
    Ok(Arc::new(StructArray::try_new(fields(&ty.members()), columns, nulls)?))
}
