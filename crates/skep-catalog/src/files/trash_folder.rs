//! Where removed files go: `trash/DIRECTORY-HASH/VERSION-EXPIRY/NAME`.
//!
//! The path follows from where a file was, so a reader finds it without the catalog. A file that
//! was purged or moved leaves a note instead, under `VERSION-EXPIRY.gone`. Either way the trash
//! remembers the name, and no write uses it again.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::naming::stable_hash;
use crate::{Location, Result, Stores};

const NOTE: &str = ".gone";

/// The commit that removed some files.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub version: u64,
    /// In seconds since 1970: when a sweep may delete them.
    pub keep_until: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TrashFolder {
    pub location: Location,
    pub warehouse: Location,
}

/// What the trash has of one file.
pub(crate) struct Trace {
    pub location: Location,
    pub removal: Removal,
    /// It holds where the file went, or nothing, instead of the file.
    pub is_note: bool,
}

impl Trace {
    fn parse(location: Location) -> Option<Self> {
        let folder = location.parent()?;
        let (version, expiry) = folder.name().trim_end_matches(NOTE).split_once('-')?;
        let removal = Removal { version: version.parse().ok()?, keep_until: expiry.parse().ok()? };
        Some(Self { removal, is_note: folder.name().ends_with(NOTE), location })
    }
}

impl TrashFolder {
    fn of(&self, directory: &Location) -> Location {
        let relative = self.warehouse.relative(directory);
        let name = relative.map_or_else(|| directory.to_string(), str::to_owned);
        self.location.child(&format!("{:032x}", stable_hash(&name)))
    }

    fn place(&self, file: &Location, removal: Removal, suffix: &str) -> Location {
        let directory = file.parent().unwrap_or_else(|| file.clone());
        let Removal { version, keep_until } = removal;
        self.of(&directory).child(&format!("{version}-{keep_until}{suffix}")).child(file.name())
    }

    pub fn copy_of(&self, file: &Location, removal: Removal) -> Location {
        self.place(file, removal, "")
    }

    pub fn note_of(&self, file: &Location, removal: Removal) -> Location {
        self.place(file, removal, NOTE)
    }

    /// What was removed from directly within `directory`.
    pub async fn traces(&self, stores: &Stores, directory: &Location) -> Result<Vec<Trace>> {
        let files = stores.list(&self.of(directory)).await?;
        Ok(files.into_iter().filter_map(|file| Trace::parse(file.location)).collect())
    }

    pub async fn sweep(&self, stores: &Stores, now: DateTime<Utc>) -> Result<()> {
        let files = stores.list(&self.location).await?;
        let traces = files.into_iter().filter_map(|file| Trace::parse(file.location));
        let expired = traces.filter(|trace| trace.removal.keep_until < now.timestamp());
        stores.delete(expired.map(|trace| trace.location).collect()).await?;
        crate::stores::disk::remove_empty_folders(&self.location, &self.location).await;
        Ok(())
    }
}
