//! The end of an object that a later scheduler may read: the attempt's report, then the length of
//! that in 4 big-endian bytes. So an object that exists is a task that has finished.

use bytes::Bytes;
use object_store::ObjectStoreExt;
use prost::Message;
use skep_catalog::{DataFile, Stores};

use crate::wire::protocol::{MAX_UPDATE_BYTES, Report};

const LENGTH_BYTES: usize = 4;
/// Most indexes come whole with the first request.
const FIRST_READ: u64 = 32 << 10;

pub(crate) fn encode_index(report: &Report) -> Bytes {
    let mut bytes = report.encode_to_vec();
    let length = bytes.len() as u32;
    bytes.extend(length.to_be_bytes());
    bytes.into()
}

/// `None` unless the object can be read and its index accounts for all its bytes.
pub(super) async fn read_index(stores: &Stores, file: &DataFile) -> Option<Report> {
    let (store, path) = stores.resolve(&file.location).ok()?;
    let start = file.size.saturating_sub(FIRST_READ);
    let mut tail = store.get_range(&path, start..file.size).await.ok()?;
    let length = u32::from_be_bytes(*tail.last_chunk::<LENGTH_BYTES>()?) as usize;
    let whole = Some(length + LENGTH_BYTES).filter(|_| length <= MAX_UPDATE_BYTES)?;
    let frames = file.size.checked_sub(whole as u64)?;
    if whole > tail.len() {
        tail = store.get_range(&path, frames..file.size).await.ok()?;
    }
    let index = tail.get(tail.len().checked_sub(whole)?..)?.get(..length)?;
    let report = Report::decode(index).ok()?;
    (report.parts.sums().total.length == frames).then_some(report)
}
