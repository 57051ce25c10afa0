//! The header and blocks of a file, and the encodings that they share with records.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::ops::Range;

use crate::input::{Input, MAX_RECORD};
use crate::rows::cursor::Cursor;
use crate::{Compression, Error, Result, SourceFile, varint};

const MAGIC: &[u8] = b"Obj\x01";
pub(super) const SCHEMA_KEY: &str = "avro.schema";
pub(super) const CODEC_KEY: &str = "avro.codec";
/// Values such as null take no bytes, so the size of a block does not bound their number.
const MOST_EMPTY_ITEMS: usize = 1 << 20;

pub(super) type Metadata = BTreeMap<String, Vec<u8>>;
pub(super) type Mark = [u8; 16];

#[inline]
pub(super) fn long(cursor: &mut Cursor) -> Option<i64> {
    varint::read(cursor).map(varint::unzigzag)
}

#[inline]
pub(super) fn bytes<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let length = usize::try_from(long(cursor)?).ok()?;
    cursor.take(length)
}

/// Calls `item` for each item of an array or map.
pub(super) fn items<'a>(
    cursor: &mut Cursor<'a>,
    mut item: impl FnMut(&mut Cursor<'a>) -> Option<()>,
) -> Option<usize> {
    let (mut total, most) = (0usize, cursor.0.len().max(MOST_EMPTY_ITEMS));
    loop {
        let count = match long(cursor)? {
            0 => return Some(total),
            // The size in bytes follows.
            count @ ..0 => long(cursor).and(Some(count.unsigned_abs() as usize))?,
            count => count as usize,
        };
        total = total.checked_add(count).filter(|&total| total <= most)?;
        (0..count).try_for_each(|_| item(cursor))?;
    }
}

pub(super) fn write_long(value: i64, out: &mut Vec<u8>) {
    varint::write(varint::zigzag(value), out);
}

pub(super) fn write_bytes(value: &[u8], out: &mut Vec<u8>) {
    write_long(value.len() as i64, out);
    out.extend_from_slice(value);
}

/// Writes an array or a map.
pub(super) fn write_items<T>(
    mut items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    if items.len() > 0 {
        write_long(items.len() as i64, out);
    }
    items.try_for_each(|item| write(item, out))?;
    out.push(0);
    Ok(())
}

pub(super) fn header(metadata: &Metadata, mark: &Mark) -> Result<Vec<u8>> {
    let mut out = MAGIC.to_vec();
    write_items(metadata.iter(), &mut out, |(key, value), out| {
        write_bytes(key.as_bytes(), out);
        write_bytes(value, out);
        Ok(())
    })?;
    out.extend(mark);
    Ok(out)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    Null,
    Deflate,
    Snappy,
    Bzip2,
    Zstandard,
}

impl Codec {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "null" => Self::Null,
            "deflate" => Self::Deflate,
            "snappy" => Self::Snappy,
            "bzip2" => Self::Bzip2,
            "zstandard" => Self::Zstandard,
            _ => return None,
        })
    }

    pub fn compress(self, data: &[u8]) -> Result<Cow<'_, [u8]>> {
        let mut out = Vec::new();
        match self {
            Self::Null => return Ok(data.into()),
            Self::Deflate => {
                let mut encoder = flate2::write::DeflateEncoder::new(&mut out, Default::default());
                encoder.write_all(data)?;
                encoder.finish()?;
            }
            Self::Snappy => {
                out = snap::raw::Encoder::new().compress_vec(data).map_err(Error::data)?;
                out.extend(crc32fast::hash(data).to_be_bytes());
            }
            Self::Bzip2 => Compression::Bzip2.compress(data, &mut out)?,
            Self::Zstandard => Compression::Zstd.compress(data, &mut out)?,
        }
        Ok(out.into())
    }

    fn decompress(self, stored: &[u8]) -> Option<Vec<u8>> {
        let reader: Box<dyn Read> = match self {
            Self::Null => return Some(stored.to_vec()),
            Self::Snappy => {
                let (stored, checksum) = stored.split_last_chunk()?;
                snap::raw::decompress_len(stored).ok().filter(|&length| length <= MAX_RECORD)?;
                let data = snap::raw::Decoder::new().decompress_vec(stored).ok()?;
                return (crc32fast::hash(&data).to_be_bytes() == *checksum).then_some(data);
            }
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(stored)),
            Self::Zstandard => Box::new(zstd::stream::read::Decoder::with_buffer(stored).ok()?),
        };
        let mut data = Vec::new();
        reader.take(MAX_RECORD as u64 + 1).read_to_end(&mut data).ok()?;
        (data.len() <= MAX_RECORD).then_some(data)
    }
}

