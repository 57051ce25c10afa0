//! Who last wrote and compacted a table.

use std::collections::VecDeque;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Compaction;

const WRITES_KEPT: usize = 100;
const COMPACTIONS_KEPT: usize = 20;

/// On whose behalf a catalog commits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Author {
    pub user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub run: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Insert,
    Overwrite,
    Update,
    Delete,
    Merge,
    Load,
    Truncate,
    /// Files that were there before the table was transactional.
    Convert,
    /// Folders that Hive wrote.
    Adopt,
    Compact(Compaction),
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Insert => "INSERT",
            Self::Overwrite => "INSERT OVERWRITE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Merge => "MERGE",
            Self::Load => "LOAD DATA",
            Self::Truncate => "TRUNCATE",
            Self::Convert => "CONVERT",
            Self::Adopt => "ADOPT",
            Self::Compact(_) => "COMPACT",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The highest write id that was ever committed.
    pub last_write: u64,
    /// The latest, in the order of their commits.
    pub writes: VecDeque<WriteRecord>,
    pub compactions: VecDeque<CompactionRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriteRecord {
    pub write: u64,
    pub time: DateTime<Utc>,
    pub operation: Operation,
    pub author: Author,
    pub partitions: usize,
    /// Unknown for files that skep did not write. An updated row counts in both.
    pub inserted: Option<u64>,
    pub deleted: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompactionRecord {
    pub transaction: u64,
    pub partition: Vec<String>,
    pub kind: Compaction,
    pub author: Author,
    pub started: DateTime<Utc>,
    pub ended: DateTime<Utc>,
    /// The highest write id that it took in, or why it failed.
    pub outcome: Result<u64, String>,
}

impl History {
    pub(crate) fn wrote(&mut self, record: WriteRecord) {
        self.last_write = self.last_write.max(record.write);
        self.writes.push_back(record);
        self.writes.drain(..self.writes.len().saturating_sub(WRITES_KEPT));
    }

    pub(crate) fn compacted(&mut self, record: CompactionRecord) {
        self.compactions.push_back(record);
        self.compactions.drain(..self.compactions.len().saturating_sub(COMPACTIONS_KEPT));
    }
}
