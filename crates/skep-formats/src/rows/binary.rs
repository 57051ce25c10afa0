//! LazyBinarySerDe, and the fields of LazyBinaryColumnarSerDe.
//!
//! A struct is a byte of presence bits before every eight members. An array or map is a count, the
//! bits for all its parts, then the parts. Inside another value, a string or nested value follows
//! its length. A cell leaves that length out, as a field of an RCFile does.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, PrimitiveArray,
    new_null_array,
};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use skep_types::calendar::{NANOS_PER_SECOND, checked_timestamp};
use skep_types::writable::{write_timestamp, write_unscaled, write_vlong};
use skep_types::{Column, HiveType, Zone, decimal};

use super::cursor::{Cursor, write_text};
use super::decoder::{Parsed, Wanted};
use super::nested::{self, Cells, Decoded, Faults, Nesting};
use super::scalars::Scalars;
use super::values::{Primitives, Shape, Values};
use crate::{Error, Result};

/// A field of no bytes is NULL, so an empty string is this, which is not UTF-8.
const EMPTY_STRING: &[u8] = &[0xBF];

pub(super) fn check(columns: &[Column]) -> Result<()> {
    match columns.iter().find(|column| !is_supported(&column.ty)) {
        None => Ok(()),
        Some(Column { name, ty }) => Err(Error::Definition(format!(
            "skep does not support column `{name}` of type {ty} in Hive's binary SerDes"
        ))),
    }
}

fn is_supported(ty: &HiveType) -> bool {
    match ty {
        HiveType::Array(item) => is_supported(item),
        HiveType::TimestampLocalTz => false,
        _ => !ty.is_interval() && ty.members().iter().all(|member| is_supported(&member.ty)),
    }
}

pub(super) fn parse(records: &[&[u8]], wanted: &Wanted) -> Result<Parsed> {
    let mut cells = vec![Cells::with_capacity(records.len()); wanted.positions.len()];
    let mut unreadable = Faults::default();
    let mut fields = vec![None; wanted.stored.len()];
    for (row, record) in records.iter().enumerate() {
        fields.fill(None);
        if Reader.members(record, wanted.stored, 0, &mut fields).is_none() {
            unreadable.add(row);
        }
        for (cells, &position) in cells.iter_mut().zip(wanted.positions) {
            cells.push(fields[position]);
        }
    }
    let columns = wanted.decode(&cells, |cells, ty| nested::decode(&Reader, cells, ty, 1))?;
    Ok(Parsed { columns, unreadable })
}

pub(super) fn parse_fields(fields: &[&[u8]], ty: &HiveType) -> Result<Decoded> {
    let cells = fields.iter().map(|&field| match field {
        [] => None,
        EMPTY_STRING if *ty == HiveType::String => Some(&[][..]),
        _ => Some(field),
    });
    nested::decode(&Reader, &cells.collect(), ty, 1)
}

/// Takes the cell of a value inside another.
fn next_cell<'a>(cursor: &mut Cursor<'a>, ty: &HiveType) -> Option<&'a [u8]> {
    let start = cursor.0;
    match ty {
        HiveType::Void => {}
        HiveType::Boolean | HiveType::TinyInt => drop(cursor.take(1)?),
        HiveType::SmallInt => drop(cursor.take(2)?),
        HiveType::Float => drop(cursor.take(4)?),
        HiveType::Double => drop(cursor.take(8)?),
        HiveType::Int | HiveType::BigInt | HiveType::Date => drop(cursor.vlong()?),
        HiveType::Timestamp => drop(timestamp(cursor)?),
        HiveType::Decimal { .. } => drop((cursor.vlong()?, cursor.text()?)),
        _ if ty.is_primitive() => return cursor.text(),
        _ => return cursor.sized(),
    }
    Some(&start[..start.len() - cursor.0.len()])
}

/// 31 bits of seconds. If the top bit is set, the nine digits of the nanoseconds follow reversed,
/// and if those are complemented, so do the higher bits of the seconds.
fn timestamp(cursor: &mut Cursor) -> Option<i128> {
    let first = u32::from_be_bytes(cursor.array()?);
    let mut seconds = i128::from(first & 0x7FFF_FFFF);
    let mut reversed = if first >> 31 == 1 { cursor.vlong()? } else { 0 };
    if reversed < 0 {
        reversed = !reversed;
        seconds |= i128::from(cursor.vlong()?) << 31;
    }
    let nanos = (0..9).fold(0, |nanos, digit| nanos * 10 + reversed / 10i64.pow(digit) % 10);
    seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(nanos.into())
}

