//! The SerDes that turn one record, such as a line, into a row and back.

mod binary;
mod charset;
mod csv;
pub(crate) mod cursor;
mod decoder;
mod delimited;
mod encoder;
mod json;
mod nested;
mod pattern;
mod scalars;
#[cfg(test)]
mod tests;
pub(crate) mod values;

use serde::{Deserialize, Serialize};
use skep_types::{Column, HiveType, Zone};

use self::charset::Charset;
use self::csv::Csv;
pub(crate) use self::decoder::{Records, RowDecoder};
use self::delimited::Delimited;
pub(crate) use self::encoder::RowEncoder;
use self::json::Json;
use self::pattern::Pattern;
use self::scalars::Scalars;
use crate::classes::simple_name;
use crate::{Error, Properties, Result};

/// A SerDe with its properties.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowFormat {
    syntax: Syntax,
    /// The character set of the records, if it is not UTF-8.
    charset: Option<Charset>,
    timestamp_formats: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Syntax {
    Delimited(Delimited),
    Csv(Csv),
    Json(Json),
    Pattern(Pattern),
    Binary,
}

impl RowFormat {
    pub(crate) fn new(serde: &str, properties: &Properties) -> Result<Self> {
        let syntax = match simple_name(serde) {
            "LazySimpleSerDe" => Syntax::Delimited(Delimited::new(properties)),
            "MultiDelimitSerDe" => Syntax::Delimited(Delimited::with_long_delimiter(properties)?),
            "OpenCSVSerde" => Syntax::Csv(Csv::new(properties)?),
            "JsonSerDe" => Syntax::Json(Json::new(serde, properties)?),
            "RegexSerDe" => Syntax::Pattern(Pattern::new(properties)?),
            "LazyBinarySerDe" => Syntax::Binary,
            _ => return Err(Error::Definition(format!("skep does not support the SerDe {serde}"))),
        };
        Self::with(syntax, properties)
    }

    /// For an RCFile, which keeps the fields of a row apart.
    pub(crate) fn columnar(serde: &str, properties: &Properties) -> Result<Self> {
        let syntax = match simple_name(serde) {
            "ColumnarSerDe" => Syntax::Delimited(Delimited::new(properties)),
            "LazyBinaryColumnarSerDe" => Syntax::Binary,
            _ => return Err(Error::Definition(format!("an RCFile cannot have the SerDe {serde}"))),
        };
        // Hive's columnar SerDes take no notice of an encoding.
        Ok(Self { charset: None, ..Self::with(syntax, properties)? })
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.syntax == Syntax::Binary
    }

    fn with(syntax: Syntax, properties: &Properties) -> Result<Self> {
        let timestamp_formats = properties.get("timestamp.formats").cloned().unwrap_or_default();
        Scalars::new(Zone::UTC, &timestamp_formats)?;
        Ok(Self {
            charset: Charset::of(properties)?.filter(|_| syntax != Syntax::Binary),
            timestamp_formats,
            syntax,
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
            Syntax::Binary => binary::check(declared)?,
            Syntax::Json(_) => {}
        }
        Ok(declared.to_vec())
    }
}
