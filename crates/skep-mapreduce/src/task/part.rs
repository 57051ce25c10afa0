//! A file that an attempt writes into the job's staging folder.

use std::mem::take;

use bytes::Bytes;
use datafusion::common::{DataFusionError, Result};
use object_store::buffered::BufWriter;
use skep_catalog::{Location, Stores};
use skep_formats::Compression;
use tokio::io::AsyncWriteExt;
use uuid::Uuid;

use crate::external;

const UPLOAD_PART_BYTES: usize = 8 << 20;
/// Text is compressed in streams of about this much, which every reader takes as one.
const STREAM_BYTES: usize = 4 << 20;

pub(super) struct StagedFile {
    location: Location,
    /// `None` once it is being finished.
    writer: Option<BufWriter>,
    compression: Option<Compression>,
    uncompressed: Vec<u8>,
}

impl StagedFile {
    pub fn new(
        staging: &Location,
        stores: &Stores,
        compression: Option<Compression>,
    ) -> Result<Self> {
        let location = staging.child(&Uuid::new_v4().simple().to_string());
        let (store, path) = stores.resolve(&location).map_err(external)?;
        let writer =
            BufWriter::with_capacity(store, path, UPLOAD_PART_BYTES).with_max_concurrency(2);
        Ok(Self { location, writer: Some(writer), compression, uncompressed: Vec::new() })
    }

    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        if self.compression.is_none() {
            return self.put(bytes).await;
        }
        if self.uncompressed.len() >= STREAM_BYTES {
            self.end_stream().await?;
        }
        self.uncompressed.extend_from_slice(&bytes);
        Ok(())
    }

    /// Gives its name in the staging folder.
    pub async fn finish(mut self) -> Result<String> {
        self.end_stream().await?;
        if let Some(mut writer) = self.writer.take() {
            writer.shutdown().await.map_err(|error| match error.downcast() {
                Ok(error) => self.failed(error),
                Err(error) => error.into(),
            })?;
        }
        Ok(self.location.name().to_owned())
    }

    async fn end_stream(&mut self) -> Result<()> {
        let Some(codec) = self.compression else { return Ok(()) };
        let mut compressed = Vec::new();
        codec.compress(&take(&mut self.uncompressed), &mut compressed).map_err(external)?;
        self.put(compressed.into()).await
    }

    async fn put(&mut self, bytes: Bytes) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.put(bytes).await.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: object_store::Error) -> DataFusionError {
        external(skep_catalog::Error::store(&self.location, error))
    }
}

impl Drop for StagedFile {
    /// S3 keeps the parts of an upload until it is aborted.
    fn drop(&mut self) {
        if let (Some(mut writer), Ok(runtime)) =
            (self.writer.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { writer.abort().await });
        }
    }
}
