//! Numbers written as text: in other bases, with separators, or by a format.

mod decimal_format;
pub(crate) mod digits;
mod printf;

use std::fmt::Write;

use crate::call::Call;
use crate::call::Param::{BigInt, Bytes, Int, Text};
use crate::encoding::write_hex;
use crate::row::OrNull;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("bin", "bin(n)", "The BIGINT in binary.", |call| {
        call.takes(&[BigInt])?.string(|row, out| Ok(write!(out, "{:b}", row.bigint(0)?)?))
    }),
    F::scalar("hex", "hex(n | text | binary)", "The BIGINT, or each byte, in hexadecimal.", hex),
    F::scalar(
        "unhex",
        "unhex(text)",
        "The bytes that the hexadecimal digits spell, or NULL.",
        |call| call.takes(&[Text])?.binary(|row, out| unhex(row.bytes(0)?, out).or_null()),
    ),
    F::scalar(
        "conv",
        "conv(number, from, to)",
        "The number in another base from 2 to 36, as 64 bits that are unsigned unless to is negative.",
        |call| {
            call.takes(&[Text, Int, Int])?
                .string(|row, out| conv(row.str(0)?, row.int(1)?, row.int(2)?, out).or_null())
        },
    ),
    F::scalar(
        "format_number",
        "format_number(x, places | pattern)",
        "The number with commas and decimal places, or by a pattern of Java's DecimalFormat.",
        decimal_format::format_number,
    ),
    F::scalar(
        "printf",
        "printf(format, value, ...)",
        "The values written by a format of Java's String.format.",
        printf::printf,
    ),
];

fn hex(call: Call) -> Result<Typed> {
    if call.ty(0).is_integral() {
        return call.takes(&[BigInt])?.string(|row, out| Ok(write!(out, "{:X}", row.bigint(0)?)?));
    }
    call.takes(&[Bytes])?.string(|row, out| {
        write_hex(out, row.bytes(0)?);
        out.make_ascii_uppercase();
        Ok(())
    })
}

/// With an odd number of digits, the first stands alone.
fn unhex(digits: &[u8], out: &mut Vec<u8>) -> Option<()> {
    for pair in digits.rchunks(2).rev() {
        let byte =
            pair.iter().try_fold(0, |sum, &digit| Some(sum * 16 + char::from(digit).to_digit(16)?));
        out.push(byte? as u8);
    }
    Some(())
}

/// Reading stops at the first character that is no digit, and an overflow sets every bit.
fn conv(text: &str, from: i32, to: i32, out: &mut String) -> Option<()> {
    let base = |base: u32| (2..=36).contains(&base).then_some(base);
    let (from, signed, to) = (base(from.try_into().ok()?)?, to < 0, base(to.unsigned_abs())?);
    let mut negative = *text.as_bytes().first()? == b'-';
    let mut value = text[usize::from(negative)..]
        .chars()
        .map_while(|digit| digit.to_digit(from))
        .try_fold(0u64, |sum, digit| sum.checked_mul(from.into())?.checked_add(digit.into()))
        .unwrap_or(u64::MAX);
    let top_bit_set = (value as i64) < 0;
    if negative && !signed {
        value = if top_bit_set { u64::MAX } else { value.wrapping_neg() };
    } else if signed && top_bit_set {
        (value, negative) = (value.wrapping_neg(), true);
    }
    loop {
        out.insert(0, char::from_digit((value % u64::from(to)) as u32, to)?.to_ascii_uppercase());
        value /= u64::from(to);
        if value == 0 {
            break;
        }
    }
    if negative && signed {
        out.insert(0, '-');
    }
    Some(())
}
