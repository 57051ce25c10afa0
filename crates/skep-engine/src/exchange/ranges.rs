//! The byte ranges that one task reads of a stage's objects, in a few bytes for each object.

use std::ops::Range;

use bytes::Bytes;
use datafusion::common::{Result, internal_datafusion_err};
use prost::Message;

use super::read::Segment;
use super::varints;

const SEPARATOR: &str = "\0";
/// Stands in a location for the number of its task.
const TASK: &str = "/task-#-";

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Ranges {
    /// As [`pack`] gives them.
    #[prost(bytes = "bytes", tag = "1")]
    objects: Bytes,
    /// The partitions of other tasks are left out.
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Spans>,
}

/// What one partition reads of consecutive maps.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Spans {
    #[prost(uint64, tag = "1")]
    partition: u64,
    #[prost(uint64, tag = "2")]
    first_map: u64,
    /// A start and a length for each map, as varints. Packed once, they are only copied from then on.
    #[prost(bytes = "bytes", tag = "3")]
    packed: Bytes,
}

impl Spans {
    pub(super) fn new(partition: usize, first_map: usize, ranges: &[Range<u64>]) -> Self {
        let packed = varints::pack(ranges.iter().map(|it| [it.start, it.end - it.start]));
        Self { partition: partition as u64, first_map: first_map as u64, packed: packed.into() }
    }
}

/// The locations of a stage's objects. Without the tasks' numbers, most are the same.
pub(super) fn pack<'a>(objects: impl Iterator<Item = &'a str>) -> Bytes {
    let alike = objects.enumerate().map(|(task, it)| replace_last(it, &numbered(task), TASK));
    lz4_flex::compress_prepend_size(alike.collect::<Vec<_>>().join(SEPARATOR).as_bytes()).into()
}

fn numbered(task: usize) -> String {
    format!("/task-{task}-")
}

fn replace_last(text: &str, old: &str, new: &str) -> String {
    text.rsplit_once(old).map_or_else(|| text.to_owned(), |(start, end)| [start, new, end].concat())
}

impl Ranges {
    pub(super) fn new(objects: Bytes, spans: Vec<Spans>) -> Self {
        Self { objects, spans }
    }

    /// Each partition that has anything to read, with its segments.
    pub(super) fn unpack(&self) -> Result<Vec<(usize, Vec<Segment>)>> {
        let objects = lz4_flex::decompress_size_prepended(&self.objects).ok();
        let objects = objects.and_then(|bytes| String::from_utf8(bytes).ok());
        let objects = objects.ok_or_else(|| internal_datafusion_err!("a plan arrived damaged"))?;
        let objects: Vec<_> = objects.split(SEPARATOR).collect();
        let partitions = self.spans.iter().map(|spans| {
            let objects = objects.iter().enumerate().skip(spans.first_map as usize);
            let ranges =
                objects.zip(varints::unpack(&spans.packed)).filter(|(_, [_, length])| *length > 0);
            let segments = ranges.map(|((task, object), [start, length])| {
                let object = replace_last(object, TASK, &numbered(task));
                Segment { object, start, end: start + length }
            });
            (spans.partition as usize, segments.collect::<Vec<_>>())
        });
        Ok(partitions.filter(|(_, segments)| !segments.is_empty()).collect())
    }
}
