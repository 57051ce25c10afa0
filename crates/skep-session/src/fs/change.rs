//! The commands that write. Each checks all its operands before it changes anything.

use std::collections::HashSet;

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use skep_catalog::{DataFile, Found, Location};
use tokio::io::AsyncReadExt;

use super::Shell;
use super::paths::{Entry, Side};
use super::request::Verb;
use crate::{Error, Result};

const FILES_AT_ONCE: usize = 16;

/// What a copy or a move has to do.
#[derive(Default)]
struct Transfers {
    files: Vec<(DataFile, Location)>,
    /// Those that no file will bring into being.
    empty_folders: Vec<Location>,
}

impl Shell<'_> {
    fn check_changeable(&self, location: &Location) -> Result<()> {
        let catalog = &self.execution.session.catalog;
        if catalog.is_reserved(location) || location.path().is_root() {
            return Err(self.fault(location, "It is the top of a store, or holds skep's own files"));
        }
        // Files are replaced by renaming, which would put one in the place of /dev/stdout.
        if location.local_path().is_some_and(|path| path.parent() == Some("/dev".as_ref())) {
            return Err(self.fault(location, "Is a device"));
        }
        Ok(())
    }

    /// Refuses a place that holds something, other than a file that may be replaced.
    async fn check_free(&self, location: &Location, replace: bool) -> Result<()> {
        self.check_changeable(location)?;
        match self.stores().find(location).await? {
            Some(Found::File(_)) if !replace => Err(self.fault(location, "File exists")),
            Some(Found::Folder(_)) => Err(self.fault(location, "Is a directory")),
            _ => Ok(()),
        }
    }

    pub(super) async fn transfer(&self, from: Side, to: Side) -> Result<()> {
        let (sources, written) = self.request.sources_and_target();
        let target = self.locate(to, written)?;
        if from == Side::Local && sources == ["-"] {
            return self.store_stdin(&target).await;
        }
        let moves = matches!(self.request.verb, Verb::Move | Verb::MoveFromLocal);
        let sources = self.expand(from, sources).await?;
        let is_folder = match self.find(&target).await? {
            Some(Found::File(_)) if sources.len() > 1 => {
                return Err(self.fault(written, "Is not a directory"));
            }
            Some(found) => matches!(found, Found::Folder(_)),
            None => {
                sources.len() > 1
                    || (written.ends_with('/') && sources.iter().all(|it| it.file().is_some()))
            }
        };
        let mut transfers = Transfers::default();
        for source in &sources {
            if moves {
                self.check_changeable(source.location())?;
            }
            let name = source.location().name();
            let place = if is_folder { target.child(name) } else { target.clone() };
            self.add_transfer(&mut transfers, source, place).await?;
        }
        self.carry_out(transfers, moves).await?;
        for folder in sources.iter().filter(|source| moves && source.file().is_none()) {
            self.remove_if_empty(folder).await?;
        }
        Ok(())
    }

    async fn add_transfer(
        &self,
        transfers: &mut Transfers,
        source: &Entry,
        place: Location,
    ) -> Result<()> {
        if source.location().contains(&place) {
            return Err(self.fault(&source.path, "It cannot be copied or moved into itself"));
        }
        if let Some(file) = source.file() {
            transfers.files.push((file.clone(), place));
            return Ok(());
        }
        self.check_changeable(&place)?;
        if self.stores().head(&place).await?.is_some() {
            return Err(self.fault(&place, "Is not a directory"));
        }
        let (mut folders, mut parents) = (vec![place.clone()], HashSet::new());
        for entry in self.descendants(source).await? {
            let inner =
                place.join(source.location().relative(entry.location()).unwrap_or_default())?;
            parents.extend(inner.parent());
            match entry.found {
                Found::File(file) => transfers.files.push((file, inner)),
                Found::Folder(_) => folders.push(inner),
            }
        }
        transfers.empty_folders.extend(folders.into_iter().filter(|it| !parents.contains(it)));
        Ok(())
    }

    async fn carry_out(&self, transfers: Transfers, moves: bool) -> Result<()> {
        let mut places = HashSet::new();
        if let Some((_, twice)) = transfers.files.iter().find(|(_, place)| !places.insert(place)) {
            return Err(self.fault(twice, "Two of the files would get this name"));
        }
        let (mut checks, mut copies) = (Vec::new(), Vec::new());
        for (file, place) in &transfers.files {
            checks.push(self.check_free(place, self.request.has("-f")));
            copies.push(async move {
                match moves {
                    true => self.stores().rename(file, place).await,
                    false => self.stores().copy(&file.location, place).await.map(drop),
                }
            });
        }
        stream::iter(checks).buffered(FILES_AT_ONCE).try_collect::<()>().await?;
        stream::iter(copies).buffered(FILES_AT_ONCE).try_collect::<()>().await?;
        for folder in &transfers.empty_folders {
            self.stores().make_folder(folder).await?;
        }
        Ok(())
    }

    /// A file that arrived during a move stays where it is.
    async fn remove_if_empty(&self, folder: &Entry) -> Result<()> {
        if self.descendants(folder).await?.iter().all(|entry| entry.file().is_none()) {
            self.stores().delete_tree(folder.location()).await?;
        }
        Ok(())
    }

    async fn store_stdin(&self, target: &Location) -> Result<()> {
        self.execution.session.config.host.require_caller("Reading stdin")?;
        self.check_free(target, self.request.has("-f")).await?;
        let pieces = stream::try_unfold(tokio::io::stdin(), |mut stdin| async move {
            let mut piece = BytesMut::with_capacity(1 << 16);
            let length = stdin.read_buf(&mut piece).await?;
            Ok::<_, Error>((length > 0).then(|| (piece.freeze(), stdin)))
        });
        self.stores().write(target, pieces.boxed()).await
    }

    pub(super) async fn merge(&self) -> Result<()> {
        let (sources, target) = self.request.sources_and_target();
        let target = self.locate(Side::Local, target)?;
        self.check_free(&target, true).await?;
        let mut contents = Vec::new();
        for source in self.expand(Side::Store, sources).await? {
            for entry in self.descendants(&source).await? {
                // Hadoop hides the checksums that it keeps beside local files.
                let is_checksum = entry.location().name().ends_with(".crc");
                let Some(file) = entry.file().filter(|_| !is_checksum) else { continue };
                contents.push(self.stores().read(file)?);
                let is_skipped = file.size == 0 && self.request.has("-skip-empty-file");
                if self.request.has("-nl") && !is_skipped {
                    contents.push(stream::iter([Ok(Bytes::from_static(b"\n"))]).boxed());
                }
            }
        }
        Ok(self.stores().write(&target, stream::iter(contents).flatten().boxed()).await?)
    }

    pub(super) async fn remove(&self) -> Result<()> {
        let request = &self.request;
        let mut entries = Vec::new();
        for path in &request.paths {
            entries.extend(match request.has("-f") {
                true => self.matches(Side::Store, path).await?,
                false => self.expand(Side::Store, &[*path]).await?,
            });
        }
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in &entries {
            self.check_changeable(entry.location())?;
            let fault = match (request.verb, entry.file()) {
                (Verb::RemoveFolder, Some(_)) => Some("Is not a directory"),
                (Verb::RemoveFolder, None) => {
                    (!self.children(entry).await?.is_empty()).then_some("Directory is not empty")
                }
                (_, None) if !request.has("-r") && !request.has("-R") => Some("Is a directory"),
                _ => None,
            };
            if let Some(fault) = fault {
                return Err(self.fault(&entry.path, fault));
            }
            match &entry.found {
                Found::File(file) => files.push(file.location.clone()),
                Found::Folder(folder) => folders.push(folder),
            }
        }
        self.stores().delete(files).await?;
        for folder in folders {
            self.stores().delete_tree(folder).await?;
        }
        Ok(())
    }

    pub(super) async fn make_folders(&self) -> Result<()> {
        let mut missing = Vec::new();
        for path in &self.request.paths {
            let folder = self.locate(Side::Store, path)?;
            match self.stores().find(&folder).await? {
                Some(Found::Folder(_)) if self.request.has("-p") => {}
                Some(_) => return Err(self.fault(path, "File exists")),
                None => missing.push(folder),
            }
        }
        // A new warehouse, or a folder above it, may be made too.
        let catalog = &self.execution.session.catalog;
        for folder in missing.iter().filter(|folder| !folder.contains(catalog.warehouse())) {
            self.check_changeable(folder)?;
        }
        for folder in &missing {
            self.stores().make_folder(folder).await?;
        }
        Ok(())
    }

    pub(super) async fn touch(&self) -> Result<()> {
        let mut files = Vec::new();
        for path in &self.request.paths {
            let file = self.locate(Side::Store, path)?;
            self.check_free(&file, true).await?;
            if self.stores().head(&file).await?.is_some_and(|file| file.size > 0) {
                return Err(self.fault(path, "Not a zero-length file"));
            }
            files.push(file);
        }
        for file in &files {
            self.stores().put(file, Bytes::new()).await?;
        }
        Ok(())
    }
}
