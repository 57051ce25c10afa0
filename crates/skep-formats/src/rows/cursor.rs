//! Reads Hadoop's binary encodings from a slice. `None` means that the slice ends too soon.

pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A length in four bytes, big-endian.
    pub fn length(&mut self) -> Option<usize> {
        self.array().map(|bytes| u32::from_be_bytes(bytes) as usize)
    }

    /// Hadoop's VLong: a small value, or a byte for the sign and length, then the magnitude.
    pub fn vlong(&mut self) -> Option<i64> {
        let first = self.byte()? as i8;
        if first >= -112 {
            return Some(first.into());
        }
        let negative = first < -120;
        let length = if negative { -120 - first } else { -112 - first };
        let magnitude = self.take(length as usize)?.iter().fold(0, |n, &b| n << 8 | i64::from(b));
        Some(if negative { !magnitude } else { magnitude })
    }

    pub fn vlength(&mut self) -> Option<usize> {
        usize::try_from(self.vlong()?).ok()
    }

    /// Bytes that follow their length, as in Hadoop's Text.
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.vlength()?;
        self.take(length)
    }

    /// Bytes that follow their length, as in Hadoop's BytesWritable.
    pub fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }
}

pub(crate) fn write_text(bytes: &[u8], out: &mut Vec<u8>) {
    skep_types::writable::write_vlong(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

pub(crate) fn write_length(length: usize, out: &mut Vec<u8>) {
    out.extend((length as u32).to_be_bytes());
}
