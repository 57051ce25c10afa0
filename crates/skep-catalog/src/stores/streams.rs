//! Files of any size, read and written a piece at a time.

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, WriteMultipart};

use super::Stores;
use crate::{DataFile, Error, Location, Result};

const PIECE_BYTES: u64 = 8 << 20;

impl Stores {
    /// Each piece is a request of its own, so a slow reader runs into no time limit.
    pub fn read(&self, file: &DataFile) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (store, location, size) =
            (self.store(&file.location)?, file.location.clone(), file.size);
        let piece = move |start: u64| {
            let (store, location) = (store.clone(), location.clone());
            async move {
                let range = start..size.min(start + PIECE_BYTES);
                let bytes = store.get_range(location.path(), range).await;
                bytes.map_err(|error| Error::store(&location, error))
            }
        };
        Ok(stream::iter((0..size).step_by(PIECE_BYTES as usize)).map(piece).buffered(2).boxed())
    }

    /// The file appears whole once the stream has ended, or not at all.
    pub async fn write<E: From<Error>>(
        &self,
        file: &Location,
        mut pieces: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<(), E> {
        let mut start = Vec::new();
        while (start.len() as u64) < PIECE_BYTES {
            match pieces.try_next().await? {
                Some(piece) => start.extend_from_slice(&piece),
                None => return Ok(self.put(file, start.into()).await?),
            }
        }
        let failed = |error| Error::store(file, error);
        let upload = self.store(file)?.put_multipart(file.path()).await.map_err(failed)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, 2 * PIECE_BYTES as usize);
        upload.put(start.into());
        let sent = async {
            while let Some(piece) = pieces.try_next().await? {
                upload.wait_for_capacity(2).await.map_err(failed)?;
                upload.put(piece);
            }
            Ok::<(), E>(())
        };
        if let Err(error) = sent.await {
            upload.abort().await.ok();
            return Err(error);
        }
        Ok(upload.finish().await.map(drop).map_err(failed)?)
    }
}
