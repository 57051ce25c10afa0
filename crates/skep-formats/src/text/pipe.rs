//! Text for and from programs, which read and print whole lines.

use std::ops::Range;
use std::sync::Arc;

use async_stream::try_stream;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};

use super::reader::Body;
use super::{Text, lines};
use crate::rows::{Records, RowDecoder};
use crate::{Error, Format, ReadRequest, Result, Rows, SourceFile};

impl Format {
    /// The lines that belong to a range of a text file, as they are stored, each ended by one LF.
    pub fn lines(&self, file: SourceFile, range: Range<u64>) -> BoxStream<'static, Result<Bytes>> {
        stored_lines(self.clone(), file.clone(), range)
            .map_err(move |error| file.blame(error))
            .boxed()
    }

    /// The rows in some whole lines.
    pub fn parse_lines(&self, text: &[u8], request: Arc<ReadRequest>) -> Result<Rows> {
        let lines = lines::find(text, None, true);
        let bytes = lines.into_iter().map(|line| &text[line.text]).collect();
        let place = |_: usize| "a line of a program's output".to_owned();
        let records = Records { bytes, offset: &|_| 0, place: &place };
        RowDecoder::new(&self.as_text()?.rows, request)?.decode(records)
    }

    fn as_text(&self) -> Result<&Text> {
        match self {
            Self::Text(text) => Ok(text),
            other => Err(Error::Definition(format!("{} has no lines", other.name()))),
        }
    }
}

fn stored_lines(
    format: Format,
    file: SourceFile,
    range: Range<u64>,
) -> impl Stream<Item = Result<Bytes>> {
    try_stream! {
        let text = format.as_text()?;
        let Some(mut body) = Body::open(text, &file, range).await? else { return };
        while let Some(lines) = body.next_lines(text).await? {
            let window = body.input.window();
            let mut chunk = Vec::with_capacity(lines.last().map_or(0, |last| last.next + 1));
            for line in &lines {
                chunk.extend_from_slice(&window[line.text.clone()]);
                chunk.push(b'\n');
            }
            body.consume(&lines);
            yield Bytes::from(chunk);
        }
    }
}
