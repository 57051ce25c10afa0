//! The output folder, which gets all of a job's files or none.
//!
//! On a disk it is assembled beside its place and renamed. An object store cannot rename, so there
//! the parts are copied, `_SUCCESS` comes last, and a failure removes what was copied.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use futures::{StreamExt, stream};
use skep_catalog::{Location, Stores};
use uuid::Uuid;

use crate::external;
use crate::task::Report;

const SUCCESS: &str = "_SUCCESS";
const CONCURRENT_COPIES: usize = 16;

#[derive(Clone)]
pub(super) struct Output {
    pub folder: Location,
    pub staging: Location,
    overwrites: bool,
    stores: Arc<Stores>,
}

impl Output {
    /// Tasks write under `scratch` if that is in the output's bucket, and otherwise beside the output.
    pub async fn open(
        folder: Location,
        overwrites: bool,
        scratch: &Location,
        stores: Arc<Stores>,
    ) -> Result<Self> {
        let Some(parent) = folder.parent() else {
            return plan_err!("the output must be a folder under {folder}, not its top");
        };
        let is_near = folder.bucket().is_some() && folder.bucket() == scratch.bucket();
        let name = format!("_skep-job-{}", Uuid::new_v4().simple());
        let staging = if is_near { scratch } else { &parent }.child(&name);
        let output = Self { folder, staging, overwrites, stores };
        output.existing().await?;
        Ok(output)
    }

    /// The objects that are there now, if they may be replaced.
    async fn existing(&self) -> Result<Vec<Location>> {
        let (folder, mut objects) = (&self.folder, Vec::new());
        let is_file = self.stores.head(folder).await.map_err(external)?.is_some();
        if is_file {
            return plan_err!("Output directory {folder} already exists, as a file");
        }
        if folder.bucket().is_some() {
            let files = self.stores.list(folder).await.map_err(external)?;
            objects.extend(files.into_iter().map(|file| file.location));
        }
        let exists = !objects.is_empty() || folder.local_path().is_some_and(|path| path.exists());
        if exists && !self.overwrites {
            return plan_err!(
                "Output directory {folder} already exists. Remove it, or replace it with \
                 --overwrite, or `overwrite: true` in a manifest"
            );
        }
        Ok(objects)
    }

    pub async fn commit(self, files: Vec<Report>) -> Result<()> {
        let old = self.existing().await?;
        let (Some(folder), Some(staging)) = (self.folder.local_path(), self.staging.local_path())
        else {
            return self.copy(files, old).await;
        };
        let renamed = tokio::task::spawn_blocking(move || rename(&files, &staging, &folder));
        let failed = |error| exec_datafusion_err!("cannot create {}: {error}", self.folder);
        renamed.await.map_err(external)?.map_err(failed)
    }

    async fn copy(&self, files: Vec<Report>, old: Vec<Location>) -> Result<()> {
        let success = self.folder.child(SUCCESS);
        if old.contains(&success) {
            self.stores.delete(vec![success.clone()]).await.map_err(external)?;
        }
        let mut copies = Vec::new();
        let mut new = HashSet::new();
        for file in files {
            let from = self.staging.child(&file.staged);
            let to = self.folder.join(&file.name).map_err(external)?;
            new.insert(to.clone());
            let stores = Arc::clone(&self.stores);
            copies.push(async move { stores.copy(&from, &to).await });
        }
        let copied: Vec<_> =
            stream::iter(copies).buffer_unordered(CONCURRENT_COPIES).collect().await;
        if let Some(error) = copied.into_iter().find_map(|copy| copy.err()) {
            // The first error is the one to tell.
            self.stores.delete(new.into_iter().collect()).await.ok();
            return Err(external(error));
        }
        let stale = old.into_iter().filter(|file| !new.contains(file)).collect();
        self.stores.delete(stale).await.map_err(external)?;
        self.stores.put(&success, Bytes::new()).await.map_err(external)
    }

    /// Removes whatever tasks wrote and no commit took.
    pub async fn clean_up(self) {
        match self.staging.local_path() {
            Some(path) => drop(tokio::fs::remove_dir_all(path).await),
            None => drop(self.stores.delete_tree(&self.staging).await),
        }
    }
}

fn rename(files: &[Report], staging: &Path, folder: &Path) -> io::Result<()> {
    let (new, old) = (staging.join("new"), staging.join("old"));
    fs::create_dir_all(&new)?;
    for file in files {
        let target = new.join(&file.name);
        fs::create_dir_all(target.parent().unwrap_or(&new))?;
        fs::rename(staging.join(&file.staged), &target)?;
        File::open(target)?.sync_all()?;
    }
    File::create(new.join(SUCCESS))?;
    let replaces = folder.exists();
    if replaces {
        fs::rename(folder, &old)?;
    }
    let renamed = fs::rename(new, folder);
    if renamed.is_err() && replaces {
        fs::rename(old, folder)?;
    }
    renamed
}
