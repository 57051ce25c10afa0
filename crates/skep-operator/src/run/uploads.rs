//! The caller's `LOCAL` files on their way into the run's folder, one after another.

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::protocol::Piece;
use crate::record::{Folder, Upload};
use crate::{Error, Result};

pub struct Uploads {
    folder: Folder,
    open: Mutex<Option<OpenFile>>,
    finished: CancellationToken,
}

struct OpenFile {
    path: String,
    length: u64,
    upload: Upload,
}

impl Uploads {
    pub fn new(folder: Folder) -> Self {
        Self { folder, open: Mutex::default(), finished: CancellationToken::new() }
    }

    pub async fn add(&self, piece: &Piece, bytes: Bytes) -> Result<()> {
        let mut open = self.open.lock().await;
        if self.finished.is_cancelled() {
            return Err(Error::Invalid("the run takes no more files".into()));
        }
        let mut file = match open.take() {
            _ if piece.offset == 0 => {
                let upload =
                    Upload::new(&self.folder.stores, self.folder.location.join(&piece.path)?)?;
                OpenFile { path: piece.path.clone(), length: 0, upload }
            }
            Some(file) if file.path == piece.path && file.length == piece.offset => file,
            _ => return Err(Error::Invalid(format!("a piece of {} is out of order", piece.path))),
        };
        file.length += bytes.len() as u64;
        file.upload.write(bytes).await?;
        if piece.last {
            return file.upload.finish().await;
        }
        *open = Some(file);
        Ok(())
    }

    pub fn finish(&self) {
        self.finished.cancel();
    }

    pub async fn finished(&self) {
        self.finished.cancelled().await;
    }
}
