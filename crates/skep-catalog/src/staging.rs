//! Where a statement's tasks write, out of every reader's sight, until it commits.

use std::collections::HashSet;

use uuid::Uuid;

use crate::stores::{concurrently, disk};
use crate::{Change, Committed, DataFile, Error, Location, NewFile, Result, Snapshot};

/// A folder that is deleted once its files are committed or given up.
#[derive(Debug)]
pub struct Staging {
    snapshot: Snapshot,
    folder: Location,
    /// False from the moment that a commit may refer to the files.
    disposable: bool,
}

impl Staging {
    pub fn new(snapshot: &Snapshot) -> Self {
        let catalog = snapshot.catalog();
        let folder = catalog.shared.staging.child(&Uuid::now_v7().simple().to_string());
        Self { snapshot: snapshot.clone(), folder, disposable: !catalog.is_rehearsal() }
    }

    pub fn folder(&self) -> &Location {
        &self.folder
    }

    /// Refuses a directory that must not be emptied.
    pub fn check_replaceable(&self, directory: &Location) -> Result<()> {
        let catalog = self.snapshot.catalog();
        if catalog.is_reserved(directory) || directory.path().is_root() {
            let reason = "it is the top of a store, or holds skep's own files";
            return Err(Error::Invalid(format!("cannot overwrite {directory}: {reason}")));
        }
        catalog.stores().check(directory)
    }

    /// Makes `files` the contents of a directory that no catalog describes. Scripts read these
    /// files by name, so unlike a table's they are replaced in place, one by one.
    pub async fn replace_directory(&self, directory: &Location, files: &[NewFile]) -> Result<()> {
        self.check_replaceable(directory)?;
        if self.snapshot.catalog().is_rehearsal() {
            return Ok(());
        }
        let stores = self.snapshot.catalog().stores();
        disk::make_folders(std::slice::from_ref(directory)).await?;
        let old = stores.list(directory).await?;
        let is_nested = |file: &DataFile| file.location.parent().as_ref() != Some(directory);
        if old.iter().any(is_nested) && self.snapshot.implies_folder(directory).await? {
            return Err(Error::Invalid(format!(
                "cannot overwrite {directory}: it holds the directories of tables or partitions"
            )));
        }
        let copies = files.iter().map(|file| async move {
            let target = directory.child(&file.name);
            let copied = stores.link(&file.source, &target, file.size).await?;
            copied.then_some(target).ok_or_else(|| Error::Lost(file.source.clone()))
        });
        let new: HashSet<_> = concurrently(copies).await?.into_iter().collect();
        let stale = old.into_iter().map(|file| file.location).filter(|file| !new.contains(file));
        let stale = stale.collect();
        stores.delete(stale).await
    }

    /// Commits changes that refer to staged files, then deletes the files that did not count.
    pub async fn commit(mut self, changes: Vec<Change>) -> Result<Committed> {
        let disposable = std::mem::take(&mut self.disposable);
        let result = self.snapshot.commit(changes).await;
        let needed =
            matches!(result, Ok(Committed { warning: Some(_) }) | Err(Error::Unsettled(_)));
        self.disposable = disposable && !needed;
        self.discard().await;
        result
    }

    /// What this fails to delete, a later sweep does.
    pub async fn discard(mut self) {
        if std::mem::take(&mut self.disposable) {
            self.snapshot.catalog().stores().delete_tree(&self.folder).await.ok();
        }
    }
}

impl Drop for Staging {
    /// A statement is cancelled by dropping it.
    fn drop(&mut self) {
        if let (true, Ok(runtime)) = (self.disposable, tokio::runtime::Handle::try_current()) {
            let (stores, folder) = (self.snapshot.catalog().stores().clone(), self.folder.clone());
            runtime.spawn(async move { stores.delete_tree(&folder).await });
        }
    }
}
