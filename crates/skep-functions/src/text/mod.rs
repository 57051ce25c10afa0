//! Joining, cutting, padding and measuring strings. Positions and lengths count code points.

pub(crate) mod search;
pub(crate) mod words;

use arrow::array::{Array, AsArray};
use skep_types::HiveType;

use crate::call::Call;
use crate::call::Param::{self, BigInt, Bytes, Int, Text};
use crate::lists::ListArg;
use crate::row::{OrNull, Row, Value, check_size};
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "ascii",
        "ascii(text)",
        "The first byte as a signed number, or 0 for empty text.",
        |call| {
            call.takes(&[Text])?
                .int(|row| Ok(row.bytes(0)?.first().map_or(0, |&b| (b as i8).into())))
        },
    ),
    F::scalar(
        "chr",
        "chr(n)",
        "The character whose code is n modulo 256; empty if n is negative.",
        chr,
    ),
    F::scalar("concat", "concat(a, b, ...)", "The values joined, or NULL if any is NULL.", concat)
        .aliases(&["||"]),
    F::scalar(
        "concat_ws",
        "concat_ws(separator, text | array, ...)",
        "The strings and the arrays' elements joined by the separator, leaving out NULL arguments.",
        concat_ws,
    ),
    F::scalar("elt", "elt(n, a, b, ...)", "The nth of the values, as a string.", elt),
    F::scalar("length", "length(text | binary)", "The number of characters, or of bytes.", length),
    F::scalar("character_length", "character_length(text)", "The number of characters.", |call| {
        length(call.takes(&[Text])?)
    })
    .aliases(&["char_length"]),
    F::scalar("octet_length", "octet_length(text | binary)", "The number of bytes.", |call| {
        byte_length(call.takes(&[Bytes])?)
    }),
    F::scalar("lower", "lower(text)", "The text in lower case.", |call| {
        change_case(call, str::make_ascii_lowercase, str::to_lowercase)
    })
    .aliases(&["lcase"]),
    F::scalar("upper", "upper(text)", "The text in upper case.", |call| {
        change_case(call, str::make_ascii_uppercase, str::to_uppercase)
    })
    .aliases(&["ucase"]),
    F::scalar(
        "lpad",
        "lpad(text, length, pad)",
        "The text cut, or padded on the left, to a length.",
        |call| pad(call, true),
    ),
    F::scalar(
        "rpad",
        "rpad(text, length, pad)",
        "The text cut, or padded on the right, to a length.",
        |call| pad(call, false),
    ),
    F::scalar(
        "trim",
        "trim(text[, characters])",
        "The text without spaces, or those characters, at either end.",
        |call| trim(call, |text, set| text.trim_matches(|c| set.contains(c))),
    ),
    F::scalar(
        "ltrim",
        "ltrim(text[, characters])",
        "The text without leading spaces, or those characters.",
        |call| trim(call, |text, set| text.trim_start_matches(|c| set.contains(c))),
    ),
    F::scalar(
        "rtrim",
        "rtrim(text[, characters])",
        "The text without trailing spaces, or those characters.",
        |call| trim(call, |text, set| text.trim_end_matches(|c| set.contains(c))),
    ),
    F::scalar(
        "quote",
        "quote(text)",
        "The text in single quotes, with a backslash before each one inside.",
        |call| {
            call.takes(&[Text])?.string(|row, out| {
                out.extend(["'", &row.str(0)?.replace('\'', "\\'"), "'"]);
                Ok(())
            })
        },
    ),
    F::scalar("repeat", "repeat(text, n)", "The text n times over.", |call| {
        call.takes(&[Text, Int])?.string(|row, out| repeat("repeat", row.str(0)?, row.int(1)?, out))
    }),
    F::scalar("space", "space(n)", "A string of n spaces.", |call| {
        call.takes(&[Int])?.string(|row, out| repeat("space", " ", row.int(0)?, out))
    }),
    F::scalar("reverse", "reverse(text)", "The characters in the opposite order.", |call| {
        call.takes(&[Text])?
            .string(|row, out| row.str(0).map(|text| out.extend(text.chars().rev())))
    }),
    F::scalar(
        "substr",
        "substr(text | binary, start[, length])",
        "The part from start, which counts from 1, or from the end if it is negative.",
        substr,
    )
    .aliases(&["substring", "mid"]),
];

pub(crate) fn char_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The byte offset that lies `count` characters into the text, or its end.
#[inline]
pub(crate) fn char_offset(text: &str, count: usize) -> usize {
    match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    }
}

fn chr(mut call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    call.coerce(0, if call.ty(0).is_integral() { BigInt } else { Param::Double })?;
    call.cast(0, &HiveType::BigInt)?;
    call.string(|row, out| {
        let code = row.bigint(0)?;
        out.extend((code >= 0).then_some(char::from(code as u8)));
        Ok(())
    })
}

fn concat(mut call: Call) -> Result<Typed> {
    if call.args.iter().all(|arg| arg.ty == HiveType::Binary) {
        return call.takes_many(&[], Bytes)?.binary(|row, out| {
            (0..row.arity()).try_for_each(|arg| row.bytes(arg).map(|part| out.extend(part)))
        });
    }
    let ty = bounded_concatenation(&call.args).unwrap_or(HiveType::String);
    for index in 0..call.args.len() {
        if matches!(call.ty(index), HiveType::Boolean | HiveType::Decimal { .. }) {
            let value = vec![call.args[index].clone()];
            call.args[index] = crate::scalar("java_text", value, call.context())?;
        }
    }
    let joined = call.takes_many(&[], Text)?.string(|row, out| {
        (0..row.arity()).try_for_each(|arg| row.str(arg).map(|part| out.push_str(part)))
    })?;
    Ok(Typed::new(joined.expr, ty))
}

