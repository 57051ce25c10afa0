//! What every writer is given and offers. Writers do no I/O: they turn batches into bytes.

use arrow::array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skep_types::{Column, Zone};

use crate::{Compression, Error, Result};

/// The settings of a session that shape the files it writes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriteOptions {
    pub zone: Zone,
    /// For text, SequenceFile and RCFile; see [`Compression::of_output`]. Parquet and ORC take
    /// theirs from the table's properties.
    pub compression: Option<Compression>,
}

/// Encodes one file. The file is the bytes of every [`take`](Self::take) in turn, followed by
/// those of [`finish`](Self::finish).
pub trait FileWriter: Send {
    /// Appends rows whose columns have the Arrow layouts of the writer's columns.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Removes the bytes that are ready, which may be none.
    fn take(&mut self) -> Bytes;

    /// The bytes of memory held, including those that are ready.
    fn memory(&self) -> usize;

    /// Ends the current row group or stripe, so that `take` can release its memory.
    fn flush(&mut self) -> Result<()>;

    /// Ends the file, and returns what has not been taken.
    fn finish(self: Box<Self>) -> Result<Bytes>;
}

/// Fails unless the batch has the Arrow layouts of these columns, so that writers can rely on them.
pub(crate) fn check_layouts(batch: &RecordBatch, columns: &[Column]) -> Result<()> {
    let fits = |(array, column): (&ArrayRef, &Column)| {
        array.data_type().equals_datatype(&column.ty.arrow())
    };
    if batch.num_columns() == columns.len() && batch.columns().iter().zip(columns).all(fits) {
        return Ok(());
    }
    Err(Error::Data(format!("rows of {} do not fit the table's columns", batch.schema())))
}
