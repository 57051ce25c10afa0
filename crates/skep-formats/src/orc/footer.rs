//! Reads a file's tail: its types, its stripes and their statistics.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use skep_types::Column;

use super::acid::{self, EVENT_FIELDS};
use super::chunks::Framing;
use super::types::Node;
use super::{Orc, corrupt, proto};
use crate::{Block, Error, Footer, Result, SourceFile};

/// Enough to hold most tails, so that one request fetches them.
const TAIL: u64 = 64 << 10;
/// The most that a footer may take once it is decompressed.
const LARGEST_MESSAGE: usize = 256 << 20;

#[derive(Debug)]
pub(super) struct OrcFooter {
    pub file: SourceFile,
    /// All of a small file, which is not fetched again.
    pub whole: Option<Bytes>,
    pub framing: Framing,
    pub root: Node,
    /// Whether the members of an event's `row` count as columns, after its other fields.
    pub events: bool,
    /// The names of the columns, or `None` if they are matched by position.
    pub names: Option<Vec<String>>,
    pub hybrid: bool,
    /// The number that tells which faults of old writers the statistics may have.
    pub writer_version: u32,
    pub blocks: Vec<Block>,
    /// The stripe of each block, with the statistics of its nodes if there are any.
    pub stripes: Vec<(proto::Stripe, Vec<proto::Statistics>)>,
}

impl Orc {
    pub(crate) async fn footer(&self, file: &SourceFile, events: bool) -> Result<Arc<dyn Footer>> {
        let Tail { whole, framing, script, footer, metadata } = Tail::fetch(file).await?;
        let root = Node::root(&footer.types)?;
        let mut columns = columns(&root)?;
        let are_events = acid::are_events(&columns);
        // Hive writes the events of an empty file without their type.
        if events != are_events && footer.rows() > 0 {
            return Err(Error::data(match events {
                true => "it does not hold the events of a transactional table",
                false => "it belongs to a transactional table, and this table is not one",
            }));
        }
        let mut named = 0;
        if let Some(row) = columns.pop_if(|_| are_events) {
            columns.extend(row.ty.members());
            named = EVENT_FIELDS;
        }
        let by_name = !self.by_position && !columns[named..].iter().all(is_placeholder);
        let hybrid = match footer.calendar() {
            proto::HYBRID => true,
            proto::PROLEPTIC => false,
            _ => footer.writer() == 0 && !self.assume_proleptic,
        };
        let counted = footer.stripes.iter().fold(0, |all: u64, one| all.saturating_add(one.rows()));
        if footer.rows.is_some_and(|rows| rows != counted) {
            return Err(corrupt("its stripes have not the rows that its footer says"));
        }
        let complete = metadata.stripes.len() == footer.stripes.len();
        let mut statistics = metadata.stripes.into_iter().filter(|_| complete);
        let stripes = footer.stripes.into_iter();
        let stripes = stripes.map(|stripe| (stripe, statistics.next().unwrap_or_default().nodes));
        let stripes: Vec<_> = stripes.filter(|(stripe, _)| stripe.rows() > 0).collect();
        Ok(Arc::new(OrcFooter {
            file: file.clone(),
            whole,
            framing,
            root,
            events: are_events,
            names: by_name.then(|| columns.into_iter().map(|column| column.name).collect()),
            hybrid,
            writer_version: script.writer_version(),
            blocks: blocks(stripes.iter().map(|(stripe, _)| stripe), file.size)?,
            stripes,
        }))
    }

    pub(crate) async fn file_columns(&self, file: &SourceFile) -> Result<Vec<Column>> {
        columns(&Node::root(&Tail::fetch(file).await?.footer.types)?)
    }
}

fn columns(root: &Node) -> Result<Vec<Column>> {
    match &root.ty {
        skep_types::HiveType::Struct(columns) => Ok(columns.clone()),
        other => Err(Error::Data(format!("it holds values of {other}, and not rows"))),
    }
}

/// Before version 2, Hive wrote `_col0`, `_col1` and so on for names.
fn is_placeholder(column: &Column) -> bool {
    column.name.strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok())
}

fn blocks<'a>(stripes: impl Iterator<Item = &'a proto::Stripe>, size: u64) -> Result<Vec<Block>> {
    let (mut blocks, mut end) = (Vec::new(), 0);
    for stripe in stripes {
        let parts = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        let (offset, length) = (stripe.offset(), parts.into_iter().fold(0, u64::saturating_add));
        if offset < end || length == 0 || offset.saturating_add(length) > size {
            return Err(corrupt("its stripes are not where its footer says"));
        }
        end = offset + length;
        blocks.push(Block { offset, length, rows: stripe.rows() });
    }
    Ok(blocks)
}

struct Tail {
    whole: Option<Bytes>,
    framing: Framing,
    script: proto::PostScript,
    footer: proto::Footer,
    metadata: proto::Metadata,
}

impl Tail {
    async fn fetch(file: &SourceFile) -> Result<Self> {
        let not_orc = || Error::data("it is not an ORC file, or it is truncated");
        let mut bytes = file.bytes(file.size.saturating_sub(TAIL)..file.size).await?;
        let whole = (file.size <= TAIL).then(|| bytes.clone());
        let script_length = usize::from(*bytes.last().ok_or_else(not_orc)?) + 1;
        let start = bytes.len().checked_sub(script_length).ok_or_else(not_orc)?;
        let script = proto::PostScript::decode(&bytes[start..bytes.len() - 1]);
        let script = script.map_err(|_| not_orc())?;
        // Hive 0.11 put the mark only at the start.
        let marked = script.magic() == proto::MAGIC
            || (script.footer_length() > 0 && file.bytes(0..3).await? == proto::MAGIC);
        if !marked {
            return Err(not_orc());
        }
        if script.version.first().is_some_and(|&major| major > 0) {
            return Err(Error::data("it has an experimental version of ORC"));
        }
        let length = script.footer_length().saturating_add(script.metadata_length());
        let length = length.saturating_add(script_length as u64);
        if length > bytes.len() as u64 {
            bytes =
                file.bytes(file.size.checked_sub(length).ok_or_else(not_orc)?..file.size).await?;
        }
        let mut bytes = bytes.slice(bytes.len() - length as usize..);
        let framing = Framing::new(script.compression(), script.block_size)?;
        let metadata = message(framing, bytes.split_to(script.metadata_length() as usize))?;
        let footer: proto::Footer =
            message(framing, bytes.split_to(script.footer_length() as usize))?;
        if footer.encryption.is_some() {
            return Err(Error::data("it is encrypted"));
        }
        Ok(Self { whole, framing, script, footer, metadata })
    }
}

pub(super) fn message<M: Message + Default>(framing: Framing, stored: Bytes) -> Result<M> {
    match framing.stream(stored).peek(LARGEST_MESSAGE)? {
        bytes if bytes.len() >= LARGEST_MESSAGE => Err(corrupt("a footer exceeds 256 MiB")),
        bytes => M::decode(bytes).map_err(|_| corrupt("a footer does not parse")),
    }
}
