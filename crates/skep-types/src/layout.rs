//! The one Arrow layout of each Hive type. Every field is nullable.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use crate::{Column, Error, HiveType, Result};

/// Hive keeps nanoseconds for the years 0 to 9999, which no Arrow timestamp can hold.
const NANOSECONDS: DataType = DataType::Decimal128(28, 9);

impl HiveType {
    pub fn arrow(&self) -> DataType {
        match self {
            Self::Void => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int | Self::IntervalYearMonth => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::String | Self::Varchar(_) | Self::Char(_) => DataType::Utf8View,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp | Self::TimestampLocalTz | Self::IntervalDayTime => NANOSECONDS,
            Self::Array(item) => DataType::new_list(item.arrow(), true),
            Self::Map(..) => DataType::new_list(DataType::Struct(fields(&self.members())), true),
            Self::Struct(_) | Self::Union(_) => DataType::Struct(fields(&self.members())),
        }
    }

    pub fn field(&self, name: impl Into<String>) -> Field {
        Field::new(name, self.arrow(), true)
    }

    /// The child field of the Arrow list behind an ARRAY or a MAP.
    pub fn item_field(&self) -> Option<FieldRef> {
        match self.arrow() {
            DataType::List(item) => Some(item),
            _ => None,
        }
    }

    /// The children of the Arrow struct behind a STRUCT, a MAP's entry or a UNIONTYPE.
    pub fn members(&self) -> Vec<Column> {
        match self {
            Self::Struct(columns) => columns.clone(),
            Self::Map(key, value) => {
                vec![Column::new("key", (**key).clone()), Column::new("value", (**value).clone())]
            }
            Self::Union(choices) => {
                let choice = |(i, ty): (usize, &Self)| Column::new(format!("field{i}"), ty.clone());
                std::iter::once(Column::new("tag", Self::TinyInt))
                    .chain(choices.iter().enumerate().map(choice))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// After this check, downcasting `array` and its children cannot fail.
    pub(crate) fn check_layout(&self, array: &dyn Array) -> Result<()> {
        if self.arrow().equals_datatype(array.data_type()) {
            Ok(())
        } else {
            Err(Error::Layout { expected: self.clone(), found: array.data_type().clone() })
        }
    }
}

impl Column {
    pub fn field(&self) -> Field {
        self.ty.field(&self.name)
    }
}

pub fn fields(columns: &[Column]) -> Fields {
    columns.iter().map(Column::field).collect()
}

pub fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(fields(columns)))
}
