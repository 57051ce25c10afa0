//! A line's key: where it ends, how it sorts, and which reducer it goes to.

mod fields;
mod partition;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

pub(crate) use self::fields::KeyFields;
pub(crate) use self::partition::Partitioner;
use crate::lines::{self, Lines};

/// How a line that a program printed is divided into a key and a value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// Never empty.
    pub separator: String,
    pub key_fields: usize,
}

impl Cut {
    /// A line with too few separators is all key.
    #[inline]
    pub fn apply<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let separator = self.separator.as_bytes();
        let (mut end, mut next) = (0, 0);
        for _ in 0..self.key_fields {
            let Some(length) = find(&line[next..], separator) else { return (line, &[]) };
            end = next + length;
            next = end + separator.len();
        }
        (&line[..end], &line[next..])
    }

    /// Each line as its key, `separator` and its value.
    pub fn rejoin(&self, lines: Lines, separator: &str) -> Lines {
        let (cut, separator) = (self.clone(), separator.to_owned());
        let rejoin = move |chunk: Bytes| {
            let mut joined = Vec::with_capacity(chunk.len() + chunk.len() / 4);
            for (key, value) in lines::each(&chunk).map(|line| cut.apply(line)) {
                joined.extend_from_slice(key);
                joined.extend_from_slice(separator.as_bytes());
                joined.extend_from_slice(value);
                joined.push(b'\n');
            }
            Bytes::from(joined)
        };
        lines.map_ok(rejoin).boxed()
    }
}

#[inline]
fn find(text: &[u8], separator: &[u8]) -> Option<usize> {
    match separator {
        [byte] if text.len() < 16 => text.iter().position(|other| other == byte),
        [byte] => memchr::memchr(*byte, text),
        _ => memchr::memmem::find(text, separator),
    }
}

/// What the shuffle does with the keys of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Keys {
    /// Between the key and the value, as a reducer reads them.
    pub separator: String,
    /// `None` orders keys by their bytes.
    pub order: Option<KeyFields>,
    pub partitioner: Partitioner,
    pub reducers: usize,
}

impl Keys {
    /// Appends bytes that sort as `key` does.
    #[inline]
    pub fn write_sort_key(&self, key: &[u8], out: &mut Vec<u8>) {
        match &self.order {
            Some(fields) => fields.write_sort_key(key, out),
            None => out.extend_from_slice(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_at_the_nth_separator_or_is_all_key() {
        let cut = Cut { separator: "::".into(), key_fields: 2 };
        assert_eq!(cut.apply(b"a::b::c::d"), (&b"a::b"[..], &b"c::d"[..]));
        assert_eq!(cut.apply(b"a::b"), (&b"a::b"[..], &b""[..]));
    }
}
