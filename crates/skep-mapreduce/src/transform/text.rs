//! Rows as the lines that programs read and print.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use skep_formats::{Classes, FileWriter, Format, ReadRequest, Rows, WriteOptions};
use skep_types::{Column, HiveType, Printer, Zone};

use crate::external;
use crate::lines::Lines;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RowText {
    format: Format,
    pub columns: Vec<Column>,
    /// Whether a nested value is written as JSON, not with the format's delimiters.
    nests_as_json: bool,
    zone: Zone,
}

impl RowText {
    pub fn new(format: Format, columns: Vec<Column>, zone: Zone) -> Self {
        Self { format, columns, nests_as_json: false, zone }
    }

    /// What Hive gives a script by default: fields between tabs, `\N` for NULL, and JSON.
    pub fn for_programs(columns: Vec<Column>, zone: Zone) -> Result<Self> {
        let tabs = [("field.delim".to_owned(), "\t".to_owned())];
        let format = Format::new(Classes::TEXT, &tabs.into_iter().collect()).map_err(external)?;
        Self { format, columns, nests_as_json: true, zone }.writable()
    }

    /// Fails now if the format cannot hold the columns.
    pub fn writable(self) -> Result<Self> {
        self.writer().map(|_| self)
    }

    fn is_json(&self, column: &Column) -> bool {
        self.nests_as_json && !column.ty.is_primitive()
    }

    fn written_columns(&self) -> Vec<Column> {
        let written = |column: &Column| match self.is_json(column) {
            true => Column::new(&column.name, HiveType::String),
            false => column.clone(),
        };
        self.columns.iter().map(written).collect()
    }

    fn writer(&self) -> Result<Box<dyn FileWriter>> {
        let options = WriteOptions { zone: self.zone, compression: None };
        self.format.writer(&self.written_columns(), &options).map_err(external)
    }

    /// Columns of a batch beyond its own are left out.
    pub fn lines(self: Arc<Self>, batches: SendableRecordBatchStream) -> Lines {
        batches.map(move |batch| self.encode(&batch?)).boxed()
    }

    fn encode(&self, batch: &RecordBatch) -> Result<Bytes> {
        let arrays =
            self.columns.iter().zip(batch.columns()).enumerate().map(|(index, (column, array))| {
                let array = if self.is_json(column) {
                    self.json(array, &column.ty)?
                } else {
                    Arc::clone(array)
                };
                Ok((index.to_string(), array))
            });
        let batch = RecordBatch::try_from_iter(arrays.collect::<Result<Vec<_>>>()?)?;
        let mut writer = self.writer()?;
        writer.write(&batch).map_err(external)?;
        writer.finish().map_err(external)
    }

    fn json(&self, array: &ArrayRef, ty: &HiveType) -> Result<ArrayRef> {
        let printer = Printer::new(array.as_ref(), ty, self.zone).map_err(external)?;
        let texts = (0..array.len()).map(|row| {
            (!printer.is_null(row)).then(|| {
                let mut json = Vec::new();
                printer.write_json(row, &mut json);
                String::from_utf8_lossy(&json).into_owned()
            })
        });
        Ok(Arc::new(texts.collect::<StringViewArray>()))
    }

    pub fn decode(&self, chunk: &[u8]) -> Result<Rows> {
        let columns: Arc<[Column]> = self.columns.as_slice().into();
        let request = ReadRequest {
            projection: (0..columns.len()).collect(),
            stored_columns: Arc::clone(&columns),
            columns,
            offsets: false,
            batch_size: usize::MAX,
            zone: self.zone,
        };
        self.format.parse_lines(chunk, Arc::new(request)).map_err(external)
    }
}
