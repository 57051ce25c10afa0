//! ORC, read and written as Hive does.
//!
//! A file is a run of stripes and then a tail that lists them. Each node of the file's type has a
//! number, and in each stripe a few streams: which values are present, their data, their lengths.
//! A node has entries only for the rows in which its parent is not NULL.

pub mod acid;
mod bounds;
mod chunks;
pub(crate) mod convert;
mod decoder;
mod encoder;
mod footer;
mod pack;
mod proto;
mod reader;
mod statistics;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod unpack;
mod writer;

use serde::{Deserialize, Serialize};

use crate::format::{flag, number};
use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Orc {
    /// Whether columns are matched by position even in a file that has their names.
    by_position: bool,
    /// Whether dates are Gregorian in a file of Java's that does not say.
    assume_proleptic: bool,
    write_proleptic: bool,
    compression: String,
    stripe_bytes: u64,
}

impl Orc {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        const BY_POSITION: &str = "orc.force.positional.evolution";
        let compression =
            properties.get("orc.compress").or(properties.get("hive.exec.orc.default.compress"));
        let stripe_bytes = number(properties, "orc.stripe.size")?
            .or(number(properties, "hive.exec.orc.default.stripe.size")?);
        Ok(Self {
            by_position: !properties.contains_key(BY_POSITION) || flag(properties, BY_POSITION),
            assume_proleptic: flag(properties, "orc.proleptic.gregorian.default"),
            write_proleptic: flag(properties, "orc.proleptic.gregorian"),
            compression: compression.map_or("zlib", |name| name.trim()).to_ascii_lowercase(),
            stripe_bytes: stripe_bytes.unwrap_or(64 << 20),
        })
    }
}

fn corrupt(what: &str) -> Error {
    Error::Data(format!("it is corrupt: {what}"))
}
