//! The clauses that say how rows lie in files: ROW FORMAT, STORED AS, CLUSTERED BY, SKEWED BY.

use skep_catalog::{Buckets, Properties, Skew, SortColumn, Storage};
use skep_formats::Classes;
use skep_hiveql::ast::{self, Delimiters, FileFormat, Ident, RowFormat, StorageClause};

use super::columns::position;
use crate::execution::Execution;
use crate::{Error, Result};

impl Execution<'_> {
    /// A storage with no columns yet, in `default_format` unless the clause names one.
    pub(crate) fn storage(&self, clause: &StorageClause, default_format: &str) -> Result<Storage> {
        let mut storage = Storage::default();
        match &clause.file_format {
            Some(format) => self.set_file_format(&mut storage, format)?,
            None => self.set_named_format(&mut storage, default_format)?,
        }
        match &clause.row_format {
            Some(RowFormat::Delimited(delimiters)) => {
                storage.serde_properties = delimiter_properties(delimiters)?;
            }
            Some(RowFormat::Serde { class, properties }) => {
                storage.serde.clone_from(class);
                storage.serde_properties.extend(properties.iter().cloned());
            }
            None => {}
        }
        Ok(storage)
    }

    pub(super) fn default_format(&self, is_managed: bool) -> &str {
        let managed = self.settings().get("hive.default.fileformat.managed");
        let managed = managed.filter(|name| is_managed && !name.eq_ignore_ascii_case("none"));
        managed.or(self.settings().get("hive.default.fileformat")).unwrap_or("textfile")
    }

    pub(super) fn set_file_format(&self, storage: &mut Storage, format: &FileFormat) -> Result<()> {
        match format {
            FileFormat::Named(name) => {
                self.set_named_format(storage, &name.name).map_err(|error| error.at(name.span))
            }
            FileFormat::Classes { input, output, serde } => {
                let serde = serde.as_deref().unwrap_or(Classes::TEXT.serde);
                set_classes(storage, Classes { serde, input_format: input, output_format: output });
                Ok(())
            }
        }
    }

    fn set_named_format(&self, storage: &mut Storage, name: &str) -> Result<()> {
        let mut classes = Classes::stored_as(name)?;
        let chosen_serde = match name.to_ascii_lowercase().as_str() {
            "rcfile" => self.settings().get("hive.default.rcfile.serde"),
            "textfile" | "sequencefile" => self.settings().get("hive.default.serde"),
            _ => None,
        };
        classes.serde = chosen_serde.unwrap_or(classes.serde);
        set_classes(storage, classes);
        Ok(())
    }

    pub(super) fn skew(&self, storage: &Storage, skew: &ast::Skew) -> Result<Skew> {
        let positions = skew.columns.iter().map(|name| position(&storage.columns, name));
        let positions: Vec<_> = positions.collect::<Result<_>>()?;
        let texts = |values: &Vec<ast::Expr>| {
            let typed =
                values.iter().zip(positions.iter().map(|index| &storage.columns[*index].ty));
            typed.map(|(value, ty)| Ok(self.planner().partition_value(value, ty)?)).collect()
        };
        Ok(Skew {
            columns: names(&skew.columns),
            values: skew.values.iter().map(texts).collect::<Result<_>>()?,
            stored_as_directories: skew.as_directories,
        })
    }
}

fn set_classes(storage: &mut Storage, classes: Classes) {
    storage.serde = classes.serde.into();
    storage.input_format = classes.input_format.into();
    storage.output_format = classes.output_format.into();
}

fn delimiter_properties(delimiters: &Delimiters) -> Result<Properties> {
    let Delimiters { fields, escape, collection_items, map_keys, lines, null } = delimiters;
    if lines.as_ref().is_some_and(|end| end != "\n" && end != "10") {
        return Err(Error::coded(10089, "LINES TERMINATED BY only supports newline '\\n'"));
    }
    let properties = [
        ("field.delim", fields),
        ("serialization.format", fields),
        ("escape.delim", escape),
        ("collection.delim", collection_items),
        ("mapkey.delim", map_keys),
        ("line.delim", lines),
        ("serialization.null.format", null),
    ];
    Ok(properties
        .into_iter()
        .filter_map(|(key, value)| Some((key.into(), value.clone()?)))
        .collect())
}

pub(super) fn buckets(storage: &Storage, buckets: &ast::Buckets) -> Result<Buckets> {
    for name in buckets.columns.iter().chain(buckets.sorted_by.iter().map(|column| &column.name)) {
        position(&storage.columns, name)?;
    }
    let sort_column = |column: &ast::SortColumn| {
        if column.nulls_first == Some(column.descending) {
            let what = "SORTED BY with ASC NULLS LAST or DESC NULLS FIRST";
            return Err(Error::unsupported(what).at(column.name.span));
        }
        Ok(SortColumn { name: column.name.name.clone(), ascending: !column.descending })
    };
    Ok(Buckets {
        columns: names(&buckets.columns),
        count: buckets.count,
        sorted_by: buckets.sorted_by.iter().map(sort_column).collect::<Result<_>>()?,
        version: 2,
    })
}

pub(super) fn names(idents: &[Ident]) -> Vec<String> {
    idents.iter().map(|ident| ident.name.clone()).collect()
}
