//! LOAD DATA and TRUNCATE, which move whole files wherever they can.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use skep_catalog::{
    Change, DataFile, DirectoryWrite, Found, Location, NewFile, Snapshot, Staging, Storage, Stores,
    Table, TableKind, TableName, WriteMode,
};
use skep_formats::{Classes, Format, Properties, ReadRequest, SourceFile};
use skep_types::{Column, Zone};

use super::{Error, Insert, Result, Write, Written};
use crate::format_of;

const CONCURRENT_FILES: usize = 16;
const INVALID_PATH: u32 = 10027;

#[derive(Clone, Debug)]
pub struct Load {
    pub table: Arc<Table>,
    /// Values of the leading partition columns. [`load_data`] needs one for each.
    pub partition: Vec<String>,
    /// A file, a folder or a pattern.
    pub source: Location,
    /// LOCAL copies the files. Otherwise they are moved.
    pub keep_source: bool,
    pub overwrite: bool,
    /// Refuses a file that does not start or end as the table's format demands.
    pub check_format: bool,
}

pub async fn load_data(snapshot: &Snapshot, load: Load) -> Result<Written> {
    let Load { table, partition, source, keep_source, overwrite, check_format } = load;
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
        .map(|(number, file)| take(stores, check_format.then_some(&*table), file, copy(number)));
    let files: Vec<_> = files.collect();
    let files: Vec<_> = match stream::iter(files).buffered(CONCURRENT_FILES).try_collect().await {
        Ok(files) => files,
        Err(error) => {
            staging.discard().await;
            return Err(error);
        }
    };
    let written = Written::new(files.iter(), usize::from(table.is_partitioned()));
    let mut files = files;
    if table.is_transactional() {
        // Hive's readers take the bucket from the name, and `bucket_` would announce events.
        for (number, file) in files.iter_mut().enumerate() {
            let extension = file.name.find('.').and_then(|dot| file.name.get(dot..));
            let extension = extension.filter(|_| !table.has_row_ids()).unwrap_or_default();
            file.name = format!("{number:06}_0{extension}");
        }
    }
    let mode = if overwrite { WriteMode::Overwrite } else { WriteMode::Append };
    let directories = vec![DirectoryWrite { partition, mode, files, bucketed: false }];
    Ok(written.committed(staging.commit(vec![Change::Write { table, directories }]).await?))
}

impl Write {
    /// Inserts the rows of files that cannot simply be moved: those in another format than the
    /// table's, or whose last columns are the partition values that `load` lacks. Gives the files.
    pub async fn load(&mut self, load: Load, mut storage: Storage) -> Result<Vec<DataFile>> {
        let Load { table, partition, source, keep_source, overwrite, .. } = load;
        let stores = self.snapshot.catalog().stores();
        let files = find(stores, &source).await?;
        if !keep_source
            && files.iter().any(|file| self.snapshot.catalog().is_reserved(&file.location))
        {
            return Err(Error::refused(
                INVALID_PATH,
                format!("{source} is among skep's own files"),
            ));
        }
        let mut folders = std::iter::successors(Some(source), Location::parent);
        let holds = |folder: &Location| {
            files.iter().all(|file| folder.contains(&file.location) && *folder != file.location)
        };
        storage.columns.extend(table.partition_columns.iter().skip(partition.len()).cloned());
        storage.buckets = None;
        let mut loaded = Table::new(TableName::new("load", "data"), TableKind::Managed, storage);
        loaded.location = folders.find(holds);
        loaded.properties = table.properties.clone();
        loaded.properties.retain(|key, _| !key.starts_with("transactional"));
        let rows = self.scan(Arc::new(loaded), &files)?;
        let insert = Insert { table, static_values: partition, overwrite, if_not_exists: false };
        self.insert(insert, rows).await?;
        Ok(files)
    }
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

async fn check(stores: &Stores, table: &Table, file: &DataFile) -> Result<()> {
    let (store, path) = stores.resolve(&file.location)?;
    let source =
        SourceFile { store, path, size: file.size, name: file.location.to_string().into() };
    let format = match format_of(table, &table.storage)? {
        // Whether a line suits the SerDe is for the reader to say.
        Format::Text(_) => Format::new(Classes::TEXT, &Properties::new())?,
        format => format,
    };
    if format.has_footer() || file.size == 0 {
        return Ok(format.footer(&source).await.map(drop)?);
    }
    let columns: Arc<[Column]> = table.storage.data_columns().into();
    let request = ReadRequest {
        stored_columns: columns.clone(),
        columns,
        projection: Vec::new(),
        offsets: false,
        batch_size: 1,
        zone: Zone::UTC,
    };
    Ok(format.read(source, 0..1, request.into()).try_next().await.map(drop)?)
}

/// Checks that the `reader` can read the file, and copies it if `copy` says where to.
async fn take(
    stores: &Stores,
    reader: Option<&Table>,
    file: DataFile,
    copy: Option<Location>,
) -> Result<NewFile> {
    if let Some(table) = reader {
        check(stores, table, &file).await?;
    }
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
