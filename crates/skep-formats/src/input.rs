//! A file's bytes from some offset on, decompressed, through a window that slides over them.

use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;

use crate::compression::Decoder;
use crate::{Compression, Error, Result, SourceFile};

/// The longest line, record or block of a file that has no footer.
pub(crate) const MAX_RECORD: usize = 128 << 20;
/// The window's usual size, which a core's cache can hold while rows are parsed out of it.
const WINDOW: usize = 1 << 20;
const LARGEST_FETCH: u64 = 8 << 20;
/// What is fetched at first beyond the end of a range, to finish its last record.
const OVERRUN: u64 = 64 << 10;

pub(crate) struct Input {
    pieces: Pieces,
    decoder: Decoder,
    buffer: Vec<u8>,
    /// The window is `buffer[start..filled]`.
    start: usize,
    filled: usize,
    offset: u64,
    ended: bool,
}

impl Input {
    /// Reads from `start`, and expects to stop a little after `end`.
    pub fn new(
        file: &SourceFile,
        start: u64,
        end: u64,
        compression: Option<Compression>,
    ) -> Result<Self> {
        let pieces = Pieces { file: file.clone(), position: start, end, ahead: None };
        let stored = end.saturating_add(OVERRUN).min(file.size).saturating_sub(start);
        let expected = stored.saturating_mul(compression.map_or(1, Compression::expansion));
        Ok(Self {
            pieces,
            decoder: Decoder::new(compression)?,
            buffer: vec![0; expected.min(WINDOW as u64 - 1) as usize + 1],
            start: 0,
            filled: 0,
            offset: start,
            ended: false,
        })
    }

    pub fn window(&self) -> &[u8] {
        &self.buffer[self.start..self.filled]
    }

    /// Where the window starts, counted in decompressed bytes.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether the window reaches the end of the file.
    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn consume(&mut self, length: usize) {
        let length = length.min(self.filled - self.start);
        self.start += length;
        self.offset += length as u64;
    }

    /// Lengthens the window, or finds the end of the file.
    pub async fn extend(&mut self) -> Result<()> {
        self.make_room()?;
        let before = self.filled;
        while self.filled < self.buffer.len() && !self.ended {
            match self.decoder.read(&mut self.buffer[self.filled..])? {
                Some(0) => self.ended = true,
                Some(length) => self.filled += length,
                None if self.filled > before && self.pieces.past_end() => break,
                None => {
                    let piece = self.pieces.next().await?;
                    self.decoder.feed(piece, self.pieces.exhausted());
                }
            }
        }
        Ok(())
    }

    /// Moves on to the next `mark`. False if none starts before `end`; one that is found may not.
    pub async fn seek(&mut self, mark: &[u8], end: u64) -> Result<bool> {
        while self.offset < end && !self.ended {
            self.extend().await?;
            if let Some(at) = memchr::memmem::find(self.window(), mark) {
                self.consume(at);
                return Ok(true);
            }
            self.consume(self.window().len().saturating_sub(mark.len() - 1));
        }
        Ok(false)
    }

    /// The buffer doubles when it is over half full, so a long record takes linear time.
    fn make_room(&mut self) -> Result<()> {
        self.buffer.copy_within(self.start..self.filled, 0);
        self.filled -= self.start;
        self.start = 0;
        if self.filled >= MAX_RECORD {
            return Err(Error::Data(format!(
                "the line or record at byte {} is longer than the limit of {} MiB",
                self.offset,
                MAX_RECORD >> 20
            )));
        }
        if self.filled * 2 > self.buffer.len() {
            self.buffer.resize((self.buffer.len() * 2).min(MAX_RECORD), 0);
        }
        Ok(())
    }
}

/// The stored bytes, one request at a time, with the next under way while this one is parsed.
struct Pieces {
    file: SourceFile,
    position: u64,
    end: u64,
    ahead: Option<AbortOnDropHandle<Result<Bytes>>>,
}

impl Pieces {
    fn exhausted(&self) -> bool {
        self.position >= self.file.size
    }

    fn past_end(&self) -> bool {
        self.position > self.end
    }

    fn fetch(&self) -> impl Future<Output = Result<Bytes>> + use<> {
        let (file, start) = (self.file.clone(), self.position.min(self.file.size));
        // What remains of the range, or as much again as has been read beyond it.
        let length = self.end.abs_diff(start).saturating_add(OVERRUN).min(LARGEST_FETCH);
        async move { file.bytes(start..(start + length).min(file.size)).await }
    }

    async fn next(&mut self) -> Result<Bytes> {
        let piece = match self.ahead.take() {
            Some(task) => task.await.map_err(Error::data)??,
            None => self.fetch().await?,
        };
        self.position += piece.len() as u64;
        if !self.exhausted() && !self.past_end() {
            self.ahead = Some(AbortOnDropHandle::new(tokio::spawn(self.fetch())));
        }
        Ok(piece)
    }
}
