//! Reads one stripe: fetches the streams of the projected columns, and decodes them in batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use arrow::buffer::NullBuffer;
use async_stream::try_stream;
use bytes::Bytes;
use futures::Stream;
use skep_types::java_time::legacy_zone;

use super::acid::EVENT_FIELDS;
use super::decoder::{Decoder, Presence, Streams};
use super::footer::{OrcFooter, message};
use super::time::Clock;
use super::types::Node;
use super::{corrupt, proto};
use crate::adapt::{Adapter, Matching, Rules};
use crate::{Block, Bounds, Error, Footer, ReadRequest, Result, RowStream, Rows};

impl Footer for OrcFooter {
    fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    fn bounds(&self, request: &ReadRequest, column: usize) -> Option<Bounds> {
        self.column_bounds(request, column)
    }

    fn read(self: Arc<Self>, block: usize, request: Arc<ReadRequest>) -> RowStream {
        self.file.clone().blamed(self.rows(block, request))
    }
}

/// The decoders of a stripe.
struct Columns {
    root: Presence,
    /// Of an event's `row`, if any of its members is read.
    row: Option<Presence>,
    /// One for each distinct node that is read, in the order of their numbers.
    decoders: Vec<(usize, Decoder)>,
}

impl OrcFooter {
    /// Members of structs are matched by name even where columns are not.
    pub(super) fn adapter(&self, request: &ReadRequest) -> Adapter {
        Adapter { matching: Matching::Name, rules: Rules::Orc, zone: request.zone }
    }

    fn row(&self) -> Option<&Node> {
        self.root.children.get(EVENT_FIELDS).filter(|_| self.events)
    }

    /// The node that holds a column of the table.
    pub(super) fn locate(&self, request: &ReadRequest, column: usize) -> Option<&Node> {
        let first = if self.events { EVENT_FIELDS } else { 0 };
        let index = match &self.names {
            Some(names) if column >= first => {
                let names = names[first..].iter().map(String::as_str);
                self.adapter(request).find(names, 0, &request.columns.get(column)?.name)?
            }
            _ if column >= first => column - first,
            _ => return self.root.children.get(column),
        };
        self.row().unwrap_or(&self.root).children.get(index)
    }

    fn rows(
        self: Arc<Self>,
        index: usize,
        request: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        try_stream! {
            let block = *self.blocks.get(index).ok_or_else(|| Error::data("it has changed"))?;
            let mut columns = self.open(index, &request).await?;
            let mut left = block.rows;
            while left > 0 {
                let count = left.min(request.batch_size.max(1) as u64);
                left -= count;
                yield self.batch(columns.as_mut(), count as usize, block, &request)?;
            }
        }
    }

    /// `None` if no column is needed.
    async fn open(&self, index: usize, request: &ReadRequest) -> Result<Option<Columns>> {
        let nodes = request.projection.iter().filter_map(|&column| self.locate(request, column));
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_unstable_by_key(|node| node.id);
        nodes.dedup_by_key(|node| node.id);
        let Some(last) = nodes.last() else { return Ok(None) };
        let row = self.row().filter(|row| last.id > row.id);
        let wanted = |id: usize| {
            let holder = nodes.get(nodes.partition_point(|node| node.end <= id));
            id == 0 || row.is_some_and(|row| row.id == id) || holder.is_some_and(|n| n.id <= id)
        };
        let mut streams = self.streams(index, wanted, request).await?;
        let decoder = |node: &&Node| Ok((node.id, Decoder::new(node, &mut streams)?));
        let decoders = nodes.iter().map(decoder).collect::<Result<_>>()?;
        let row = row.map(|row| Presence::new(row.id, &mut streams));
        Ok(Some(Columns { root: Presence::new(0, &mut streams), row, decoders }))
    }

    async fn streams(
        &self,
        index: usize,
        wanted: impl Fn(usize) -> bool,
        request: &ReadRequest,
    ) -> Result<Streams> {
        let (block, (stripe, _)) = (self.blocks[index], &self.stripes[index]);
        let end = block.offset + block.length;
        let footer = end - stripe.footer_length()..end;
        let stored = self.fetch(std::slice::from_ref(&footer)).await?.pop().unwrap_or_default();
        let proto::StripeFooter { streams, encodings, zone } = message(self.framing, stored)?;
        let (mut keys, mut ranges, mut at) = (Vec::new(), Vec::new(), block.offset);
        for stream in streams {
            let range = at..at.saturating_add(stream.length());
            at = range.end;
            let node = stream.node() as usize;
            if stream.kind() <= proto::SECONDARY && !range.is_empty() && wanted(node) {
                keys.push((node, stream.kind()));
                ranges.push(range);
            }
        }
        if at > footer.start {
            return Err(corrupt("a stripe's columns are longer than the stripe"));
        }
        let zone = zone.filter(|name| !name.is_empty());
        let zone = zone.map_or(request.zone, |name| legacy_zone(&name));
        Ok(Streams {
            stored: keys.into_iter().zip(self.fetch(&ranges).await?).collect(),
            encodings,
            framing: self.framing,
            clock: Clock::new(zone, self.hybrid),
        })
    }

    /// The ranges lie within a stripe, and so within the file.
    async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Some(whole) = &self.whole else { return self.file.ranges(ranges).await };
        Ok(ranges.iter().map(|part| whole.slice(part.start as usize..part.end as usize)).collect())
    }

    fn batch(
        &self,
        columns: Option<&mut Columns>,
        count: usize,
        block: Block,
        request: &ReadRequest,
    ) -> Result<Rows> {
        let decoded = columns.map(|columns| self.decode(columns, count)).transpose()?;
        let decoded = decoded.unwrap_or_default();
        let mut rows = Rows { count, ..Rows::default() };
        for (index, column) in request.projected() {
            let Some(node) = self.locate(request, index) else {
                rows.columns.push(new_null_array(&column.ty.arrow(), count));
                continue;
            };
            let (_, stored) = &decoded[decoded.partition_point(|(id, _)| *id < node.id)];
            let array = self.adapter(request).column(stored, &node.ty, column)?;
            rows.push(stored, array, || {
                format!("column `{}` of the stripe at byte {}", column.name, block.offset)
            });
        }
        rows.offsets = request.offsets.then(|| Int64Array::from_value(block.offset as i64, count));
        Ok(rows)
    }

    fn decode(&self, columns: &mut Columns, count: usize) -> Result<Vec<(usize, ArrayRef)>> {
        let root = columns.root.read(count, None)?;
        let row = columns.row.as_mut().map(|row| row.read(count, root.as_ref())).transpose()?;
        let row: Option<NullBuffer> = row.flatten();
        let row_id = self.row().map_or(usize::MAX, |row| row.id);
        let decode = |(id, decoder): &mut (usize, Decoder)| {
            let parent = if *id > row_id { &row } else { &root };
            Ok((*id, decoder.read(count, parent.as_ref())?))
        };
        columns.decoders.iter_mut().map(decode).collect()
    }
}
