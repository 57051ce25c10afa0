//! What a local disk needs and an object store does not: `fsync`, and real folders.
//!
//! Each function passes over locations that are not local.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytes::Bytes;
use uuid::Uuid;

use super::concurrently;
use crate::{Error, Location, Result};

async fn blocking<T: Default + Send + 'static>(
    location: &Location,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let Some(path) = location.local_path() else { return Ok(T::default()) };
    let result = tokio::task::spawn_blocking(move || work(&path)).await;
    result.map_err(io::Error::other).flatten().map_err(|error| Error::at(location, error))
}

/// Creates a file that appears whole or not at all, and survives a loss of power.
/// False if the name was taken.
pub(crate) async fn create(file: &Location, bytes: Bytes) -> Result<bool> {
    blocking(file, move |path| {
        let folder = path.parent().unwrap_or(path);
        make_folder(folder)?;
        let draft = folder.join(format!(".{}", Uuid::new_v4().simple()));
        let linked = File::create_new(&draft).and_then(|mut file| {
            file.write_all(&bytes)?;
            file.sync_all()?;
            fs::hard_link(&draft, path)
        });
        fs::remove_file(&draft).ok();
        match linked {
            Ok(()) => File::open(folder)?.sync_all().map(|()| true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error),
        }
    })
    .await
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    make_folder(parent)?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ if folder.is_dir() => File::open(parent)?.sync_all(),
        _ => Err(ErrorKind::NotADirectory.into()),
    }
}

pub(crate) async fn make_folders(folders: &[Location]) -> Result<()> {
    let make = |folder| blocking(folder, |path| fs::create_dir_all(path));
    concurrently(folders.iter().map(make)).await.map(drop)
}

/// Gives a file a second name. False if that cannot be done, and it has to be copied.
pub(crate) async fn link(from: &Location, to: &Location) -> bool {
    let Some(source) = from.local_path() else { return false };
    let linked = blocking(to, move |target| {
        // A link to a relative symbolic link would dangle.
        let source = fs::canonicalize(source)?;
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino()));
        Ok(fs::hard_link(&source, target).is_ok() || identity(&source)? == identity(target)?)
    });
    linked.await.unwrap_or(false)
}

/// Flushes files or folders to the disk. One that is gone has nothing to flush.
pub(crate) async fn sync<'a>(locations: impl IntoIterator<Item = &'a Location>) -> Result<()> {
    let flush = |path: &Path| match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        opened => opened?.sync_all(),
    };
    let local: Vec<_> = locations.into_iter().filter(|at| at.bucket().is_none()).collect();
    concurrently(local.into_iter().map(move |location| blocking(location, flush))).await.map(drop)
}

/// Removes a folder with all that is in it. A symbolic link is removed, not followed.
pub(crate) async fn remove_tree(folder: &Location) -> Result<()> {
    blocking(folder, |path| match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    })
    .await
}

/// Removes the empty folders in `folder`, then itself and its parents as far as `top` if that
/// leaves them empty.
pub(crate) async fn remove_empty_folders(folder: &Location, top: &Location) {
    fn remove(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                remove(&entry.path());
            }
        }
        fs::remove_dir(folder).ok();
    }
    let Some(top) = top.local_path() else { return };
    let removed = blocking(folder, move |folder| {
        remove(folder);
        let mut parents = folder.ancestors().skip(1).take_while(|parent| parent.starts_with(&top));
        parents.try_for_each(fs::remove_dir)
    });
    removed.await.ok();
}
