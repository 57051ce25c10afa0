//! Finds the units that belong to a range.

use std::ops::Range;

use super::header::{Contents, Header};
use crate::input::Input;
use crate::rows::cursor::Cursor;
use crate::{Error, Result, SourceFile};

pub(super) struct Frames {
    pub header: Header,
    input: Input,
    end: u64,
    /// Where the units that were last found are in the window, and how much of it they span.
    units: Vec<Range<usize>>,
    spanned: usize,
    finished: bool,
}

impl Frames {
    pub async fn open(file: &SourceFile, range: Range<u64>) -> Result<Option<Self>> {
        if range.is_empty() || range.start >= file.size {
            return Ok(None);
        }
        let mut input = Input::new(file, 0, if range.start == 0 { range.end } else { 0 }, None)?;
        let header = loop {
            input.extend().await?;
            let mut cursor = Cursor(input.window());
            if let Some(header) = Header::parse(&mut cursor) {
                input.consume(input.window().len() - cursor.0.len());
                break header?;
            }
            if input.ended() {
                return Err(truncated());
            }
        };
        if range.start > 0 {
            input = Input::new(file, range.start.max(input.offset()), range.end, None)?;
            if !input.seek(&header.mark, range.end).await? {
                return Ok(None);
            }
        }
        Ok(Some(Self {
            header,
            input,
            end: range.end,
            units: Vec::new(),
            spanned: 0,
            finished: false,
        }))
    }

    /// Moves on to further units. False when there are no more.
    pub async fn advance(&mut self) -> Result<bool> {
        loop {
            self.input.consume(self.spanned);
            self.find_units()?;
            if !self.units.is_empty() || self.finished {
                return Ok(!self.units.is_empty());
            }
            if self.input.ended() {
                let whole = self.spanned == self.input.window().len();
                return if whole { Ok(false) } else { Err(truncated()) };
            }
            self.input.extend().await?;
        }
    }

    /// The current units, each with its offset in the file.
    pub fn units(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let (offset, window) = (self.input.offset(), self.input.window());
        self.units.iter().map(move |unit| (offset + unit.start as u64, &window[unit.clone()]))
    }

    fn find_units(&mut self) -> Result<()> {
        let window = self.input.window();
        self.units.clear();
        self.spanned = 0;
        while !self.finished {
            let mut cursor = Cursor(&window[self.spanned..]);
            if cursor.0.starts_with(&self.header.mark[..4]) {
                match cursor.array() {
                    None => break,
                    Some(mark) if mark != self.header.mark => return Err(super::corrupt()),
                    Some(_) => {
                        self.finished = self.input.offset() + self.spanned as u64 >= self.end
                    }
                }
            } else if skip_unit(&self.header.contents, &mut cursor).is_some() {
                self.units.push(self.spanned..window.len() - cursor.0.len());
            } else {
                break;
            }
            self.spanned = window.len() - cursor.0.len();
        }
        Ok(())
    }
}

fn truncated() -> Error {
    Error::data("it is truncated or corrupt")
}

fn skip_unit(contents: &Contents, cursor: &mut Cursor) -> Option<()> {
    match contents {
        Contents::Records { blocks: false, .. } => {
            let (length, _key_length) = (cursor.length()?, cursor.length()?);
            cursor.take(length)?;
        }
        // A count, then the keys' lengths, the keys, the values' lengths and the values.
        Contents::Records { blocks: true, .. } => {
            cursor.vlong()?;
            for _ in 0..4 {
                cursor.text()?;
            }
        }
        // The length counts the key as it was before compression.
        Contents::RowGroups { .. } => {
            let (length, key_length) = (cursor.length()?, cursor.length()?);
            cursor.sized()?;
            cursor.take(length.checked_sub(key_length)?)?;
        }
    }
    Some(())
}
