//! The files of one attempt at a task: encoding, cutting and uploading them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayloadMut};
use skep_catalog::{Location, Stores};
use skep_formats::{FileWriter, Format};
use tokio::task::JoinSet;
use uuid::Uuid;

use super::error::external;
use super::events::EventWriter;
use super::spec::{Report, Route, Spec};
use crate::Counters;

const MIB: usize = 1 << 20;
const PART_BYTES: usize = 8 * MIB;
/// Uploads go on while the next rows are encoded, up to these bounds.
const UPLOADS: usize = 16;
const UPLOAD_BYTES: usize = 2 * PART_BYTES;

pub(super) struct Files {
    spec: Arc<Spec>,
    store: Arc<dyn ObjectStore>,
    counters: Arc<Counters>,
    task: usize,
    /// Unique to this attempt.
    prefix: String,
    /// What an encoder may hold before it has to end its row group or stripe.
    encoder_bytes: usize,
    open: Option<OpenFile>,
    uploads: Uploads,
    reports: Vec<Report>,
}

struct OpenFile {
    report: Report,
    encoder: Box<dyn FileWriter>,
    object: Object,
}

impl Files {
    pub fn new(spec: Arc<Spec>, task: usize, context: &TaskContext) -> Result<Self> {
        let stores = context.session_config().get_extension::<Stores>();
        let stores = stores.ok_or_else(|| exec_datafusion_err!("the session has no stores"))?;
        let share = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => {
                limit / 4 / context.session_config().target_partitions().max(1)
            }
            _ => usize::MAX,
        };
        Ok(Self {
            store: stores.resolve(&spec.staging).map_err(external)?.0,
            counters: Counters::of(context),
            task,
            prefix: format!("{}-{task:06}-{}", spec.target, Uuid::new_v4().simple()),
            encoder_bytes: share.clamp(8 * MIB, 256 * MIB),
            open: None,
            uploads: Uploads::default(),
            reports: Vec::new(),
            spec,
        })
    }

    pub async fn write(&mut self, route: &Route, rows: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        if let Some(other) = self.open.take_if(|file| file.report.route != *route) {
            self.close(other).await?;
        }
        let mut file = self.open.take().map_or_else(|| self.create(route), Ok)?;
        file.encoder.write(rows).map_err(external)?;
        file.report.rows += rows.num_rows() as u64;
        file.object.append(file.encoder.take());
        let held = file.encoder.memory();
        if held > self.encoder_bytes
            || file.object.size + held as u64 / 2 > self.spec.target_file_bytes
        {
            file.encoder.flush().map_err(external)?;
            file.object.append(file.encoder.take());
        }
        // Hive expects one file for a bucket. The margin spares a last, tiny row group.
        let full = file.object.size >= self.spec.target_file_bytes / 10 * 9;
        if full && route.bucket.is_none() {
            return self.close(file).await;
        }
        file.object.send_full_part(&mut self.uploads).await?;
        self.open = Some(file);
        Ok(())
    }

    fn create(&self, route: &Route) -> Result<OpenFile> {
        let spec = &self.spec;
        let name = format!("{}-{:06}", self.prefix, self.reports.len());
        let encoder: Box<dyn FileWriter> = match spec.events {
            Some(events) => Box::new(EventWriter::new(spec, events, route, self.task)?),
            None => spec.format.writer(&spec.columns, &spec.options).map_err(external)?,
        };
        Ok(OpenFile {
            encoder,
            object: Object::new(self.store.clone(), spec.staging.child(&name)),
            report: Report {
                target: spec.target,
                route: route.clone(),
                task: self.task,
                name,
                size: 0,
                rows: 0,
            },
        })
    }

    async fn close(&mut self, OpenFile { report, encoder, mut object }: OpenFile) -> Result<()> {
        object.append(encoder.finish().map_err(external)?);
        self.reports.push(Report { size: object.size, ..report });
        object.finish(&mut self.uploads).await
    }

    /// Gives the reports once every file is stored.
    pub async fn finish(mut self) -> Result<Vec<Report>> {
        if let Some(file) = self.open.take() {
            self.close(file).await?;
        }
        self.uploads.wait(0).await?;
        let sum = |of: fn(&Report) -> u64| self.reports.iter().map(of).sum::<u64>() as i64;
        let group = if self.spec.format == Format::Spool { "Shared rows" } else { "Output" };
        self.counters.add(group, "files", sum(|_| 1));
        self.counters.add(group, "rows", sum(|report| report.rows));
        self.counters.add(group, "bytes", sum(|report| report.size));
        Ok(self.reports)
    }
}

