//! SequenceFile: each value is a record of some [`RowFormat`]. Hive ignores the keys.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use bytes::Bytes;
use futures::Stream;
use serde::{Deserialize, Serialize};
use skep_types::Column;
use skep_types::writable::write_vlong;

use super::corrupt;
use super::frames::Frames;
use super::header::{BYTES_CLASS, Contents, Header, TEXT_CLASS};
use crate::rows::cursor::{Cursor, write_length, write_text};
use crate::rows::{Records, RowDecoder, RowEncoder, RowFormat};
use crate::{Error, FileWriter, Properties, ReadRequest, Result, Rows, SourceFile, WriteOptions};

/// The bytes of values between two sync marks.
const BLOCK: usize = 1 << 20;
/// A BytesWritable of no bytes.
const EMPTY_KEY: [u8; 4] = [0; 4];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequenceFile {
    pub(crate) rows: RowFormat,
}

impl SequenceFile {
    pub(crate) fn new(rows: RowFormat, properties: &Properties) -> Result<Self> {
        super::refuse_skipping(properties)?;
        Ok(Self { rows })
    }

    pub(crate) fn read(
        self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        try_stream! {
            let Some(mut frames) = Frames::open(&file, range).await? else { return };
            let (is_text, blocks) = layout(&frames.header)?;
            let decoder = RowDecoder::new(&self.rows, Arc::clone(&request))?;
            while frames.advance().await? {
                let units: Vec<_> = frames.units().collect();
                // A block may be far larger than it is in the window.
                for units in units.chunks(if blocks { 1 } else { request.batch_size.max(1) }) {
                    let buffers = units.iter().map(|(offset, unit)| Buffer::of(&frames.header, *offset, unit, blocks));
                    let buffers = buffers.collect::<Result<Vec<_>>>()?;
                    let records = records(&buffers, is_text).ok_or_else(corrupt)?;
                    for records in records.chunks(request.batch_size.max(1)) {
                        yield decode(&decoder, records)?;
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
        let is_text = !self.rows.is_binary();
        let value_class = if is_text { TEXT_CLASS } else { BYTES_CLASS }.into();
        let contents = Contents::Records { value_class, blocks: options.compression.is_some() };
        let header = Header::new(contents, options.compression);
        Ok(Box::new(SequenceWriter {
            encoder: RowEncoder::new(&self.rows, columns, options.zone)?,
            is_text,
            values: Vec::new(),
            lengths: Vec::new(),
            ready: header.write(),
            header,
        }))
    }
}

/// Whether values are Text rather than BytesWritable, and whether they are in blocks.
fn layout(header: &Header) -> Result<(bool, bool)> {
    match &header.contents {
        Contents::Records { value_class, blocks } => match value_class.as_str() {
            TEXT_CLASS => Ok((true, *blocks)),
            BYTES_CLASS => Ok((false, *blocks)),
            _ => Err(Error::Data(format!("skep cannot read values of the class {value_class}"))),
        },
        Contents::RowGroups { .. } => Err(Error::data("it is an RCFile, not a SequenceFile")),
    }
}

/// The values of a unit, end to end. Each starts with its own length.
struct Buffer<'a> {
    offset: u64,
    count: usize,
    values: Cow<'a, [u8]>,
}

impl<'a> Buffer<'a> {
    fn of(header: &Header, offset: u64, unit: &'a [u8], is_block: bool) -> Result<Self> {
        let mut cursor = Cursor(unit);
        let mut parse = || {
            if is_block {
                let count = cursor.vlength()?;
                let _keys_and_lengths = (cursor.text()?, cursor.text()?, cursor.text()?);
                return Some((count, cursor.text()?));
            }
            let _length_and_key = (cursor.length()?, cursor.sized()?);
            Some((1, cursor.0))
        };
        let (count, values) = parse().ok_or_else(corrupt)?;
        Ok(Self { offset, count, values: header.decompress(values)? })
    }
}

fn records<'a>(buffers: &'a [Buffer], is_text: bool) -> Option<Vec<(u64, &'a [u8])>> {
    let mut records = Vec::new();
    for buffer in buffers {
        let mut cursor = Cursor(&buffer.values);
        for _ in 0..buffer.count {
            records.push((buffer.offset, if is_text { cursor.text()? } else { cursor.sized()? }));
        }
    }
    Some(records)
}

fn decode(decoder: &RowDecoder, records: &[(u64, &[u8])]) -> Result<Rows> {
    decoder.decode(Records {
        bytes: records.iter().map(|(_, bytes)| *bytes).collect(),
        offset: &|row| records[row].0,
        place: &|row| format!("the record or block at byte {}", records[row].0),
    })
}

struct SequenceWriter {
    encoder: RowEncoder,
    header: Header,
    is_text: bool,
    /// The values since the last sync mark, and the length of each.
    values: Vec<u8>,
    lengths: Vec<usize>,
    ready: Vec<u8>,
}

impl FileWriter for SequenceWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.encode(batch, |record| {
            let start = self.values.len();
            if self.is_text {
                write_text(record, &mut self.values);
            } else {
                write_length(record.len(), &mut self.values);
                self.values.extend_from_slice(record);
            }
            self.lengths.push(self.values.len() - start);
            Ok(())
        })?;
        if self.values.len() >= BLOCK { self.flush() } else { Ok(()) }
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.ready).into()
    }

    fn memory(&self) -> usize {
        self.values.capacity() + size_of_val(self.lengths.as_slice()) + self.ready.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        let (values, lengths) =
            (std::mem::take(&mut self.values), std::mem::take(&mut self.lengths));
        if lengths.is_empty() {
            return Ok(());
        }
        self.ready.extend(self.header.mark);
        if self.header.compression.is_none() {
            let mut values = Cursor(&values);
            for length in lengths {
                write_length(EMPTY_KEY.len() + length, &mut self.ready);
                write_length(EMPTY_KEY.len(), &mut self.ready);
                self.ready.extend(EMPTY_KEY);
                self.ready.extend_from_slice(values.take(length).unwrap_or_default());
            }
            return Ok(());
        }
        let (count, mut value_lengths) = (lengths.len(), Vec::new());
        lengths.into_iter().for_each(|length| write_vlong(&mut value_lengths, length as i64));
        write_vlong(&mut self.ready, count as i64);
        for part in
            [vec![EMPTY_KEY.len() as u8; count], EMPTY_KEY.repeat(count), value_lengths, values]
        {
            write_text(&self.header.compress(part)?, &mut self.ready);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.flush()?;
        Ok(self.take())
    }
}
