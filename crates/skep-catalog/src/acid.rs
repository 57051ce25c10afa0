//! Transactional tables: Hive's `base`, `delta` and `delete_delta` folders.
//!
//! Each table or partition has a record of the [`Deltas`] that count. A writer takes a write id
//! with a [`Ticket`], stages its files, and commits them and the record together. Files then move as
//! a plain table's do, so those that a compaction replaces wait in the trash for their readers.
//! `docs/transactions.md` has the rules for conflicts.

mod advice;
mod deltas;
mod folder;
mod history;
mod ticket;

use uuid::Uuid;

pub use advice::{Compaction, Thresholds};
pub use deltas::{Deltas, Failures};
pub use folder::{DeltaFolder, DeltaKind};
pub use history::{Author, CompactionRecord, History, Operation, WriteRecord};
pub(crate) use ticket::aborted;
pub use ticket::{OpenTransaction, Purpose, Ticket};

use crate::{NewFile, Table, WriteMode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transactional {
    /// ORC files of events, whose rows can be updated and deleted.
    Full,
    InsertOnly,
}

impl Table {
    pub fn transactional(&self) -> Option<Transactional> {
        let kind = self.properties.get("transactional_properties");
        let insert_only = kind.is_some_and(|kind| kind.eq_ignore_ascii_case("insert_only"));
        let kind = if insert_only { Transactional::InsertOnly } else { Transactional::Full };
        (self.flag("transactional") && self.kind != crate::TableKind::View).then_some(kind)
    }

    pub fn is_transactional(&self) -> bool {
        self.transactional().is_some()
    }

    pub fn has_row_ids(&self) -> bool {
        self.transactional() == Some(Transactional::Full)
    }
}

/// What a commit can do to a transactional table.
#[derive(Clone, Debug)]
pub enum AcidChange {
    Begin {
        token: Uuid,
        purpose: Purpose,
    },
    Renew {
        token: Uuid,
    },
    /// Ends a transaction that wrote nothing. A compaction's `failure` goes into the history.
    End {
        token: Uuid,
        failure: Option<String>,
    },
    /// Ends the transaction. Without one, the write takes the next id as it commits.
    Write {
        token: Option<Uuid>,
        operation: Operation,
        directories: Vec<DeltaWrite>,
    },
    /// Takes in the files of those of these directories that hold no committed ones.
    Adopt {
        partitions: Vec<Vec<String>>,
    },
}

/// What a transaction does to one partition, or to an unpartitioned table.
#[derive(Clone, Debug)]
pub struct DeltaWrite {
    pub partition: Vec<String>,
    /// A compaction replaces files.
    pub mode: WriteMode,
    /// For UPDATE, DELETE and MERGE: [`Deltas::revision`] as the statement saw it.
    pub seen: Option<u64>,
    pub files: Vec<DeltaFile>,
}

/// A file, and what decides the folder that it goes to.
#[derive(Clone, Debug)]
pub struct DeltaFile {
    pub file: NewFile,
    pub deletes: bool,
    /// Tells apart the branches of a multi-insert.
    pub statement: u32,
}
