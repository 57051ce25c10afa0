use arrow::array::RecordBatch;
use bytes::Bytes;
use skep_types::Column;

use super::Text;
use crate::rows::RowEncoder;
use crate::{Compression, Error, FileWriter, Result, WriteOptions};

/// Text is compressed in streams of about this much, so that an open file holds no compressor.
const STREAM: usize = 4 << 20;

impl Text {
    pub(crate) fn writer(
        &self,
        columns: &[Column],
        options: &WriteOptions,
    ) -> Result<Box<dyn FileWriter>> {
        let terminator = self.terminator().unwrap_or(b"\n");
        // Blank lines stand where readers skip a header and a footer, or they would skip rows.
        Ok(Box::new(TextWriter {
            encoder: RowEncoder::new(&self.rows, columns, options.zone)?,
            lines: terminator.repeat(self.header_lines),
            footer: terminator.repeat(self.footer_lines),
            terminator: terminator.to_vec(),
            is_binary: self.rows.is_binary(),
            compression: options.compression,
            compressed: Vec::new(),
        }))
    }
}

struct TextWriter {
    encoder: RowEncoder,
    terminator: Vec<u8>,
    footer: Vec<u8>,
    is_binary: bool,
    compression: Option<Compression>,
    lines: Vec<u8>,
    compressed: Vec<u8>,
}

impl FileWriter for TextWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.encode(batch, |line| {
            if self.is_binary && memchr::memchr2(b'\n', b'\r', line).is_some() {
                return Err(Error::data(
                    "a row of LazyBinarySerDe holds the byte of a line break, which a text file \
                     cannot; store the table as SEQUENCEFILE",
                ));
            }
            self.lines.extend_from_slice(line);
            self.lines.extend_from_slice(&self.terminator);
            Ok(())
        })?;
        if self.lines.len() >= STREAM { self.flush() } else { Ok(()) }
    }

    fn take(&mut self) -> Bytes {
        let ready = if self.compression.is_some() { &mut self.compressed } else { &mut self.lines };
        std::mem::take(ready).into()
    }

    fn memory(&self) -> usize {
        self.lines.capacity() + self.compressed.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        match self.compression {
            Some(codec) if !self.lines.is_empty() => {
                codec.compress(&std::mem::take(&mut self.lines), &mut self.compressed)
            }
            _ => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.lines.append(&mut self.footer);
        self.flush()?;
        Ok(self.take())
    }
}
