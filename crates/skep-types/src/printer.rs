//! The values of an array as Hive's command line prints them.

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, ListArray, StringViewArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};

use crate::format::{self, Sink};
use crate::{HiveType, Result, Zone};

/// Prints the rows of one array.
pub struct Printer<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Void,
    Boolean(&'a BooleanArray),
    TinyInt(&'a [i8]),
    SmallInt(&'a [i16]),
    Int(&'a [i32]),
    BigInt(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], u8),
    /// With the width to pad to.
    String(&'a StringViewArray, usize),
    Binary(&'a BinaryArray),
    Date(&'a [i32]),
    Timestamp(&'a [i128]),
    TimestampLocalTz(&'a [i128], Zone),
    YearMonth(&'a [i32]),
    DayTime(&'a [i128]),
    Array(&'a ListArray, Box<Printer<'a>>),
    Map(&'a ListArray, Vec<Printer<'a>>),
    Struct(Vec<String>, Vec<Printer<'a>>),
    Union(&'a [i8], Vec<Printer<'a>>),
}

impl<'a> Printer<'a> {
    /// `zone` is where a TIMESTAMP WITH LOCAL TIME ZONE is shown.
    pub fn new(array: &'a dyn Array, ty: &HiveType, zone: Zone) -> Result<Self> {
        ty.check_layout(array)?;
        Ok(Self::of(array, ty, zone))
    }

    fn of(array: &'a dyn Array, ty: &HiveType, zone: Zone) -> Self {
        let int32 = || &array.as_primitive::<Int32Type>().values()[..];
        let int128 = || &array.as_primitive::<Decimal128Type>().values()[..];
        let members = |columns: &'a [ArrayRef]| -> Vec<Self> {
            let pairs = columns.iter().zip(ty.members());
            pairs.map(|(column, member)| Self::of(column.as_ref(), &member.ty, zone)).collect()
        };
        let values = match ty {
            HiveType::Void => Values::Void,
            HiveType::Boolean => Values::Boolean(array.as_boolean()),
            HiveType::TinyInt => Values::TinyInt(array.as_primitive::<Int8Type>().values()),
            HiveType::SmallInt => Values::SmallInt(array.as_primitive::<Int16Type>().values()),
            HiveType::Int => Values::Int(int32()),
            HiveType::BigInt => Values::BigInt(array.as_primitive::<Int64Type>().values()),
            HiveType::Float => Values::Float(array.as_primitive::<Float32Type>().values()),
            HiveType::Double => Values::Double(array.as_primitive::<Float64Type>().values()),
            HiveType::Decimal { scale, .. } => Values::Decimal(int128(), *scale),
            HiveType::String | HiveType::Varchar(_) => Values::String(array.as_string_view(), 0),
            HiveType::Char(width) => Values::String(array.as_string_view(), usize::from(*width)),
            HiveType::Binary => Values::Binary(array.as_binary()),
            HiveType::Date => Values::Date(array.as_primitive::<Date32Type>().values()),
            HiveType::Timestamp => Values::Timestamp(int128()),
            HiveType::TimestampLocalTz => Values::TimestampLocalTz(int128(), zone),
            HiveType::IntervalYearMonth => Values::YearMonth(int32()),
            HiveType::IntervalDayTime => Values::DayTime(int128()),
            HiveType::Array(item) => {
                let list = array.as_list::<i32>();
                Values::Array(list, Box::new(Self::of(list.values().as_ref(), item, zone)))
            }
            HiveType::Map(..) => {
                let list = array.as_list::<i32>();
                Values::Map(list, members(list.values().as_struct().columns()))
            }
            HiveType::Struct(columns) => {
                let names = columns.iter().map(|column| column.name.clone()).collect();
                Values::Struct(names, members(array.as_struct().columns()))
            }
            HiveType::Union(_) => {
                let columns = array.as_struct().columns();
                Values::Union(columns[0].as_primitive::<Int8Type>().values(), members(columns))
            }
        };
        Self { nulls: array.logical_nulls(), values }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// NULL as `NULL`, CHAR padded, BINARY as it is, and nested values as [`Self::write_json`].
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return out.put("NULL");
        }
        match &self.values {
            Values::Void => out.put("NULL"),
            Values::Boolean(values) => out.put(if values.value(row) { "true" } else { "false" }),
            Values::TinyInt(values) => format::integer(out, values[row].into()),
            Values::SmallInt(values) => format::integer(out, values[row].into()),
            Values::Int(values) => format::integer(out, values[row].into()),
            Values::BigInt(values) => format::integer(out, values[row]),
            Values::Float(values) => format::float(out, values[row]),
            Values::Double(values) => format::double(out, values[row]),
            Values::Decimal(values, scale) => format::decimal(out, values[row], *scale),
            Values::String(values, width) => {
                out.put(values.value(row));
                pad(out, values.value(row), *width);
            }
            Values::Binary(values) => out.extend_from_slice(values.value(row)),
            Values::Date(values) => format::date(out, values[row]),
            Values::Timestamp(values) => format::timestamp(out, values[row]),
            Values::TimestampLocalTz(values, zone) => {
                format::timestamp_local_tz(out, values[row], *zone);
            }
            Values::YearMonth(values) => format::interval_year_month(out, values[row]),
            Values::DayTime(values) => format::interval_day_time(out, values[row]),
            Values::Array(..) | Values::Map(..) | Values::Struct(..) | Values::Union(..) => {
                self.write_json(row, out);
            }
        }
    }

    /// The value as Hive shows it inside a nested one. That is JSON, except that BINARY, NaN and
    /// the keys of maps that are not strings go unquoted.
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return out.put("null");
        }
        match &self.values {
            Values::Decimal(values, scale) => format::decimal_trimmed(out, values[row], *scale),
            Values::String(values, width) => quoted(out, values.value(row), *width),
            Values::Date(_) | Values::Timestamp(_) | Values::TimestampLocalTz(..) => {
                out.push(b'"');
                self.write(row, out);
                out.push(b'"');
            }
            Values::Array(list, items) => {
                joined(out, b"[]", item_rows(list, row), |out, i| items.write_json(i, out));
            }
            Values::Map(list, entry) => joined(out, b"{}", item_rows(list, row), |out, i| {
                entry[0].write_json(i, out);
                out.push(b':');
                entry[1].write_json(i, out);
            }),
            Values::Struct(names, members) => joined(out, b"{}", 0..names.len(), |out, i| {
                quoted(out, &names[i], 0);
                out.push(b':');
                members[i].write_json(row, out);
            }),
            Values::Union(tags, members) => {
                out.push(b'{');
                members[0].write_json(row, out);
                out.push(b':');
                match members.get(usize::from(tags[row] as u8) + 1) {
                    Some(choice) => choice.write_json(row, out),
                    None => out.put("null"),
                }
                out.push(b'}');
            }
            _ => self.write(row, out),
        }
    }
}

/// Where the items of one list are among the list array's values.
pub(crate) fn item_rows(list: &ListArray, row: usize) -> std::ops::Range<usize> {
    list.value_offsets()[row] as usize..list.value_offsets()[row + 1] as usize
}

fn joined(
    out: &mut Vec<u8>,
    [open, close]: &[u8; 2],
    parts: std::ops::Range<usize>,
    write: impl Fn(&mut Vec<u8>, usize),
) {
    out.push(*open);
    for i in parts.clone() {
        if i > parts.start {
            out.push(b',');
        }
        write(out, i);
    }
    out.push(*close);
}

fn pad(out: &mut Vec<u8>, text: &str, width: usize) {
    if width > 0 {
        out.resize(out.len() + width.saturating_sub(text.chars().count()), b' ');
    }
}

fn quoted(out: &mut Vec<u8>, text: &str, width: usize) {
    out.push(b'"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            0x08 => out.put("\\b"),
            0x0c => out.put("\\f"),
            b'\n' => out.put("\\n"),
            b'\r' => out.put("\\r"),
            b'\t' => out.put("\\t"),
            ..b' ' => out.put(&format!("\\u{byte:04x}")),
            _ => out.push(byte),
        }
    }
    pad(out, text, width);
    out.push(b'"');
}
