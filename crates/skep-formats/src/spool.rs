//! Rows that one statement writes for itself, exactly as they are in memory.
//!
//! A file is a run of frames: a 4-byte big-endian length, then an Arrow IPC stream of one batch.
//! Columns are compressed apart, so that a reader decodes only those it wants.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use async_stream::try_stream;
use bytes::Bytes;
use futures::Stream;
use skep_types::Column;

use crate::input::{Input, MAX_RECORD};
use crate::write::check_layouts;
use crate::{Error, FileWriter, ReadRequest, Result, Rows, SourceFile};

const LENGTH_BYTES: usize = 4;
/// A larger batch is cut in two.
const FRAME_BYTES: usize = MAX_RECORD / 8;

pub(crate) fn read(
    file: SourceFile,
    request: Arc<ReadRequest>,
) -> impl Stream<Item = Result<Rows>> {
    try_stream! {
        let mut input = Input::new(&file, 0, file.size, None)?;
        while !(input.ended() && input.window().is_empty()) {
            let framed = input.window().split_first_chunk::<LENGTH_BYTES>();
            match framed.and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize)) {
                Some(frame) => {
                    let (rows, length) = (decode(frame, &request)?, frame.len());
                    input.consume(LENGTH_BYTES + length);
                    yield rows;
                }
                None if input.ended() => Err(Error::data("it is truncated"))?,
                None => input.extend().await?,
            }
        }
    }
}

fn decode(frame: &[u8], request: &ReadRequest) -> Result<Rows> {
    let mut batches =
        StreamReader::try_new(frame, Some(request.projection.clone())).map_err(Error::data)?;
    let batch = batches.next().ok_or_else(|| Error::data("it is corrupt"))?.map_err(Error::data)?;
    Ok(Rows { count: batch.num_rows(), columns: batch.columns().to_vec(), ..Rows::default() })
}

pub(crate) struct Writer {
    columns: Vec<Column>,
    ready: Vec<u8>,
}

impl Writer {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), ready: Vec::new() }
    }

    fn encode(&self, batch: &RecordBatch) -> arrow::error::Result<Vec<u8>> {
        // IPC would also write the text that no view refers to.
        let compact = |column: &ArrayRef| match column.as_string_view_opt() {
            Some(text) => Arc::new(text.gc()) as ArrayRef,
            None => Arc::clone(column),
        };
        let schema = skep_types::schema(&self.columns);
        let batch = RecordBatch::try_new(schema, batch.columns().iter().map(compact).collect())?;
        let options =
            IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
        let mut writer =
            StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
        writer.write(&batch)?;
        writer.into_inner()
    }
}

impl FileWriter for Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_layouts(batch, &self.columns)?;
        let (frame, rows) = (self.encode(batch).map_err(Error::data)?, batch.num_rows());
        if frame.len() > FRAME_BYTES && rows > 1 {
            self.write(&batch.slice(0, rows / 2))?;
            return self.write(&batch.slice(rows / 2, rows - rows / 2));
        }
        self.ready.extend(u32::try_from(frame.len()).map_err(Error::data)?.to_be_bytes());
        self.ready.extend(frame);
        Ok(())
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.ready).into()
    }

    fn memory(&self) -> usize {
        self.ready.len()
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Bytes> {
        Ok(self.ready.into())
    }
}
