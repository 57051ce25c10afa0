//! Hive's hashes, which place rows in buckets. All arithmetic wraps at 32 bits, as in Java.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use serde::{Deserialize, Serialize};

use crate::printer::item_rows;
use crate::{HiveType, Result, Zone, calendar, decimal, writable};

/// A table's `bucketing_version`. SQL's `hash` is version 1 and `murmur_hash` version 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Version {
    V1,
    V2,
}

/// The hash of each row of `columns`. Version 1 reads a TIMESTAMP as a time in `zone`.
pub fn rows(
    columns: &[(&dyn Array, &HiveType)],
    row_count: usize,
    version: Version,
    zone: Zone,
) -> Result<Vec<i32>> {
    let mut hashes = vec![0; row_count];
    for (array, ty) in columns {
        ty.check_layout(*array)?;
        mix(&mut hashes, column(*array, ty, version, zone));
    }
    Ok(hashes)
}

/// The bucket, counted from 0, of a row with this hash.
pub fn bucket(hash: i32, buckets: u32) -> u32 {
    (hash & i32::MAX) as u32 % buckets.max(1)
}

/// Hive's 32-bit Murmur3. Unlike the usual one, it extends the sign of the last few bytes.
pub fn murmur3(bytes: &[u8]) -> i32 {
    let scramble = |k: u32| k.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (blocks, tail) = bytes.as_chunks::<4>();
    let mut hash = blocks.iter().fold(104_729, |hash: u32, block| {
        let mixed = hash ^ scramble(u32::from_le_bytes(*block));
        mixed.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let last =
        tail.iter().zip([0, 8, 16]).fold(0, |k, (byte, at)| k ^ ((*byte as i8 as u32) << at));
    hash ^= scramble(last) ^ bytes.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)) as i32
}

