//! LazySimpleSerDe and MultiDelimitSerDe: each level of nesting has its own separator.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem};
use serde::{Deserialize, Serialize};
use skep_types::{Column, HiveType};

use super::decoder::{Parsed, Wanted};
use super::nested::{self, Cells, Decoded, Faults, Nesting};
use super::scalars::Scalars;
use super::values::{Shape, Values};
use crate::format::flag;
use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Delimited {
    /// One for each level of nesting, starting with the row's.
    separators: Vec<u8>,
    /// Replaces the first separator.
    long_delimiter: Option<String>,
    null: String,
    escape: Option<u8>,
    escape_line_breaks: bool,
    last_column_takes_rest: bool,
    /// Whether `t`, `f`, `1` and `0` are booleans too.
    short_booleans: bool,
}

/// A property that is a number is that byte, and any other is its first character.
fn byte(value: Option<&String>, default: u8) -> u8 {
    let Some(value) = value else { return default };
    match value.parse::<i8>() {
        Ok(number) => number as u8,
        Err(_) => value.encode_utf16().next().map_or(default, |unit| unit as u8),
    }
}

impl Delimited {
    pub fn new(properties: &Properties) -> Self {
        let either = |key: &str, other: &str| properties.get(key).or(properties.get(other));
        let declared = [
            byte(either("field.delim", "serialization.format"), 1),
            // Hive spelled it so until version 3.
            byte(either("collection.delim", "colelction.delim"), 2),
            byte(properties.get("mapkey.delim"), 3),
        ];
        let levels = if flag(properties, "hive.serialization.extend.additional.nesting.levels") {
            usize::MAX
        } else if flag(properties, "hive.serialization.extend.nesting.levels") {
            24
        } else {
            8
        };
        let deeper = (4..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255);
        let null = properties.get("serialization.null.format");
        Self {
            separators: declared.into_iter().chain(deeper).take(levels).collect(),
            long_delimiter: None,
            null: null.map_or("\\N", String::as_str).to_owned(),
            escape: properties.get("escape.delim").map(|value| byte(Some(value), b'\\')),
            escape_line_breaks: flag(properties, "serialization.escape.crlf"),
            last_column_takes_rest: flag(properties, "serialization.last.column.takes.rest"),
            short_booleans: flag(properties, "hive.lazysimple.extended_boolean_literal"),
        }
    }

    pub fn with_long_delimiter(properties: &Properties) -> Result<Self> {
        let delimiter = properties.get("field.delim").filter(|text| !text.is_empty());
        let missing =
            || Error::Definition("MultiDelimitSerDe needs the property field.delim".into());
        let long_delimiter = Some(delimiter.ok_or_else(missing)?.clone());
        Ok(Self { long_delimiter, ..Self::new(properties) })
    }

    pub fn check(&self, columns: &[Column]) -> Result<()> {
        match columns.iter().find(|column| 1 + levels(&column.ty) > self.separators.len()) {
            None => Ok(()),
            Some(column) => Err(Error::Definition(format!(
                "column `{}` has more than the {} levels of nesting that its delimiters allow; see \
                 the property hive.serialization.extend.nesting.levels",
                column.name,
                self.separators.len() - 1
            ))),
        }
    }

    fn separator(&self, level: usize) -> u8 {
        // A level beyond the last is refused by `check`.
        self.separators.get(level).copied().unwrap_or(0)
    }

