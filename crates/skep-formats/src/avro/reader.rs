//! Reads the records of a range in batches.

use std::ops::Range;
use std::sync::Arc;

use async_stream::try_stream;
use futures::Stream;
use skep_types::Column;

use super::container::{Blocks, Metadata, SCHEMA_KEY, corrupt};
use super::decoder::{Conversion, Record};
use super::schema::Schema;
use super::time::Conventions;
use super::{Avro, table_schema};
use crate::adapt::{Adapter, Matching, Rules};
use crate::rows::cursor::Cursor;
use crate::{Error, Malformed, ReadRequest, Result, Rows, SourceFile};

/// A batch ends early once its records have taken this many bytes.
const BATCH_BYTES: usize = 16 << 20;

impl Avro {
    pub(crate) fn read(
        self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        try_stream! {
            let Some(mut blocks) = Blocks::open(&file, range).await? else { return };
            let mut batch = Batch::new(&self, &blocks.metadata, &request)?;
            while let Some(block) = blocks.next().await? {
                let mut cursor = Cursor(&block.data);
                for _ in 0..block.records {
                    batch.read(&mut cursor, block.offset)?;
                    if batch.offsets.len() >= request.batch_size || batch.bytes >= BATCH_BYTES {
                        yield batch.finish(&request)?;
                    }
                }
                if !cursor.0.is_empty() {
                    Err(corrupt(block.offset))?;
                }
            }
            if !batch.offsets.is_empty() {
                yield batch.finish(&request)?;
            }
        }
    }
}

struct Batch {
    /// Of the projected columns, each once and in the table's order.
    indices: Vec<usize>,
    record: Record,
    conversion: Conversion,
    /// Of each record's block.
    offsets: Vec<i64>,
    bytes: usize,
}

impl Batch {
    fn new(format: &Avro, metadata: &Metadata, request: &ReadRequest) -> Result<Self> {
        let stored = Schema::parse(metadata.get(SCHEMA_KEY).map_or(&[], Vec::as_slice))
            .map_err(|cause| Error::Data(format!("its schema is invalid: {cause}")))?;
        let declared = format.literal.as_deref().map(table_schema).transpose()?;
        let declared = declared.as_ref().map(Schema::fields).unwrap_or_default();
        let mut indices: Vec<_> = request.projected().map(|(index, _)| index).collect();
        indices.sort_unstable();
        indices.dedup();
        let wanted: Vec<Column> = indices.iter().map(|&i| request.columns[i].clone()).collect();
        let adapter =
            Adapter { matching: Matching::Name, rules: Rules::Checked, zone: request.zone };
        let conventions = Conventions::of(metadata, format, request.zone)?;
        Ok(Self {
            indices,
            record: Record::new(stored.fields(), &wanted, declared)?,
            conversion: Conversion { conventions, adapter, lost: 0 },
            offsets: Vec::new(),
            bytes: 0,
        })
    }

    fn read(&mut self, cursor: &mut Cursor, block: u64) -> Result<()> {
        let before = cursor.0.len();
        self.record.read(cursor).ok_or_else(|| corrupt(block))?;
        self.bytes += before - cursor.0.len();
        self.offsets.push(block as i64);
        Ok(())
    }

    fn finish(&mut self, request: &ReadRequest) -> Result<Rows> {
        let offsets = std::mem::take(&mut self.offsets);
        self.bytes = 0;
        let (mut rows, mut arrays) = (Rows { count: offsets.len(), ..Rows::default() }, Vec::new());
        for (member, &index) in self.record.members.iter_mut().zip(&self.indices) {
            arrays.push(member.finish(&mut self.conversion)?);
            if self.conversion.lost > 0 {
                let (name, block) = (&request.columns[index].name, offsets[0]);
                let first = format!("column `{name}` in or after the block at byte {block}");
                let malformed = rows.malformed.get_or_insert(Malformed { count: 0, first });
                malformed.count += std::mem::take(&mut self.conversion.lost);
            }
        }
        let array = |(index, _)| Arc::clone(&arrays[self.indices.partition_point(|&i| i < index)]);
        rows.columns = request.projected().map(array).collect();
        rows.offsets = request.offsets.then(|| offsets.into());
        Ok(rows)
    }
}
