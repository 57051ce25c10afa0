//! Reads the lines whose first byte lies in a range.
//!
//! A range that starts inside the file begins one byte early and drops everything up to the first
//! line's end. It finds where the header ends by reading the head of the file. A line is held back
//! until as many have followed it as the footer has, even if they lie beyond the range.

use std::ops::Range;
use std::sync::Arc;

use async_stream::try_stream;
use futures::Stream;

use super::Text;
use super::lines::{self, Line};
use crate::input::Input;
use crate::rows::{Records, RowDecoder};
use crate::{Compression, Error, ReadRequest, Result, Rows, SourceFile};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

impl Text {
    pub(crate) fn read(
        self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        try_stream! {
            let Some(mut body) = Body::open(&self, &file, range).await? else { return };
            let decoder = RowDecoder::new(&self.rows, Arc::clone(&request))?;
            while let Some(lines) = body.next_lines(&self).await? {
                for (index, batch) in lines.chunks(request.batch_size.max(1)).enumerate() {
                    yield body.decode(&decoder, batch, index * request.batch_size.max(1))?;
                }
                body.consume(&lines);
            }
        }
    }
}

/// The lines of a range, without the file's header and footer.
pub(super) struct Body {
    pub input: Input,
    /// Lines that start here or later belong to the next range.
    end: u64,
    /// The number of lines before the window, if they have all been seen.
    lines_before: Option<u64>,
    finished: bool,
}

impl Body {
    pub async fn open(text: &Text, file: &SourceFile, range: Range<u64>) -> Result<Option<Self>> {
        let splittable = text.can_split(&file.name);
        if range.is_empty() || range.start >= file.size || (range.start > 0 && !splittable) {
            return Ok(None);
        }
        if range.start == 0 {
            let end = if splittable { range.end } else { u64::MAX };
            return Self::after_header(text, file, end).await.map(Some);
        }
        let mut start = range.start;
        if text.header_lines > 0 {
            start = start.max(Self::after_header(text, file, 0).await?.input.offset());
        }
        let input = Input::new(file, start - 1, range.end, None)?;
        let mut body = Self { input, end: range.end, lines_before: None, finished: false };
        body.skip_lines(text, 1).await?;
        Ok(Some(body))
    }

    async fn after_header(text: &Text, file: &SourceFile, end: u64) -> Result<Self> {
        let mut input = Input::new(file, 0, end, Compression::of_file(&file.name))?;
        input.extend().await?;
        refuse_other_formats(&file.name, input.window())?;
        let mut body = Self { input, end, lines_before: Some(0), finished: false };
        body.skip_lines(text, text.header_lines).await?;
        Ok(body)
    }

    fn complete_lines(&self, text: &Text) -> Vec<Line> {
        lines::find(self.input.window(), text.terminator(), self.input.ended())
    }

    async fn skip_lines(&mut self, text: &Text, mut count: usize) -> Result<()> {
        while count > 0 {
            let mut lines = self.complete_lines(text);
            lines.truncate(count);
            count -= lines.len();
            self.consume(&lines);
            if count == 0 || self.input.ended() {
                break;
            }
            self.input.extend().await?;
        }
        Ok(())
    }

    /// Some lines at the start of the window, which the caller consumes before it asks again.
    pub async fn next_lines(&mut self, text: &Text) -> Result<Option<Vec<Line>>> {
        while !self.finished && self.input.offset() < self.end {
            let mut lines = self.complete_lines(text);
            lines.truncate(lines.len().saturating_sub(text.footer_lines));
            let room = self.end - self.input.offset();
            lines.truncate(lines.partition_point(|line| (line.text.start as u64) < room));
            self.finished = self.input.ended();
            if self.input.offset() == 0 {
                self.drop_byte_order_mark(&mut lines);
            }
            if !lines.is_empty() {
                return Ok(Some(lines));
            }
            self.input.extend().await?;
        }
        Ok(None)
    }

    fn drop_byte_order_mark(&self, lines: &mut Vec<Line>) {
        let window = self.input.window();
        if window == BYTE_ORDER_MARK {
            lines.clear();
        } else if let Some(first) = lines.first_mut()
            && window[first.text.clone()].starts_with(BYTE_ORDER_MARK)
        {
            first.text.start += BYTE_ORDER_MARK.len();
        }
    }

    pub fn consume(&mut self, lines: &[Line]) {
        self.input.consume(lines.last().map_or(0, |line| line.next));
        self.lines_before = self.lines_before.map(|before| before + lines.len() as u64);
    }

    /// `first` is the index of the first of these lines in the window.
    fn decode(&self, decoder: &RowDecoder, lines: &[Line], first: usize) -> Result<Rows> {
        let window = self.input.window();
        let offset = |row: usize| self.input.offset() + lines[row].text.start as u64;
        let place = |row: usize| match self.lines_before {
            Some(before) => format!("line {}", before + (first + row) as u64 + 1),
            None => format!("the line at byte {}", offset(row)),
        };
        let bytes = lines.iter().map(|line| &window[line.text.clone()]).collect();
        decoder.decode(Records { bytes, offset: &offset, place: &place })
    }
}

/// Hive would return such a file's bytes as rows of nonsense.
fn refuse_other_formats(name: &str, head: &[u8]) -> Result<()> {
    let format = match head {
        [b'P', b'A', b'R', b'1', 0x15, ..] => "a Parquet file",
        [b'O', b'R', b'C', rest @ ..] if rest.iter().take(4096).any(|&byte| byte == 0) => {
            "an ORC file"
        }
        [0xff, 0xfe, _, 0, _, 0, ..] | [0xfe, 0xff, 0, _, 0, _, ..] => {
            "in UTF-16; save it as UTF-8"
        }
        [b'P', b'K', 3, 4, ..] => "a ZIP archive or a spreadsheet",
        [b'S', b'E', b'Q', 6, ..] => "a SequenceFile",
        [b'R', b'C', b'F', 1, 0 | 1, ..] => "an RCFile",
        [b'O', b'b', b'j', 1, _, 0x14 | 0x16, b'a', b'v', ..] => "an Avro file",
        [0x1f, 0x8b, 8, ..] => "compressed with gzip, though its name does not end in .gz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "compressed with zstd, though its name does not end in .zst"
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => {
            "compressed with bzip2, though its name does not end in .bz2"
        }
        _ if name.ends_with(".lzo") || name.ends_with(".lzo_deflate") => {
            "compressed with LZO, which skep does not support"
        }
        _ => return Ok(()),
    };
    Err(Error::Data(format!("it is read as text, and this is {format}")))
}
