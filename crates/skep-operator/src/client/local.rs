//! `LOCAL` on the caller's disk: files go up before the script starts, and the folders that it
//! wrote come down when it has ended.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use skep_catalog::{Found, Location, Stores};
use tokio::fs;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::RemoteRun;
use crate::protocol::{PIECE_BYTES, secret, sha256};
use crate::{Error, Result};

/// The files that a script loads.
pub struct LocalFiles {
    paths: BTreeSet<String>,
    key: String,
}

impl LocalFiles {
    /// Takes absolute paths and patterns. One that matches nothing is left for the script to report,
    /// since an earlier statement may write it.
    pub async fn find(patterns: &[String]) -> Result<Self> {
        let disk = Stores::default();
        let mut paths = BTreeSet::new();
        for pattern in patterns {
            for found in disk.glob(&Location::from_local(pattern)?).await? {
                let files = match found {
                    Found::File(file) => vec![file],
                    Found::Folder(folder) => disk.list(&folder).await?,
                };
                paths.extend(files.iter().map(|file| format!("/{}", file.location.path())));
            }
        }
        Ok(Self { paths, key: secret() })
    }

    /// For the spec, so that the run waits for these files and takes none from anybody else.
    pub fn key_hash(&self) -> Option<String> {
        (!self.paths.is_empty()).then(|| sha256(&self.key))
    }
}

impl RemoteRun<'_> {
    pub async fn upload(&self, files: &LocalFiles) -> Result<()> {
        if files.paths.is_empty() {
            return Ok(());
        }
        for path in &files.paths {
            self.upload_file(path, &files.key).await?;
        }
        self.post("start", &[], &files.key, Vec::new()).await
    }

    async fn upload_file(&self, path: &str, key: &str) -> Result<()> {
        let unreadable = Error::file(Path::new(path));
        let mut file = fs::File::open(path).await.map_err(&unreadable)?;
        for offset in (0_u64..).step_by(PIECE_BYTES) {
            let mut piece = Vec::new();
            (&mut file)
                .take(PIECE_BYTES as u64)
                .read_to_end(&mut piece)
                .await
                .map_err(&unreadable)?;
            let last = piece.len() < PIECE_BYTES;
            let place =
                [("path", path), ("offset", &offset.to_string()), ("last", &last.to_string())];
            self.post("file", &place, key, piece).await?;
            if last {
                break;
            }
        }
        Ok(())
    }

    /// Replaces what is in a folder, once all that the run wrote there has arrived.
    pub async fn download(&self, folder: &str) -> Result<()> {
        let mut listing = Vec::new();
        let mut answer = self.get("files", &[("path", folder)]).await?;
        answer.read_to_end(&mut listing).await.map_err(Error::Disconnected)?;

        let unwritable = Error::file(Path::new(folder));
        fs::create_dir_all(folder).await.map_err(&unwritable)?;
        let arrivals =
            tempfile::Builder::new().prefix(".skep").tempdir_in(folder).map_err(&unwritable)?;
        for name in serde_json::from_slice::<Vec<String>>(&listing)? {
            if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::Invalid(format!("the operator named a file outside {folder}")));
            }
            let bytes = self.get("file", &[("path", &format!("{folder}/{name}"))]).await?;
            save(bytes, &arrivals.path().join(name)).await.map_err(&unwritable)?;
        }
        replace_contents(Path::new(folder), arrivals.path()).map_err(unwritable)
    }
}

async fn save(mut bytes: impl tokio::io::AsyncRead + Unpin, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let mut file = fs::File::create(path).await?;
    tokio::io::copy(&mut bytes, &mut file).await?;
    file.flush().await
}

fn replace_contents(folder: &Path, arrivals: &Path) -> std::io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true if entry.path() == arrivals => {}
            true => std::fs::remove_dir_all(entry.path())?,
            false => std::fs::remove_file(entry.path())?,
        }
    }
    for entry in std::fs::read_dir(arrivals)? {
        let entry = entry?;
        std::fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    Ok(())
}
