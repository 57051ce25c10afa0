//! Hadoop's SequenceFile and Hive's RCFile, which grew out of it.
//!
//! Both are a header and then units (records, blocks or row groups), with the file's random sync
//! mark between some of them. The units after a mark belong to the range in which it starts, and
//! those before the first to the range that starts the file.

mod frames;
mod header;
mod rcfile;
mod sequence;
#[cfg(test)]
mod tests;

pub use self::rcfile::RcFile;
pub use self::sequence::SequenceFile;
use crate::format::number;
use crate::{Error, Properties, Result};

fn corrupt() -> Error {
    Error::data("it is corrupt")
}

fn refuse_skipping(properties: &Properties) -> Result<()> {
    for key in ["skip.header.line.count", "skip.footer.line.count"] {
        if number(properties, key)?.is_some_and(|lines| lines > 0) {
            return Err(Error::Definition(format!("the property {key} is only for text files")));
        }
    }
    Ok(())
}
