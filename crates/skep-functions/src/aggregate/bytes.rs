//! The bytes of a partial state: little-endian numbers, and pieces that follow their length.
//!
//! They last only as long as one statement's shuffle.

use crate::{Error, Result};

pub(super) fn put_piece(out: &mut Vec<u8>, piece: &[u8]) {
    out.extend((piece.len() as u32).to_le_bytes());
    out.extend_from_slice(piece);
}

/// The bytes not yet read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn has_more(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn long(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    #[inline]
    pub fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    pub fn piece(&mut self) -> Result<&'a [u8]> {
        let length = u32::from_le_bytes(self.array()?) as usize;
        let (piece, rest) = self.0.split_at_checked(length).ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(piece)
    }
}

#[cold]
fn cut_short() -> Error {
    Error::Value("the partial state of an aggregate is cut short".into())
}
