//! A table's manifest: its definition, and its partitions in ranges with bounds.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_types::HiveType;

use crate::manifests::Manifests;
use crate::pages::{Item, Key, KeyPart, Pages};
use crate::{DEFAULT_PARTITION, Error, Field, Location, Partition, Result, Storage, Table};

/// A run of partitions that is loaded as a whole.
#[derive(Clone, Debug)]
pub struct PartitionRange {
    pub count: usize,
    /// One for each partition column.
    pub bounds: Vec<Bounds>,
    pub(crate) page: usize,
}

/// The least and greatest value that is not NULL, in the order of the column's type. They are
/// known for integers, strings and dates; `None` says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: Option<String>,
    pub max: Option<String>,
    /// False only if no value reads as NULL.
    pub has_null: bool,
}

/// As stored: the storage is an index, and a location in the default place is left out.
type StoredPartition = Partition<usize>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableManifest {
    pub table: Arc<Table>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    storages: Vec<Arc<Storage>>,
    #[serde(default)]
    pub partitions: Pages<StoredPartition>,
}

impl Item for StoredPartition {
    type Order = [Field];

    fn key(&self, columns: &[Field]) -> Key {
        key(columns, &self.values)
    }

    fn bounds(page: &[Self], columns: &[Field]) -> Vec<Bounds> {
        let of_column = |(index, column): (usize, &Field)| {
            let values = page.iter().filter_map(|partition| partition.values.get(index));
            bounds(&column.ty, values.map(String::as_str).collect())
        };
        columns.iter().enumerate().map(of_column).collect()
    }
}

fn key(columns: &[Field], values: &[String]) -> Key {
    columns.iter().zip(values).map(|(column, value)| key_part(&column.ty, value)).collect()
}

fn key_part(ty: &HiveType, value: &str) -> KeyPart {
    let number = match ty {
        HiveType::TinyInt => value.parse::<i8>().map(i64::from).ok(),
        HiveType::SmallInt => value.parse::<i16>().map(i64::from).ok(),
        HiveType::Int => value.parse::<i32>().map(i64::from).ok(),
        HiveType::BigInt => value.parse().ok(),
        _ => None,
    };
    // `1` and `01` are two partitions, so they need two keys.
    let number = number.filter(|number| number.to_string() == value);
    number.map_or_else(|| KeyPart::Text(value.into()), KeyPart::Number)
}

fn bounds(ty: &HiveType, mut values: Vec<&str>) -> Bounds {
    let count = values.len();
    values.retain(|value| *value != DEFAULT_PARTITION);
    let ordered = |value: &&str| match ty {
        HiveType::String => true,
        HiveType::Varchar(length) => value.chars().count() <= usize::from(*length),
        HiveType::Date => {
            value.len() == 10 && value.parse::<NaiveDate>().is_ok_and(|d| d.to_string() == *value)
        }
        _ => matches!(key_part(ty, value), KeyPart::Number(_)),
    };
    if !values.iter().all(ordered) {
        return Bounds { min: None, max: None, has_null: true };
    }
    let has_null = values.len() < count;
    let extremes = values.into_iter().minmax_by_key(|value| key_part(ty, value)).into_option();
    let (min, max) = extremes.map(|(min, max)| (min.to_owned(), max.to_owned())).unzip();
    Bounds { min, max, has_null }
}

impl TableManifest {
    pub fn new(table: Arc<Table>) -> Self {
        Self { table, storages: Vec::new(), partitions: Pages::default() }
    }

    pub fn ranges(&self) -> Vec<PartitionRange> {
        let pages = self.partitions.0.iter().enumerate();
        pages
            .map(|(page, it)| PartitionRange { count: it.count, bounds: it.bounds.clone(), page })
            .collect()
    }

    pub async fn load(&self, manifests: &Manifests, pages: Vec<usize>) -> Result<Vec<Partition>> {
        self.unpack(self.partitions.load(manifests, pages).await?)
    }

    pub async fn starting_with(
        &self,
        manifests: &Manifests,
        values: &[String],
    ) -> Result<Vec<Partition>> {
        let columns = self.table.partition_columns.as_slice();
        self.unpack(self.partitions.starting_with(manifests, columns, &key(columns, values)).await?)
    }

    /// Those of the `wanted` partitions that exist, by their values.
    pub async fn find(
        &self,
        manifests: &Manifests,
        wanted: &[Vec<String>],
    ) -> Result<HashMap<Vec<String>, Partition>> {
        let keys = self.keys(wanted)?;
        let mut near = self.partitions.around(manifests, &keys).await?;
        let wanted: std::collections::HashSet<_> = wanted.iter().collect();
        near.retain(|partition| wanted.contains(&partition.values));
        Ok(self.unpack(near)?.into_iter().map(|found| (found.values.clone(), found)).collect())
    }

    pub async fn edit(
        &mut self,
        manifests: &Manifests,
        removed: &[Vec<String>],
        added: Vec<Partition>,
    ) -> Result<()> {
        let removed = self.keys(removed)?;
        let added = added.into_iter().map(|partition| self.pack(partition)).try_collect()?;
        let columns = self.table.partition_columns.as_slice();
        self.partitions.edit(manifests, columns, removed, added).await
    }

    fn keys(&self, partitions: &[Vec<String>]) -> Result<Vec<Key>> {
        let checked = |values: &Vec<String>| {
            self.check_values(values).map(|()| key(&self.table.partition_columns, values))
        };
        partitions.iter().map(checked).collect()
    }

    fn check_values(&self, values: &[String]) -> Result<()> {
        let (name, columns) = (&self.table.name, self.table.partition_columns.len());
        match values.len() {
            _ if columns == 0 => Err(Error::Invalid(format!("{name} is not partitioned"))),
            given if given == columns => Ok(()),
            given => Err(Error::Invalid(format!(
                "a partition of {name} needs {columns} values, and {given} were given"
            ))),
        }
    }

    fn default_location(&self, values: &[String]) -> Result<Option<Location>> {
        let table = &self.table;
        table.location.as_ref().map(|folder| folder.join(&table.partition_name(values))).transpose()
    }

    fn pack(&mut self, mut partition: Partition) -> Result<StoredPartition> {
        self.check_values(&partition.values)?;
        if partition.location == self.default_location(&partition.values)? {
            partition.location = None;
        }
        let known = self.storages.iter().rposition(|storage| *storage == partition.storage);
        let index = known.unwrap_or_else(|| {
            self.storages.push(partition.storage.clone());
            self.storages.len() - 1
        });
        Ok(partition.with_storage(index))
    }

    fn unpack(&self, stored: Vec<StoredPartition>) -> Result<Vec<Partition>> {
        let unpack = |mut partition: StoredPartition| {
            if partition.location.is_none() {
                partition.location = self.default_location(&partition.values)?;
            }
            let damaged =
                || Error::Invalid(format!("the manifest of {} is damaged", self.table.name));
            let storage = self.storages.get(partition.storage).ok_or_else(damaged)?;
            Ok(partition.with_storage(storage.clone()))
        };
        stored.into_iter().map(unpack).collect()
    }
}
