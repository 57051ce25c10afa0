//! A folder of the bucket, with objects named by their paths from it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use skep_catalog::{Location, Stores};
use tokio::io::AsyncWriteExt;

use crate::{Error, Result};

/// With S3's 10,000 parts, this allows objects of 150 GiB.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 2;

#[derive(Clone)]
pub struct Folder {
    pub stores: Arc<Stores>,
    pub location: Location,
}

impl Folder {
    pub fn child(&self, name: &str) -> Self {
        Self { stores: self.stores.clone(), location: self.location.child(name) }
    }

    /// A folder at any depth. No path leads out of this one.
    pub fn join(&self, path: &str) -> Result<Self> {
        Ok(Self { stores: self.stores.clone(), location: self.location.join(path)? })
    }

    /// Every object below the folder.
    pub async fn list(&self) -> Result<Vec<String>> {
        let files = self.stores.list(&self.location).await?;
        Ok(files
            .iter()
            .filter_map(|file| self.location.relative(&file.location))
            .map(String::from)
            .collect())
    }

    /// The names of the folders directly inside it.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let (folders, _) = self.stores.list_folder(&self.location).await?;
        Ok(folders.iter().map(|folder| folder.name().into()).collect())
    }

    pub async fn remove(&self) -> Result<()> {
        Ok(self.stores.delete_tree(&self.location).await?)
    }

    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        Ok(self.stores.put(&self.location.join(path)?, bytes).await?)
    }

    /// Fails if the object exists.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<()> {
        let location = self.location.join(path)?;
        if self.stores.create(&location, bytes).await? {
            return Ok(());
        }
        let reason = "it exists already".into();
        Err(skep_catalog::Error::Store { location, reason, transient: false }.into())
    }

    pub async fn get(&self, path: &str) -> Result<Bytes> {
        Ok(self.stream(path).await?.try_collect::<Vec<_>>().await?.concat().into())
    }

    pub async fn get_range(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        let location = self.location.join(path)?;
        let (store, path) = self.stores.resolve(&location)?;
        store.get_range(&path, range).await.map_err(failed(location))
    }

    /// Reads a part at a time, so that a slow reader cannot make a request time out.
    pub async fn stream(&self, path: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let location = self.location.join(path)?;
        let size =
            self.stores.head(&location).await?.ok_or(skep_catalog::Error::Lost(location))?.size;
        let (folder, path) = (self.clone(), path.to_owned());
        Ok(async_stream::try_stream! {
            for start in (0..size).step_by(PART_BYTES) {
                yield folder.get_range(&path, start..size.min(start + PART_BYTES as u64)).await?;
            }
        })
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        let store = Arc::new(object_store::memory::InMemory::new());
        let stores = Arc::new(Stores::default().with_bucket("bucket", store));
        Self { stores, location: Location::parse("s3://bucket/run").unwrap() }
    }
}

fn failed(location: Location) -> impl FnOnce(object_store::Error) -> Error {
    move |error| skep_catalog::Error::store(&location, error).into()
}

/// An object that appears whole when it is finished, and leaves no parts behind if it is dropped.
pub struct Upload {
    location: Location,
    writer: Option<BufWriter>,
}

impl Upload {
    pub fn new(stores: &Stores, location: Location) -> Result<Self> {
        let (store, path) = stores.resolve(&location)?;
        let writer =
            BufWriter::with_capacity(store, path, PART_BYTES).with_max_concurrency(PARTS_IN_FLIGHT);
        Ok(Self { location, writer: Some(writer) })
    }

    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.put(bytes).await.map_err(failed(self.location.clone()))
    }

    pub async fn finish(mut self) -> Result<()> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        let cause = |error: std::io::Error| {
            let other = |error: std::io::Error| object_store::Error::Generic {
                store: "S3",
                source: error.into(),
            };
            error.downcast().unwrap_or_else(other)
        };
        writer.shutdown().await.map_err(cause).map_err(failed(self.location.clone()))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut writer) = self.writer.take() {
            tokio::spawn(async move { writer.abort().await });
        }
    }
}
