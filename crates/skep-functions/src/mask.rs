//! Hiding the characters of strings, the digits of integers and the parts of dates.

use std::ops::Range;

use skep_types::HiveType;
use skep_types::calendar::{civil_from_days, days_from_civil};

use crate::call::{Call, Param};
use crate::encoding::sha2_writer;
use crate::row::OrNull;
use crate::text::char_count;
use crate::{Function as F, Result, Typed};

/// In place of a replacement, this leaves that kind of character or part of a date as it is.
const KEEP: i64 = -1;

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "mask",
        "mask(value[, upper, lower, digit, other, number, day, month, year])",
        "The value with capitals as X, small letters as x and digits as n, or as given; -1 keeps a kind.",
        |call| mask(call, 1, |length, _| 0..length),
    ),
    F::scalar(
        "mask_first_n",
        "mask_first_n(value[, n, ...])",
        "As mask, for the first n characters, by default 4.",
        |call| mask(call, 2, |_, n| 0..n),
    ),
    F::scalar(
        "mask_last_n",
        "mask_last_n(value[, n, ...])",
        "As mask, for the last n characters.",
        |call| mask(call, 2, |length, n| length.saturating_sub(n)..length),
    ),
    F::scalar(
        "mask_show_first_n",
        "mask_show_first_n(value[, n, ...])",
        "As mask, for all but the first n characters.",
        |call| mask(call, 2, |length, n| n..length),
    ),
    F::scalar(
        "mask_show_last_n",
        "mask_show_last_n(value[, n, ...])",
        "As mask, for all but the last n characters.",
        |call| mask(call, 2, |length, n| 0..length.saturating_sub(n)),
    ),
    F::scalar(
        "mask_hash",
        "mask_hash(text)",
        "The SHA-256 of a string, or its SHA-512 if hive.masking.algo is sha512; NULL for other types.",
        mask_hash,
    ),
];

/// The positions to hide, given the value's length and the call's `n`.
type Hidden = fn(usize, usize) -> Range<usize>;

fn integer_option(call: &Call, index: usize) -> Option<i64> {
    call.constant_integer(index).or_else(|| call.constant_str(index)?.parse().ok())
}

fn character_option(call: &Call, index: usize, default: Option<char>) -> Option<char> {
    match (call.constant_integer(index), call.constant_str(index)) {
        (Some(code), _) => char::from_u32(code.try_into().ok()?),
        (_, Some(text)) => text.chars().next().or(default),
        _ => default,
    }
}

/// Hive gives a masked CHAR or VARCHAR the greatest length of its type.
fn widest(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Char(_) => HiveType::Char(u8::MAX),
        HiveType::Varchar(_) => HiveType::Varchar(u16::MAX),
        other => other.clone(),
    }
}

/// `options` is the position of the first replacement.
fn mask(mut call: Call, options: usize, hidden: Hidden) -> Result<Typed> {
    call.arity(1..=options + 8)?;
    call.coerce(0, Param::Primitive)?;
    if let Some(index) = (1..call.args.len()).find(|&index| call.constant(index).is_none()) {
        return Err(call.wrong_type(index, "a constant"));
    }
    let n = integer_option(&call, 1).unwrap_or(4).max(0) as usize;
    match call.ty(0).clone() {
        HiveType::Date => mask_date(call, options + 5),
        ty if ty.is_string() => mask_text(call, options, move |length| hidden(length, n)),
        ty if ty.is_integral() => {
            let digit =
                integer_option(&call, options + 4).filter(|it| (0..=9).contains(it)).unwrap_or(1);
            call.integer_as(&ty, move |row| {
                let value = row.bigint(0)?;
                let digits = value.unsigned_abs().to_string();
                let hidden = hidden(digits.len(), n);
                let shown =
                    |(at, own)| if hidden.contains(&at) { digit } else { i64::from(own - b'0') };
                let size = digits
                    .bytes()
                    .enumerate()
                    .map(shown)
                    .fold(0i64, |sum, it| sum.wrapping_mul(10).wrapping_add(it));
                Ok(if value < 0 { size.wrapping_neg() } else { size })
            })
        }
        other => Typed::null(other),
    }
}

fn mask_text(
    mut call: Call,
    options: usize,
    hidden: impl Fn(usize) -> Range<usize> + crate::kernel::Shared,
) -> Result<Typed> {
    let defaults = [Some('X'), Some('x'), Some('n'), None];
    let [upper, lower, digit, other] =
        std::array::from_fn(|kind| character_option(&call, options + kind, defaults[kind]));
    let (ty, context) = (widest(call.ty(0)), call.context().clone());
    call.pad_char(0)?;
    let masked = call.string(move |row, out| {
        let text = row.str(0)?;
        let hidden = hidden(char_count(text));
        out.extend(text.chars().enumerate().map(|(at, character)| {
            let replacement = match character {
                _ if !hidden.contains(&at) => None,
                _ if character.is_uppercase() => upper,
                _ if character.is_lowercase() => lower,
                _ if character.is_numeric() => digit,
                _ => other,
            };
            replacement.unwrap_or(character)
        }));
        Ok(())
    })?;
    crate::cast(masked, &ty, &context)
}

/// Months count from 0 here, as in `java.util.Date`.
fn mask_date(call: Call, options: usize) -> Result<Typed> {
    let option = |offset, allowed: Range<i64>| match integer_option(&call, options + offset) {
        Some(KEEP) => None,
        given => Some(given.filter(|it| allowed.contains(it)).unwrap_or(allowed.start)),
    };
    let (day, month, year) = (option(0, 1..32), option(1, 0..12), option(2, 0..10_000));
    call.int_as(HiveType::Date, move |row| {
        let own = civil_from_days(row.int(0)?);
        let (year, month) =
            (year.map_or(own.0, |it| it as i32), month.map_or(own.1, |it| it as u32 + 1));
        days_from_civil(year, month, day.map_or(own.2, |it| it as u32)).or_null()
    })
}

fn mask_hash(call: Call) -> Result<Typed> {
    let mut call = call.takes(&[Param::Primitive])?;
    let (ty, context) = (widest(call.ty(0)), call.context().clone());
    let bits = if context.is_set_to("hive.masking.algo", "sha512") { 512 } else { 256 };
    let Some(write) = sha2_writer(bits).filter(|_| ty.is_string()) else { return Typed::null(ty) };
    call.pad_char(0)?;
    crate::cast(
        call.string(move |row, out| row.bytes(0).map(|bytes| write(out, bytes)))?,
        &ty,
        &context,
    )
}
