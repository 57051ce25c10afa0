//! RCFile: row groups in which each column's fields lie end to end.
//!
//! A group's key holds its count of rows and, for each column, its stored and plain sizes and the
//! lengths of its fields. Among those lengths, the complement of N repeats the last one N times.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use async_stream::try_stream;
use bytes::Bytes;
use futures::Stream;
use serde::{Deserialize, Serialize};
use skep_types::Column;
use skep_types::writable::write_vlong;

use super::corrupt;
use super::frames::Frames;
use super::header::{Contents, Header};
use crate::input::MAX_RECORD;
use crate::rows::cursor::{Cursor, write_length, write_text};
use crate::rows::{RowDecoder, RowEncoder, RowFormat};
use crate::{Error, FileWriter, Properties, ReadRequest, Result, Rows, SourceFile, WriteOptions};

/// Hive's default size of a row group.
const ROW_GROUP: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RcFile {
    pub(crate) rows: RowFormat,
}

impl RcFile {
    pub(crate) fn new(serde: &str, properties: &Properties) -> Result<Self> {
        super::refuse_skipping(properties)?;
        Ok(Self { rows: RowFormat::columnar(serde, properties)? })
    }

    pub(crate) fn read(
        self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        try_stream! {
            let Some(mut frames) = Frames::open(&file, range).await? else { return };
            let Contents::RowGroups { columns } = frames.header.contents else {
                Err(Error::data("it is a SequenceFile, not an RCFile"))?;
                return;
            };
            let decoder = RowDecoder::new(&self.rows, Arc::clone(&request))?;
            while frames.advance().await? {
                let units: Vec<_> = frames.units().collect();
                for (offset, unit) in units {
                    let group = RowGroup::new(&frames.header, columns, unit, decoder.positions())?;
                    let mut fields: Vec<_> = group.columns.iter().map(|c| c.as_ref().map(Fields::new)).collect();
                    let batch_size = request.batch_size.max(1);
                    for start in (0..group.rows).step_by(batch_size) {
                        let count = batch_size.min(group.rows - start);
                        let mut rows = decode(&decoder, &mut fields, count, offset)?;
                        rows.offsets = request.offsets.then(|| Int64Array::from_value(offset as i64, count));
                        yield rows;
                    }
                }
            }
        }
    }

    pub(crate) fn writer(
        &self,
        columns: &[Column],
        options: &WriteOptions,
    ) -> Result<Box<dyn FileWriter>> {
        let header =
            Header::new(Contents::RowGroups { columns: columns.len() }, options.compression);
        Ok(Box::new(RcFileWriter {
            encoder: RowEncoder::new(&self.rows, columns, options.zone)?,
            columns: vec![OpenColumn::default(); columns.len()],
            rows: 0,
            ready: header.write(),
            header,
        }))
    }
}

struct RowGroup<'a> {
    rows: usize,
    /// The wanted columns. One that the file lacks is `None`.
    columns: Vec<Option<StoredColumn<'a>>>,
}

struct StoredColumn<'a> {
    lengths: Vec<u8>,
    values: Cow<'a, [u8]>,
}

impl<'a> RowGroup<'a> {
    fn new(header: &Header, columns: usize, unit: &'a [u8], wanted: &[usize]) -> Result<Self> {
        let mut values = Cursor(unit.get(8..).ok_or_else(corrupt)?);
        let key = header.decompress(values.sized().ok_or_else(corrupt)?)?;
        let mut key = Cursor(&key);
        let rows = key.vlength().filter(|&rows| rows <= MAX_RECORD).ok_or_else(corrupt)?;
        let stored = (0..columns).map(|_| {
            let (size, _plain_size) = (key.vlength()?, key.vlength()?);
            Some((key.text()?, values.take(size)?))
        });
        let stored = stored.collect::<Option<Vec<_>>>().ok_or_else(corrupt)?;
        let column = |&(lengths, values): &(&[u8], &'a [u8])| {
            Ok(StoredColumn { lengths: lengths.to_vec(), values: header.decompress(values)? })
        };
        let columns = wanted.iter().map(|&position| stored.get(position).map(column).transpose());
        Ok(Self { rows, columns: columns.collect::<Result<_>>()? })
    }
}

