//! Writes row groups. The parquet crate cannot encode Arrow arrays as INT96, so columns are encoded
//! under the [`disguised`] schema, whose pages are the same, and filed under the true one.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use skep_types::{Column, Zone};

use super::footer::{disguised, relabel};
use super::{Parquet, time};
use crate::write::check_layouts;
use crate::{FileWriter, Result, WriteOptions};

const ROW_GROUP_ROWS: usize = 1 << 20;

impl Parquet {
    pub(crate) fn writer(
        &self,
        columns: &[Column],
        options: &WriteOptions,
    ) -> Result<Box<dyn FileWriter>> {
        let version = env!("CARGO_PKG_VERSION");
        let properties = WriterProperties::builder()
            .set_created_by(format!("{}-skep version {version} (build skep)", time::JAVA_WRITER))
            .set_key_value_metadata(Some(time::metadata(self, options.zone)))
            .set_compression(self.codec()?)
            .set_dictionary_enabled(self.dictionary)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let properties = Arc::new(properties);
        let schema = self.schema(columns)?;
        let fields = columns.iter().map(|column| {
            let exported =
                self.export(&new_empty_array(&column.ty.arrow()), &column.ty, options.zone)?;
            Ok(Field::new(&column.name, exported.data_type().clone(), true))
        });
        let exported = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let decoy = SerializedFileWriter::new(
            std::io::sink(),
            disguised(&schema)?,
            Arc::clone(&properties),
        )?;
        Ok(Box::new(ParquetWriter {
            format: self.clone(),
            columns: columns.to_vec(),
            zone: options.zone,
            factory: ArrowRowGroupWriterFactory::new(&decoy, Arc::clone(&exported)),
            exported,
            file: SerializedFileWriter::new(Vec::new(), schema, properties)?,
            leaves: Vec::new(),
            rows: 0,
        }))
    }
}

struct ParquetWriter {
    format: Parquet,
    columns: Vec<Column>,
    zone: Zone,
    exported: SchemaRef,
    factory: ArrowRowGroupWriterFactory,
    file: SerializedFileWriter<Vec<u8>>,
    /// The open row group, if it has any `rows`.
    leaves: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl FileWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_layouts(batch, &self.columns)?;
        if self.leaves.is_empty() {
            self.leaves =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut writers = self.leaves.iter_mut();
        for ((array, column), field) in
            batch.columns().iter().zip(&self.columns).zip(self.exported.fields())
        {
            let array = self.format.export(array, &column.ty, self.zone)?;
            for (leaf, writer) in compute_leaves(field, &array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
        self.rows += batch.num_rows();
        let bytes: usize = self.leaves.iter().map(|leaf| leaf.get_estimated_total_bytes()).sum();
        if self.rows >= ROW_GROUP_ROWS || bytes as u64 >= self.format.row_group_bytes {
            self.flush()?;
        }
        Ok(())
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(self.file.inner_mut()).into()
    }

    fn memory(&self) -> usize {
        let open: usize = self.leaves.iter().map(ArrowColumnWriter::memory_size).sum();
        open + self.file.inner().capacity()
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let columns = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (leaf, column) in self.leaves.drain(..).zip(&columns) {
            let mut chunk = leaf.close()?;
            chunk.close_mut().metadata = relabel(&chunk.close().metadata, column)?;
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.flush()?;
        Ok(self.file.into_inner()?.into())
    }
}
