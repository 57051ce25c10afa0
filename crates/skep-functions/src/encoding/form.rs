//! Text as HTML forms put it in a URL, by the rules of Java's `URLEncoder` and `URLDecoder`.

use std::fmt::Write;

use skep_types::HiveType;

use super::charset::Charset;
use crate::call::{Call, Param};
use crate::compiled::Compiled;
use crate::row::OrNull;
use crate::{Result, Typed};

/// The arguments are the text and, unless it is UTF-8, the character set.
fn bind(call: Call, convert: fn(&str, Charset, &mut String) -> Option<()>) -> Result<Typed> {
    let mut call = call.takes_optional(&[Param::String], &[Param::String])?;
    call.args.resize(2, Typed::string("UTF-8"));
    let charset = Compiled::new(&call, 1, Charset::named)?;
    call.returns(HiveType::String, move |args| {
        let mut charset = charset.for_batch();
        args.strings(&mut |row, out| convert(row.str(0)?, *charset.get(row)?, out).or_null())
    })
}

pub(crate) fn encode(call: Call) -> Result<Typed> {
    bind(call, |text, charset, out| {
        let mut bytes = Vec::new();
        for character in text.chars() {
            match character {
                ' ' => out.push('+'),
                'a'..='z' | 'A'..='Z' | '0'..='9' | '.' | '-' | '*' | '_' => out.push(character),
                _ => {
                    if charset.encode(character.encode_utf8(&mut [0; 4]), &mut bytes).is_none() {
                        bytes.push(b'?');
                    }
                    bytes.drain(..).try_for_each(|byte| write!(out, "%{byte:02X}")).ok()?;
                }
            }
        }
        Some(())
    })
}

/// A malformed escape gives NULL, as any exception does in Hive's `reflect`.
pub(crate) fn decode(call: Call) -> Result<Typed> {
    bind(call, |mut text, charset, out| {
        let mut bytes = Vec::new();
        while let Some(at) = memchr::memchr2(b'%', b'+', text.as_bytes()) {
            out.push_str(&text[..at]);
            text = &text[at..];
            if let Some(rest) = text.strip_prefix('+') {
                out.push(' ');
                text = rest;
                continue;
            }
            bytes.clear();
            while let Some(rest) = text.strip_prefix('%') {
                let digits;
                (digits, text) = rest.split_at_checked(2)?;
                bytes.push(u8::from_str_radix(digits, 16).ok()?);
            }
            charset.decode_leniently(&bytes, out);
        }
        out.push_str(text);
        Some(())
    })
}