/// The fields of a column in turn.
struct Fields<'a> {
    lengths: Cursor<'a>,
    values: Cursor<'a>,
    length: usize,
    repeats: i64,
}

impl<'a> Fields<'a> {
    fn new(column: &'a StoredColumn) -> Self {
        Self {
            lengths: Cursor(&column.lengths),
            values: Cursor(&column.values),
            length: 0,
            repeats: 0,
        }
    }

    fn next(&mut self) -> Option<&'a [u8]> {
        while self.repeats == 0 {
            match self.lengths.vlong()? {
                length @ 0.. => (self.length, self.repeats) = (length as usize, 1),
                run => self.repeats = !run,
            }
        }
        self.repeats -= 1;
        self.values.take(self.length)
    }
}

fn decode(
    decoder: &RowDecoder,
    columns: &mut [Option<Fields>],
    count: usize,
    offset: u64,
) -> Result<Rows> {
    let columns = columns.iter_mut().map(|column| {
        let fields = column
            .as_mut()
            .map(|fields| (0..count).map(|_| fields.next()).collect::<Option<Vec<_>>>());
        fields.map(|fields| fields.ok_or_else(corrupt)).transpose()
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    decoder.decode_fields(&columns, count, &|_| format!("the row group at byte {offset}"))
}

#[derive(Clone, Default)]
struct OpenColumn {
    lengths: Vec<u8>,
    values: Vec<u8>,
    /// The last length written, and how often it has come again since.
    run: Option<(usize, i64)>,
}

impl OpenColumn {
    fn push(&mut self, field: &[u8]) {
        self.values.extend_from_slice(field);
        match &mut self.run {
            Some((length, repeats)) if *length == field.len() => *repeats += 1,
            _ => {
                self.end_run();
                write_vlong(&mut self.lengths, field.len() as i64);
                self.run = Some((field.len(), 0));
            }
        }
    }

    fn end_run(&mut self) {
        if let Some((_, repeats @ 1..)) = self.run.take() {
            write_vlong(&mut self.lengths, !repeats);
        }
    }
}

struct RcFileWriter {
    encoder: RowEncoder,
    header: Header,
    columns: Vec<OpenColumn>,
    rows: usize,
    ready: Vec<u8>,
}

impl FileWriter for RcFileWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.encode_fields(batch, |column, field| self.columns[column].push(field))?;
        self.rows += batch.num_rows();
        let bytes: usize = self.columns.iter().map(|column| column.values.len()).sum();
        if bytes.max(self.rows) >= ROW_GROUP { self.flush() } else { Ok(()) }
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.ready).into()
    }

    fn memory(&self) -> usize {
        let open = self.columns.iter().map(|c| c.values.capacity() + c.lengths.capacity());
        open.sum::<usize>() + self.ready.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let (mut key, mut values) = (Vec::new(), Vec::new());
        write_vlong(&mut key, std::mem::take(&mut self.rows) as i64);
        for mut column in self.columns.iter_mut().map(std::mem::take) {
            column.end_run();
            let plain_size = column.values.len();
            let stored = self.header.compress(column.values)?;
            write_vlong(&mut key, stored.len() as i64);
            write_vlong(&mut key, plain_size as i64);
            write_text(&column.lengths, &mut key);
            values.extend(stored);
        }
        self.ready.extend(self.header.mark);
        write_length(key.len() + values.len(), &mut self.ready);
        write_length(key.len(), &mut self.ready);
        let key = self.header.compress(key)?;
        write_length(key.len(), &mut self.ready);
        self.ready.extend(key);
        self.ready.extend(values);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.flush()?;
        Ok(self.take())
    }
}
