//! The numbered log. Creating the next entry is what commits; nothing else does.
//!
//! Each entry holds the whole state, so only the newest is needed. `head.json` is a copy of a
//! recent one that saves a listing; it is a hint, and may be stale or missing. Entries below the
//! boundary are deleted, which reopens their names, so whoever relies on an old name being absent
//! checks the boundary afterwards.

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::folder::Folder;
use crate::state::State;
use crate::stores::concurrently;
use crate::{Error, Result};

const HINT: &str = "head.json";
/// The successors of an entry this young cannot have been trimmed, even by a clock that is off.
const RECENT: TimeDelta = TimeDelta::hours(1);
const SETTLING_ATTEMPTS: u32 = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Made by the first commit. It tells a warehouse from an earlier one in the same place.
    pub warehouse: Uuid,
    /// 0 for a warehouse with no commit yet.
    pub version: u64,
    /// Lets the writer recognise its entry when the reply is lost.
    pub id: Uuid,
    pub time: DateTime<Utc>,
    pub state: State,
}

impl Entry {
    pub fn next(&self, state: State) -> Self {
        Self {
            warehouse: if self.version == 0 { Uuid::new_v4() } else { self.warehouse },
            version: self.version + 1,
            id: Uuid::new_v4(),
            time: crate::clock::now(),
            state,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Log {
    root: Folder,
    entries: Folder,
    boundaries: Folder,
    known: Mutex<Option<Arc<Entry>>>,
    conditions_hold: OnceCell<()>,
}

/// Asks a second time, for an answer without which the outcome of a commit stays unknown.
async fn persist<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    match request().await {
        Err(error) if error.is_transient() => request().await,
        result => result,
    }
}

fn name(version: u64) -> String {
    format!("{version:020}.json")
}

impl Log {
    pub fn new(root: Folder) -> Self {
        Self {
            entries: root.child("log"),
            boundaries: root.child("boundary"),
            root,
            known: Mutex::default(),
            conditions_hold: OnceCell::new(),
        }
    }

    pub async fn get(&self, version: u64) -> Result<Option<Arc<Entry>>> {
        Ok(self.entries.read(&name(version)).await?.map(|(entry, _)| Arc::new(entry)))
    }

    /// The last entry that this process saw as the head.
    pub fn known(&self) -> Option<Arc<Entry>> {
        self.known.lock().clone()
    }

    /// The newest entry, as of some moment during the call.
    pub async fn head(&self) -> Result<Arc<Entry>> {
        let known = self.known();
        let after_known = async {
            match &known {
                Some(known) => self.get(known.version + 1).await,
                None => Ok(None),
            }
        };
        let (hint, after_known) = tokio::try_join!(self.hint(), after_known)?;
        let (start, next) = match (hint, known) {
            (None, _) => return self.head_by_listing().await,
            (Some(hint), Some(known))
                if hint.warehouse == known.warehouse && hint.version <= known.version =>
            {
                (known, after_known)
            }
            (Some(hint), _) => (hint.clone(), self.get(hint.version + 1).await?),
        };
        let recent = crate::clock::now() - start.time < RECENT;
        let head = match next {
            Some(next) => self.follow(next).await?,
            None => start,
        };
        if !recent && head.version < self.boundary().await? {
            return self.head_by_listing().await;
        }
        Ok(self.remember(head))
    }

    async fn hint(&self) -> Result<Option<Arc<Entry>>> {
        match self.root.read(HINT).await {
            Err(Error::Corrupt { .. }) => Ok(None),
            hint => Ok(hint?.map(|(entry, _)| Arc::new(entry))),
        }
    }

    async fn head_by_listing(&self) -> Result<Arc<Entry>> {
        let newest = match self.entries.numbered().await?.pop() {
            Some((version, _)) => self.follow(self.require(version).await?).await?,
            None => Arc::default(),
        };
        Ok(self.remember(newest))
    }

    async fn follow(&self, mut entry: Arc<Entry>) -> Result<Arc<Entry>> {
        while let Some(next) = self.get(entry.version + 1).await? {
            entry = next;
        }
        Ok(entry)
    }

    fn remember(&self, entry: Arc<Entry>) -> Arc<Entry> {
        *self.known.lock() = Some(entry.clone());
        entry
    }

    pub async fn require(&self, version: u64) -> Result<Arc<Entry>> {
        let trimmed = || Error::Lost(self.entries.location.child(&name(version)));
        self.get(version).await?.ok_or_else(trimmed)
    }

    /// The entries after `entry`, up to the head.
    pub async fn since(&self, entry: &Entry) -> Result<Vec<Arc<Entry>>> {
        let head = self.head().await?;
        let between = entry.version + 1..head.version;
        let mut entries = concurrently(between.map(|version| self.require(version))).await?;
        entries.extend((head.version > entry.version).then_some(head));
        Ok(entries)
    }

    /// Commits `entry`, or returns false if another writer took its number. Any error but
    /// `Unsettled` means that it is not committed.
    pub async fn append(&self, entry: Arc<Entry>) -> Result<bool> {
        self.conditions_hold.get_or_try_init(|| self.check_conditions()).await?;
        let bytes = self.root.encode(&entry)?;
        let unsettled = |error: Error| Error::Unsettled(error.to_string());
        if !self.create(&entry, &bytes).await.map_err(unsettled)? {
            return Ok(false);
        }
        if entry.version < persist(|| self.boundary()).await.map_err(unsettled)? {
            return Err(Error::Unsettled("the writer stalled until the log was trimmed".into()));
        }
        self.root.stores.put(&self.root.location.child(HINT), bytes).await.ok();
        self.remember(entry);
        Ok(true)
    }

    /// Whatever a failed write reports, only reading the entry back says who has its number.
    async fn create(&self, entry: &Entry, bytes: &Bytes) -> Result<bool> {
        let mut failure = Error::at(&self.entries.location, "the store kept reporting a conflict");
        for attempt in 0..SETTLING_ATTEMPTS {
            match self.entries.create(&name(entry.version), bytes.clone()).await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => failure = error,
            }
            match persist(|| self.get(entry.version)).await? {
                Some(found) => return Ok(found.id == entry.id),
                None => crate::ledger::back_off(attempt + 3).await,
            }
        }
        Err(failure)
    }

    async fn check_conditions(&self) -> Result<()> {
        for _ in 0..2 {
            if !self.root.create("probe", Bytes::new()).await? {
                return Ok(());
            }
        }
        let reason = "the store ignores conditional writes (If-None-Match), so commits could \
                      overwrite each other; use a store that honours them";
        Err(Error::at(&self.root.warehouse, reason))
    }

    /// The oldest entry that is sure to exist.
    async fn boundary(&self) -> Result<u64> {
        Ok(self.boundaries.numbered().await?.last().map_or(0, |(version, _)| *version))
    }

    /// Deletes the entries that had been superseded by `time`, and gives the oldest one kept.
    pub async fn trim(&self, time: DateTime<Utc>) -> Result<Option<Arc<Entry>>> {
        let mut old = self.entries.numbered().await?;
        old.truncate(old.iter().take_while(|(_, file)| file.modified < time).count());
        let Some((boundary, _)) = old.pop() else { return Ok(None) };
        let mut boundaries = self.boundaries.numbered().await?;
        match boundaries.pop() {
            Some((newest, _)) if newest >= boundary => return Ok(None),
            // The previous boundary stays, so that a listing that misses the new one finds it.
            _ => old.extend(boundaries),
        }
        self.boundaries
            .stores
            .put(&self.boundaries.location.child(&name(boundary)), Bytes::new())
            .await?;
        crate::stores::disk::sync([&self.boundaries.location]).await?;
        self.root.stores.delete(old.into_iter().map(|(_, file)| file.location).collect()).await?;
        self.get(boundary).await
    }
}
