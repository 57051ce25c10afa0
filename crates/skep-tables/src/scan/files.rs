//! The files of a table, each with what is needed to read it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use serde::{Deserialize, Serialize};
use skep_catalog::{Bucketed, DataFile, FileSource, Location, Partition, Storage, Stores};
use skep_formats::{Footer, Format, Properties, SourceFile};
use skep_types::Column;
use tokio::sync::{Mutex, OnceCell};

use super::acid::{AcidDirectory, Deletes};
use super::external;
use crate::{OpenTable, format_with};

/// How the files of some partitions are encoded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    pub format: Format,
    pub columns: Arc<[Column]>,
}

/// A partition, or an unpartitioned table.
#[derive(Debug)]
pub(super) struct Directory {
    pub layout: Arc<Layout>,
    pub values: Vec<String>,
    /// Whether each file is known to hold only rows of the table's bucket that it is named for.
    pub bucketed: bool,
    /// Set if the table's rows have ids.
    pub acid: Option<Arc<AcidDirectory>>,
}

#[derive(Debug)]
pub(super) struct ScanFile {
    pub directory: Arc<Directory>,
    pub data: DataFile,
    footer: OnceCell<Option<Arc<dyn Footer>>>,
}

impl ScanFile {
    pub fn new(directory: Arc<Directory>, data: DataFile) -> Self {
        Self { directory, data, footer: OnceCell::new() }
    }

    pub fn format(&self) -> &Format {
        &self.directory.layout.format
    }

    pub fn open(&self, source: &FileSource, stores: &Arc<Stores>) -> Result<SourceFile> {
        let (store, path) = source.open(stores, &self.data).map_err(external)?;
        let name = self.data.location.to_string().into();
        Ok(SourceFile { store, path, size: self.data.size, name })
    }

    pub fn deletes(&self) -> Option<&Arc<Deletes>> {
        self.directory.acid.as_ref()?.deletes.as_ref()
    }

    pub fn known_footer(&self) -> Option<&Arc<dyn Footer>> {
        self.footer.get()?.as_ref()
    }

    /// Reads the footer unless it is known. `keep` makes it known, at the price of its memory.
    pub async fn footer(&self, file: &SourceFile, keep: bool) -> Result<Option<Arc<dyn Footer>>> {
        let read = || async {
            match &self.directory.acid {
                Some(acid) => acid.footer(self.format(), &self.data, file).await,
                None => self.format().footer(file).await,
            }
        };
        if keep || self.footer.initialized() {
            return self.footer.get_or_try_init(read).await.cloned().map_err(external);
        }
        read().await.map_err(external)
    }
}

/// The directories that have been listed, by their partition values.
#[derive(Default)]
pub(crate) struct Listings(Mutex<HashMap<Vec<String>, Listing>>);

struct Listing {
    data: Vec<DataFile>,
    /// As the latest scan saw them. Another with the same layout shares them and their footers.
    files: Vec<Arc<ScanFile>>,
}

/// A directory to list.
struct Place<'a> {
    values: &'a [String],
    storage: &'a Storage,
    location: Option<&'a Location>,
    bucketed: Option<&'a Bucketed>,
}

impl OpenTable {
    /// The files of these partitions in order, or all those of an unpartitioned table.
    pub(super) async fn files(
        &self,
        partitions: &[Partition],
        settings: &Properties,
    ) -> Result<Vec<Arc<ScanFile>>> {
        let mut listings = self.listings.0.lock().await;
        self.list(partitions, &mut listings).await?;
        let mut layouts = HashMap::new();
        let mut files = Vec::new();
        for place in self.places(partitions) {
            let Some(listing) = listings.get_mut(place.values) else { continue };
            if !layouts.contains_key(place.storage) {
                layouts.insert(place.storage, Arc::new(self.layout(place.storage, settings)?));
            }
            let layout = &layouts[place.storage];
            if listing.files.first().is_none_or(|file| *file.format() != layout.format) {
                listing.files = self.scan_files(&place, layout, &listing.data).await?;
            }
            files.extend(listing.files.iter().cloned());
        }
        Ok(files)
    }

