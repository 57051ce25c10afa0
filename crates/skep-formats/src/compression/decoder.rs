//! Decompression of input that arrives in pieces.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};

use super::Compression;
use super::blocks::{BlockReader, Codec};
use crate::{Error, Result};

/// Input that fails with `WouldBlock` until it is fed again. Each decoder resumes after that.
#[derive(Default)]
struct Feed {
    piece: Bytes,
    last: bool,
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece.is_empty() && !self.last {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, amount: usize) {
        self.piece.advance(amount);
    }
}

enum Reader {
    Plain(Feed),
    /// With whether a stream has ended, after which another may follow.
    Deflate(flate2::bufread::ZlibDecoder<Feed>, bool),
    Gzip(flate2::bufread::MultiGzDecoder<Feed>),
    Bzip2(bzip2::bufread::MultiBzDecoder<Feed>),
    Zstd(zstd::stream::read::Decoder<'static, Feed>),
    Blocks(BlockReader<Feed>),
}

pub(crate) struct Decoder(Reader);

impl Decoder {
    pub fn new(compression: Option<Compression>) -> Result<Self> {
        let feed = Feed::default();
        let Some(compression) = compression else { return Ok(Self(Reader::Plain(feed))) };
        Ok(Self(match compression {
            Compression::Deflate => Reader::Deflate(flate2::bufread::ZlibDecoder::new(feed), false),
            Compression::Gzip => Reader::Gzip(flate2::bufread::MultiGzDecoder::new(feed)),
            Compression::Bzip2 => Reader::Bzip2(bzip2::bufread::MultiBzDecoder::new(feed)),
            Compression::Zstd => Reader::Zstd(zstd::stream::read::Decoder::with_buffer(feed)?),
            Compression::Snappy => Reader::Blocks(BlockReader::new(Codec::Snappy, feed)),
            Compression::Lz4 => Reader::Blocks(BlockReader::new(Codec::Lz4, feed)),
        }))
    }

    /// Supplies more input, once `read` has asked for it.
    pub fn feed(&mut self, piece: Bytes, last: bool) {
        let feed = match &mut self.0 {
            Reader::Plain(feed) => feed,
            Reader::Deflate(reader, _) => reader.get_mut(),
            Reader::Gzip(reader) => reader.get_mut(),
            Reader::Bzip2(reader) => reader.get_mut(),
            Reader::Zstd(reader) => reader.get_mut(),
            Reader::Blocks(reader) => &mut reader.input,
        };
        *feed = Feed { piece, last };
    }

    /// Fills part of a buffer that is not empty. `None` asks for input, and 0 is the end.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>> {
        let length = match &mut self.0 {
            Reader::Plain(feed) => feed.read(buffer),
            Reader::Deflate(reader, ended) => inflate(reader, ended, buffer),
            Reader::Gzip(reader) => reader.read(buffer),
            Reader::Bzip2(reader) => reader.read(buffer),
            Reader::Zstd(reader) => reader.read(buffer),
            Reader::Blocks(reader) => reader.read(buffer),
        };
        match length {
            Ok(length) => Ok(Some(length)),
            Err(error) => match error.kind() {
                io::ErrorKind::WouldBlock => Ok(None),
                io::ErrorKind::UnexpectedEof => {
                    Err(Error::data("its compressed data is truncated"))
                }
                _ => Err(Error::Data(format!("its compressed data is corrupt: {error}"))),
            },
        }
    }
}

fn inflate(
    reader: &mut flate2::bufread::ZlibDecoder<Feed>,
    ended: &mut bool,
    buffer: &mut [u8],
) -> io::Result<usize> {
    loop {
        if *ended {
            if reader.get_mut().fill_buf()?.is_empty() {
                return Ok(0);
            }
            let feed = std::mem::take(reader.get_mut());
            reader.reset(feed);
        }
        *ended = false;
        match reader.read(buffer)? {
            0 => *ended = true,
            length => return Ok(length),
        }
    }
}
