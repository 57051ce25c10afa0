//! The external merge sort.
//!
//! A map task sorts what fits in its `buffer` and sends it on as one run of `block`s for each
//! reducer. A reduce task keeps the runs that it gets in a `spool`, and `merge`s them.
//!
//! Records with equal keys are ordered by their other bytes. So no result depends on splits, memory
//! or timing, and equal records can travel as one with a count.

mod block;
mod buffer;
mod merge;
mod spool;

pub(crate) use buffer::{SortBuffer, Sorted};
pub(crate) use merge::Runs;
pub(crate) use spool::{Spool, Stored};

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::TryStreamExt;
    use proptest::prelude::*;

    use super::*;
    use crate::keys::{Cut, Keys, Partitioner};

    async fn shuffle(lines: &[String], reducers: usize, memory: usize) -> Vec<String> {
        let partitioner = Partitioner::Hash;
        let keys = Arc::new(Keys { separator: "\t".into(), order: None, partitioner, reducers });
        let cut = Cut { separator: "\t".into(), key_fields: 1 };
        let mut runs: Vec<_> = (0..reducers).map(|_| Runs::new(memory, &keys)).collect();
        let mut buffer = SortBuffer::new(Arc::clone(&keys), cut, memory);
        for (index, line) in lines.iter().enumerate() {
            buffer.add(format!("{line}\n").as_bytes());
            if buffer.is_full() || index + 1 == lines.len() {
                for (reducer, block) in buffer.take_sorted().into_blocks() {
                    runs[reducer].add(&block).unwrap();
                }
            }
        }
        let mut parts = Vec::new();
        for runs in runs {
            let merged = Arc::new(runs.narrowed().await.unwrap()).lines(Arc::default());
            parts.push(String::from_utf8(merged.try_collect::<Vec<_>>().await.unwrap().concat()));
        }
        parts.into_iter().map(Result::unwrap).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn each_reducer_gets_its_records_in_order_whatever_the_memory(
            lines in prop::collection::vec("(prefixed)?[ab]{0,3}\t[xy]{0,2}", 0..200),
            reducers in 1..4_usize,
            memory in 1..4000_usize,
        ) {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let parts = runtime.block_on(shuffle(&lines, reducers, memory));
            prop_assert!(parts.iter().all(|part| part.lines().is_sorted()));
            let mut all: Vec<_> = parts.iter().flat_map(|part| part.lines()).collect();
            let mut expected = lines.clone();
            all.sort_unstable();
            expected.sort();
            prop_assert_eq!(all, expected);
        }
    }
}