    fn places<'a>(&'a self, partitions: &'a [Partition]) -> Vec<Place<'a>> {
        let table = &self.table;
        if !table.is_partitioned() {
            let bucketed = table.bucketed.as_ref();
            return vec![Place {
                values: &[],
                storage: &table.storage,
                location: table.location.as_ref(),
                bucketed,
            }];
        }
        let place = |partition: &'a Partition| Place {
            values: &partition.values,
            storage: &partition.storage,
            location: partition.location.as_ref(),
            bucketed: partition.bucketed.as_ref(),
        };
        partitions.iter().map(place).collect()
    }

    async fn list(
        &self,
        partitions: &[Partition],
        listings: &mut HashMap<Vec<String>, Listing>,
    ) -> Result<()> {
        let listing = |data| Listing { data, files: Vec::new() };
        if self.table.is_partitioned() {
            let unlisted = partitions.iter().filter(|p| !listings.contains_key(&p.values));
            let unlisted: Vec<_> = unlisted.cloned().collect();
            let listed = self.snapshot.partition_files(&self.table, &unlisted).await;
            let values = unlisted.into_iter().map(|partition| partition.values);
            listings.extend(values.zip(listed.map_err(external)?.into_iter().map(listing)));
        } else if listings.is_empty() {
            let listed = self.snapshot.table_files(&self.table).await.map_err(external)?;
            listings.insert(Vec::new(), listing(listed));
        }
        Ok(())
    }

    fn layout(&self, storage: &Storage, settings: &Properties) -> Result<Layout> {
        let format = format_with(&self.table, storage, settings).map_err(external)?;
        let columns = format.columns(&storage.data_columns()).map_err(external)?.into();
        Ok(Layout { format, columns })
    }

    async fn scan_files(
        &self,
        place: &Place<'_>,
        layout: &Arc<Layout>,
        data: &[DataFile],
    ) -> Result<Vec<Arc<ScanFile>>> {
        let is_plain = !self.table.is_transactional() && !is_one_plain_base(data);
        if let Some(file) = data.iter().find(|file| is_plain && is_transactional(file)) {
            return plan_err!(
                "cannot read {}: it is part of a transactional table. Define a managed table on \
                 its location, with TBLPROPERTIES ('transactional'='true')",
                file.location
            );
        }
        let buckets = self.table.storage.buckets.as_ref();
        let bucketed = place.bucketed.zip(buckets).is_some_and(|(known, b)| known.covers(b, data))
            && place.storage.columns == self.table.storage.columns;
        let values = place.values.to_vec();
        let (acid, data) = match place.location.filter(|_| self.table.has_row_ids()) {
            Some(location) => {
                let (acid, data) =
                    AcidDirectory::new(self, (location, place.values), &layout.format, data)
                        .await?;
                (Some(Arc::new(acid)), data)
            }
            None => (None, data.to_vec()),
        };
        let directory = Arc::new(Directory { layout: Arc::clone(layout), values, bucketed, acid });
        let files = data.into_iter().filter(|file| file.size > 0);
        Ok(files.map(|file| Arc::new(ScanFile::new(Arc::clone(&directory), file))).collect())
    }
}

/// Read as plain files, Hive's bases and deltas would give rows that have been replaced.
fn is_transactional(file: &DataFile) -> bool {
    let folder = file.location.path().as_ref().rsplit('/').nth(1).unwrap_or_default();
    ["base_", "delta_", "delete_delta_"].iter().any(|prefix| {
        let id = folder.strip_prefix(prefix).and_then(|rest| rest.split('_').next());
        id.is_some_and(|id| id.len() == 7 && id.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

/// A base that stands alone, and holds rows instead of events, reads the same in any table.
fn is_one_plain_base(files: &[DataFile]) -> bool {
    let base = files.first().and_then(|file| file.location.parent());
    let is_plain = |file: &DataFile| {
        file.location.parent() == base && !file.location.name().starts_with("bucket_")
    };
    base.as_ref().is_some_and(|base| base.name().starts_with("base_")) && files.iter().all(is_plain)
}