fn read_decimal(cursor: &mut Cursor, precision: u8, scale: u8) -> Option<i128> {
    let stored_scale = u8::try_from(cursor.vlong()?).ok().filter(|&scale| scale <= 38)?;
    let bytes = cursor.text().filter(|bytes| bytes.len() <= 16)?;
    let sign = i128::from(*bytes.first()? as i8) >> 8;
    let unscaled = bytes.iter().fold(sign, |n, &byte| n << 8 | i128::from(byte));
    decimal::rescale(unscaled, stored_scale, scale).filter(|&value| decimal::fits(value, precision))
}

fn numbers<T: ArrowPrimitiveType>(
    cells: &Cells,
    ty: &HiveType,
    read: impl Fn(&mut Cursor) -> Option<T::Native>,
) -> ArrayRef {
    let values: PrimitiveArray<T> = cells.iter().map(|cell| read(&mut Cursor((*cell)?))).collect();
    Arc::new(values.with_data_type(ty.arrow()))
}

struct Reader;

impl Reader {
    fn parts<'a>(value: &'a [u8], types: &[&HiveType], out: &mut Cells<'a>) -> Option<()> {
        let mut cursor = Cursor(value);
        let count = cursor.vlength()?.checked_mul(types.len())?;
        let bits = cursor.take(count.div_ceil(8))?;
        for (index, ty) in types.iter().cycle().take(count).enumerate() {
            let present = bits[index / 8] >> (index % 8) & 1 == 1;
            out.push(if present { Some(next_cell(&mut cursor, ty)?) } else { None });
        }
        Some(())
    }
}

impl Nesting for Reader {
    fn primitives(&self, cells: &Cells, ty: &HiveType) -> Result<Decoded> {
        let int = |cursor: &mut Cursor| i32::try_from(cursor.vlong()?).ok();
        let array: ArrayRef = match *ty {
            _ if ty.is_string() => {
                return Scalars::new(Zone::UTC, "")?.parse(cells.iter().copied(), ty);
            }
            HiveType::Binary => Arc::new(cells.iter().copied().collect::<BinaryArray>()),
            HiveType::Boolean => Arc::new(
                cells.iter().map(|cell| Some(*(*cell)?.first()? != 0)).collect::<BooleanArray>(),
            ),
            HiveType::TinyInt => {
                numbers::<Int8Type>(cells, ty, |c| c.array().map(i8::from_be_bytes))
            }
            HiveType::SmallInt => {
                numbers::<Int16Type>(cells, ty, |c| c.array().map(i16::from_be_bytes))
            }
            HiveType::Int => numbers::<Int32Type>(cells, ty, int),
            HiveType::BigInt => numbers::<Int64Type>(cells, ty, |c| c.vlong()),
            HiveType::Float => {
                numbers::<Float32Type>(cells, ty, |c| c.array().map(f32::from_be_bytes))
            }
            HiveType::Double => {
                numbers::<Float64Type>(cells, ty, |c| c.array().map(f64::from_be_bytes))
            }
            HiveType::Date => numbers::<Date32Type>(cells, ty, int),
            HiveType::Timestamp => {
                numbers::<Decimal128Type>(cells, ty, |c| checked_timestamp(timestamp(c)?))
            }
            HiveType::Decimal { precision, scale } => {
                numbers::<Decimal128Type>(cells, ty, |c| read_decimal(c, precision, scale))
            }
            _ => new_null_array(&ty.arrow(), cells.len()),
        };
        let mut faults = Faults::default();
        (0..cells.len())
            .filter(|&row| cells[row].is_some() && array.is_null(row))
            .for_each(|row| faults.add(row));
        Ok(Decoded { array, faults })
    }

    fn items<'a>(
        &self,
        value: &'a [u8],
        item: &HiveType,
        _: usize,
        items: &mut Cells<'a>,
    ) -> Option<()> {
        Self::parts(value, &[item], items)
    }

    fn entries<'a>(
        &self,
        value: &'a [u8],
        types: [&HiveType; 2],
        _: usize,
        entries: &mut Cells<'a>,
    ) -> Option<()> {
        Self::parts(value, &types, entries)
    }

    /// Members that were added since the value was written are NULL.
    fn members<'a>(
        &self,
        value: &'a [u8],
        members: &[Column],
        _: usize,
        cells: &mut [Option<&'a [u8]>],
    ) -> Option<()> {
        let mut cursor = Cursor(value);
        for (members, cells) in members.chunks(8).zip(cells.chunks_mut(8)) {
            let bits = cursor.byte().unwrap_or(0);
            for (index, (member, cell)) in members.iter().zip(cells).enumerate() {
                if bits >> index & 1 == 1 {
                    *cell = Some(next_cell(&mut cursor, &member.ty)?);
                }
            }
        }
        Some(())
    }

    fn variant<'a>(
        &self,
        value: &'a [u8],
        variants: &[HiveType],
        _: usize,
    ) -> Option<(usize, Option<&'a [u8]>)> {
        let mut cursor = Cursor(value);
        let tag = usize::from(cursor.byte()?);
        Some((
            tag,
            if cursor.0.is_empty() {
                None
            } else {
                Some(next_cell(&mut cursor, variants.get(tag)?)?)
            },
        ))
    }
}