    /// What comes before the first separator of a level that is not escaped, and what after.
    #[inline]
    fn cut<'a>(&self, text: &'a [u8], level: usize) -> (&'a [u8], Option<&'a [u8]>) {
        let separator = self.separator(level);
        let found = match self.escape {
            None => memchr(separator, text),
            Some(escape) => find_unescaped(text, separator, escape),
        };
        found.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
    }

    fn split<'a>(&self, text: &'a [u8], level: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(text);
        std::iter::from_fn(move || {
            let part;
            (part, rest) = self.cut(rest?, level);
            Some(part)
        })
    }

    #[inline]
    pub fn cell<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        (text != self.null.as_bytes()).then_some(text)
    }

    pub fn parse(&self, records: &[&[u8]], wanted: &Wanted) -> Result<Parsed> {
        let cells = match &self.long_delimiter {
            None => self.fields(records, wanted, |text| self.cut(text, 0)),
            Some(delimiter) => {
                let finder = memmem::Finder::new(delimiter);
                self.fields(records, wanted, |text| match finder.find(text) {
                    Some(at) => (&text[..at], Some(&text[at + delimiter.len()..])),
                    None => (text, None),
                })
            }
        };
        let columns = wanted.decode(&cells, |cells, ty| self.column(cells, ty, wanted.scalars))?;
        Ok(Parsed { columns, unreadable: Faults::default() })
    }

    pub fn column(&self, cells: &Cells, ty: &HiveType, scalars: &Scalars) -> Result<Decoded> {
        nested::decode(&Reader { format: self, scalars }, cells, ty, 1)
    }

    /// The wanted fields of each record, which is searched no further than the last of them.
    fn fields<'a>(
        &self,
        records: &[&'a [u8]],
        wanted: &Wanted,
        cut: impl Fn(&'a [u8]) -> (&'a [u8], Option<&'a [u8]>),
    ) -> Vec<Cells<'a>> {
        let mut columns: Vec<Cells> =
            wanted.positions.iter().map(|_| Vec::with_capacity(records.len())).collect();
        let mut fields = vec![None; wanted.positions.iter().max().map_or(0, |last| last + 1)];
        let takes_rest = self.last_column_takes_rest.then(|| wanted.stored.len().saturating_sub(1));
        for record in records {
            let mut rest = Some(*record);
            for (position, field) in fields.iter_mut().enumerate() {
                (*field, rest) = match rest {
                    Some(text) if takes_rest != Some(position) => {
                        let (field, rest) = cut(text);
                        (Some(field), rest)
                    }
                    _ => (rest, None),
                };
            }
            for (column, &position) in columns.iter_mut().zip(wanted.positions) {
                column.push(fields[position].and_then(|text| self.cell(text)));
            }
        }
        columns
    }

    pub fn write_row(&self, columns: &[(&str, Values)], row: usize, out: &mut Vec<u8>) {
        for (index, (_, values)) in columns.iter().enumerate() {
            match &self.long_delimiter {
                _ if index == 0 => {}
                Some(delimiter) => out.extend_from_slice(delimiter.as_bytes()),
                None => out.push(self.separator(0)),
            }
            self.write(values, row, 1, out);
        }
    }

    pub fn write(&self, values: &Values, row: usize, level: usize, out: &mut Vec<u8>) {
        if values.is_null(row) {
            return out.extend_from_slice(self.null.as_bytes());
        }
        let separate = |index: usize, out: &mut Vec<u8>| {
            out.extend((index > 0).then(|| self.separator(level)));
        };
        match &values.shape {
            Shape::Primitive(primitives) => {
                let start = out.len();
                primitives.write_text(row, out);
                if let Some(escape) = self.escape.filter(|_| primitives.ty.is_string()) {
                    self.escape_tail(escape, start, out);
                }
            }
            Shape::Array(offsets, items) => {
                for (index, item) in offsets.of(row).enumerate() {
                    separate(index, out);
                    self.write(items, item, level + 1, out);
                }
            }
            Shape::Map(offsets, entries) => {
                for (index, entry) in offsets.of(row).enumerate() {
                    separate(index, out);
                    self.write(&entries[0], entry, level + 2, out);
                    out.push(self.separator(level + 1));
                    self.write(&entries[1], entry, level + 2, out);
                }
            }
            Shape::Struct(members) => {
                for (index, (_, member)) in members.iter().enumerate() {
                    separate(index, out);
                    self.write(member, row, level + 1, out);
                }
            }
            Shape::Union(tags, variants) => {
                skep_types::format::integer(out, i64::from(tags.value(row)));
                out.push(self.separator(level));
                if let Some(variant) = variants.get(tags.value(row) as usize) {
                    self.write(variant, row, level + 1, out);
                }
            }
        }
    }

    /// Escapes what has been written from `start` on.
    fn escape_tail(&self, escape: u8, start: usize, out: &mut Vec<u8>) {
        let is_special = |byte: &u8| {
            *byte == escape
                || self.separators.contains(byte)
                || (self.escape_line_breaks && matches!(byte, b'\r' | b'\n'))
        };
        let Some(first) = out[start..].iter().position(is_special) else { return };
        for byte in out.split_off(start + first) {
            match byte {
                _ if !is_special(&byte) => out.push(byte),
                b'\r' => out.extend([escape, b'r']),
                b'\n' => out.extend([escape, b'n']),
                _ => out.extend([escape, byte]),
            }
        }
    }
}

