//! Hadoop's compression codecs. Every one of them reads concatenated streams as one.

mod blocks;
mod decoder;

use std::io::Write;

use serde::{Deserialize, Serialize};

pub(crate) use self::decoder::Decoder;
use crate::classes::simple_name;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// zlib, which Hadoop calls `DefaultCodec`.
    Deflate,
    Gzip,
    Bzip2,
    Zstd,
    Snappy,
    Lz4,
}

impl Compression {
    pub(crate) const ALL: [Self; 6] =
        [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Zstd, Self::Snappy, Self::Lz4];

    /// The compression that a session's settings ask for in its output.
    pub fn of_output(setting: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        if !setting("hive.exec.compress.output").is_some_and(|on| on.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        setting("mapreduce.output.fileoutputformat.compress.codec")
            .or_else(|| setting("mapred.output.compression.codec"))
            .map_or(Ok(Self::Deflate), |class| Self::of_class(class.trim()))
            .map(Some)
    }

    pub(crate) fn of_class(class: &str) -> Result<Self> {
        let name = simple_name(class);
        let known = Self::ALL.into_iter().find(|codec| simple_name(codec.class()) == name);
        known.or((name == "DeflateCodec").then_some(Self::Deflate)).ok_or_else(|| {
            Error::Definition(format!("skep does not support the compression codec {class}"))
        })
    }

    /// As in Hadoop, only the name tells.
    pub(crate) fn of_file(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        Self::ALL.into_iter().find(|codec| codec.extension()[1..].eq_ignore_ascii_case(extension))
    }

    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Deflate => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Deflate => ".deflate",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
        }
    }

    /// The usual ratio on text, for estimates.
    pub(crate) fn expansion(self) -> u64 {
        match self {
            Self::Deflate | Self::Gzip | Self::Zstd => 6,
            Self::Bzip2 => 8,
            Self::Snappy | Self::Lz4 => 3,
        }
    }

    /// Appends one complete stream to `out`.
    pub fn compress(self, data: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Deflate => {
                let mut encoder = flate2::write::ZlibEncoder::new(out, Default::default());
                encoder.write_all(data)?;
                encoder.finish()?;
            }
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, Default::default());
                encoder.write_all(data)?;
                encoder.finish()?;
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, Default::default());
                encoder.write_all(data)?;
                encoder.finish()?;
            }
            Self::Zstd => zstd::stream::copy_encode(data, out, zstd::DEFAULT_COMPRESSION_LEVEL)?,
            Self::Snappy => blocks::compress(blocks::Codec::Snappy, data, out)?,
            Self::Lz4 => blocks::compress(blocks::Codec::Lz4, data, out)?,
        }
        Ok(())
    }
}
