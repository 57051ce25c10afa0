//! The clauses that say how rows are kept: formats, buckets, skew and properties.

use super::Parser;
use crate::ast::{
    Buckets, Delimiters, FileFormat, Properties, RowFormat, Skew, SortColumn, StorageClause,
};
use crate::error::{Result, SyntaxError};

impl Parser<'_> {
    pub(super) fn storage_clause(&mut self) -> Result<StorageClause> {
        Ok(StorageClause { row_format: self.row_format()?, file_format: self.stored_as()? })
    }

    pub(super) fn row_format(&mut self) -> Result<Option<RowFormat>> {
        self.after("row format", |p| {
            if p.expect_choice(&[("delimited", true), ("serde", false)])? {
                return p.delimiters().map(RowFormat::Delimited);
            }
            let (class, properties) = p.serde()?;
            Ok(RowFormat::Serde { class, properties })
        })
    }

    /// `'class' [WITH SERDEPROPERTIES (..)]`.
    pub(super) fn serde(&mut self) -> Result<(String, Properties)> {
        Ok((self.string()?, self.properties_after("with serdeproperties")?))
    }

    fn delimiters(&mut self) -> Result<Delimiters> {
        let mut delimiters = Delimiters::default();
        loop {
            let (slot, phrase) = match self.peek().text {
                "fields" => (&mut delimiters.fields, "fields terminated by"),
                "escaped" => (&mut delimiters.escape, "escaped by"),
                "collection" => {
                    (&mut delimiters.collection_items, "collection items terminated by")
                }
                "map" if self.at("map keys") => {
                    (&mut delimiters.map_keys, "map keys terminated by")
                }
                "lines" => (&mut delimiters.lines, "lines terminated by"),
                "null" => (&mut delimiters.null, "null defined as"),
                _ => return Ok(delimiters),
            };
            if slot.is_some() {
                return Err(self.repeated_clause());
            }
            self.expect(phrase)?;
            *slot = Some(self.string()?);
        }
    }

    pub(super) fn stored_as(&mut self) -> Result<Option<FileFormat>> {
        if self.at("stored by") {
            return Err(self.error("storage handlers (STORED BY) are not supported"));
        }
        self.after("stored", |p| {
            p.expect("as")?;
            p.file_format()
        })
    }

    pub(super) fn file_format(&mut self) -> Result<FileFormat> {
        let Some(input) = self.string_after("inputformat")? else {
            return self.ident().map(FileFormat::Named);
        };
        self.expect("outputformat")?;
        Ok(FileFormat::Classes {
            input,
            output: self.string()?,
            serde: self.string_after("serde")?,
        })
    }

    pub(super) fn buckets(&mut self) -> Result<Buckets> {
        self.expect("clustered by")?;
        let columns = self.idents()?;
        let sort_column = |p: &mut Self| {
            let (name, (descending, nulls_first)) = (p.ident()?, p.direction());
            Ok(SortColumn { name, descending, nulls_first })
        };
        let sorted_by = self.after("sorted by", |p| p.parenthesized_list(sort_column))?;
        Ok(Buckets {
            columns,
            sorted_by: sorted_by.unwrap_or_default(),
            count: self.bucket_count()?,
        })
    }

    pub(super) fn bucket_count(&mut self) -> Result<u32> {
        self.expect("into")?;
        let count = self.positive_integer()?;
        self.expect("buckets")?;
        Ok(count)
    }

    pub(super) fn skew(&mut self) -> Result<Skew> {
        self.expect("skewed by")?;
        let columns = self.idents()?;
        self.expect("on")?;
        let values = self.parenthesized_list(|p| {
            let start = p.start();
            let value = match p.at("(") {
                true => p.parenthesized_list(Self::constant)?,
                false => vec![p.constant()?],
            };
            if value.len() != columns.len() {
                let message = "a skewed value needs one constant for each skewed column";
                return Err(SyntaxError::new(message, p.since(start)));
            }
            Ok(value)
        })?;
        Ok(Skew { columns, values, as_directories: self.eat("stored as directories") })
    }

    /// `('key' = 'value', ..)`.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        self.parenthesized_list(|p| {
            let key = p.string()?;
            p.expect("=")?;
            Ok((key, p.string()?))
        })
    }

    pub(super) fn properties_after(&mut self, phrase: &str) -> Result<Properties> {
        Ok(self.after(phrase, Self::properties)?.unwrap_or_default())
    }

    /// `('key', ..)`. Values may be written, and mean nothing.
    pub(super) fn property_keys(&mut self) -> Result<Vec<String>> {
        self.parenthesized_list(|p| {
            let key = p.string()?;
            p.string_after("=")?;
            Ok(key)
        })
    }
}
