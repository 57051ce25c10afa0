//! The SerDes that turn one record, such as a line, into a row and back.

mod charset;
mod csv;
mod decoder;
mod delimited;
mod encoder;
mod json;
mod nested;
mod pattern;
#[cfg(test)]
mod tests;
mod values;

use serde::{Deserialize, Serialize};
use skep_types::{Column, HiveType};

use self::charset::Charset;
use self::csv::Csv;
pub(crate) use self::decoder::{Records, RowDecoder};
use self::delimited::Delimited;
pub(crate) use self::encoder::RowEncoder;
use self::json::Json;
use self::pattern::Pattern;
use crate::classes::simple_name;
use crate::{Error, Properties, Result};

/// A SerDe with its properties.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowFormat {
    syntax: Syntax,
    /// The character set of the records, if it is not UTF-8.
    charset: Option<Charset>,
    /// Whether `timestamp.formats` is set, which only matters to a column with timestamps.
    timestamp_formats: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Syntax {
    Delimited(Delimited),
    Csv(Csv),
    Json(Json),
    Pattern(Pattern),
}

impl RowFormat {
    pub(crate) fn new(serde: &str, properties: &Properties) -> Result<Self> {
        let syntax = match simple_name(serde) {
            "LazySimpleSerDe" => Syntax::Delimited(Delimited::new(properties)),
            "MultiDelimitSerDe" => Syntax::Delimited(Delimited::with_long_delimiter(properties)?),
            "OpenCSVSerde" => Syntax::Csv(Csv::new(properties)?),
            "JsonSerDe" => Syntax::Json(Json::new(serde, properties)?),
            "RegexSerDe" => Syntax::Pattern(Pattern::new(properties)?),
            _ => return Err(Error::Definition(format!("skep does not support the SerDe {serde}"))),
        };
        Ok(Self {
            syntax,
            charset: Charset::of(properties)?,
            timestamp_formats: properties.get("timestamp.formats").is_some_and(|f| !f.is_empty()),
        })
    }

    /// See [`crate::Format::columns`].
    pub(crate) fn columns(&self, declared: &[Column]) -> Result<Vec<Column>> {
        match &self.syntax {
            Syntax::Csv(_) => {
                return Ok(declared
                    .iter()
                    .map(|c| Column::new(&c.name, HiveType::String))
                    .collect());
            }
            Syntax::Delimited(delimited) => delimited.check(declared)?,
            Syntax::Pattern(_) => Pattern::check(declared)?,
            Syntax::Json(_) => {}
        }
        Ok(declared.to_vec())
    }
}