fn combine(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

fn mix(hashes: &mut [i32], next: Vec<i32>) {
    hashes.iter_mut().zip(next).for_each(|(hash, next)| *hash = combine(*hash, next));
}

fn column(array: &dyn Array, ty: &HiveType, version: Version, zone: Zone) -> Vec<i32> {
    let child =
        |array: &ArrayRef, ty: &HiveType, version| column(array.as_ref(), ty, version, zone);
    let per_list = |hash: &dyn Fn(std::ops::Range<usize>) -> i32| -> Vec<i32> {
        (0..array.len()).map(|row| hash(item_rows(array.as_list(), row))).collect()
    };
    let mut hashes = match ty {
        HiveType::Array(item) => {
            let items = child(array.as_list::<i32>().values(), item, version);
            per_list(&|rows| items[rows].iter().copied().fold(0, combine))
        }
        HiveType::Map(key, value) => {
            let entries = array.as_list::<i32>().values().as_struct();
            let keys = child(entries.column(0), key, version);
            let values = child(entries.column(1), value, Version::V1);
            per_list(&|rows| rows.fold(0, |sum: i32, i| sum.wrapping_add(keys[i] ^ values[i])))
        }
        HiveType::Struct(members) => {
            let mut hashes = vec![0; array.len()];
            for (values, member) in array.as_struct().columns().iter().zip(members) {
                mix(&mut hashes, child(values, &member.ty, version));
            }
            hashes
        }
        HiveType::Union(choices) => {
            // Only the chosen member is not NULL.
            let mut hashes = vec![0; array.len()];
            for (values, ty) in array.as_struct().columns().iter().skip(1).zip(choices) {
                hashes.iter_mut().zip(child(values, ty, version)).for_each(|(a, b)| *a |= b);
            }
            hashes
        }
        _ if version == Version::V1 => version_1(array, ty, zone),
        _ => version_2(array, ty, zone),
    };
    if let Some(nulls) = array.nulls() {
        hashes.iter_mut().zip(nulls).filter(|(_, valid)| !valid).for_each(|(hash, _)| *hash = 0);
    }
    hashes
}

fn version_1(array: &dyn Array, ty: &HiveType, zone: Zone) -> Vec<i32> {
    match ty {
        HiveType::Boolean => array.as_boolean().values().iter().map(i32::from).collect(),
        HiveType::TinyInt => each::<Int8Type>(array, i32::from),
        HiveType::SmallInt => each::<Int16Type>(array, i32::from),
        HiveType::Int | HiveType::IntervalYearMonth => each::<Int32Type>(array, |v| v),
        HiveType::BigInt => each::<Int64Type>(array, fold),
        HiveType::Float => each::<Float32Type>(array, float_bits),
        HiveType::Double => each::<Float64Type>(array, |v| fold(double_bits(v))),
        HiveType::Decimal { scale, .. } => {
            each::<Decimal128Type>(array, |v| big_decimal(v, *scale))
        }
        HiveType::String => each_text(array, |bytes| polynomial(0, bytes)),
        HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => {
            each_text(array, |bytes| polynomial(1, bytes))
        }
        HiveType::Date => each::<Date32Type>(array, |days| days),
        HiveType::Timestamp => each::<Decimal128Type>(array, |v| instant(zone.to_instant(v))),
        HiveType::TimestampLocalTz => each::<Decimal128Type>(array, instant),
        HiveType::IntervalDayTime => each::<Decimal128Type>(array, day_time),
        _ => vec![0; array.len()],
    }
}

fn version_2(array: &dyn Array, ty: &HiveType, zone: Zone) -> Vec<i32> {
    match ty {
        HiveType::SmallInt => each::<Int16Type>(array, |v| murmur3(&v.to_be_bytes())),
        HiveType::Int
        | HiveType::Date
        | HiveType::IntervalYearMonth
        | HiveType::IntervalDayTime => {
            version_1(array, ty, zone).iter().map(|v| murmur3(&v.to_be_bytes())).collect()
        }
        HiveType::BigInt => each::<Int64Type>(array, |v| murmur3(&v.to_be_bytes())),
        // Hive converts the bits by value to a float again before it hashes them.
        HiveType::Float => {
            each::<Float32Type>(array, |v| murmur3(&(float_bits(v) as f32).to_be_bytes()))
        }
        HiveType::Double => {
            each::<Float64Type>(array, |v| murmur3(&(double_bits(v) as f64).to_be_bytes()))
        }
        HiveType::Decimal { scale, .. } => each::<Decimal128Type>(array, |v| {
            murmur3_of(writable::write_unscaled, decimal::trim(v, *scale).0)
        }),
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => {
            each_text(array, murmur3)
        }
        HiveType::Timestamp | HiveType::TimestampLocalTz => {
            each::<Decimal128Type>(array, |v| murmur3_of(writable::write_timestamp, v))
        }
        _ => version_1(array, ty, zone),
    }
}

fn each<T: ArrowPrimitiveType>(array: &dyn Array, hash: impl Fn(T::Native) -> i32) -> Vec<i32> {
    array.as_primitive::<T>().iter().map(|value| value.map_or(0, &hash)).collect()
}

fn each_text(array: &dyn Array, hash: impl Fn(&[u8]) -> i32) -> Vec<i32> {
    match array.as_string_view_opt() {
        Some(strings) => strings.bytes_iter().map(hash).collect(),
        None => array.as_binary::<i32>().iter().map(|bytes| bytes.map_or(0, &hash)).collect(),
    }
}

fn polynomial(seed: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(seed, |hash, byte| combine(hash, (*byte as i8).into()))
}

fn fold(value: i64) -> i32 {
    (value ^ (value >> 32)) as i32
}

fn float_bits(value: f32) -> i32 {
    if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() as i32 }
}

fn double_bits(value: f64) -> i64 {
    if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() as i64 }
}

fn instant(nanos: i128) -> i32 {
    let (seconds, nanos) = calendar::split_seconds(nanos);
    fold((seconds << 30) | i64::from(nanos))
}

fn day_time(nanos: i128) -> i32 {
    let (seconds, nanos) = (nanos / calendar::NANOS_PER_SECOND, nanos % calendar::NANOS_PER_SECOND);
    let append = |hash: i32, next: i32| hash.wrapping_mul(37).wrapping_add(next);
    append(append(17, fold(seconds as i64)), nanos as i32)
}

/// Java's `BigDecimal.hashCode`.
fn big_decimal(value: i128, scale: u8) -> i32 {
    let (value, scale) = decimal::trim(value, scale);
    let words = [96, 64, 32, 0].map(|shift| (value.unsigned_abs() >> shift) as i32);
    combine(words.into_iter().fold(0, combine).wrapping_mul(value.signum() as i32), scale.into())
}

fn murmur3_of(write: fn(&mut Vec<u8>, i128), value: i128) -> i32 {
    let mut bytes = Vec::new();
    write(&mut bytes, value);
    murmur3(&bytes)
}
