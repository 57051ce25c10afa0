//! One process's view of a store that fails, stalls and loses replies.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// Numbers count the process's requests from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// This request and all later ones never arrive.
    Crash(usize),
    /// This request is carried out, and all later ones never arrive.
    CrashAfter(usize),
    Fail(usize),
    LoseReply(usize),
    /// The client sends this request again, and gets the second reply.
    Repeat(usize),
    /// This request waits until `resume` is called.
    Pause(usize),
    /// Requests take random times, and one in `failing` fails or loses its reply.
    Random {
        seed: u64,
        failing: u32,
    },
    IgnoreConditions,
}

#[derive(Clone, Debug)]
pub struct Faulty {
    inner: Arc<InMemory>,
    fault: Fault,
    requests: Arc<Mutex<(usize, StdRng)>>,
    resumed: Arc<tokio::sync::Notify>,
    crash: Arc<Mutex<Option<usize>>>,
}

impl Faulty {
    pub fn new(inner: Arc<InMemory>, fault: Fault) -> Self {
        let seed = if let Fault::Random { seed, .. } = fault { seed } else { 0 };
        let requests = Arc::new(Mutex::new((0, StdRng::seed_from_u64(seed))));
        Self { inner, fault, requests, resumed: Arc::default(), crash: Arc::default() }
    }

    pub fn requests(&self) -> usize {
        self.requests.lock().0
    }

    /// Adds a [`Fault::Crash`] to the fault that it has.
    pub fn crash_at(&self, request: usize) {
        *self.crash.lock() = Some(request);
    }

    pub fn resume(&self) {
        self.resumed.notify_one();
    }

    async fn request<T, F: Future<Output = Result<T>>>(&self, send: impl Fn() -> F) -> Result<T> {
        let (number, dice) = {
            let mut requests = self.requests.lock();
            requests.0 += 1;
            (requests.0 - 1, requests.1.random::<[u32; 3]>())
        };
        let (arrives, replies) = match self.fault {
            Fault::Crash(at) => (number < at, true),
            Fault::CrashAfter(at) => (number <= at, number < at),
            Fault::Fail(at) => (number != at, true),
            Fault::LoseReply(at) => (true, number != at),
            Fault::Repeat(at) if number == at => {
                send().await.ok();
                (true, true)
            }
            Fault::Pause(at) if number == at => {
                self.resumed.notified().await;
                (true, true)
            }
            Fault::Random { failing, .. } => {
                for _ in 0..dice[0] % if dice[0] < u32::MAX / 16 { 200 } else { 4 } {
                    tokio::task::yield_now().await;
                }
                (dice[1] % failing != 0, dice[2] % failing != 0)
            }
            _ => (true, true),
        };
        let cut = || Error::Generic { store: "faulty", source: "connection cut".into() };
        if !arrives || self.crash.lock().is_some_and(|at| number >= at) {
            return Err(cut());
        }
        let reply = send().await;
        if replies { reply } else { Err(cut()) }
    }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.fault)
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        mut options: PutOptions,
    ) -> Result<PutResult> {
        if self.fault == Fault::IgnoreConditions {
            options.mode = PutMode::Overwrite;
        }
        self.request(|| self.inner.put_opts(path, payload.clone(), options.clone())).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.request(|| self.inner.put_multipart_opts(path, options.clone())).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.request(|| self.inner.get_opts(path, options.clone())).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.request(|| store.inner.delete(&path)).await.map(|()| path.clone()) }
        };
        paths.and_then(delete).boxed()
    }

    /// Two keys to a page, so that a listing sees several moments.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned());
        let pages = stream::try_unfold(Some(Path::default()), move |after| {
            let (store, prefix) = (store.clone(), prefix.clone());
            async move {
                let Some(after) = after else { return Ok::<_, Error>(None) };
                let page =
                    || store.inner.list_with_offset(prefix.as_ref(), &after).take(2).try_collect();
                let page: Vec<ObjectMeta> = store.request(page).await?;
                let next = page.get(1).map(|last| last.location.clone());
                Ok(Some((stream::iter(page).map(Ok), next)))
            }
        });
        pages.try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.request(|| self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.request(|| self.inner.copy_opts(from, to, options.clone())).await
    }
}
