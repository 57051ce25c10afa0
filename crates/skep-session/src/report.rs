//! Rows as the bytes of a report.

use std::collections::HashSet;
use std::str::FromStr;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use skep_formats::{Classes, Format, Properties, WriteOptions};
use skep_types::{Column, HiveType, Printer};

use crate::rows::printers;
use crate::{Result, Rows};

/// Without it, Excel reads UTF-8 in the system's legacy code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub format: ReportFormat,
    /// Whether text starts with the columns' names. JSON and Parquet always hold them.
    pub header: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReportFormat {
    /// As Hive's command line prints rows: tabs between values, and nothing escaped.
    #[default]
    Hive,
    /// NULL is `\N`; tabs, line breaks and backslashes are escaped.
    Tsv,
    /// RFC 4180, made for spreadsheets.
    Csv,
    JsonLines,
    Parquet,
}

impl FromStr for ReportFormat {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "hive" => Ok(Self::Hive),
            "tsv" => Ok(Self::Tsv),
            "csv" => Ok(Self::Csv),
            "json" | "jsonl" => Ok(Self::JsonLines),
            "parquet" => Ok(Self::Parquet),
            _ => Err("expected hive, tsv, csv, json or parquet".into()),
        }
    }
}

impl Rows {
    /// In the text formats, each chunk holds whole rows.
    pub fn encode(self, report: Report) -> BoxStream<'static, Result<Bytes>> {
        match report.format {
            ReportFormat::Parquet => self.parquet(),
            _ => self.lines_of(report),
        }
    }

    fn lines_of(mut self, report: Report) -> BoxStream<'static, Result<Bytes>> {
        let format = report.format;
        let names = distinct_names(&self.columns);
        let header = match format {
            ReportFormat::JsonLines => None,
            ReportFormat::Hive if self.headers.is_some() => self.headers.take(),
            _ => (report.header || self.headers.is_some()).then(|| names.clone()),
        };
        let lines = Lines::new(format, &names);
        let mut out = Vec::new();
        if format == ReportFormat::Csv {
            out.extend(BYTE_ORDER_MARK.as_bytes());
        }
        if let Some(header) = header {
            lines.header(&header, &mut out);
        }
        let chunks = try_stream! {
            while let Some(batch) = self.batches.try_next().await? {
                let printers = printers(&batch, &self.columns, self.zone)?;
                lines.rows(&printers, &self.columns, batch.num_rows(), &mut out);
                drop(printers);
                yield Bytes::from(std::mem::take(&mut out));
            }
            yield Bytes::from(out);
        };
        chunks.boxed()
    }

    fn parquet(mut self) -> BoxStream<'static, Result<Bytes>> {
        let named = self.columns.iter().zip(distinct_names(&self.columns));
        let columns: Vec<_> =
            named.map(|(column, name)| Column::new(name, column.ty.clone())).collect();
        let chunks = try_stream! {
            let format = Format::new(Classes::stored_as("parquet")?, &Properties::new())?;
            let options = WriteOptions { zone: self.zone, compression: None };
            let mut writer = format.writer(&columns, &options)?;
            let schema = skep_types::schema(&columns);
            while let Some(batch) = self.batches.try_next().await? {
                writer.write(&RecordBatch::try_new(schema.clone(), batch.columns().to_vec())?)?;
                yield writer.take();
            }
            yield writer.finish()?;
        };
        chunks.boxed()
    }
}

/// A query may repeat a name, which JSON and Parquet cannot: `id`, `id_2`.
fn distinct_names(columns: &[Column]) -> Vec<String> {
    let mut taken = HashSet::new();
    let distinct = |column: &Column| {
        let mut name = column.name.clone();
        for copy in 2.. {
            if taken.insert(name.clone()) {
                break;
            }
            name = format!("{}_{copy}", column.name);
        }
        name
    };
    columns.iter().map(distinct).collect()
}

/// A text format: what stands before each value and after the last.
struct Lines {
    format: ReportFormat,
    before: Vec<String>,
    end: &'static [u8],
}

impl Lines {
    fn new(format: ReportFormat, names: &[String]) -> Self {
        let before = |(index, name): (usize, &String)| match (format, index) {
            (ReportFormat::JsonLines, 0) => format!("{{{}:", serde_json::json!(name)),
            (ReportFormat::JsonLines, _) => format!(",{}:", serde_json::json!(name)),
            (_, 0) => String::new(),
            (ReportFormat::Csv, _) => ",".into(),
            _ => "\t".into(),
        };
        let end: &[u8] = match format {
            ReportFormat::JsonLines => b"}\n",
            ReportFormat::Csv => b"\r\n",
            _ => b"\n",
        };
        Self { format, before: names.iter().enumerate().map(before).collect(), end }
    }

    fn header(&self, names: &[String], out: &mut Vec<u8>) {
        for (before, name) in self.before.iter().zip(names) {
            out.extend(before.as_bytes());
            self.escape(name.as_bytes(), &HiveType::String, out);
        }
        out.extend(self.end);
    }

    fn rows(&self, printers: &[Printer], columns: &[Column], count: usize, out: &mut Vec<u8>) {
        let mut value = Vec::new();
        for row in 0..count {
            for ((before, printer), column) in self.before.iter().zip(printers).zip(columns) {
                out.extend(before.as_bytes());
                match self.format {
                    ReportFormat::Hive => printer.write(row, out),
                    ReportFormat::JsonLines => printer.write_json(row, out),
                    ReportFormat::Tsv if printer.is_null(row) => out.extend(b"\\N"),
                    _ if printer.is_null(row) => {}
                    _ => {
                        value.clear();
                        printer.write(row, &mut value);
                        self.escape(&value, &column.ty, out);
                    }
                }
            }
            out.extend(self.end);
        }
    }

    fn escape(&self, value: &[u8], ty: &HiveType, out: &mut Vec<u8>) {
        match self.format {
            ReportFormat::Tsv => escape_tsv(value, out),
            ReportFormat::Csv => escape_csv(value, !ty.is_numeric(), out),
            _ => out.extend(value),
        }
    }
}

fn escape_tsv(value: &[u8], out: &mut Vec<u8>) {
    for byte in value {
        match byte {
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\\' => out.extend(b"\\\\"),
            byte => out.push(*byte),
        }
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe. The empty string is quoted,
/// which tells it from NULL.
fn escape_csv(value: &[u8], is_text: bool, out: &mut Vec<u8>) {
    let first = value.trim_ascii_start().first();
    let is_formula = is_text && first.is_some_and(|first| b"=+-@".contains(first));
    if !is_formula && !value.is_empty() && !value.iter().any(|byte| b",;\t\"\r\n".contains(byte)) {
        return out.extend(value);
    }
    out.extend(if is_formula { &b"\"'"[..] } else { b"\"" });
    for byte in value {
        if *byte == b'"' {
            out.push(b'"');
        }
        out.push(*byte);
    }
    out.push(b'"');
}
