//! Files in memory, and rows as the text that Hive prints.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use proptest::test_runner::{Config, RngSeed};
use skep_types::{Column, HiveType, Printer, schema};

use crate::{
    Classes, Compression, Format, Malformed, ReadRequest, Result, Rows, SourceFile, WriteOptions,
};

/// A column of each type that every format holds.
pub const ALL_TYPES: &str = "a:tinyint,b:smallint,c:int,d:bigint,e:float,f:double,g:boolean,\
    h:string,i:varchar(3),j:char(4),k:binary,l:date,m:timestamp,n:decimal(5,2),o:decimal(38,10),\
    p:array<string>,q:map<string,timestamp>,r:struct<x:int,y:array<date>>";

/// Rows of [`ALL_TYPES`], with `|`, `,` and `=` as the first three separators.
pub const ALL_VALUES: &str = "\
    -128|32767|-2147483648|9223372036854775807|1.5|-1.0E10|true|中文 and more than twelve bytes|abc|ab|\
    aGk=|0001-01-01|0001-01-01 00:00:00.000000001|-999.99|1234567890123456789012345678.0123456789|\
    a,\\N,b|k=9999-12-31 23:59:59.999999999,l=\\N|7,1582-10-04\u{4}\n\
    \\N\n\
    0|0|0|0|0.0|0.0|false||x|y|eA==|1970-01-01|1969-12-31 23:59:58.5|0|-0.0000000001|||\\N,\\N\n";

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Columns written as `a:int,b:string`.
pub fn columns(declaration: &str) -> Vec<Column> {
    format!("struct<{declaration}>").parse::<HiveType>().unwrap().members()
}

pub fn format(stored_as: &str, serde: Option<&str>, properties: &[(&str, &str)]) -> Format {
    let classes = Classes::stored_as(stored_as).unwrap();
    let classes = Classes { serde: serde.unwrap_or(classes.serde), ..classes };
    let properties = properties.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    Format::new(classes, &properties.collect()).unwrap()
}

pub fn request(declaration: &str) -> ReadRequest {
    let columns: Arc<[Column]> = columns(declaration).into();
    ReadRequest {
        projection: (0..columns.len()).collect(),
        stored_columns: Arc::clone(&columns),
        columns,
        offsets: false,
        batch_size: 1000,
        zone: "America/Los_Angeles".parse().unwrap(),
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> SourceFile {
    let (store, bytes) = (InMemory::new(), bytes.as_ref().to_vec());
    let size = bytes.len() as u64;
    block_on(store.put(&name.into(), bytes.into())).unwrap();
    SourceFile { store: Arc::new(store), path: name.into(), size, name: name.into() }
}

pub fn read_range(
    format: &Format,
    file: &SourceFile,
    range: Range<u64>,
    request: &ReadRequest,
) -> Result<Vec<Rows>> {
    block_on(format.read(file.clone(), range, Arc::new(request.clone())).try_collect())
}

/// The rows of the whole file, read in ranges of `split` bytes.
pub fn read_split(
    format: &Format,
    file: &SourceFile,
    split: u64,
    request: &ReadRequest,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for start in (0..file.size).step_by(split as usize) {
        let range = start..(start + split).min(file.size);
        lines.extend(print(&read_range(format, file, range, request)?, request));
    }
    Ok(lines)
}

pub fn read(format: &Format, file: &SourceFile, declaration: &str) -> Result<Vec<String>> {
    read_split(format, file, file.size.max(1), &request(declaration))
}

pub fn malformed(format: &Format, file: &SourceFile, declaration: &str) -> Vec<Malformed> {
    let rows = read_range(format, file, 0..file.size, &request(declaration)).unwrap();
    rows.into_iter().filter_map(|rows| rows.malformed).collect()
}

/// Each row's values, with `|` between them.
pub fn print(batches: &[Rows], request: &ReadRequest) -> Vec<String> {
    let mut lines = Vec::new();
    for rows in batches {
        let printers = rows.columns.iter().zip(request.projected()).map(|(array, (_, column))| {
            assert_eq!(array.data_type(), &column.ty.arrow());
            Printer::new(array, &column.ty, request.zone).unwrap()
        });
        let printers: Vec<_> = printers.collect();
        lines.extend((0..rows.count).map(|row| {
            let values = printers.iter().map(|printer| {
                let mut out = Vec::new();
                printer.write(row, &mut out);
                String::from_utf8_lossy(&out).into_owned()
            });
            values.collect::<Vec<_>>().join("|")
        }));
    }
    lines
}

pub fn piped() -> Format {
    let delimiters = [("field.delim", "|"), ("collection.delim", ","), ("mapkey.delim", "=")];
    format("textfile", None, &delimiters)
}

/// A file of the rows that `text` holds in the [`piped`] format. It is flushed after each batch.
pub fn write(
    format: &Format,
    declaration: &str,
    text: &str,
    compression: Option<Compression>,
) -> SourceFile {
    let (request, source) = (request(declaration), file("source", text));
    let options = WriteOptions { zone: request.zone, compression };
    let mut writer = format.writer(&request.columns, &options).unwrap();
    let mut bytes = Vec::new();
    for rows in read_range(&piped(), &source, 0..source.size, &request).unwrap() {
        writer
            .write(&RecordBatch::try_new(schema(&request.columns), rows.columns).unwrap())
            .unwrap();
        writer.flush().unwrap();
        bytes.extend(writer.take());
    }
    bytes.extend(writer.finish().unwrap());
    file(&format!("000000_0{}", format.extension(&options)), bytes)
}

pub fn contents(file: &SourceFile) -> Vec<u8> {
    block_on(file.bytes(0..file.size)).unwrap().to_vec()
}

pub fn assert_round_trip(format: &Format, compression: Option<Compression>) {
    let expected = read(&piped(), &file("source", ALL_VALUES), ALL_TYPES).unwrap();
    let written = write(format, ALL_TYPES, ALL_VALUES, compression);
    assert_eq!(read(format, &written, ALL_TYPES).unwrap(), expected, "{compression:?}");
}

/// The numbers below `count`, one on each line.
pub fn numbers(count: usize) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}

/// The rows of `text`, which is in the [`piped`] format, are read as they were written.
pub fn assert_survives(format: &Format, declaration: &str, text: &str) {
    let expected = read(&piped(), &file("source", text), declaration).unwrap();
    let written = write(format, declaration, text, None);
    assert_eq!(read(format, &written, declaration).unwrap(), expected);
}

/// A file with one byte changed gives rows, or an error that names it.
pub fn assert_damage_is_contained(format: &Format, at: proptest::sample::Index, byte: u8) {
    let mut bytes = contents(&write(format, ALL_TYPES, ALL_VALUES, None));
    *at.get_mut(&mut bytes) = byte;
    let damaged = file("bad", bytes);
    if let Err(error) = read_range(format, &damaged, 0..damaged.size, &request(ALL_TYPES)) {
        assert!(error.to_string().starts_with("cannot read bad: "), "{error}");
    }
}
