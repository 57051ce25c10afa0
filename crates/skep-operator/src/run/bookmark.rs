//! A run's place in its journal.
//!
//! A statement that takes effect only by a commit to the catalog is entered as writing just before
//! that commit. Until then, another operator may simply run it again.

use std::sync::Arc;

use async_trait::async_trait;
use skep_api::RunStatus;
use skep_catalog::CommitGate;
use tokio::sync::{Mutex, OwnedRwLockReadGuard};

use super::Run;
use crate::Result;
use crate::record::{self, Checkpoint, Journal};

pub struct Bookmark(pub Mutex<Place>);

pub struct Place {
    run: Arc<Run>,
    journal: Journal,
    /// Set while the journal may hold entries that could not be read, and so cannot be added to.
    blind: bool,
    pub checkpoint: Checkpoint,
    /// The line of a statement that is running and has yet to be entered as writing.
    pub unannounced: Option<usize>,
    /// Asks an operator that is shutting down to wait for this write.
    writing: Option<OwnedRwLockReadGuard<()>>,
}

impl Bookmark {
    pub fn new(run: Arc<Run>) -> Self {
        Self(Mutex::new(Place {
            journal: Journal::new(run.folder.child(record::JOURNAL), &run.attempt),
            run,
            blind: false,
            checkpoint: Checkpoint::default(),
            unannounced: None,
            writing: None,
        }))
    }
}

impl Place {
    /// Carries on from the latest checkpoint, if any, and shuts its writer out.
    pub async fn take_over(&mut self) -> Result<Option<Checkpoint>> {
        self.blind = true;
        // Even an empty checkpoint takes the number that the other operator would use next.
        let checkpoint = self.journal.take_over().await?;
        self.blind = false;
        self.run.results.restore(checkpoint.results.clone());
        self.run.log.restore(checkpoint.log.clone());
        self.checkpoint = checkpoint.clone();
        Ok((checkpoint != Checkpoint::default()).then_some(checkpoint))
    }

    /// Enters the running statement as writing, unless that is done.
    pub async fn begin_write(&mut self) -> Result<()> {
        let Some(line) = self.unannounced else { return Ok(()) };
        if self.writing.is_none() {
            self.writing = Some(self.run.operator.writes.clone().read_owned().await);
        }
        self.enter(Some(line)).await?;
        self.unannounced = None;
        Ok(())
    }

    pub async fn end_write(&mut self) -> Result<()> {
        self.unannounced = None;
        self.enter(None).await?;
        self.writing = None;
        Ok(())
    }

    async fn enter(&mut self, writing_at_line: Option<usize>) -> Result<()> {
        self.checkpoint.writing_at_line = writing_at_line;
        let status = self.run.status.borrow().clone();
        self.store(status).await
    }

    /// Stores the rest of the run, with its final status.
    pub async fn conclude(&mut self, status: &RunStatus) -> Result<()> {
        let stored = if self.blind { Ok(()) } else { self.store(status.clone()).await };
        self.writing = None;
        stored
    }

    async fn store(&mut self, mut status: RunStatus) -> Result<()> {
        status.access = None;
        status.trim();
        self.checkpoint.status = status;
        (self.checkpoint.results, self.checkpoint.log) =
            tokio::try_join!(self.run.results.store(), self.run.log.store())?;
        self.journal.append(&self.checkpoint).await
    }
}

#[async_trait]
impl CommitGate for Bookmark {
    async fn admit(&self) -> skep_catalog::Result<()> {
        self.0.lock().await.begin_write().await.map_err(|error| match error {
            crate::Error::Storage(error) => error,
            other => skep_catalog::Error::Invalid(other.to_string()),
        })
    }
}

impl std::fmt::Debug for Bookmark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Bookmark")
    }
}
