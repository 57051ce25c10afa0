//! Writes stripes and the tail. A stripe is compressed when it ends, and has no row index.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use bytes::Bytes;
use prost::Message;
use skep_types::{Column, HiveType};

use super::acid::{self, EventIndex};
use super::chunks::{Codec, Compressor, WRITTEN_CHUNK};
use super::encoder::Encoder;
use super::statistics::Summary;
use super::types::{self, Node};
use super::{Orc, proto};
use crate::write::check_layouts;
use crate::{FileWriter, Result};

/// Stripes are the unit of both tasks and pruning.
const STRIPE_ROWS: u64 = 1 << 20;
/// Readers take a writer that they do not know to have none of the known faults.
const UNREGISTERED_WRITER: u32 = u32::MAX;
const WRITER_VERSION: u32 = 9;

impl Orc {
    pub(crate) fn writer(&self, columns: &[Column]) -> Result<Box<dyn FileWriter>> {
        let mut types = Vec::new();
        types::flatten(&HiveType::Struct(columns.to_vec()), &mut types)?;
        let (root, hybrid) = (Node::root(&types)?, !self.write_proleptic);
        Ok(Box::new(OrcWriter {
            columns: columns.to_vec(),
            codec: Codec::named(&self.compression)?,
            stripe_bytes: self.stripe_bytes,
            hybrid,
            encoder: Encoder::new(&root, hybrid),
            rows: 0,
            root,
            ready: proto::MAGIC.into(),
            length: proto::MAGIC.len() as u64,
            totals: vec![Summary::default(); types.len()],
            footer: proto::Footer { types, ..Default::default() },
            metadata: proto::Metadata::default(),
            events: acid::are_events(columns).then(EventIndex::default),
        }))
    }
}

struct OrcWriter {
    columns: Vec<Column>,
    root: Node,
    codec: Codec,
    stripe_bytes: u64,
    hybrid: bool,
    /// The open stripe, and its rows.
    encoder: Encoder,
    rows: u64,
    ready: Vec<u8>,
    /// Of the file up to the open stripe.
    length: u64,
    totals: Vec<Summary>,
    footer: proto::Footer,
    metadata: proto::Metadata,
    events: Option<EventIndex>,
}

impl FileWriter for OrcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_layouts(batch, &self.columns)?;
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.encoder.write(&(Arc::new(StructArray::from(batch.clone())) as ArrayRef))?;
        if let Some(events) = &mut self.events {
            events.add(batch);
        }
        self.rows += batch.num_rows() as u64;
        if self.rows >= STRIPE_ROWS || self.encoder.memory() as u64 >= self.stripe_bytes {
            self.flush()?;
        }
        Ok(())
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.ready).into()
    }

    fn memory(&self) -> usize {
        self.encoder.memory() + self.ready.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return Ok(());
        }
        let mut nodes = Vec::new();
        std::mem::replace(&mut self.encoder, Encoder::new(&self.root, self.hybrid))
            .finish(&mut nodes);
        let mut compressor = Compressor::new(self.codec)?;
        let mut footer = proto::StripeFooter { zone: Some("UTC".into()), ..Default::default() };
        let (mut statistics, mut data_length) = (proto::StripeStatistics::default(), 0);
        for ((node, total), id) in nodes.into_iter().zip(&mut self.totals).zip(0..) {
            for (kind, bytes) in node.streams {
                let length = compressor.append(&bytes, &mut self.ready);
                data_length += length;
                let (kind, node, length) = (Some(kind), Some(id), Some(length));
                footer.streams.push(proto::Stream { kind, node, length });
            }
            footer.encodings.push(node.encoding);
            statistics.nodes.push(node.statistics);
            total.merge(&node.summary);
        }
        let footer_length = compressor.append(&footer.encode_to_vec(), &mut self.ready);
        self.footer.stripes.push(proto::Stripe {
            offset: Some(self.length),
            index_length: Some(0),
            data_length: Some(data_length),
            footer_length: Some(footer_length),
            rows: Some(rows),
        });
        self.metadata.stripes.push(statistics);
        self.length += data_length + footer_length;
        if let Some(events) = &mut self.events {
            events.end_stripe();
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.flush()?;
        let Self {
            root, codec, hybrid, mut ready, length, totals, footer, metadata, events, ..
        } = *self;
        let mut statistics = Vec::new();
        summarize(&root, &totals, &mut statistics);
        let footer = proto::Footer {
            header_length: Some(proto::MAGIC.len() as u64),
            content_length: Some(length),
            metadata: events.map(EventIndex::metadata).unwrap_or_default(),
            rows: Some(footer.stripes.iter().map(|stripe| stripe.rows()).sum()),
            statistics,
            row_index_stride: Some(0),
            writer: Some(UNREGISTERED_WRITER),
            calendar: Some(if hybrid { proto::HYBRID } else { proto::PROLEPTIC }),
            software_version: Some(format!("skep {}", env!("CARGO_PKG_VERSION"))),
            ..footer
        };
        let mut compressor = Compressor::new(codec)?;
        let metadata_length = compressor.append(&metadata.encode_to_vec(), &mut ready);
        let footer_length = compressor.append(&footer.encode_to_vec(), &mut ready);
        let script = proto::PostScript {
            footer_length: Some(footer_length),
            compression: Some(codec as u32),
            block_size: Some(WRITTEN_CHUNK as u64),
            version: vec![0, 12],
            metadata_length: Some(metadata_length),
            writer_version: Some(WRITER_VERSION),
            magic: Some(proto::MAGIC.into()),
        };
        ready.extend(script.encode_to_vec());
        ready.push(script.encoded_len() as u8);
        Ok(ready.into())
    }
}

fn summarize(node: &Node, totals: &[Summary], out: &mut Vec<proto::Statistics>) {
    out.push(totals[node.id].message(&node.ty));
    node.children.iter().for_each(|child| summarize(child, totals, out));
}
