//! Reading the fields of a text by a pattern. Letter case does not matter.

use chrono::Datelike;

use super::resolve::Fields;
use super::{Dialect, MONTHS, Parsed, Pattern, Token, WEEKDAYS, zones};
use crate::Zone;

/// More digits than this could overflow, and fit no field.
const MAX_DIGITS: usize = 18;

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a str,
    fields: Fields,
    simple: bool,
}

impl Pattern {
    /// `None` if the text does not fit, or does not give a whole date.
    pub fn parse(&self, text: &str) -> Option<Parsed> {
        let simple = self.dialect == Dialect::Simple;
        let mut reader = Reader { rest: text, fields: Fields::default(), simple };
        // Where the reader stood when each open optional part began.
        let mut open = Vec::new();
        let mut tokens = self.tokens.iter();
        while let Some(token) = tokens.next() {
            let outcome = match *token {
                Token::Text(ref text) => reader.eat(text).then_some(()),
                Token::Field(letter, count) => reader.field(letter, count, tokens.as_slice()),
                Token::StartOptional => {
                    open.push(reader.clone());
                    Some(())
                }
                Token::EndOptional => open.pop().map(drop),
            };
            if outcome.is_none() {
                reader = open.pop()?;
                skip_optional(&mut tokens);
            }
        }
        (simple || reader.rest.is_empty()).then(|| reader.fields.resolve(self.dialect))?
    }
}

/// Moves past the end of the innermost open optional part.
fn skip_optional<'a>(tokens: &mut impl Iterator<Item = &'a Token>) {
    let mut depth = 1;
    while depth > 0 {
        match tokens.next() {
            Some(Token::StartOptional) => depth += 1,
            Some(Token::EndOptional) | None => depth -= 1,
            Some(_) => {}
        }
    }
}

/// The width of a field that is written in digits.
fn digit_width(token: &Token) -> Option<usize> {
    match *token {
        Token::Field(b'M' | b'L' | b'Q' | b'q' | b'e' | b'c', 3..) => None,
        Token::Field(letter, count) if !b"EGaVzZXxO".contains(&letter) => Some(count),
        _ => None,
    }
}

impl Reader<'_> {
    fn eat(&mut self, text: &str) -> bool {
        let split = self.rest.split_at_checked(text.len());
        split
            .filter(|(start, _)| start.eq_ignore_ascii_case(text))
            .map(|(_, rest)| self.rest = rest)
            .is_some()
    }

    /// The position, from 1, of the name that comes next.
    fn name(&mut self, names: &[&str], count: usize) -> Option<i64> {
        let (full, short) = (self.simple || count == 4, self.simple || count != 4);
        let found = names.iter().position(|name| {
            full && self.eat(name) || short && self.eat(&name[..name.len().min(3)])
        });
        found.map(|index| index as i64 + 1)
    }

    fn field(&mut self, letter: u8, count: usize, following: &[Token]) -> Option<()> {
        if self.simple {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
        }
        let (letter, value) = match (letter, count) {
            (b'M' | b'L', 3..) => (b'M', self.name(&MONTHS, count)?),
            (b'E', _) | (b'e' | b'c', 3..) => (b'E', self.name(&WEEKDAYS, count)?),
            (b'G', _) => (b'G', self.name(&["BC", "AD"], count)? - 1),
            (b'a', _) => (b'a', self.name(&["AM", "PM"], count)? - 1),
            (b'V' | b'z' | b'Z' | b'X' | b'x' | b'O', _) => {
                self.fields.zone = Some(self.zone(letter, count)?);
                return Some(());
            }
            _ => self.number(letter, count, following)?,
        };
        self.fields.set(letter, value)
    }

    /// Reads a number, and says which field it belongs in.
    fn number(&mut self, letter: u8, count: usize, following: &[Token]) -> Option<(u8, i64)> {
        let available = self.rest.bytes().take(MAX_DIGITS).take_while(u8::is_ascii_digit).count();
        let reserved: usize = following.iter().map_while(digit_width).sum();
        let width = match (letter, count) {
            _ if self.simple => {
                if reserved > 0 {
                    count.min(available)
                } else {
                    available
                }
            }
            (b'S', _) | (_, 2 | 4..) | (b'D', 3) => count,
            _ => available.saturating_sub(reserved).max(count),
        };
        let (digits, rest) = self.rest.split_at_checked(width).filter(|_| width <= available)?;
        let value: i64 = digits.parse().ok()?;
        self.rest = rest;
        Some(match (letter, count) {
            (b'u', _) if self.simple => (b'E', value),
            (b'y', ..=2) if self.simple && width == 2 => (letter, nearby_year(value)),
            (b'y' | b'u' | b'Y', 2) if !self.simple => (letter, 2000 + value),
            (b'S', _) if self.simple => (b'n', value.checked_mul(1_000_000)?),
            (b'S', _) => (b'n', value * 10i64.pow(9 - count as u32)),
            (b'L', _) => (b'M', value),
            (b'e' | b'c', _) => (b'E', (value + 5) % 7 + 1),
            _ => (letter, value),
        })
    }

    fn zone(&mut self, letter: u8, count: usize) -> Option<Zone> {
        let by_name = matches!((letter, count), (b'V' | b'z' | b'O', _) | (b'Z', 4));
        let takes_names = by_name || self.simple && letter == b'Z';
        let in_name = |c: char| c.is_ascii_alphabetic() || c == '/' || c == '_';
        let name = match self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            true => self.rest.len() - self.rest.trim_start_matches(in_name).len(),
            false => 0,
        };
        let offset = offset_length(&self.rest.as_bytes()[name..]);
        let (text, rest) = self.rest.split_at(name + offset);
        let fits = match (letter, count) {
            _ if takes_names => true,
            (b'X', _) | (b'Z', 5) if name > 0 => text.eq_ignore_ascii_case("Z"),
            _ if name > 0 => false,
            (b'X' | b'x', 1) => offset == 3 || offset == 5,
            (b'X' | b'x', 3) | (_, 5) => offset == 6,
            _ => offset == 5,
        };
        self.rest = rest;
        zones::named(text).filter(|_| fits)
    }
}

/// The length of the `+8`, `+08`, `+0800` or `+08:00` that starts the text.
fn offset_length(text: &[u8]) -> usize {
    let digits =
        |from: usize| text.iter().skip(from).take(4).take_while(|b| b.is_ascii_digit()).count();
    match (text.first(), digits(1)) {
        (Some(b'+' | b'-'), hours @ (1 | 2))
            if text.get(hours + 1) == Some(&b':') && digits(hours + 2) >= 2 =>
        {
            hours + 4
        }
        (Some(b'+' | b'-'), count @ 1..) => count + 1,
        _ => 0,
    }
}

/// The year with these two last digits from 80 years ago to 20 ahead.
fn nearby_year(digits: i64) -> i64 {
    let earliest = i64::from(chrono::Utc::now().year()) - 80;
    earliest + (digits - earliest).rem_euclid(100)
}
