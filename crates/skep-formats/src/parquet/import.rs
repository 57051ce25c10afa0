//! From the arrays that the parquet crate decodes to the layouts of Hive's types.

use std::slice;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, ListArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Field, Int64Type, TimeUnit};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescPtr;
use skep_types::calendar::checked_timestamp;
use skep_types::{Column, HiveType, Zone, fields};

use super::time::Conventions;
use crate::calendar::from_hybrid;
use crate::{Error, Result};

/// An array, and the Hive type in whose layout it is.
type Typed = (ArrayRef, HiveType);

pub(super) struct Import<'a> {
    /// The file's own descriptions of the column's leaves, taken as they are reached.
    pub leaves: slice::Iter<'a, ColumnDescPtr>,
    pub conventions: Conventions,
    pub zone: Zone,
}

impl Import<'_> {
    /// `wanted` settles what old files leave open: whether a repeated group of one field is a
    /// struct, or only wraps an item.
    pub fn array(&mut self, array: &ArrayRef, wanted: Option<&HiveType>) -> Result<Typed> {
        match array.data_type() {
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let wanted = match wanted {
                    Some(HiveType::Array(item)) => Some(item.as_ref()),
                    _ => None,
                };
                let (items, item) = as_item(self.array(lists.values(), wanted)?, wanted)?;
                let field = Arc::new(Field::new_list_field(item.arrow(), true));
                let lists = ListArray::try_new(
                    field,
                    lists.offsets().clone(),
                    items,
                    lists.nulls().cloned(),
                )?;
                Ok((Arc::new(lists), HiveType::array(item)))
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let (keys, key) = self.array(maps.keys(), None)?;
                let wanted = match wanted {
                    Some(HiveType::Map(_, value)) => Some(value.as_ref()),
                    _ => None,
                };
                let (values, value) = self.array(maps.values(), wanted)?;
                let ty = HiveType::map(key, value);
                let entries =
                    StructArray::try_new(fields(&ty.members()), vec![keys, values], None)?;
                let field = Arc::new(Field::new_list_field(entries.data_type().clone(), true));
                let (offsets, nulls) = (maps.offsets().clone(), maps.nulls().cloned());
                Ok((Arc::new(ListArray::try_new(field, offsets, Arc::new(entries), nulls)?), ty))
            }
            DataType::Struct(_) => self.structs(array.as_struct(), wanted),
            _ => self.primitive(array),
        }
    }

    fn structs(&mut self, structs: &StructArray, wanted: Option<&HiveType>) -> Result<Typed> {
        let wanted = wanted.map(HiveType::members).unwrap_or_default();
        let (mut arrays, mut members) = (Vec::new(), Vec::new());
        for (field, array) in structs.fields().iter().zip(structs.columns()) {
            let wanted =
                wanted.iter().find(|member| member.name.eq_ignore_ascii_case(field.name()));
            let (array, ty) = self.array(array, wanted.map(|member| &member.ty))?;
            arrays.push(array);
            members.push(Column::new(field.name(), ty));
        }
        let array = StructArray::try_new(fields(&members), arrays, structs.nulls().cloned())?;
        Ok((Arc::new(array), HiveType::Struct(members)))
    }

    fn primitive(&mut self, array: &ArrayRef) -> Result<Typed> {
        let is_int96 =
            self.leaves.next().is_some_and(|leaf| leaf.physical_type() == Physical::INT96);
        if let Some(int96s) = array.as_fixed_size_binary_opt().filter(|_| is_int96) {
            let timestamp = |int96: Option<&[u8]>| self.conventions.timestamp(int96?, self.zone);
            return Ok(timestamps(int96s.iter().map(timestamp).collect(), HiveType::Timestamp));
        }
        let ty = hive_type(array.data_type())?;
        let array = match array.data_type() {
            DataType::Date32 if self.conventions.hybrid_dates => {
                Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(from_hybrid))
            }
            DataType::Timestamp(unit, _) => {
                let nanos = match unit {
                    TimeUnit::Second => 1_000_000_000,
                    TimeUnit::Millisecond => 1_000_000,
                    TimeUnit::Microsecond => 1_000,
                    TimeUnit::Nanosecond => 1,
                };
                let counts = cast(array, &DataType::Int64)?;
                let counts = counts.as_primitive::<Int64Type>();
                return Ok(timestamps(
                    counts.unary::<_, Decimal128Type>(|n| i128::from(n) * nanos),
                    ty,
                ));
            }
            same if *same == ty.arrow() => Arc::clone(array),
            _ => cast(array, &ty.arrow())?,
        };
        Ok((array, ty))
    }
}

/// A time outside the years 0 to 9999 is NULL.
fn timestamps(nanos: Decimal128Array, ty: HiveType) -> Typed {
    let nanos: Decimal128Array = nanos.unary_opt(checked_timestamp);
    (Arc::new(nanos.with_data_type(ty.arrow())), ty)
}

/// As in Hive, an unsigned value whose top bit is set is NULL.
pub(super) fn hive_type(ty: &DataType) -> Result<HiveType> {
    Ok(match ty {
        DataType::Null => HiveType::Void,
        DataType::Boolean => HiveType::Boolean,
        DataType::Int8 => HiveType::TinyInt,
        DataType::Int16 => HiveType::SmallInt,
        DataType::Int32 | DataType::UInt32 | DataType::Time32(_) => HiveType::Int,
        DataType::Int64 | DataType::UInt64 | DataType::Time64(_) => HiveType::BigInt,
        DataType::Float16 | DataType::Float32 => HiveType::Float,
        DataType::Float64 => HiveType::Double,
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            let scale = u8::try_from(*scale).map_err(Error::data)?.min(38);
            HiveType::Decimal { precision: (*precision).min(38), scale }
        }
        DataType::Utf8View => HiveType::String,
        DataType::Binary | DataType::FixedSizeBinary(_) => HiveType::Binary,
        DataType::Date32 => HiveType::Date,
        DataType::Timestamp(_, None) => HiveType::Timestamp,
        DataType::Timestamp(_, Some(_)) => HiveType::TimestampLocalTz,
        other => return Err(Error::Data(format!("Hive has no type for its {other}"))),
    })
}

fn as_item((items, ty): Typed, wanted: Option<&HiveType>) -> Result<Typed> {
    match (&ty, wanted) {
        (HiveType::Struct(_), Some(HiveType::Struct(_)) | None) => Ok((items, ty)),
        (HiveType::Struct(members), _) if members.len() == 1 => {
            Ok((Arc::clone(items.as_struct().column(0)), members[0].ty.clone()))
        }
        (_, Some(HiveType::Struct(members))) if members.len() == 1 => {
            let members = vec![Column::new(&members[0].name, ty)];
            let array = StructArray::try_new(fields(&members), vec![items], None)?;
            Ok((Arc::new(array), HiveType::Struct(members)))
        }
        _ => Ok((items, ty)),
    }
}
