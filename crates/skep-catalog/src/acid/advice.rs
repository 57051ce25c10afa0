//! When to compact, and which files.

use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{DeltaFolder, DeltaKind, Deltas, Failures};
use crate::{DataFile, Partition, Result, Snapshot, Table};

const FIRST_PAUSE: TimeDelta = TimeDelta::minutes(5);
const LONGEST_PAUSE: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compaction {
    /// Merges deltas with each other.
    Minor,
    /// Merges everything into a new base, and drops the deleted rows.
    Major,
}

impl fmt::Display for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Minor { "minor" } else { "major" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// More delta folders than this call for a compaction.
    pub deltas: usize,
    /// Deltas larger than this part of the base call for a major one.
    pub delta_ratio: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { deltas: 10, delta_ratio: 0.1 }
    }
}

impl Deltas {
    /// The compaction that Hive's rules call for.
    pub fn due(&self, thresholds: Thresholds) -> Option<Compaction> {
        let (deltas, base): (Vec<_>, Vec<_>) = self.folders().partition(|(it, _)| it.is_delta());
        let bytes = |folders: &[(DeltaFolder, u64)]| folders.iter().map(|it| it.1).sum::<u64>();
        let outgrown = bytes(&deltas) as f64 > bytes(&base) as f64 * thresholds.delta_ratio;
        match (base.is_empty(), deltas.len() > thresholds.deltas) {
            (false, _) if outgrown => Some(Compaction::Major),
            (true, true) => Some(Compaction::Major),
            (false, true) => Some(Compaction::Minor),
            (_, false) => None,
        }
    }
}

impl Failures {
    /// The first failure is tried again at once. Then the pause doubles with each.
    pub fn retry_at(&self) -> DateTime<Utc> {
        let pause = self.count.checked_sub(2).map(|more| FIRST_PAUSE * (1 << more.min(16)));
        self.last + pause.unwrap_or_default().min(LONGEST_PAUSE)
    }
}

impl Snapshot {
    /// The files that a compaction would replace: none if it would gain nothing. It stops short of
    /// the first write that is still open, which could not commit under its output.
    pub async fn compactable(
        &self,
        table: &Table,
        partition: &Partition,
        kind: Compaction,
    ) -> Result<Vec<DataFile>> {
        let (_, entry) = self.layer(table.temporary).await?;
        let open = entry.state.transactions.iter();
        let open =
            open.filter(|it| it.table_id == table.id && !it.has_timed_out(crate::clock::now()));
        let first_open = open.filter_map(|it| it.write).min().unwrap_or(u64::MAX);
        let mut files = match table.is_partitioned() {
            true => self.partition_files(table, std::slice::from_ref(partition)).await?.concat(),
            false => self.table_files(table).await?,
        };
        let directory = partition.directory()?;
        let folder = |file: &DataFile| DeltaFolder::of(directory, file);
        files.retain(|file| match folder(file) {
            folder if folder.is_delta() => folder.last < first_open,
            _ => kind == Compaction::Major,
        });
        let mut folders = files.iter().map(folder).dedup();
        let done = match kind {
            Compaction::Major => folders.all(|folder| folder.kind == DeltaKind::Base),
            Compaction::Minor => folders.map(|folder| folder.kind).all_unique(),
        };
        Ok(if done { Vec::new() } else { files })
    }
}
