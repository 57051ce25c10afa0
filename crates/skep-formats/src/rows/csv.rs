//! OpenCSVSerde, with the habits of the opencsv 2.3 inside Hive. A record is one line, so a quoted
//! field cannot hold a line break.

use std::sync::Arc;

use arrow::array::StringViewBuilder;
use serde::{Deserialize, Serialize};

use super::decoder::{Parsed, Wanted};
use super::nested::{Decoded, Faults};
use super::values::{Shape, Values};
use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Csv {
    separator: char,
    quote: char,
    /// As declared. The default, a double quote, is read as if a backslash had been declared.
    escape: char,
}

impl Csv {
    pub fn new(properties: &Properties) -> Result<Self> {
        let character = |key: &str, default| match properties.get(key) {
            None => Ok(default),
            Some(text) => text.chars().next().ok_or_else(|| {
                Error::Definition(format!("the property {key} must be a character"))
            }),
        };
        let csv = Self {
            separator: character("separatorChar", ',')?,
            quote: character("quoteChar", '"')?,
            escape: character("escapeChar", '"')?,
        };
        let clash = |a: char, b: char| a == b && a != '\0';
        let (separator, quote, escape) = (csv.separator, csv.quote, csv.read_escape());
        if clash(separator, quote) || clash(separator, escape) || clash(quote, escape) {
            let message = "the separator, quote and escape characters must be different";
            return Err(Error::Definition(message.into()));
        }
        Ok(csv)
    }

    fn read_escape(&self) -> char {
        if self.escape == '"' { '\\' } else { self.escape }
    }

    pub fn parse(&self, records: &[&[u8]], wanted: &Wanted) -> Result<Parsed> {
        let builder = |_| StringViewBuilder::with_capacity(records.len());
        let mut builders: Vec<_> = wanted.positions.iter().map(builder).collect();
        let mut unreadable = Faults::default();
        let (mut text, mut ends) = (String::new(), Vec::new());
        for (row, record) in records.iter().enumerate() {
            text.clear();
            ends.clear();
            ends.push(0);
            if !record.is_empty()
                && !self.split(&String::from_utf8_lossy(record), &mut text, &mut ends)
            {
                unreadable.add(row);
            }
            for (builder, &position) in builders.iter_mut().zip(wanted.positions) {
                builder
                    .append_option(ends.get(position + 1).map(|&end| &text[ends[position]..end]));
            }
        }
        let finish = |mut builder: StringViewBuilder| Decoded {
            array: Arc::new(builder.finish()),
            faults: Faults::default(),
        };
        Ok(Parsed { columns: builders.into_iter().map(finish).collect(), unreadable })
    }

    /// Appends each field to `text`, and where it ends to `ends`. False if the last field's quote
    /// is left open, in which case that field is lost.
    fn split(&self, line: &str, text: &mut String, ends: &mut Vec<usize>) -> bool {
        let escape = self.read_escape();
        let (mut quoted, mut in_field) = (false, false);
        let mut previous = self.separator;
        let mut chars = line.chars().enumerate().peekable();
        while let Some((index, c)) = chars.next() {
            let next = chars.peek().map(|(_, next)| *next);
            let escapable = |next: &char| *next == self.quote || (c == escape && *next == escape);
            if c == escape || c == self.quote {
                if let Some(next) = next.filter(|next| (quoted || in_field) && escapable(next)) {
                    text.push(next);
                    chars.next();
                } else if c == self.quote {
                    // A quote in the middle of a field is kept, unless only blanks came before.
                    if index > 2
                        && previous != self.separator
                        && next.is_some_and(|next| next != self.separator)
                    {
                        let start = ends.last().copied().unwrap_or(0);
                        if text.len() > start
                            && text[start..].chars().rev().all(char::is_whitespace)
                        {
                            text.truncate(start);
                        } else {
                            text.push(c);
                        }
                    }
                    quoted = !quoted;
                }
                in_field ^= c == self.quote;
            } else if c == self.separator && !quoted {
                ends.push(text.len());
                in_field = false;
            } else {
                text.push(c);
                in_field = true;
            }
            previous = c;
        }
        ends.extend((!quoted).then_some(text.len()));
        !quoted
    }

    /// Every value is quoted, and NULL is nothing at all.
    pub fn write_row(&self, columns: &[(&str, Values)], row: usize, out: &mut Vec<u8>) {
        let push = |c: char, out: &mut Vec<u8>| {
            if c != '\0' {
                out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
        };
        for (index, (_, values)) in columns.iter().enumerate() {
            if index > 0 {
                out.extend_from_slice(self.separator.encode_utf8(&mut [0; 4]).as_bytes());
            }
            let Shape::Primitive(primitives) = &values.shape else { continue };
            if values.is_null(row) {
                continue;
            }
            let mut value = Vec::new();
            primitives.write_text(row, &mut value);
            push(self.quote, out);
            for c in String::from_utf8_lossy(&value).chars() {
                if c == self.quote || c == self.escape {
                    push(self.escape, out);
                }
                out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
            push(self.quote, out);
        }
    }
}
