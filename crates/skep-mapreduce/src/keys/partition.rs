//! Which reducer a key goes to. The hashes are Hadoop's, so each part holds the keys that it did.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::KeyFields;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Partitioner {
    Hash,
    KeyFields(Option<KeyFields>),
    /// The least sort key of each reducer but the first, in order.
    TotalOrder(Vec<Vec<u8>>),
    /// Looks up the key, or its `fields`. With no `otherwise`, the others are hashed.
    Table {
        fields: Option<KeyFields>,
        reducers: BTreeMap<String, usize>,
        otherwise: Option<usize>,
    },
}

impl Partitioner {
    pub fn reducer(&self, key: &[u8], sort_key: &[u8], count: usize) -> usize {
        if count <= 1 {
            return 0;
        }
        let by_hash = |hash: i32| (hash & i32::MAX) as usize % count;
        match self {
            Self::Hash => by_hash(hash(1, key)),
            Self::KeyFields(Some(fields)) => by_hash(fields.parts(key).fold(0, hash)),
            Self::KeyFields(None) => {
                let text = String::from_utf8_lossy(key);
                by_hash(text.encode_utf16().map(i32::from).fold(0, step))
            }
            Self::TotalOrder(bounds) => bounds.partition_point(|bound| &bound[..] <= sort_key),
            Self::Table { fields, reducers, otherwise } => {
                let parts = fields.as_ref().map(|fields| fields.parts(key).collect::<Vec<_>>());
                let part = parts.map_or_else(|| key.to_vec(), |parts| parts.join(&b'\t'));
                let listed = str::from_utf8(&part).ok().and_then(|part| reducers.get(part));
                listed.copied().or(*otherwise).unwrap_or_else(|| by_hash(hash(1, &part)))
            }
        }
    }
}

fn hash(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().map(|byte| i32::from(*byte as i8)).fold(start, step)
}

fn step(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reducer(partitioner: &Partitioner, key: &str) -> usize {
        partitioner.reducer(key.as_bytes(), key.as_bytes(), 1_000_000)
    }

    #[test]
    fn hashes_are_those_of_java() {
        assert_eq!(reducer(&Partitioner::Hash, "abc"), 126_145);
        assert_eq!(reducer(&Partitioner::KeyFields(None), "abc"), 96_354);
        let first = Partitioner::KeyFields(KeyFields::parse("-k1,1", "."));
        assert_eq!((reducer(&first, "abc.x"), reducer(&first, "")), (96_354, 0));
    }

    #[test]
    fn a_boundary_belongs_to_the_reducer_after_it() {
        let ranges = Partitioner::TotalOrder(vec![b"g".to_vec(), b"p".to_vec()]);
        assert_eq!(["a", "g", "o", "z"].map(|key| reducer(&ranges, key)), [0, 1, 1, 2]);
    }
}