/// Writes a field of an RCFile.
pub(super) fn write_field(values: &Values, row: usize, out: &mut Vec<u8>) {
    if values.is_null(row) {
        return;
    }
    let start = out.len();
    write_cell(values, row, out);
    if out.len() == start
        && matches!(&values.shape, Shape::Primitive(p) if *p.ty == HiveType::String)
    {
        out.extend(EMPTY_STRING);
    }
}

pub(super) fn write_struct(members: &[(&str, Values)], row: usize, out: &mut Vec<u8>) {
    for members in members.chunks(8) {
        write_parts(members.iter().map(|(_, values)| (values, row)), out);
    }
}

/// The presence bits of some values, then those that are present.
fn write_parts<'a>(
    parts: impl Iterator<Item = (&'a Values<'a>, usize)> + Clone,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    out.resize(start + parts.clone().count().div_ceil(8), 0);
    for (index, (values, row)) in
        parts.enumerate().filter(|(_, (values, row))| !values.is_null(*row))
    {
        out[start + index / 8] |= 1 << (index % 8);
        write_inner(values, row, out);
    }
}

fn write_inner(values: &Values, row: usize, out: &mut Vec<u8>) {
    let start = out.len();
    match &values.shape {
        Shape::Primitive(primitives) => {
            write_primitive(primitives, row, out);
            if primitives.ty.is_string() || *primitives.ty == HiveType::Binary {
                write_text(&out.split_off(start), out);
            }
        }
        _ => {
            out.extend([0; 4]);
            write_cell(values, row, out);
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
}

fn write_cell(values: &Values, row: usize, out: &mut Vec<u8>) {
    match &values.shape {
        Shape::Primitive(primitives) => write_primitive(primitives, row, out),
        Shape::Array(offsets, items) => {
            write_vlong(out, offsets.of(row).len() as i64);
            write_parts(offsets.of(row).map(|item| (&**items, item)), out);
        }
        Shape::Map(offsets, entries) => {
            write_vlong(out, offsets.of(row).len() as i64);
            write_parts(offsets.of(row).flat_map(|i| [(&entries[0], i), (&entries[1], i)]), out);
        }
        Shape::Struct(members) => write_struct(members, row, out),
        Shape::Union(tags, variants) => {
            out.push(tags.value(row) as u8);
            if let Some(variant) =
                variants.get(tags.value(row) as usize).filter(|v| !v.is_null(row))
            {
                write_inner(variant, row, out);
            }
        }
    }
}

fn write_primitive(primitives: &Primitives, row: usize, out: &mut Vec<u8>) {
    let array = primitives.array;
    match *primitives.ty {
        HiveType::Boolean => out.push(array.as_boolean().value(row).into()),
        HiveType::TinyInt => out.push(array.as_primitive::<Int8Type>().value(row) as u8),
        HiveType::SmallInt => {
            out.extend(array.as_primitive::<Int16Type>().value(row).to_be_bytes())
        }
        HiveType::Int => write_vlong(out, array.as_primitive::<Int32Type>().value(row).into()),
        HiveType::BigInt => write_vlong(out, array.as_primitive::<Int64Type>().value(row)),
        HiveType::Float => out.extend(array.as_primitive::<Float32Type>().value(row).to_be_bytes()),
        HiveType::Double => {
            out.extend(array.as_primitive::<Float64Type>().value(row).to_be_bytes())
        }
        HiveType::Date => write_vlong(out, array.as_primitive::<Date32Type>().value(row).into()),
        HiveType::Timestamp => {
            write_timestamp(out, array.as_primitive::<Decimal128Type>().value(row))
        }
        HiveType::Decimal { scale, .. } => {
            let (unscaled, scale) =
                decimal::trim(array.as_primitive::<Decimal128Type>().value(row), scale);
            write_vlong(out, scale.into());
            let start = out.len();
            write_unscaled(out, unscaled);
            write_text(&out.split_off(start), out);
        }
        _ => primitives.printer.write(row, out),
    }
}
