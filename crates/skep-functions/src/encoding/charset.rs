//! `encode` and `decode`. As in Hive, what a character set cannot hold is an error.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::compiled::Compiled;
use crate::row::fail;
use crate::{Error, Result, Typed};

#[derive(Clone, Copy)]
pub(super) enum Charset {
    /// One byte for each code up to this. The web's tables would read both as Windows-1252.
    Direct(u8),
    /// UTF-16 with a byte-order mark.
    Marked,
    Other(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Result<Self> {
        match name.to_ascii_uppercase().replace('_', "-").as_str() {
            "US-ASCII" | "ASCII" => Ok(Self::Direct(0x7f)),
            "ISO-8859-1" | "ISO8859-1" | "LATIN1" => Ok(Self::Direct(0xff)),
            "UTF-16" => Ok(Self::Marked),
            _ => Encoding::for_label_no_replacement(name.as_bytes())
                .map(Self::Other)
                .ok_or_else(|| Error::Value(format!("'{name}' is no character set"))),
        }
    }

    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Direct(last) => {
                for character in text.chars() {
                    out.push(u8::try_from(character).ok().filter(|&code| code <= last)?);
                }
            }
            Self::Marked if text.is_empty() => {}
            Self::Marked => Self::Other(UTF_16BE).encode(&format!("\u{FEFF}{text}"), out)?,
            Self::Other(it) if it == UTF_16BE => {
                out.extend(text.encode_utf16().flat_map(u16::to_be_bytes))
            }
            Self::Other(it) if it == UTF_16LE => {
                out.extend(text.encode_utf16().flat_map(u16::to_le_bytes))
            }
            Self::Other(encoding) => match encoding.encode(text) {
                (bytes, _, false) => out.extend_from_slice(&bytes),
                _ => return None,
            },
        }
        Some(())
    }

    /// What is malformed becomes U+FFFD.
    pub fn decode_leniently(self, bytes: &[u8], out: &mut String) {
        match self {
            Self::Direct(last) => out.extend(bytes.iter().map(|&code| match code <= last {
                true => char::from(code),
                false => char::REPLACEMENT_CHARACTER,
            })),
            Self::Marked => out.push_str(&UTF_16BE.decode(bytes).0),
            Self::Other(encoding) => out.push_str(&encoding.decode_without_bom_handling(bytes).0),
        }
    }

    fn decode(self, bytes: &[u8], out: &mut String) -> Option<()> {
        match (self, bytes) {
            (Self::Direct(last), _) if bytes.iter().any(|&code| code > last) => return None,
            (Self::Direct(_), _) => out.extend(bytes.iter().copied().map(char::from)),
            (Self::Marked, [0xff, 0xfe, rest @ ..]) => Self::Other(UTF_16LE).decode(rest, out)?,
            (Self::Marked, [0xfe, 0xff, rest @ ..] | rest) => {
                Self::Other(UTF_16BE).decode(rest, out)?
            }
            (Self::Other(encoding), _) => {
                out.push_str(&encoding.decode_without_bom_handling_and_without_replacement(bytes)?);
            }
        }
        Some(())
    }
}

pub(super) fn encode(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::String, Param::String])?;
    let charset = Compiled::new(&call, 1, Charset::named)?;
    call.returns(HiveType::Binary, move |args| {
        let mut charset = charset.for_batch();
        args.binaries(&mut |row, out| match charset.get(row)?.encode(row.str(0)?, out) {
            Some(()) => Ok(()),
            None => fail(format!("encode: a value has a character that {} lacks", row.str(1)?)),
        })
    })
}

pub(super) fn decode(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::Bytes, Param::String])?;
    let charset = Compiled::new(&call, 1, Charset::named)?;
    call.returns(HiveType::String, move |args| {
        let mut charset = charset.for_batch();
        args.strings(&mut |row, out| match charset.get(row)?.decode(row.bytes(0)?, out) {
            Some(()) => Ok(()),
            None => fail(format!("decode: a value is not valid {}", row.str(1)?)),
        })
    })
}
