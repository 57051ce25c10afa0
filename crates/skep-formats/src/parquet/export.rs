//! Hive's Parquet schema for a column, and its values in the form that the schema needs.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, ListArray, StructArray,
};
use arrow::datatypes::{Date32Type, Decimal128Type, Field, Fields};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type, TypePtr};
use skep_types::{Column, HiveType, Zone};

use super::{Parquet, time};
use crate::adapt::lists;
use crate::calendar::to_hybrid;
use crate::{Error, Result};

impl Parquet {
    pub(super) fn schema(&self, columns: &[Column]) -> Result<TypePtr> {
        let fields = self.fields(columns)?;
        Ok(Arc::new(Type::group_type_builder("hive_schema").with_fields(fields).build()?))
    }

    fn fields(&self, columns: &[Column]) -> Result<Vec<TypePtr>> {
        columns.iter().map(|c| self.field(&c.name, &c.ty, Repetition::OPTIONAL)).collect()
    }

    fn field(&self, name: &str, ty: &HiveType, repetition: Repetition) -> Result<TypePtr> {
        let group = |name, repetition| Type::group_type_builder(name).with_repetition(repetition);
        let (annotation, repeated) = match ty {
            HiveType::Array(item) => {
                let item = self.field("array_element", item, Repetition::OPTIONAL)?;
                (LogicalType::List, group("bag", Repetition::REPEATED).with_fields(vec![item]))
            }
            HiveType::Map(key, value) => {
                let key = self.field("key", key, Repetition::REQUIRED)?;
                let value = self.field("value", value, Repetition::OPTIONAL)?;
                let entry = group("key_value", Repetition::REPEATED)
                    .with_converted_type(ConvertedType::MAP_KEY_VALUE);
                (LogicalType::Map, entry.with_fields(vec![key, value]))
            }
            HiveType::Struct(members) => {
                return Ok(Arc::new(
                    group(name, repetition).with_fields(self.fields(members)?).build()?,
                ));
            }
            _ => return self.primitive(name, ty, repetition).map(Arc::new),
        };
        let outer = group(name, repetition).with_logical_type(Some(annotation));
        Ok(Arc::new(outer.with_fields(vec![Arc::new(repeated.build()?)]).build()?))
    }

    fn primitive(&self, name: &str, ty: &HiveType, repetition: Repetition) -> Result<Type> {
        let of = |physical, logical| {
            Type::primitive_type_builder(name, physical)
                .with_repetition(repetition)
                .with_logical_type(logical)
        };
        let builder = match (ty, self.timestamp_unit) {
            (HiveType::Boolean, _) => of(Physical::BOOLEAN, None),
            (HiveType::TinyInt, _) => of(Physical::INT32, Some(LogicalType::integer(8, true))),
            (HiveType::SmallInt, _) => of(Physical::INT32, Some(LogicalType::integer(16, true))),
            (HiveType::Int, _) => of(Physical::INT32, None),
            (HiveType::BigInt, _) => of(Physical::INT64, None),
            (HiveType::Float, _) => of(Physical::FLOAT, None),
            (HiveType::Double, _) => of(Physical::DOUBLE, None),
            (&HiveType::Decimal { precision, scale }, _) => {
                let (precision, scale) = (i32::from(precision), i32::from(scale));
                let bits = 10u128.saturating_pow(precision as u32).ilog2() + 2;
                of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision)))
                    .with_length(bits.div_ceil(8) as i32)
                    .with_precision(precision)
                    .with_scale(scale)
            }
            (HiveType::Binary, _) => of(Physical::BYTE_ARRAY, None),
            (HiveType::Date, _) => of(Physical::INT32, Some(LogicalType::Date)),
            (HiveType::Timestamp, None) => of(Physical::INT96, None),
            (HiveType::Timestamp, Some(nanos)) => {
                let unit = match nanos {
                    1 => TimeUnit::NANOS,
                    1_000 => TimeUnit::MICROS,
                    _ => TimeUnit::MILLIS,
                };
                of(Physical::INT64, Some(LogicalType::timestamp(false, unit)))
            }
            _ if ty.is_string() => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
            _ => {
                return Err(Error::Definition(format!(
                    "Parquet cannot hold `{name}` of type {ty}"
                )));
            }
        };
        Ok(builder.build()?)
    }

    /// An array whose nesting and nullability match the column's schema.
    pub(super) fn export(&self, array: &ArrayRef, ty: &HiveType, zone: Zone) -> Result<ArrayRef> {
        Ok(match ty {
            HiveType::Array(item) => lists(array, |items| self.export(items, item, zone))?,
            HiveType::Map(..) => {
                let maps = array.as_list::<i32>();
                if maps.values().as_struct().column(0).logical_null_count() > 0 {
                    return Err(Error::data("Parquet cannot hold a map with a NULL key"));
                }
                let entries = self.export_members(maps.values(), ty, zone)?;
                let field = Arc::new(Field::new_list_field(entries.data_type().clone(), false));
                let (offsets, nulls) = (maps.offsets().clone(), maps.nulls().cloned());
                Arc::new(ListArray::try_new(field, offsets, entries, nulls)?)
            }
            HiveType::Struct(_) => self.export_members(array, ty, zone)?,
            HiveType::Date if !self.write_proleptic => {
                Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(to_hybrid))
            }
            HiveType::Timestamp => {
                let walls = array.as_primitive::<Decimal128Type>();
                if let Some(unit) = self.timestamp_unit {
                    let count = |wall: i128| i64::try_from(wall.div_euclid(unit.into())).ok();
                    let counts: Int64Array = walls.unary_opt(count);
                    return Ok(Arc::new(counts));
                }
                let int96s = walls.iter().map(|wall| Some(time::int96(wall?, zone)));
                Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(int96s, 12)?)
            }
            _ => Arc::clone(array),
        })
    }

    fn export_members(&self, array: &ArrayRef, ty: &HiveType, zone: Zone) -> Result<ArrayRef> {
        let structs = array.as_struct();
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (index, (member, array)) in ty.members().iter().zip(structs.columns()).enumerate() {
            let array = self.export(array, &member.ty, zone)?;
            let is_key = index == 0 && matches!(ty, HiveType::Map(..));
            fields.push(Field::new(&member.name, array.data_type().clone(), !is_key));
            columns.push(array);
        }
        Ok(Arc::new(StructArray::try_new(Fields::from(fields), columns, structs.nulls().cloned())?))
    }
}
