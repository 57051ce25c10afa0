//! A spec as HiveQL. Every name and value is quoted, and every type is parsed first.

use std::collections::BTreeMap;

use skep_api::{SortedColumn, TableBuckets, TableColumn, TableSpec};
use skep_catalog::TableName;
use skep_formats::Classes;
use skep_session::quoting::{self, string};
use skep_types::HiveType;

use crate::{Error, Result};

/// The properties that have fields of their own.
const FIELDS: [&str; 3] = ["comment", "external", "transactional"];

/// Creates the table, and its database if need be.
pub fn create_statements(table: &TableName, spec: &TableSpec) -> Result<String> {
    check(spec)?;
    let mut clauses = vec![
        format!("CREATE DATABASE IF NOT EXISTS {};", quoting::name(&table.database)),
        format!("CREATE {}TABLE", if spec.external { "EXTERNAL " } else { "" }),
        quoting::table(table),
        columns(&spec.columns, "columns")?,
    ];
    clauses.extend(spec.comment.as_ref().map(|text| format!("COMMENT {}", string(text))));
    if !spec.partitioned_by.is_empty() {
        let columns = columns(&spec.partitioned_by, "partitionedBy")?;
        clauses.push(format!("PARTITIONED BY {columns}"));
    }
    clauses.extend(spec.buckets.as_ref().map(buckets));
    clauses.push(storage(spec)?);
    clauses.extend(spec.location.as_ref().map(|text| format!("LOCATION {}", string(text))));
    let mut properties = spec.properties.clone();
    properties.extend(spec.transactional.then(|| ("transactional".into(), "true".into())));
    if !properties.is_empty() {
        clauses.push(format!("TBLPROPERTIES {}", pairs(&properties)));
    }
    Ok(clauses.join(" "))
}

fn check(spec: &TableSpec) -> Result<()> {
    let listed = |field: &&str| spec.properties.keys().any(|key| key.eq_ignore_ascii_case(field));
    let fault = if let Some(field) = FIELDS.into_iter().find(listed) {
        format!("spec.properties cannot hold {field}; set spec.{field}")
    } else if spec.columns.is_empty() {
        "spec.columns is empty".into()
    } else if spec.discover_partitions && spec.partitioned_by.is_empty() {
        "spec.discoverPartitions needs spec.partitionedBy".into()
    } else if spec.discover_partitions && spec.transactional {
        "spec.discoverPartitions is for tables that are not transactional".into()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(fault))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("({})", items.collect::<Vec<_>>().join(", "))
}

fn pairs(properties: &BTreeMap<String, String>) -> String {
    list(properties.iter().map(|(key, value)| format!("{}={}", string(key), string(value))))
}

fn columns(columns: &[TableColumn], field: &str) -> Result<String> {
    let column = |(index, column): (usize, &TableColumn)| {
        let ty = column.ty.parse::<HiveType>();
        let ty =
            ty.map_err(|cause| Error::Invalid(format!("spec.{field}[{index}].type: {cause}")))?;
        let comment = column.comment.as_ref().map(|text| format!(" COMMENT {}", string(text)));
        Ok(format!("{} {ty:#}{}", quoting::name(&column.name), comment.unwrap_or_default()))
    };
    Ok(list(columns.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?.into_iter()))
}

fn buckets(TableBuckets { columns, count, sorted_by }: &TableBuckets) -> String {
    let key = |column: &SortedColumn| {
        let order = if column.descending { "DESC" } else { "ASC" };
        format!("{} {order}", quoting::name(&column.name))
    };
    let columns = list(columns.iter().map(|name| quoting::name(name)));
    let order = (!sorted_by.is_empty()).then(|| list(sorted_by.iter().map(key)));
    let order = order.map(|keys| format!(" SORTED BY {keys}")).unwrap_or_default();
    format!("CLUSTERED BY {columns}{order} INTO {count} BUCKETS")
}

fn storage(spec: &TableSpec) -> Result<String> {
    let usual = if spec.transactional { "orc" } else { "textfile" };
    let classes = Classes::stored_as(spec.format.as_deref().unwrap_or(usual))
        .map_err(|cause| Error::Invalid(format!("spec.format: {cause}")))?;
    let properties = match spec.serde_properties.is_empty() {
        true => String::new(),
        false => format!(" WITH SERDEPROPERTIES {}", pairs(&spec.serde_properties)),
    };
    Ok(format!(
        "ROW FORMAT SERDE {}{properties} STORED AS INPUTFORMAT {} OUTPUTFORMAT {}",
        string(spec.serde.as_deref().unwrap_or(classes.serde)),
        string(classes.input_format),
        string(classes.output_format),
    ))
}
