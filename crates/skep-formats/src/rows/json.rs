//! JsonSerDe: an object on each line, whose keys name columns in any letter case.
//!
//! A cell is the JSON text of its value, so a number keeps every digit until its type is known.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use skep_types::{Column, HiveType};

use super::decoder::{Parsed, Wanted};
use super::nested::{self, Cells, Decoded, Faults, Nesting};
use super::scalars::Scalars;
use super::values::{Primitives, Shape, Values};
use crate::format::flag;
use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Json {
    /// Whether a blank line is a row of NULLs. Otherwise it is no row.
    blank_is_row: bool,
    /// Whether a line that is not an object is a row of NULLs. Otherwise it is an error.
    ignore_malformed: bool,
}

impl Json {
    pub fn new(serde: &str, properties: &Properties) -> Result<Self> {
        let changes_names = |(key, value): &(&String, &String)| match key.as_str() {
            "dots.in.keys" => value.eq_ignore_ascii_case("true"),
            "case.insensitive" => value.eq_ignore_ascii_case("false"),
            "json.binary.format" => !value.eq_ignore_ascii_case("base64"),
            _ => key.starts_with("mapping."),
        };
        if let Some((key, value)) = properties.iter().find(changes_names) {
            return Err(Error::Definition(format!(
                "skep does not support {key}={value} for {serde}"
            )));
        }
        Ok(Self {
            blank_is_row: flag(properties, "text.null.empty.line"),
            ignore_malformed: flag(properties, "ignore.malformed.json"),
        })
    }

    pub fn skips(&self, record: &[u8]) -> bool {
        !self.blank_is_row && record.trim_ascii_start().is_empty()
    }

    pub fn parse(
        &self,
        records: &[&[u8]],
        wanted: &Wanted,
        place: &dyn Fn(usize) -> String,
    ) -> Result<Parsed> {
        let texts: Vec<_> = records.iter().map(|record| String::from_utf8_lossy(record)).collect();
        let mut cells = vec![Cells::with_capacity(records.len()); wanted.positions.len()];
        let mut unreadable = Faults::default();
        let mut fields = vec![None; wanted.stored.len()];
        for (row, text) in texts.iter().enumerate() {
            fields.fill(None);
            match serde_json::from_str(text) {
                Ok(object) => assign(object, wanted.stored, &mut fields),
                Err(_) if text.trim_ascii_start().is_empty() => {}
                Err(_) if self.ignore_malformed => unreadable.add(row),
                Err(error) => {
                    let cause = error.to_string().replace("line 1 column", "character");
                    return Err(Error::Data(format!(
                        "{} is not a JSON object: {cause}",
                        place(row)
                    )));
                }
            }
            for (cells, &position) in cells.iter_mut().zip(wanted.positions) {
                cells.push(fields[position]);
            }
        }
        let reader = Reader(wanted.scalars);
        let columns = wanted.decode(&cells, |cells, ty| nested::decode(&reader, cells, ty, 1))?;
        Ok(Parsed { columns, unreadable })
    }
}

/// An object's keys and values in order, each as JSON text.
struct Object<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

fn cell(value: &RawValue) -> Option<&[u8]> {
    Some(value.get().as_bytes()).filter(|text| text != b"null")
}

/// A string's characters, or any other value's JSON.
fn unquote(value: &[u8]) -> Cow<'_, [u8]> {
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Cow::Borrowed(inner),
        [b'"', inner @ .., b'"'] => match serde_json::from_slice::<String>(value) {
            Ok(text) => Cow::Owned(text.into_bytes()),
            // Half a surrogate pair: the text is kept as it was written.
            Err(_) => Cow::Borrowed(inner),
        },
        [b'{' | b'[', ..] => match serde_json::from_slice::<serde_json::Value>(value) {
            Ok(parsed) => Cow::Owned(parsed.to_string().into_bytes()),
            Err(_) => Cow::Borrowed(value),
        },
        _ => Cow::Borrowed(value),
    }
}