/// Requests on their way. Dropping it cancels them.
#[derive(Default)]
struct Uploads {
    running: JoinSet<Result<usize>>,
    bytes: usize,
}

impl Uploads {
    async fn start(
        &mut self,
        bytes: usize,
        upload: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        self.bytes += bytes;
        self.running.spawn(async move { upload.await.map(|()| bytes) });
        self.wait(UPLOADS).await
    }

    async fn wait(&mut self, at_most: usize) -> Result<()> {
        while self.running.len() > at_most || self.bytes > UPLOAD_BYTES {
            let Some(done) = self.running.join_next().await else { break };
            self.bytes -= done.map_err(external)??;
        }
        Ok(())
    }
}

/// An object that is stored by one request if it turns out small, and otherwise in parts.
struct Object {
    store: Arc<dyn ObjectStore>,
    location: Location,
    size: u64,
    unsent: PutPayloadMut,
    parts: Option<Box<dyn MultipartUpload>>,
}

/// Stays a store's error, which the engine retries, but loses the reply's body.
fn failed(location: &Location) -> impl FnOnce(object_store::Error) -> DataFusionError + use<> {
    let location = location.clone();
    move |error| object_store::Error::from(skep_catalog::Error::store(&location, error)).into()
}

impl Object {
    fn new(store: Arc<dyn ObjectStore>, location: Location) -> Self {
        Self { store, location, size: 0, unsent: PutPayloadMut::new(), parts: None }
    }

    fn append(&mut self, bytes: Bytes) {
        self.size += bytes.len() as u64;
        if !bytes.is_empty() {
            self.unsent.push(bytes);
        }
    }

    async fn send_full_part(&mut self, uploads: &mut Uploads) -> Result<()> {
        // S3 takes 10,000 parts, so they grow with the object.
        if (self.unsent.content_length() as u64) < (PART_BYTES as u64).max(self.size / 1000) {
            return Ok(());
        }
        if self.parts.is_none() {
            let started = self.store.put_multipart(self.location.path()).await;
            self.parts = Some(started.map_err(failed(&self.location))?);
        }
        self.send(uploads).await
    }

    async fn send(&mut self, uploads: &mut Uploads) -> Result<()> {
        let payload = std::mem::take(&mut self.unsent).freeze();
        let (bytes, failed) = (payload.content_length(), failed(&self.location));
        match &mut self.parts {
            Some(_) if bytes == 0 => Ok(()),
            Some(parts) => {
                let part = parts.put_part(payload);
                uploads.start(bytes, async move { part.await.map_err(failed) }).await
            }
            None => {
                let (store, path) = (self.store.clone(), self.location.path().clone());
                let whole =
                    async move { store.put(&path, payload).await.map(drop).map_err(failed) };
                uploads.start(bytes, whole).await
            }
        }
    }

    async fn finish(mut self, uploads: &mut Uploads) -> Result<()> {
        self.send(uploads).await?;
        if let Some(parts) = &mut self.parts {
            uploads.wait(0).await?;
            parts.complete().await.map_err(failed(&self.location))?;
            self.parts = None;
        }
        Ok(())
    }
}

impl Drop for Object {
    /// S3 keeps the parts of an upload until it is aborted.
    fn drop(&mut self) {
        if let (Some(mut parts), Ok(runtime)) =
            (self.parts.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { parts.abort().await });
        }
    }
}