/// VARCHAR values join into one that is as long as all of them, if the type allows that.
fn bounded_concatenation(args: &[Typed]) -> Option<HiveType> {
    let lengths = args.iter().map(|arg| match arg.ty {
        HiveType::Varchar(length) => Some(usize::from(length)),
        _ => None,
    });
    lengths.sum::<Option<usize>>()?.try_into().ok().map(HiveType::Varchar)
}

fn concat_ws(mut call: Call) -> Result<Typed> {
    call.arity(2..=usize::MAX)?;
    for index in 0..call.args.len() {
        match call.ty(index) {
            HiveType::Array(item) if index > 0 && item.is_string() => {}
            ty if ty.is_string() || *ty == HiveType::Void => call.coerce(index, Text)?,
            _ => return Err(call.wrong_type(index, "a string or an array of strings")),
        }
    }
    call.returns(HiveType::String, |args| {
        let lists: Vec<_> = args.iter().map(|arg| ListArg::new(arg).ok()).collect();
        args.strings(&mut |row, out| {
            let (separator, mut before) = (row.str(0)?, "");
            let mut push = |part: &str| {
                out.extend([std::mem::replace(&mut before, separator), part]);
                check_size("concat_ws", out.len())
            };
            for arg in (1..row.arity()).filter(|&arg| row.place(arg).is_ok()) {
                let Some(list) = lists[arg] else {
                    push(row.str(arg)?)?;
                    continue;
                };
                // Hive appends an element with Java's `+`, which spells out a missing one.
                let items = list.items().as_string_view();
                if list.range(row)?.is_empty() {
                    push("")?;
                }
                for item in list.range(row)? {
                    push(if items.is_null(item) { "null" } else { items.value(item) })?;
                }
            }
            Ok(())
        })
    })
}

fn elt(call: Call) -> Result<Typed> {
    let mut call = call.takes_many(&[Param::Primitive], Text)?;
    call.cast(0, &HiveType::Int)?;
    call.slice(|row| row.str(usize::try_from(row.int(0)?).ok().filter(|&n| n > 0).or_null()?))
}

fn length(call: Call) -> Result<Typed> {
    let call = call.takes(&[Bytes])?;
    match call.ty(0) {
        HiveType::Binary => byte_length(call),
        _ => call.int(|row| Ok(char_count(row.str(0)?) as i32)),
    }
}

fn byte_length(call: Call) -> Result<Typed> {
    call.int(|row| Ok(row.bytes(0)?.len() as i32))
}

fn change_case(call: Call, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Result<Typed> {
    let ty = bounded_concatenation(&call.args)
        .filter(|_| call.args.len() == 1)
        .unwrap_or(HiveType::String);
    let context = call.context().clone();
    let changed = call.takes(&[Text])?.string(move |row, out| {
        match row.str(0)? {
            text if text.is_ascii() => {
                out.push_str(text);
                ascii(out);
            }
            text => out.push_str(&unicode(text)),
        }
        Ok(())
    })?;
    crate::cast(changed, &ty, &context)
}

fn pad(call: Call, left: bool) -> Result<Typed> {
    let name = call.name();
    call.takes(&[Text, Int, Text])?.string(move |row, out| {
        let (text, pad) = (row.str(0)?, row.str(2)?);
        let length = usize::try_from(row.int(1)?).ok().or_null()?;
        let text = &text[..char_offset(text, length)];
        let missing = length - char_count(text);
        if missing > 0 && pad.is_empty() {
            return None.or_null();
        }
        check_size(name, length)?;
        out.push_str(if left { "" } else { text });
        out.extend(pad.chars().cycle().take(missing));
        out.push_str(if left { text } else { "" });
        Ok(())
    })
}

fn trim(call: Call, cut: for<'a> fn(&'a str, &str) -> &'a str) -> Result<Typed> {
    call.takes_optional(&[Text], &[Text])?
        .slice(move |row| Ok(cut(row.str(0)?, if row.has(1) { row.str(1)? } else { " " })))
}

fn repeat(name: &str, text: &str, count: i32, out: &mut String) -> Value<()> {
    let count = if text.is_empty() { 0 } else { usize::try_from(count).unwrap_or(0) };
    check_size(name, text.len().saturating_mul(count))?;
    out.extend(std::iter::repeat_n(text, count));
    Ok(())
}

fn substr(call: Call) -> Result<Typed> {
    let call = call.takes_optional(&[Bytes, BigInt], &[BigInt])?;
    if *call.ty(0) == HiveType::Binary {
        return call.binary(|row, out| {
            let bytes = row.bytes(0)?;
            let (skip, take) = window(row, || bytes.len())?;
            out.extend(bytes.iter().skip(skip).take(take));
            Ok(())
        });
    }
    call.slice(|row| {
        let text = row.str(0)?;
        let (skip, take) = window(row, || char_count(text))?;
        let rest = &text[char_offset(text, skip)..];
        Ok(&rest[..char_offset(rest, take)])
    })
}

/// How many units `substr` skips and how many it then takes.
#[inline]
fn window(row: Row, total: impl Fn() -> usize) -> Value<(usize, usize)> {
    let int = |arg| i32::try_from(row.bigint(arg)?).ok().or_null();
    let take = if row.has(2) { int(2)?.max(0) as usize } else { usize::MAX };
    Ok(match int(1)? {
        start @ 0.. => ((start as usize).saturating_sub(1), take),
        back => {
            total().checked_sub(back.unsigned_abs() as usize).map_or((0, 0), |skip| (skip, take))
        }
    })
}