pub(super) struct Block {
    pub offset: u64,
    pub records: usize,
    pub data: Vec<u8>,
}

/// The blocks of a range.
pub(super) struct Blocks {
    pub metadata: Metadata,
    codec: Codec,
    mark: Mark,
    /// Starts at a mark.
    input: Input,
    end: u64,
}

impl Blocks {
    pub async fn open(file: &SourceFile, range: Range<u64>) -> Result<Option<Self>> {
        if range.is_empty() || range.start >= file.size {
            return Ok(None);
        }
        let mut input = Input::new(file, 0, if range.start == 0 { range.end } else { 0 }, None)?;
        let (metadata, mark) = loop {
            input.extend().await?;
            let mut cursor = Cursor(input.window());
            if cursor.take(MAGIC.len()) != Some(MAGIC) {
                return Err(Error::data("it is not an Avro container file"));
            }
            if let Some((metadata, mark)) = parse_header(&mut cursor) {
                input.consume(input.window().len() - cursor.0.len() - mark.len());
                break (metadata, mark);
            }
            if input.ended() {
                return Err(truncated());
            }
        };
        let codec = metadata.get(CODEC_KEY).map_or("null".into(), |n| String::from_utf8_lossy(n));
        let codec = Codec::named(&codec)
            .ok_or_else(|| Error::Data(format!("skep does not read Avro's codec '{codec}'")))?;
        if range.start > 0 {
            input = Input::new(file, range.start.max(input.offset()), range.end, None)?;
            if !input.seek(&mark, range.end).await? {
                return Ok(None);
            }
        }
        Ok(Some(Self { metadata, codec, mark, input, end: range.end }))
    }

    pub async fn next(&mut self) -> Result<Option<Block>> {
        while self.input.offset() < self.end {
            let offset = self.input.offset() + self.mark.len() as u64;
            let window = self.input.window();
            let mut cursor = Cursor(window.get(self.mark.len()..).unwrap_or_default());
            let at_end = cursor.0.is_empty();
            let Some((records, stored, mark)) = parse_block(&mut cursor) else {
                match self.input.ended() {
                    true if at_end => break,
                    true => return Err(truncated()),
                    false => self.input.extend().await?,
                }
                continue;
            };
            let data = self.codec.decompress(stored).filter(|_| mark == self.mark);
            let data = data.filter(|data| records <= data.len().max(MOST_EMPTY_ITEMS));
            let data = data.ok_or_else(|| corrupt(offset))?;
            self.input.consume(window.len() - cursor.0.len() - mark.len());
            return Ok(Some(Block { offset, records, data }));
        }
        Ok(None)
    }
}

fn parse_header(cursor: &mut Cursor) -> Option<(Metadata, Mark)> {
    let mut metadata = Metadata::new();
    items(cursor, |cursor| {
        metadata.insert(String::from_utf8_lossy(bytes(cursor)?).into(), bytes(cursor)?.into());
        Some(())
    })?;
    Some((metadata, cursor.array()?))
}

fn parse_block<'a>(cursor: &mut Cursor<'a>) -> Option<(usize, &'a [u8], Mark)> {
    Some((long(cursor)? as usize, bytes(cursor)?, cursor.array()?))
}

fn truncated() -> Error {
    Error::data("it is truncated or corrupt")
}

pub(super) fn corrupt(block: u64) -> Error {
    Error::Data(format!("its block at byte {block} is corrupt"))
}
