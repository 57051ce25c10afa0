//! Statistics: computed by ANALYZE TABLE, or stated by ALTER TABLE. They guide plans, never answers.

use std::collections::HashMap;
use std::sync::Arc;

use skep_catalog::{
    Change, ColumnStatistics, DEFAULT_PARTITION, DataFile, Field, Statistics, Table,
};
use skep_hiveql::ast::{Analyze, Ident, PartitionSpec, Properties};
use skep_types::HiveType;

use super::columns::position;
use crate::execution::Execution;
use crate::partitions::from_partitions;
use crate::{Error, Result, quoting};

/// A partition's values and its statistics. An unpartitioned table is one partition with no values.
type Measured = (Vec<String>, Statistics);

impl Execution<'_> {
    pub(crate) async fn analyze(&self, analyze: &Analyze) -> Result<()> {
        let table = self.table(&analyze.table).await?;
        let fields = &table.storage.columns;
        let columns: Vec<&Field> = match &analyze.columns {
            None => Vec::new(),
            Some(names) if names.is_empty() => {
                fields.iter().filter(|field| field.ty.is_primitive()).collect()
            }
            Some(names) => names
                .iter()
                .map(|name| Ok(&fields[position(fields, name)?]))
                .collect::<Result<_>>()?,
        };
        let mut statistics = self.current_statistics(&table, &analyze.partition).await?;
        let files = match table.is_partitioned() {
            true => {
                self.snapshot
                    .partition_files(&table, &self.existing(&table, &analyze.partition).await?)
                    .await?
            }
            false => vec![self.snapshot.table_files(&table).await?],
        };
        for ((_, statistics), files) in statistics.iter_mut().zip(&files) {
            statistics.files = files.len() as u64;
            statistics.bytes = files.iter().map(|file: &DataFile| file.size).sum();
        }
        let mut changes = Vec::new();
        if !analyze.no_scan {
            let given = self.given_values(&table, &analyze.partition)?;
            self.scan_statistics(&table, &given, &columns, &mut statistics).await?;
            let directories = statistics.iter().map(|(values, _)| values.clone()).zip(files);
            changes.extend(self.verify_buckets(&table, &given, directories.collect()).await?);
        }
        changes.push(Change::SetStatistics { table, statistics });
        self.commit(changes).await
    }

    async fn scan_statistics(
        &self,
        table: &Table,
        given: &[Option<String>],
        columns: &[&Field],
        measured: &mut [Measured],
    ) -> Result<()> {
        let query = skep_hiveql::parse_query(&statistics_query(table, given, columns))?;
        let planned =
            self.planner().query(&query).await.map_err(|error| Error::semantic(error.message))?;
        let keys = table.partition_columns.len();
        let mut rows = HashMap::new();
        for mut row in self.fetch(planned).await?.into_text().await? {
            let values = row.drain(..keys).map(|value| value.unwrap_or(DEFAULT_PARTITION.into()));
            rows.insert(values.collect::<Vec<_>>(), row);
        }
        for (values, statistics) in measured {
            let mut cells = rows.remove(values).into_iter().flatten();
            statistics.rows =
                Some(cells.next().flatten().and_then(|text| text.parse().ok()).unwrap_or(0));
            for column in columns {
                let entry = statistics.columns.entry(column.name.clone()).or_default();
                *entry = ColumnStatistics::default();
                for ((key, _), value) in measures(column).iter().zip(&mut cells) {
                    value.map_or(Ok(()), |value| set_measure(entry, key, &value))?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn update_statistics(
        &self,
        table: Arc<Table>,
        spec: &PartitionSpec,
        column: Option<&Ident>,
        values: &Properties,
    ) -> Result<()> {
        column.map(|name| position(&table.storage.columns, name)).transpose()?;
        let mut statistics = self.current_statistics(&table, spec).await?;
        for (_, statistics) in &mut statistics {
            for (key, value) in values {
                match (column, key.as_str()) {
                    (Some(name), _) => set_measure(
                        statistics.columns.entry(name.name.clone()).or_default(),
                        key,
                        value,
                    )?,
                    (None, "numRows") => statistics.rows = number(key, value)?,
                    // The size of rows in Java's memory, which no plan of skep's uses.
                    (None, "rawDataSize") => {}
                    (None, _) => return Err(Error::semantic(format!("Unknown statistic {key}"))),
                }
            }
        }
        self.commit(vec![Change::SetStatistics { table, statistics }]).await
    }

    async fn current_statistics(
        &self,
        table: &Table,
        spec: &PartitionSpec,
    ) -> Result<Vec<Measured>> {
        if !table.is_partitioned() {
            return Ok(vec![(
                self.all_values(table, spec)?,
                table.statistics.clone().unwrap_or_default(),
            )]);
        }
        let partitions = self.existing(table, spec).await?.into_iter();
        Ok(partitions
            .map(|partition| (partition.values, partition.statistics.unwrap_or_default()))
            .collect())
    }
}

/// One row for each partition: its values, its number of rows, then each column's measures.
fn statistics_query(table: &Table, given: &[Option<String>], columns: &[&Field]) -> String {
    let keys: Vec<_> =
        table.partition_columns.iter().map(|column| quoting::name(&column.name)).collect();
    let aggregates =
        columns.iter().flat_map(|column| measures(column)).map(|(_, aggregate)| aggregate);
    let items: Vec<_> = keys.iter().cloned().chain(["count(*)".into()]).chain(aggregates).collect();
    let mut query = format!("SELECT {} {}", items.join(", "), from_partitions(table, given));
    if !keys.is_empty() {
        query += &format!(" GROUP BY {}", keys.join(", "));
    }
    query
}

/// Hive's name for each statistic of a column, and the aggregate that computes it.
fn measures(column: &Field) -> Vec<(&'static str, String)> {
    let c = quoting::name(&column.name);
    let mut measures = vec![("numNulls", format!("count(*) - count({c})"))];
    if column.ty == HiveType::Boolean {
        measures.push(("numTrues", format!("count(if({c}, 1, NULL))")));
        measures.push(("numFalses", format!("count(if({c}, NULL, {c}))")));
        return measures;
    }
    measures.push(("numDVs", format!("`$estimate_distinct`({c})")));
    if column.ty.is_string() || column.ty == HiveType::Binary {
        measures.push(("avgColLen", format!("avg(length({c}))")));
        measures.push(("maxColLen", format!("max(length({c}))")));
    } else {
        measures.push(("lowValue", format!("min({c})")));
        measures.push(("highValue", format!("max({c})")));
    }
    measures
}

fn set_measure(statistics: &mut ColumnStatistics, key: &str, value: &str) -> Result<()> {
    match key {
        "lowValue" => statistics.min = Some(value.into()),
        "highValue" => statistics.max = Some(value.into()),
        "numNulls" => statistics.nulls = number(key, value)?,
        "numDVs" => statistics.distinct = number(key, value)?,
        "avgColLen" => statistics.average_length = number(key, value)?,
        "maxColLen" => statistics.max_length = number(key, value)?,
        "numTrues" => statistics.trues = number(key, value)?,
        "numFalses" => statistics.falses = number(key, value)?,
        _ => return Err(Error::semantic(format!("Unknown column statistic {key}"))),
    }
    Ok(())
}

fn number<T: std::str::FromStr>(key: &str, value: &str) -> Result<Option<T>> {
    value
        .parse()
        .map(Some)
        .map_err(|_| Error::semantic(format!("{key} must be a number, not '{value}'")))
}