/// Hive writes a query's unnamed columns as `_col0` and so on, and reads them back by position.
fn assign<'a>(object: Object<'a>, members: &[Column], cells: &mut [Option<&'a [u8]>]) {
    let mut expected = 0;
    for (key, value) in object.0 {
        let key = unquote(key.get().as_bytes());
        let is_named = |member: &Column| member.name.as_bytes().eq_ignore_ascii_case(&key);
        let index = Some(expected).filter(|&next| members.get(next).is_some_and(is_named));
        let index = index
            .or_else(|| members.iter().position(is_named))
            .or_else(|| str::from_utf8(key.strip_prefix(b"_col")?).ok()?.parse().ok());
        if let Some(index) = index.filter(|&index| index < cells.len()) {
            cells[index] = cell(value);
            expected = index + 1;
        }
    }
}

struct Reader<'a>(&'a Scalars);

impl Nesting for Reader<'_> {
    fn primitives(&self, cells: &Cells, ty: &HiveType) -> Result<Decoded> {
        let texts: Vec<_> = cells.iter().map(|cell| cell.map(unquote)).collect();
        self.0.parse(texts.iter().map(Option::as_deref), ty)
    }

    fn items<'a>(
        &self,
        value: &'a [u8],
        _: &HiveType,
        _: usize,
        items: &mut Cells<'a>,
    ) -> Option<()> {
        items.extend(serde_json::from_slice::<Vec<&RawValue>>(value).ok()?.into_iter().map(cell));
        Some(())
    }

    /// Of a repeated key, the last value counts.
    fn entries<'a>(
        &self,
        value: &'a [u8],
        _: [&HiveType; 2],
        _: usize,
        entries: &mut Cells<'a>,
    ) -> Option<()> {
        let Object(object) = serde_json::from_slice(value).ok()?;
        let object: indexmap::IndexMap<_, _> =
            object.into_iter().map(|(key, value)| (key.get().as_bytes(), value)).collect();
        entries.extend(object.into_iter().flat_map(|(key, value)| [Some(key), cell(value)]));
        Some(())
    }

    fn members<'a>(
        &self,
        value: &'a [u8],
        members: &[Column],
        _: usize,
        cells: &mut [Option<&'a [u8]>],
    ) -> Option<()> {
        assign(serde_json::from_slice(value).ok()?, members, cells);
        Some(())
    }

    fn variant<'a>(
        &self,
        value: &'a [u8],
        _: &[HiveType],
        _: usize,
    ) -> Option<(usize, Option<&'a [u8]>)> {
        let Object(object) = serde_json::from_slice(value).ok()?;
        let (tag, value) = object.first()?;
        Some((tag.get().trim_matches('"').parse().ok()?, cell(value)))
    }
}

pub(super) fn write_object(members: &[(&str, Values)], row: usize, out: &mut Vec<u8>) {
    write_all(b"{}", members, out, |(name, values), out| {
        write_string(name.as_bytes(), out);
        out.push(b':');
        write(values, row, out);
    });
}

fn write_all<T>(
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write_item(item, out);
    }
    out.push(brackets[1]);
}

fn write(values: &Values, row: usize, out: &mut Vec<u8>) {
    match &values.shape {
        _ if values.is_null(row) => out.extend_from_slice(b"null"),
        Shape::Primitive(primitives) => write_primitive(primitives, row, out),
        Shape::Array(offsets, items) => {
            write_all(b"[]", offsets.of(row), out, |item, out| write(items, item, out));
        }
        Shape::Map(offsets, entries) => {
            let keyed = offsets.of(row).filter(|&entry| !entries[0].is_null(entry));
            write_all(b"{}", keyed, out, |entry, out| {
                let start = out.len();
                write(&entries[0], entry, out);
                if out.get(start) != Some(&b'"') {
                    write_string(&out.split_off(start), out);
                }
                out.push(b':');
                write(&entries[1], entry, out);
            });
        }
        Shape::Struct(members) => write_object(members, row, out),
        Shape::Union(tags, variants) => {
            write_all(b"{}", variants.get(tags.value(row) as usize), out, |variant, out| {
                out.extend(format!("\"{}\":", tags.value(row)).into_bytes());
                write(variant, row, out);
            });
        }
    }
}

fn write_primitive(primitives: &Primitives, row: usize, out: &mut Vec<u8>) {
    let start = out.len();
    primitives.write_text(row, out);
    // JSON has no number for NaN and the infinities.
    let is_number = primitives.ty.is_numeric() && out.last().is_some_and(u8::is_ascii_digit);
    if !is_number && *primitives.ty != HiveType::Boolean {
        write_string(&out.split_off(start), out);
    }
}

fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.extend(serde_json::Value::from(String::from_utf8_lossy(text)).to_string().into_bytes());
}
