//! Lists of columns: declared, taken from a query, and changed by ALTER TABLE.

use std::collections::HashSet;

use skep_catalog::{Field, Storage, Table};
use skep_hiveql::ast::{ColumnDef, ColumnPosition, Ident};
use skep_types::HiveType;

use crate::{Error, Result};

pub(super) fn field(definition: &ColumnDef) -> Field {
    let ColumnDef { name, ty, comment } = definition;
    Field { name: name.name.clone(), ty: ty.clone(), comment: comment.clone() }
}

pub(crate) fn position(columns: &[Field], name: &Ident) -> Result<usize> {
    columns.iter().position(|column| column.name == name.name).ok_or_else(|| {
        let known: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
        Error::unknown(10002, "Invalid column reference", &name.name, &known).at(name.span)
    })
}

/// Moves the named columns, in the order named, from the data to the partition columns.
pub(super) fn partition_by(table: &mut Table, names: &[Ident]) -> Result<()> {
    for name in names {
        let index = position(&table.storage.columns, name)?;
        table.partition_columns.push(table.storage.columns.remove(index));
    }
    Ok(())
}

pub(super) fn check_columns(storage: &Storage, partition_columns: &[Field]) -> Result<()> {
    if storage.columns.is_empty() {
        return Err(Error::coded(
            10043,
            "A table needs at least one column that is not a partition column",
        ));
    }
    let mut seen = HashSet::new();
    if let Some(column) = storage.columns.iter().find(|column| !seen.insert(&column.name)) {
        return Err(Error::coded(10036, format!("Duplicate column name: {}", column.name)));
    }
    if let Some(column) = partition_columns.iter().find(|column| !seen.insert(&column.name)) {
        let message = format!("Column repeated in partitioning columns: {}", column.name);
        return Err(Error::coded(10035, message));
    }
    if let Some(column) = partition_columns.iter().find(|column| !column.ty.is_primitive()) {
        let message = format!(
            "Partition column {} must be of primitive type, not {}",
            column.name, column.ty
        );
        return Err(Error::coded(10126, message));
    }
    let is_data = |name: &String| storage.columns.iter().any(|column| column.name == *name);
    let mut layout = storage.buckets.iter().flat_map(|buckets| {
        buckets.columns.iter().chain(buckets.sorted_by.iter().map(|column| &column.name))
    });
    match layout.find(|name| !is_data(name)) {
        Some(name) => {
            Err(Error::coded(10002, format!("The table is bucketed or sorted by {name}")))
        }
        None => Ok(()),
    }
}

/// Files cannot hold a column that is only ever NULL.
pub(super) fn check_storable(table: &Table) -> Result<()> {
    fn holds_void(ty: &HiveType) -> bool {
        match ty {
            HiveType::Array(item) => holds_void(item),
            _ => *ty == HiveType::Void || ty.members().iter().any(|member| holds_void(&member.ty)),
        }
    }
    match table.columns().iter().find(|column| holds_void(&column.ty)) {
        Some(column) => {
            let message =
                format!("Column {} would have the type VOID. Give it one with CAST", column.name);
            Err(Error::coded(10305, message))
        }
        None => Ok(()),
    }
}

pub(super) fn change_column(
    storage: &mut Storage,
    old: &Ident,
    new: &ColumnDef,
    place: Option<&ColumnPosition>,
) -> Result<()> {
    let index = position(&storage.columns, old)?;
    let mut changed = field(new);
    changed.comment = changed.comment.or(storage.columns.remove(index).comment);
    let index = match place {
        None => index,
        Some(ColumnPosition::First) => 0,
        Some(ColumnPosition::After(other)) => position(&storage.columns, other)? + 1,
    };
    storage.columns.insert(index, changed);

    let buckets = storage.buckets.iter_mut().flat_map(|buckets| {
        buckets
            .columns
            .iter_mut()
            .chain(buckets.sorted_by.iter_mut().map(|column| &mut column.name))
    });
    rename(buckets.chain(storage.skew.iter_mut().flat_map(|skew| &mut skew.columns)), old, new);
    Ok(())
}

pub(super) fn rename<'a>(
    names: impl Iterator<Item = &'a mut String>,
    old: &Ident,
    new: &ColumnDef,
) {
    names.filter(|name| **name == old.name).for_each(|name| name.clone_from(&new.name.name));
}

/// What `hive.metastore.disallow.incompatible.col.type.changes` refuses, column by position.
pub(super) fn check_widening(before: &Storage, after: &Storage) -> Result<()> {
    for (old, new) in before.columns.iter().zip(&after.columns) {
        if old.ty.is_primitive() && !old.ty.converts_to(&new.ty) {
            let message = format!(
                "The type {} of column {} is incompatible with {}",
                new.ty, new.name, old.ty
            );
            return Err(Error::semantic(message));
        }
    }
    Ok(())
}
