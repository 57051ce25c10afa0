//! Rows on their way from one stage to the next, through the object store.
//!
//! An attempt at a task writes one object: the frames of reducer 0, then those of reducer 1, and
//! so on. It reports the length of each part, so the driver knows every byte range and a reducer
//! fetches no index. Each attempt has an object of its own, and only the winner's is ever read.

pub(crate) mod frame;
mod index;
mod output;
mod parts;
mod ranges;
mod read;
mod reader;
mod scratch;
mod varints;
mod write;

pub(crate) use index::encode_index;
pub(crate) use output::{StageOutput, TaskOutput};
pub(crate) use parts::{Part, Parts, Sums};
pub(crate) use ranges::Ranges;
pub(crate) use reader::{ExchangeReadExec, Layout, Piece};
pub(crate) use scratch::{Inherited, Scratch};
pub(crate) use write::Shuffler;

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringViewArray};
    use arrow::buffer::OffsetBuffer;
    use arrow::datatypes::{DataType, Field};
    use datafusion::physical_expr::expressions::Column;
    use futures::{StreamExt, TryStreamExt, stream};
    use skep_catalog::{Location, Stores};

    use super::*;
    use crate::testing::rows;

    const TEXT_BYTES: usize = 100;

    fn batch(ids: Range<i64>) -> RecordBatch {
        let texts =
            StringViewArray::from_iter_values(ids.clone().map(|i| format!("{i:TEXT_BYTES$}")));
        let item = Arc::new(Field::new_list_field(DataType::Utf8View, true));
        let offsets = OffsetBuffer::from_lengths(ids.clone().map(|_| 1));
        let lists = ListArray::new(item, offsets, Arc::new(texts), None);
        let columns: [(_, ArrayRef); 2] =
            [("id", Arc::new(Int64Array::from_iter_values(ids))), ("texts", Arc::new(lists))];
        RecordBatch::try_from_iter(columns).unwrap()
    }

    fn shuffle(allowance: usize) -> (Parts, Shuffler) {
        let mut shuffler = Shuffler::new(vec![Arc::new(Column::new("id", 0))], 4, allowance);
        (0..5).for_each(|i| shuffler.push(batch(i * 400..(i + 1) * 400)).unwrap());
        (shuffler.finish().unwrap(), shuffler)
    }

    #[tokio::test]
    async fn each_reducer_reads_its_own_rows_in_order_whether_or_not_the_map_spilled() {
        let (folder, stores) = (tempfile::tempdir().unwrap(), Arc::new(Stores::from_env()));
        let object = Location::from_local(folder.path().join("map")).unwrap();
        let all = rows(&[batch(0..2000)]);
        for allowance in [0, usize::MAX] {
            let (parts, shuffler) = shuffle(allowance);
            shuffler.upload(&stores, &object).await.unwrap();
            let (object, parts) = (object.to_string(), parts.sums());
            let output = TaskOutput { object, parts, ..TaskOutput::default() };
            let output = StageOutput::new(String::new(), 4, vec![output]);
            let mut seen = Vec::new();
            for reducer in 0..4 {
                let piece = Piece { maps: 0..1, reducers: reducer..reducer + 1 };
                let segments = output.ranges([(0, piece)]).unpack().unwrap().remove(0).1;
                let chunks = read::fetch(Arc::clone(&stores), segments, 2);
                let batches = read::batches(chunks, batch(0..0).schema(), 100);
                let own = rows(&batches.try_collect::<Vec<_>>().await.unwrap());
                let places: Vec<_> = own.iter().map(|r| all.iter().position(|a| a == r)).collect();
                assert!(places.len() > 400 && places.is_sorted());
                seen.extend(places.into_iter().flatten());
            }
            seen.sort();
            assert!(seen.into_iter().eq(0..2000));
        }
    }

    #[test]
    fn a_reducer_gets_only_the_text_of_its_own_rows() {
        let bytes: u64 = shuffle(usize::MAX).0.iter().map(|part| part.bytes).sum();
        assert!(bytes < 2000 * TEXT_BYTES as u64 * 3 / 2, "{bytes}");
    }

    #[tokio::test]
    async fn small_frames_are_read_into_batches_no_larger_than_their_rows() {
        let (mut bytes, mut next) = (Vec::new(), 0);
        for rows in [1, 40].repeat(100) {
            frame::encode(&batch(next..next + rows), &mut bytes).unwrap();
            next += rows;
        }
        let chunks = stream::iter([Ok(bytes.into())]).boxed();
        let batches = read::batches(chunks, batch(0..0).schema(), 1000);
        let batches: Vec<_> = batches.try_collect().await.unwrap();
        assert_eq!(rows(&batches), rows(&[batch(0..next)]));
        for batch in batches {
            assert!(batch.num_rows() <= 1000);
            assert!(batch.get_array_memory_size() < 2 * 1000 * TEXT_BYTES);
        }
    }

    #[test]
    fn slices_of_one_large_batch_share_their_frames() {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..20_000));
        let whole = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        let mut shuffler = Shuffler::new(vec![Arc::new(Column::new("id", 0))], 16, 100_000);
        (0..200).for_each(|slice| shuffler.push(whole.slice(slice * 100, 100)).unwrap());
        let bytes: u64 = shuffler.finish().unwrap().iter().map(|part| part.bytes).sum();
        assert!(bytes < 20_000 * 8 * 3 / 2, "{bytes}");
    }

    #[tokio::test]
    async fn bytes_that_are_cut_or_damaged_are_an_error_and_not_fewer_rows() {
        let whole = shuffle(usize::MAX).1.into_bytes().unwrap();
        let damaged = [&whole[..4], &[9], &whole[5..]].concat().into();
        for bytes in [whole.slice(..whole.len() - 1), damaged] {
            let batches =
                read::batches(stream::iter([Ok(bytes)]).boxed(), batch(0..0).schema(), 100);
            let error = batches.try_collect::<Vec<_>>().await.unwrap_err();
            assert!(error.to_string().contains("a shuffle object"), "{error}");
        }
    }
}
