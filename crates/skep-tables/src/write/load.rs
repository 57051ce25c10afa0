//! LOAD DATA and TRUNCATE, which move whole files and need no plan.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use skep_catalog::{
    Change, DataFile, DirectoryWrite, Found, Location, NewFile, Snapshot, Staging, Stores, Table,
    WriteMode,
};
use skep_formats::SourceFile;

use super::{Error, Result, Written};
use crate::format_of;

const CONCURRENT_FILES: usize = 16;
const INVALID_PATH: u32 = 10027;

#[derive(Clone, Debug)]
pub struct Load {
    pub table: Arc<Table>,
    /// A value for every partition column.
    pub partition: Vec<String>,
    /// A file, a folder or a pattern.
    pub source: Location,
    /// LOCAL copies the files. Otherwise they are moved.
    pub keep_source: bool,
    pub overwrite: bool,
}

pub async fn load_data(snapshot: &Snapshot, load: Load) -> Result<Written> {
    let Load { table, partition, source, keep_source, overwrite } = load;
    table.directory()?;
    if partition.len() != table.partition_columns.len() {
        let message =
            format!("LOAD DATA needs a value for each partition column of {}", table.name);
        return Err(Error::refused(10062, message));
    }
    let stores = snapshot.catalog().stores();
    stores.check(&source)?;
    let found =
        if snapshot.catalog().is_rehearsal() { Vec::new() } else { find(stores, &source).await? };
    let staging = Staging::new(snapshot);
    let copy = |number: usize| keep_source.then(|| staging.folder().child(&number.to_string()));
    let files = found
        .into_iter()
        .enumerate()
        .map(|(number, file)| take(stores, &table, file, copy(number)));
    let files: Vec<_> = files.collect();
    let files: Vec<_> = match stream::iter(files).buffered(CONCURRENT_FILES).try_collect().await {
        Ok(files) => files,
        Err(error) => {
            staging.discard().await;
            return Err(error);
        }
    };
    let written = Written::new(files.iter(), usize::from(table.is_partitioned()));
    let mode = if overwrite { WriteMode::Overwrite } else { WriteMode::Append };
    let directories = vec![DirectoryWrite { partition, mode, files, bucketed: false }];
    Ok(written.committed(staging.commit(vec![Change::Write { table, directories }]).await?))
}

/// The files that `source` names or holds, without hidden ones.
async fn find(stores: &Stores, source: &Location) -> Result<Vec<DataFile>> {
    let visible = |location: &Location| !location.name().starts_with(['_', '.']);
    let mut files = Vec::new();
    for found in stores.glob(source).await? {
        match found {
            Found::File(file) => files.push(file),
            Found::Folder(folder) if folder == *source || visible(&folder) => {
                let (folders, inside) = stores.list_folder(&folder).await?;
                if let Some(nested) = folders.into_iter().find(visible) {
                    let message = format!("Invalid path {source}: it holds the directory {nested}");
                    return Err(Error::refused(INVALID_PATH, message));
                }
                files.extend(inside);
            }
            Found::Folder(_) => {}
        }
    }
    files.retain(|file| visible(&file.location));
    if files.is_empty() {
        let message = format!("Invalid path {source}: No files matching path");
        return Err(Error::refused(INVALID_PATH, message));
    }
    Ok(files)
}

/// Checks that the table can read the file, and copies it if `copy` says where to.
async fn take(
    stores: &Stores,
    table: &Table,
    file: DataFile,
    copy: Option<Location>,
) -> Result<NewFile> {
    let (store, path) = stores.resolve(&file.location)?;
    let source =
        SourceFile { store, path, size: file.size, name: file.location.to_string().into() };
    format_of(table, &table.storage)?.footer(&source).await?;
    let name = file.location.name().to_owned();
    let Some(copy) = copy else {
        return Ok(NewFile { source: file.location, name, size: file.size, rows: None });
    };
    let size = stores.copy(&file.location, &copy).await?;
    Ok(NewFile { source: copy, name, size, rows: None })
}

/// Empties the partitions with these values, or an unpartitioned table.
pub async fn truncate(
    snapshot: &Snapshot,
    table: Arc<Table>,
    partitions: Vec<Vec<String>>,
) -> Result<Written> {
    let partitions = if table.is_partitioned() { partitions } else { vec![Vec::new()] };
    let empty = |partition| DirectoryWrite {
        partition,
        mode: WriteMode::Overwrite,
        files: Vec::new(),
        bucketed: false,
    };
    let directories = partitions.into_iter().map(empty).collect();
    Ok(Written::default()
        .committed(snapshot.commit(vec![Change::Write { table, directories }]).await?))
}
