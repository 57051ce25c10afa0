//! What the catalog knows about the files of a table or partition.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Buckets;
use crate::DataFile;
use crate::files::naming::{original_name, stable_hash};

/// As of the last write or ANALYZE. Other tools can change the files, so these are estimates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Statistics {
    pub files: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// By column name. A write empties it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, ColumnStatistics>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnStatistics {
    /// As Hive prints the value.
    pub min: Option<String>,
    pub max: Option<String>,
    pub nulls: Option<u64>,
    pub distinct: Option<u64>,
    pub average_length: Option<f64>,
    pub max_length: Option<u64>,
    pub trues: Option<u64>,
    pub falses: Option<u64>,
}

/// Vouches for files that skep has split into buckets, or has found to be.
///
/// It is a sum over their names and sizes, so it stays small however many there are, and stops
/// matching as soon as a directory holds any other file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucketed {
    pub(crate) buckets: Buckets,
    pub(crate) digest: u64,
}

impl Bucketed {
    pub fn of(buckets: Buckets, files: &[DataFile]) -> Self {
        let files = files.iter().map(|file| (file.location.name(), file.size));
        Self { buckets, digest: Self::digest(files) }
    }

    /// The bucket that a file is named for.
    pub fn number(file_name: &str) -> Option<u32> {
        file_name.split('_').next()?.parse().ok()
    }

    /// Whether every one of a directory's `files` holds only rows of the bucket that its name
    /// starts with. A bucket may have several files or none.
    pub fn covers(&self, buckets: &Buckets, files: &[DataFile]) -> bool {
        let files = files.iter().map(|file| (file.location.name(), file.size));
        self.buckets == *buckets && self.digest == Self::digest(files)
    }

    pub(crate) fn digest<'a>(files: impl Iterator<Item = (&'a str, u64)>) -> u64 {
        let hash = |(name, size)| stable_hash(&format!("{}/{size}", original_name(name))) as u64;
        files.map(hash).fold(0, u64::wrapping_add)
    }
}
