use bytes::Bytes;

use crate::compression::Decoder;
use crate::input::MAX_RECORD;
use crate::rows::cursor::{Cursor, write_length, write_text};
use crate::{Compression, Error, Result};

const SEQUENCE_MAGIC: [u8; 4] = *b"SEQ\x06";
const RCFILE_MAGIC: [u8; 4] = *b"RCF\x01";
/// The first RCFiles had a SequenceFile's header, with this class of values.
const RCFILE_VALUES: &str = "org.apache.hadoop.hive.ql.io.RCFile$ValueBuffer";
const COLUMNS_KEY: &[u8] = b"hive.io.rcfile.column.number";
pub(super) const BYTES_CLASS: &str = "org.apache.hadoop.io.BytesWritable";
pub(super) const TEXT_CLASS: &str = "org.apache.hadoop.io.Text";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Contents {
    /// `blocks` says that records are compressed together, and not each value apart.
    Records {
        value_class: String,
        blocks: bool,
    },
    RowGroups {
        columns: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub contents: Contents,
    pub compression: Option<Compression>,
    /// Four bytes of 0xFF, where a record's length would be, and the file's sixteen.
    pub mark: [u8; 20],
}

impl Header {
    pub fn new(contents: Contents, compression: Option<Compression>) -> Self {
        Self { contents, compression, mark: mark(rand::random()) }
    }

    /// `None` if the cursor ends before the header does.
    pub fn parse(cursor: &mut Cursor) -> Option<Result<Self>> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (value_class, compressed, blocks) = match cursor.array()? {
            SEQUENCE_MAGIC => {
                let _key_class = cursor.text()?;
                (text(cursor.text()?), cursor.byte()? != 0, cursor.byte()? != 0)
            }
            RCFILE_MAGIC => (RCFILE_VALUES.into(), cursor.byte()? != 0, false),
            _ => return Some(Err(Error::data("it is neither a SequenceFile nor an RCFile"))),
        };
        let codec = if compressed { Some(text(cursor.text()?)) } else { None };
        let mut columns = 0;
        for _ in 0..cursor.length()? {
            if let (COLUMNS_KEY, value) = (cursor.text()?, cursor.text()?) {
                columns = text(value).parse().unwrap_or(0);
            }
        }
        let mark = mark(cursor.array()?);
        let contents = match value_class.as_str() {
            RCFILE_VALUES => Contents::RowGroups { columns },
            _ => Contents::Records { value_class, blocks },
        };
        let compression = codec.map(|class| Compression::of_class(&class)).transpose();
        Some(compression.map(|compression| Self { contents, compression, mark }))
    }

    pub fn write(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let compressed = u8::from(self.compression.is_some());
        match &self.contents {
            Contents::Records { value_class, blocks } => {
                out.extend(SEQUENCE_MAGIC);
                write_text(BYTES_CLASS.as_bytes(), &mut out);
                write_text(value_class.as_bytes(), &mut out);
                out.extend([compressed, u8::from(*blocks)]);
            }
            Contents::RowGroups { .. } => out.extend(RCFILE_MAGIC.into_iter().chain([compressed])),
        }
        if let Some(codec) = self.compression {
            write_text(codec.class().as_bytes(), &mut out);
        }
        match self.contents {
            Contents::Records { .. } => write_length(0, &mut out),
            Contents::RowGroups { columns } => {
                write_length(1, &mut out);
                write_text(COLUMNS_KEY, &mut out);
                write_text(columns.to_string().as_bytes(), &mut out);
            }
        }
        out.extend(&self.mark[4..]);
        out
    }

    pub fn compress(&self, data: Vec<u8>) -> Result<Vec<u8>> {
        let Some(codec) = self.compression else { return Ok(data) };
        let mut out = Vec::new();
        codec.compress(&data, &mut out)?;
        Ok(out)
    }

    pub fn decompress<'a>(&self, data: &'a [u8]) -> Result<std::borrow::Cow<'a, [u8]>> {
        if self.compression.is_none() || data.is_empty() {
            return Ok(data.into());
        }
        let mut decoder = Decoder::new(self.compression)?;
        decoder.feed(Bytes::copy_from_slice(data), true);
        let (mut out, mut filled) = (vec![0; data.len() * 4], 0);
        while let Some(length @ 1..) = decoder.read(&mut out[filled..])? {
            filled += length;
            if filled > MAX_RECORD {
                let limit = MAX_RECORD >> 20;
                return Err(Error::Data(format!(
                    "a block is larger than the limit of {limit} MiB"
                )));
            }
            if filled == out.len() {
                out.resize(filled * 2, 0);
            }
        }
        out.truncate(filled);
        Ok(out.into())
    }
}

fn mark(sync: [u8; 16]) -> [u8; 20] {
    let mut mark = [0xFF; 20];
    mark[4..].copy_from_slice(&sync);
    mark
}
