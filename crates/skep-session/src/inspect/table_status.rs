//! SHOW TABLE EXTENDED: a `key:value` line for each fact, with the files as they are now.

use itertools::Itertools;
use skep_catalog::{DataFile, Field, Table};
use skep_hiveql::ast::{Ident, PartitionSpec};

use super::describe::owner;
use super::show::matcher;
use crate::execution::Execution;
use crate::{Result, Rows};

impl Execution<'_> {
    pub(super) async fn show_table_status(
        &self,
        database: Option<&Ident>,
        pattern: &str,
        spec: &PartitionSpec,
    ) -> Result<Rows> {
        let database =
            self.database(database.map_or(&self.session.database, |name| &name.name)).await?;
        let matches = matcher(&Some(pattern.to_owned()))?;
        let mut lines = Vec::new();
        for summary in self.snapshot.tables(&database.name).await? {
            if matches(&summary.name.table)
                && !self.is_rehearsal()
                && let Some(table) = self.snapshot.table(&summary.name).await?
            {
                lines.extend(self.status(&table, spec).await?);
                lines.push(String::new());
            }
        }
        self.list("tab_name", lines)
    }

    async fn status(&self, table: &Table, spec: &PartitionSpec) -> Result<Vec<String>> {
        if !spec.is_empty() {
            self.all_values(table, spec)?;
        }
        let partitions = match table.is_partitioned() {
            true => self.existing(table, spec).await?,
            false => Vec::new(),
        };
        let (location, storage) = match partitions.first().filter(|_| !spec.is_empty()) {
            Some(partition) => (&partition.location, &*partition.storage),
            None => (&table.location, &table.storage),
        };
        let mut lines = vec![
            format!("tableName:{}", table.name.table),
            format!("owner:{}", owner(table.owner.as_ref()).1),
            format!("location:{}", location.as_ref().map_or("null".into(), ToString::to_string)),
            format!("inputformat:{}", storage.input_format),
            format!("outputformat:{}", storage.output_format),
            format!("columns:{}", structure("columns", &table.storage.columns)),
            format!("partitioned:{}", table.is_partitioned()),
            format!(
                "partitionColumns:{}",
                structure("partition_columns", &table.partition_columns)
            ),
        ];
        if location.is_some() {
            lines.extend(totals(&match table.is_partitioned() {
                true => self.snapshot.partition_files(table, &partitions).await?.concat(),
                false => self.snapshot.table_files(table).await?,
            }));
        }
        Ok(lines)
    }
}

fn totals(files: &[DataFile]) -> [String; 5] {
    let sizes = || files.iter().map(|file| file.size);
    let updated = files.iter().map(|file| file.modified.timestamp_millis()).max();
    [
        format!("totalNumberFiles:{}", files.len()),
        format!("totalFileSize:{}", sizes().sum::<u64>()),
        format!("maxFileSize:{}", sizes().max().unwrap_or_default()),
        format!("minFileSize:{}", sizes().min().unwrap_or_default()),
        format!("lastUpdateTime:{}", updated.unwrap_or_default()),
    ]
}

/// Hive prints columns as a Thrift structure.
fn structure(name: &str, fields: &[Field]) -> String {
    if fields.is_empty() {
        return String::new();
    }
    let member = |field: &Field| {
        let ty = field.ty.to_string();
        let ty = match ty.as_str() {
            "boolean" => "bool",
            "tinyint" => "byte",
            "smallint" => "i16",
            "int" => "i32",
            "bigint" => "i64",
            other => other,
        };
        format!("{ty} {}", field.name)
    };
    format!("struct {name} {{ {}}}", fields.iter().map(member).join(", "))
}