/// How many separators a value of this type needs.
fn levels(ty: &HiveType) -> usize {
    let below = || ty.members().iter().map(|member| levels(&member.ty)).max().unwrap_or(0);
    match ty {
        HiveType::Array(item) => 1 + levels(item),
        HiveType::Map(..) => 2 + below(),
        HiveType::Struct(_) | HiveType::Union(_) => 1 + below(),
        _ => 0,
    }
}

fn find_unescaped(text: &[u8], separator: u8, escape: u8) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr2(separator, escape, text.get(from..)?)?;
        if text[at] == separator {
            return Some(at);
        }
        from = at + 2;
    }
}

fn unescape(text: &[u8], escape: u8) -> Cow<'_, [u8]> {
    if memchr(escape, text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut bytes = text.iter().copied();
    let mut out = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        out.push(match (byte == escape).then(|| bytes.next()).flatten() {
            Some(b'r') => b'\r',
            Some(b'n') => b'\n',
            escaped => escaped.unwrap_or(byte),
        });
    }
    Cow::Owned(out)
}

struct Reader<'a> {
    format: &'a Delimited,
    scalars: &'a Scalars,
}

impl Nesting for Reader<'_> {
    fn primitives(&self, cells: &Cells, ty: &HiveType) -> Result<Decoded> {
        if let Some(escape) = self.format.escape.filter(|_| ty.is_string()) {
            let texts: Vec<_> = cells.iter().map(|cell| Some(unescape((*cell)?, escape))).collect();
            return self.scalars.parse(texts.iter().map(Option::as_deref), ty);
        }
        if self.format.short_booleans && *ty == HiveType::Boolean {
            let spelled_out = cells.iter().map(|cell| match cell {
                Some(b"t" | b"T" | b"1") => Some(&b"true"[..]),
                Some(b"f" | b"F" | b"0") => Some(&b"false"[..]),
                other => *other,
            });
            return self.scalars.parse(spelled_out, ty);
        }
        self.scalars.parse(cells.iter().copied(), ty)
    }

    fn items<'a>(
        &self,
        value: &'a [u8],
        _: &HiveType,
        level: usize,
        items: &mut Cells<'a>,
    ) -> Option<()> {
        if !value.is_empty() {
            items.extend(self.format.split(value, level).map(|item| self.format.cell(item)));
        }
        Some(())
    }

    fn entries<'a>(
        &self,
        value: &'a [u8],
        _: [&HiveType; 2],
        level: usize,
        entries: &mut Cells<'a>,
    ) -> Option<()> {
        for entry in self.format.split(value, level).filter(|_| !value.is_empty()) {
            let (key, value) = self.format.cut(entry, level + 1);
            entries.extend([self.format.cell(key), value.and_then(|text| self.format.cell(text))]);
        }
        Some(())
    }

    fn members<'a>(
        &self,
        value: &'a [u8],
        _: &[Column],
        level: usize,
        cells: &mut [Option<&'a [u8]>],
    ) -> Option<()> {
        for (cell, text) in cells.iter_mut().zip(self.format.split(value, level)) {
            *cell = self.format.cell(text);
        }
        Some(())
    }

    fn variant<'a>(
        &self,
        value: &'a [u8],
        _: &[HiveType],
        level: usize,
    ) -> Option<(usize, Option<&'a [u8]>)> {
        let (tag, value) = self.format.cut(value, level);
        Some((str::from_utf8(tag).ok()?.parse().ok()?, self.format.cell(value?)))
    }
}
