//! Records on their way between the steps of a task.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use skep_tables::Counters;

/// Chunks of whole lines, each line ended by one LF.
pub(crate) type Lines = BoxStream<'static, Result<Bytes>>;

/// The size at which a chunk is passed on.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// Hadoop's group of the counters of records.
pub(crate) const FRAMEWORK: &str = "Map-Reduce Framework";

/// The lines of a chunk, without their ends.
pub(crate) fn each(chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', chunk).map(move |end| {
        let line = &chunk[start..end];
        start = end + 1;
        line
    })
}

pub(crate) fn count(chunk: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', chunk).count()
}

/// The same lines, which add to the counter `name` as they pass.
pub(crate) fn counted(lines: Lines, counters: &Arc<Counters>, name: &'static str) -> Lines {
    let counters = Arc::clone(counters);
    counters.add(FRAMEWORK, name, 0);
    lines.inspect_ok(move |chunk| counters.add(FRAMEWORK, name, count(chunk) as i64)).boxed()
}

/// Turns CRLF and a lone CR into LF, as Hadoop's reader of lines does.
pub(crate) fn with_plain_ends(chunk: Bytes) -> Bytes {
    if memchr::memchr(b'\r', &chunk).is_none() {
        return chunk;
    }
    let mut plain = Vec::with_capacity(chunk.len());
    let mut rest = &chunk[..];
    while let Some(end) = memchr::memchr(b'\r', rest) {
        plain.extend_from_slice(&rest[..end]);
        plain.push(b'\n');
        rest = &rest[end + 1..];
        rest = rest.strip_prefix(b"\n").unwrap_or(rest);
    }
    plain.extend_from_slice(rest);
    plain.into()
}

/// The start of a record, for a message.
pub(crate) fn excerpt(line: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&line[..line.len().min(100)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_becomes_one_line_feed() {
        let plain = with_plain_ends(Bytes::from_static(b"a\r\n\xff\r\rc\n"));
        assert_eq!(each(&plain).collect::<Vec<_>>(), [&b"a"[..], b"\xff", b"", b"c"]);
    }
}
