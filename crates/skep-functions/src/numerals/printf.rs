//! `printf`, with the conversions of Java's `Formatter` apart from `%t`.

use std::sync::Arc;

use itertools::Itertools;
use skep_types::{HiveType, format};

use super::digits::{Digits, Rounding, write_grouped};
use crate::call::{Call, Param};
use crate::compiled::Compiled;
use crate::row::{Row, Value, check_size, fail, settle};
use crate::text::{char_count, char_offset};
use crate::{Error, Result, Typed};

/// The greatest width or precision.
const MAX_WIDTH: usize = 65_535;

enum Piece {
    Text(String),
    Field(Field),
}

/// `%[argument$][flags][width][.precision]conversion`
struct Field {
    arg: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    Boolean(bool),
    Integer { value: i64, bits: u32 },
    Float(f32),
    Double(f64),
    Text(&'a str),
    Binary(&'a [u8]),
}

pub(super) fn printf(call: Call) -> Result<Typed> {
    let mut call = match call.args.len() {
        0 | 1 => call.takes(&[Param::String])?,
        _ => call.takes_many(&[Param::String], Param::Primitive)?,
    };
    for index in 1..call.args.len() {
        match call.ty(index) {
            HiveType::Decimal { .. } => call.cast(index, &HiveType::Double)?,
            HiveType::Boolean | HiveType::Binary => {}
            ty if ty.is_numeric() => {}
            _ => call.cast(index, &HiveType::String)?,
        }
    }
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty.clone()).collect();
    let count = types.len() - 1;
    let pieces = Compiled::new(&call, 0, move |format| {
        parse(format, count).map(Arc::new).ok_or_else(|| {
            Error::Value(format!(
                "the format '{format}' is malformed or needs more than {count} values"
            ))
        })
    })?;
    call.returns(HiveType::String, move |args| {
        let mut pieces = pieces.for_batch();
        args.strings(&mut |row, out| {
            for piece in pieces.get(row)?.iter() {
                match piece {
                    Piece::Text(text) => out.push_str(text),
                    Piece::Field(field) => field.write(row, &types[field.arg], out)?,
                }
                check_size("printf", out.len())?;
            }
            Ok(())
        })
    })
}

/// Takes the digits from the start of `text`.
fn number(text: &mut &str) -> Option<usize> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let value = text[..text.len() - rest.len()].parse().ok().filter(|&it| it <= MAX_WIDTH)?;
    *text = rest;
    Some(value)
}

fn parse(mut format: &str, values: usize) -> Option<Vec<Piece>> {
    let (mut pieces, mut in_turn, mut previous) = (Vec::new(), 0, 0);
    while let Some((text, mut rest)) = format.split_once('%') {
        pieces.push(Piece::Text(text.to_owned()));
        let mut ahead = rest;
        let position = number(&mut ahead).filter(|_| ahead.starts_with('$'));
        rest = if position.is_some() { &ahead[1..] } else { rest };
        let flags;
        (flags, rest) = rest.split_at(rest.find(|c| !"-#+ 0,(<".contains(c))?);
        let width = number(&mut rest).unwrap_or(0);
        let mut precision = None;
        if let Some(digits) = rest.strip_prefix('.') {
            rest = digits;
            precision = Some(number(&mut rest)?);
        }
        let conversion = rest.chars().next().filter(|&c| "%nbBhHsScCdoxXeEfgGaA".contains(c))?;
        format = &rest[1..];
        if let '%' | 'n' = conversion {
            pieces.push(Piece::Text(if conversion == 'n' { "\n" } else { "%" }.to_owned()));
            continue;
        }
        if !flags.contains('<') {
            in_turn += usize::from(position.is_none());
            previous = position.unwrap_or(in_turn);
        }
        let arg = Some(previous).filter(|arg| (1..=values).contains(arg))?;
        pieces.push(Piece::Field(Field {
            arg,
            flags: flags.to_owned(),
            width,
            precision,
            conversion,
        }));
    }
    pieces.push(Piece::Text(format.to_owned()));
    Some(pieces)
}

impl<'a> Operand<'a> {
    fn read(row: Row<'a>, arg: usize, ty: &HiveType) -> Value<Self> {
        let integer = |bits| Ok(Self::Integer { value: row.bigint(arg)?, bits });
        match ty {
            HiveType::Boolean => row.boolean(arg).map(Self::Boolean),
            HiveType::TinyInt => integer(8),
            HiveType::SmallInt => integer(16),
            HiveType::Int => integer(32),
            HiveType::BigInt => integer(64),
            HiveType::Float => Ok(Self::Float(row.double(arg)? as f32)),
            HiveType::Double => row.double(arg).map(Self::Double),
            HiveType::Binary => row.bytes(arg).map(Self::Binary),
            _ => row.str(arg).map(Self::Text),
        }
    }

    /// Java's `toString`.
    fn text(self) -> String {
        let mut text = String::new();
        match self {
            Self::Boolean(value) => text = value.to_string(),
            Self::Integer { value, .. } => text = value.to_string(),
            Self::Float(value) => format::float(&mut text, value),
            Self::Double(value) => format::double(&mut text, value),
            Self::Text(value) => text.push_str(value),
            Self::Binary(bytes) => text = format!("{:02x}", bytes.iter().format(" ")),
        }
        text
    }

