//! Gathers primitive values as a file stores them, and makes arrays of them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array,
    Float64Array, Int32Array, Int64Array, NullArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use skep_types::HiveType;

use super::container::{bytes, long};
use super::schema::{Kind, Schema};
use super::time::{self, Conventions};
use crate::Result;
use crate::adapt::text_of;
use crate::rows::cursor::Cursor;

pub(super) struct Leaf {
    schema: Schema,
    /// Booleans, integers, the bits of floating-point numbers, or the lengths of `bytes`.
    numbers: Vec<i64>,
    bytes: Vec<u8>,
}

impl Leaf {
    pub fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), numbers: Vec::new(), bytes: Vec::new() }
    }

    #[inline]
    pub fn read(&mut self, cursor: &mut Cursor) -> Option<()> {
        let mut keep = |value: &[u8]| {
            self.bytes.extend_from_slice(value);
            value.len() as i64
        };
        let number = match &self.schema.kind {
            Kind::Boolean => cursor.byte()?.into(),
            Kind::Integer => long(cursor)?,
            Kind::Float => u32::from_le_bytes(cursor.array()?).into(),
            Kind::Double => i64::from_le_bytes(cursor.array()?),
            Kind::Bytes => keep(bytes(cursor)?),
            Kind::Fixed(size) => keep(cursor.take(*size)?),
            Kind::Enum(symbols) => keep(symbols.get(long(cursor)? as usize)?.as_bytes()),
            _ => 0,
        };
        self.numbers.push(number);
        Some(())
    }

    pub fn push_null(&mut self) {
        self.numbers.push(0);
    }

    /// The values and their type. As in Hive, the table's type decides whether an integer is a
    /// date or a timestamp, and whether bytes are a decimal.
    pub fn finish(
        &mut self,
        nulls: Option<NullBuffer>,
        wanted: &HiveType,
        conventions: Conventions,
    ) -> Result<(ArrayRef, HiveType)> {
        use HiveType::*;
        let numbers = std::mem::take(&mut self.numbers);
        let ty = match (&self.schema.ty, wanted) {
            (Int, Date) | (BigInt, Timestamp) | (Binary, Decimal { .. }) => wanted.clone(),
            (Date | Timestamp, _) if wanted.is_numeric() => BigInt,
            (Decimal { .. }, Binary) => Binary,
            // The table's precision holds, whatever the file declares.
            (&Decimal { scale, .. }, _) => Decimal { precision: 38, scale },
            (Varchar(_) | Char(_), _) => String,
            (ty, _) => ty.clone(),
        };
        let each = numbers.iter().copied();
        let array: ArrayRef = match ty {
            Void => Arc::new(NullArray::new(numbers.len())),
            Boolean => Arc::new(BooleanArray::new(each.map(|n| n != 0).collect(), nulls)),
            Int => Arc::new(Int32Array::new(each.map(|n| n as i32).collect(), nulls)),
            BigInt => Arc::new(Int64Array::new(numbers.into(), nulls)),
            Float => {
                Arc::new(Float32Array::new(each.map(|n| f32::from_bits(n as u32)).collect(), nulls))
            }
            Double => {
                Arc::new(Float64Array::new(each.map(|n| f64::from_bits(n as u64)).collect(), nulls))
            }
            Date => Arc::new(Date32Array::new(
                each.map(|n| conventions.date(n as i32)).collect(),
                nulls,
            )),
            Timestamp => {
                let unit = time::unit(&self.schema.logical).unwrap_or(time::MILLIS);
                let times = each.map(|n| conventions.timestamp(n, unit)).collect();
                Arc::new(Decimal128Array::new(times, nulls).with_data_type(ty.arrow()))
            }
            _ => {
                let offsets = OffsetBuffer::from_lengths(each.map(|n| n as usize));
                let bytes = std::mem::take(&mut self.bytes);
                from_bytes(BinaryArray::try_new(offsets, bytes.into(), nulls)?, &ty)
            }
        };
        Ok((array, ty))
    }
}

fn from_bytes(binaries: BinaryArray, ty: &HiveType) -> ArrayRef {
    match *ty {
        HiveType::Binary => Arc::new(binaries),
        HiveType::Decimal { precision, .. } => {
            let mut values = Decimal128Array::from_iter(binaries.iter().map(|b| unscaled(b?)));
            if values.null_count() < values.len() {
                values = values.null_if_overflow_precision(precision);
            }
            Arc::new(values.with_data_type(ty.arrow()))
        }
        _ => text_of(&binaries, false),
    }
}

/// Big-endian two's complement, of any length.
fn unscaled(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(*bytes.first()? >> 7);
    bytes.iter().try_fold(sign, |value, &byte| Some(value.checked_mul(256)? | i128::from(byte)))
}
