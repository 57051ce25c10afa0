//! Text files: a row on each line, in any [`RowFormat`].

mod lines;
mod pipe;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

use serde::{Deserialize, Serialize};

use crate::format::number;
use crate::rows::RowFormat;
use crate::{Compression, Error, Properties, Result};

/// Hive's default for `hive.file.max.footer`.
const MAX_FOOTER_LINES: u64 = 100;
const MAX_HEADER_LINES: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub(crate) rows: RowFormat,
    header_lines: usize,
    footer_lines: usize,
    /// What ends a line, if not the usual line breaks. Never empty.
    terminator: Option<String>,
}

impl Text {
    pub(crate) fn new(rows: RowFormat, properties: &Properties) -> Result<Self> {
        let lines = |key: &str, limit: u64| match number(properties, key)?.unwrap_or(0) {
            count if count <= limit => Ok(count as usize),
            _ => Err(Error::Definition(format!("the property {key} can be {limit} at most"))),
        };
        let terminator = properties.get("textinputformat.record.delimiter");
        let terminator = terminator.filter(|text| !text.is_empty()).cloned();
        if let Some(written) = properties.get("line.delim")
            && !matches!(written.as_str(), "\n" | "10")
            && Some(written) != terminator.as_ref()
        {
            let message = format!("LINES TERMINATED BY only supports '\\n', not {written:?}");
            return Err(Error::Definition(message));
        }
        Ok(Self {
            rows,
            header_lines: lines("skip.header.line.count", MAX_HEADER_LINES)?,
            footer_lines: lines("skip.footer.line.count", MAX_FOOTER_LINES)?,
            terminator,
        })
    }

    /// A terminator of several bytes may overlap itself, so it is only found from the start.
    pub(crate) fn can_split(&self, file_name: &str) -> bool {
        Compression::of_file(file_name).is_none() && self.terminator().is_none_or(|t| t.len() == 1)
    }

    fn terminator(&self) -> Option<&[u8]> {
        self.terminator.as_deref().map(str::as_bytes)
    }
}