    /// Java's `hashCode`.
    fn hash(self) -> Option<i32> {
        let fold = |bits: u64| (bits ^ (bits >> 32)) as i32;
        Some(match self {
            Self::Boolean(value) => {
                if value {
                    1231
                } else {
                    1237
                }
            }
            Self::Integer { value, bits: 64 } => fold(value as u64),
            Self::Integer { value, .. } => value as i32,
            Self::Float(value) => value.to_bits() as i32,
            Self::Double(value) => fold(value.to_bits()),
            Self::Text(text) => text
                .encode_utf16()
                .fold(0i32, |sum, unit| sum.wrapping_mul(31).wrapping_add(unit.into())),
            Self::Binary(_) => return None,
        })
    }
}

impl Field {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, row: Row, ty: &HiveType, out: &mut String) -> Value<()> {
        let Some(mut text) = self.convert(settle(Operand::read(row, self.arg, ty))?) else {
            return fail(format!("printf: %{} cannot write a value of type {ty}", self.conversion));
        };
        if self.conversion.is_ascii_uppercase() {
            text = text.to_uppercase();
        }
        let padding = " ".repeat(self.width.saturating_sub(char_count(&text)));
        out.extend(if self.has('-') { [text, padding] } else { [padding, text] });
        Ok(())
    }

    fn convert(&self, operand: Option<Operand>) -> Option<String> {
        let cut =
            |text: &str| text[..char_offset(text, self.precision.unwrap_or(usize::MAX))].to_owned();
        Some(match (self.conversion.to_ascii_lowercase(), operand) {
            ('b', None | Some(Operand::Boolean(false))) => cut("false"),
            ('b', _) => cut("true"),
            (_, None) => cut("null"),
            ('s', Some(operand)) => cut(&operand.text()),
            ('h', Some(operand)) => cut(&format!("{:x}", operand.hash()?)),
            ('c', Some(Operand::Integer { value, .. })) => {
                char::from_u32(value.try_into().ok()?)?.into()
            }
            ('d', Some(Operand::Integer { value, .. })) => {
                self.signed(value < 0, &self.grouped(&value.unsigned_abs().to_string()))
            }
            (base @ ('o' | 'x'), Some(Operand::Integer { value, bits })) => {
                let value = value as u64 & (u64::MAX >> (64 - bits));
                let (prefix, digits) = match base {
                    'o' => ("0", format!("{value:o}")),
                    _ => ("0x", format!("{value:x}")),
                };
                self.zero_filled(if self.has('#') { prefix } else { "" }, &digits, "")
            }
            (style @ ('e' | 'f' | 'g' | 'a'), Some(Operand::Float(x))) => {
                self.floating(style, x.into())
            }
            (style @ ('e' | 'f' | 'g' | 'a'), Some(Operand::Double(x))) => self.floating(style, x),
            _ => return None,
        })
    }

    fn floating(&self, style: char, x: f64) -> String {
        let Some(digits) = Digits::shortest(x) else { return Operand::Double(x).text() };
        let precision = self.precision.unwrap_or(6) as i32;
        let body = match style {
            'a' => hexadecimal(x),
            'f' => self.fixed(digits, precision),
            'e' => self.scientific(digits, precision),
            _ => {
                let places = precision.max(1) - 1;
                match digits.round(places - digits.order(), Rounding::HalfUp).order() {
                    order if (-4..=places).contains(&order) => self.fixed(digits, places - order),
                    _ => self.scientific(digits, places),
                }
            }
        };
        self.signed(digits.negative, &body)
    }

    fn fixed(&self, digits: Digits, places: i32) -> String {
        let (whole, fraction) = digits.round(places, Rounding::HalfUp).halves();
        let point = if places > 0 || self.has('#') { "." } else { "" };
        let zeros = "0".repeat(places as usize - fraction.len());
        format!("{:0>1}{point}{fraction}{zeros}", self.grouped(&whole))
    }

    fn scientific(&self, digits: Digits, places: i32) -> String {
        let digits = digits.round(places - digits.order(), Rounding::HalfUp);
        format!("{}e{:+03}", self.fixed(digits.shift(-digits.order()), places), digits.order())
    }

    fn grouped(&self, digits: &str) -> String {
        let mut text = String::new();
        write_grouped(&mut text, digits, if self.has(',') { 3 } else { 0 });
        text
    }

    fn signed(&self, negative: bool, body: &str) -> String {
        match negative {
            true if self.has('(') => self.zero_filled("(", body, ")"),
            true => self.zero_filled("-", body, ""),
            false if self.has('+') => self.zero_filled("+", body, ""),
            false => self.zero_filled(if self.has(' ') { " " } else { "" }, body, ""),
        }
    }

    fn zero_filled(&self, prefix: &str, body: &str, suffix: &str) -> String {
        let width = if self.has('0') { self.width } else { 0 };
        let zeros = "0".repeat(width.saturating_sub(prefix.len() + body.len() + suffix.len()));
        [prefix, &zeros, body, suffix].concat()
    }
}

/// Java's `Double.toHexString`, without the sign.
fn hexadecimal(x: f64) -> String {
    let (biased, fraction) = ((x.to_bits() >> 52) as i32 & 0x7ff, x.to_bits() & ((1 << 52) - 1));
    let exponent = if x == 0.0 { 0 } else { biased.max(1) - 1023 };
    let fraction = format!("{fraction:013x}");
    format!("0x{}.{:0<1}p{exponent}", biased.min(1), fraction.trim_end_matches('0'))
}
