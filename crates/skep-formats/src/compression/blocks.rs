//! Hadoop's framing of Snappy and LZ4: the length of a block's data, then compressed chunks, each
//! after its own length, until they add up to it. Lengths are 32 bits, big-endian.

use std::io::{self, BufRead, Cursor, Read};

/// Well within the 256 KiB that Hadoop's decompressors take by default.
const WRITTEN_BLOCK: usize = 128 << 10;
const MAX_BLOCK: usize = 128 << 20;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Snappy,
    Lz4,
}

pub(super) fn compress(codec: Codec, data: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    if data.is_empty() {
        out.extend([0; 4]);
    }
    for block in data.chunks(WRITTEN_BLOCK) {
        let chunk = match codec {
            Codec::Snappy => snap::raw::Encoder::new().compress_vec(block)?,
            Codec::Lz4 => lz4_flex::block::compress(block),
        };
        out.extend((block.len() as u32).to_be_bytes());
        out.extend((chunk.len() as u32).to_be_bytes());
        out.extend(chunk);
    }
    Ok(())
}

/// Can be read again after its input has failed with `WouldBlock`.
pub(super) struct BlockReader<R> {
    pub input: R,
    codec: Codec,
    /// The length or chunk that is being gathered.
    pending: Vec<u8>,
    /// What the current block has still to give.
    owed: usize,
    output: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockReader<R> {
    pub fn new(codec: Codec, input: R) -> Self {
        Self { input, codec, pending: Vec::new(), owed: 0, output: Cursor::default() }
    }

    fn gather(&mut self, length: usize) -> io::Result<()> {
        let missing = length.saturating_sub(self.pending.len());
        self.input.by_ref().take(missing as u64).read_to_end(&mut self.pending)?;
        if self.pending.len() < length { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    fn length(&mut self) -> io::Result<usize> {
        self.gather(4)?;
        let length = self.pending[..4].iter().fold(0, |n, &byte| n << 8 | usize::from(byte));
        if length > MAX_BLOCK {
            return Err(io::Error::other("it does not have Hadoop's block framing"));
        }
        Ok(length)
    }

    /// False at the end of the input.
    fn advance(&mut self) -> io::Result<bool> {
        while self.owed == 0 {
            if self.pending.is_empty() && self.input.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.owed = self.length()?;
            self.pending.clear();
        }
        let length = self.length()?;
        self.gather(4 + length)?;
        let chunk = &self.pending[4..];
        let data = match self.codec {
            Codec::Snappy if snap::raw::decompress_len(chunk)? > self.owed => {
                return Err(io::Error::other("a chunk is longer than its block"));
            }
            Codec::Snappy => snap::raw::Decoder::new().decompress_vec(chunk)?,
            Codec::Lz4 => {
                lz4_flex::block::decompress(chunk, self.owed).map_err(io::Error::other)?
            }
        };
        self.owed = self.owed.saturating_sub(data.len());
        self.output = Cursor::new(data);
        self.pending.clear();
        Ok(true)
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty() && self.advance()? {}
        self.output.read(buffer)
    }
}
