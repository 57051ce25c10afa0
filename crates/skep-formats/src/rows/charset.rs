//! `serialization.encoding`: records in a character set other than UTF-8.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding};
use serde::{Deserialize, Serialize};

use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Charset {
    /// Kept apart because the web's labels, unlike Java's, take it to mean Windows-1252.
    Latin1,
    Named(String),
}

impl Charset {
    pub fn of(properties: &Properties) -> Result<Option<Self>> {
        let Some(name) = properties.get("serialization.encoding") else { return Ok(None) };
        let plain = name.to_ascii_lowercase().replace(['-', '_'], "");
        if matches!(plain.as_str(), "iso88591" | "latin1" | "l1") {
            return Ok(Some(Self::Latin1));
        }
        let is_utf8 = encoding(name)? == encoding_rs::UTF_8;
        Ok((!is_utf8).then(|| Self::Named(name.clone())))
    }

    pub fn decode<'a>(&self, record: &'a [u8]) -> Result<Cow<'a, str>> {
        Ok(match self {
            Self::Latin1 => encoding_rs::mem::decode_latin1(record),
            Self::Named(name) => encoding(name)?.decode_without_bom_handling(record).0,
        })
    }

    /// A character that the set lacks becomes `?`, as in Java.
    pub fn encode(&self, record: &[u8]) -> Result<Vec<u8>> {
        let text = String::from_utf8_lossy(record);
        let Self::Named(name) = self else {
            return Ok(text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect());
        };
        let mut encoder = encoding(name)?.new_encoder();
        let mut rest = text.as_ref();
        let mut out = Vec::new();
        loop {
            out.reserve(rest.len() + 8);
            let (result, read) =
                encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut out, true);
            rest = &rest[read..];
            match result {
                EncoderResult::InputEmpty => return Ok(out),
                EncoderResult::Unmappable(_) => out.push(b'?'),
                EncoderResult::OutputFull => {}
            }
        }
    }
}

/// Lines are found before they are decoded, so ASCII must stand for itself.
fn encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label(name.as_bytes())
        .filter(|encoding| encoding.is_ascii_compatible())
        .ok_or_else(|| Error::Definition(format!("skep does not support the encoding '{name}'")))
}
