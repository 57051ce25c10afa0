//! JSON read in place, with no tree built. The grammar is that of Hive's parser: a string may hold
//! control characters, a backslash may precede anything, and text after the first value is ignored.

use std::borrow::Cow;
use std::fmt::Write;

use skep_types::format;

/// A document that nests deeper than this counts as malformed.
const MAX_DEPTH: usize = 1000;

/// The text of one well-formed value.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(&'a str);

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Option<Node<'a>> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => self.string()?,
            b'{' | b'[' if depth < MAX_DEPTH => self.children(depth, &mut |_, _| ())?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => {
                let words = ["true", "false", "null"];
                self.at +=
                    words.iter().find(|word| self.rest().starts_with(word.as_bytes()))?.len();
            }
        }
        Some(Node(&self.text[start..self.at]))
    }

    /// Reads an object or array, showing each member or element to `visit`.
    fn children(
        &mut self,
        depth: usize,
        visit: &mut dyn FnMut(Option<Node<'a>>, Node<'a>),
    ) -> Option<()> {
        let is_object = self.eat(b'{');
        let close = if is_object { b'}' } else { self.eat(b'[').then_some(b']')? };
        if self.eat(close) {
            return Some(());
        }
        loop {
            let mut key = None;
            if is_object {
                self.peek().filter(|&first| first == b'"')?;
                key = Some(self.value(depth)?);
                self.eat(b':').then_some(())?;
            }
            visit(key, self.value(depth + 1)?);
            if !self.eat(b',') {
                return self.eat(close).then_some(());
            }
        }
    }

    fn string(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            self.at += memchr::memchr2(b'"', b'\\', self.rest())?;
            match self.rest() {
                [b'"', ..] => break,
                [_, b'u', code @ ..] if !code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                    return None;
                }
                _ => self.at += 2,
            }
        }
        self.at += 1;
        Some(())
    }

    fn number(&mut self) -> Option<()> {
        self.skip_one_of(b"-");
        let leading_zero = self.rest().starts_with(b"0");
        if self.digits()? > 1 && leading_zero {
            return None;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Some(())
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|next| bytes.contains(next));
        self.at += usize::from(found);
        found
    }

    fn digits(&mut self) -> Option<usize> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(count)
    }
}

/// Shows each member of the object that starts `text` to `visit`. `None` if it is malformed.
pub(super) fn members<'a>(
    text: &'a str,
    visit: &mut dyn FnMut(Cow<'a, str>, Node<'a>),
) -> Option<()> {
    let mut scanner = Scanner::new(text);
    scanner.peek().filter(|&first| first == b'{')?;
    scanner.children(0, &mut |key, value| {
        key.into_iter().for_each(|key| visit(key.unescaped(), value))
    })
}

/// The last value of a key in the object that starts `text`, unless that value is null.
pub(super) fn member<'a>(text: &'a str, wanted: &str) -> Option<Node<'a>> {
    let mut found = None;
    members(text, &mut |key, value| {
        if key == wanted {
            found = Some(value);
        }
    })?;
    found.filter(|value| !value.is_null())
}

impl<'a> Node<'a> {
    /// The value that starts `text`.
    pub fn first(text: &'a str) -> Option<Self> {
        Scanner::new(text).value(0)
    }

    /// The object or array that starts `text`.
    pub fn root(text: &'a str) -> Option<Self> {
        Self::first(text).filter(|node| node.0.starts_with(['{', '[']))
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    /// Adds an array's elements to `out`. Other values have none.
    pub fn elements(self, out: &mut Vec<Self>) {
        if self.is_array() {
            Scanner::new(self.0).children(0, &mut |_, element| out.push(element));
        }
    }

    /// The value as Hive returns it: a string without its quotes, anything else as compact JSON.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.0.as_bytes().first()? {
            b'n' => None,
            b'"' => Some(self.unescaped()),
            _ if self.is_written_as_it_is() => Some(self.0.into()),
            _ => {
                let mut out = String::new();
                self.write(&mut out);
                Some(out.into())
            }
        }
    }

    /// True for a boolean, and for an integer other than `-0`.
    fn is_written_as_it_is(self) -> bool {
        self.0.starts_with(['t', 'f'])
            || self.0 != "-0" && self.0.bytes().all(|b| b == b'-' || b.is_ascii_digit())
    }

    /// Writes the value as Java does once it has parsed it, so that `1.50` becomes `1.5`.
    pub fn write(self, out: &mut String) {
        let mut scanner = Scanner::new(self.0);
        while let Some(next) = scanner.peek() {
            if b"{}[]:,".contains(&next) {
                scanner.at += 1;
                out.push(next.into());
                continue;
            }
            let Some(token) = scanner.value(0) else { return };
            match next {
                b'"' => write_string(out, &token.unescaped()),
                _ if token.is_null() || token.is_written_as_it_is() => out.push_str(token.0),
                _ if token.0 == "-0" => out.push('0'),
                _ => format::double(out, token.0.parse().unwrap_or(f64::NAN)),
            }
        }
    }

    /// The contents of a string.
    fn unescaped(self) -> Cow<'a, str> {
        let inside = &self.0[1..self.0.len() - 1];
        if !inside.as_bytes().contains(&b'\\') {
            return inside.into();
        }
        let (mut units, mut characters) = (Vec::new(), inside.chars());
        while let Some(mut character) = characters.next() {
            if character == '\\' {
                character = match characters.next() {
                    Some('u') => {
                        let digits =
                            characters.by_ref().take(4).filter_map(|digit| digit.to_digit(16));
                        units.push(digits.fold(0, |unit, digit| unit * 16 + digit as u16));
                        continue;
                    }
                    Some(letter) => {
                        ESCAPES.iter().find(|it| it.0 == letter).map_or(letter, |it| it.1)
                    }
                    None => break,
                };
            }
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
        char::decode_utf16(units).map(|unit| unit.unwrap_or('?')).collect()
    }
}

/// Each letter that follows a backslash, with the character that it stands for.
const ESCAPES: [(char, char); 7] = [
    ('"', '"'),
    ('\\', '\\'),
    ('b', '\u{8}'),
    ('f', '\u{c}'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
];

fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        match ESCAPES.iter().find(|it| it.1 == character) {
            Some(&(letter, _)) => out.extend(['\\', letter]),
            None if character < ' ' => drop(write!(out, "\\u{:04X}", u32::from(character))),
            None => out.push(character),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn deep_nesting_is_malformed_rather_than_a_crash() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Node::root(&nested(MAX_DEPTH)).is_some());
        assert!(Node::root(&nested(1_000_000)).is_none());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_string_is_read_and_written_back(text: String) {
            let document = serde_json::json!({ "k": [&text], "s": &text }).to_string();
            prop_assert_eq!(member(&document, "s").unwrap().text().unwrap(), text.as_str());
            let written = member(&document, "k").unwrap().text().unwrap();
            prop_assert_eq!(serde_json::from_str::<Vec<String>>(&written).unwrap(), [text]);
        }

        #[test]
        fn arrays_are_well_formed_when_standard_json_says_so(inside in r#"[\[\]{}",:01.é -]{0,7}"#) {
            let text = format!("[{inside}]");
            let whole = Node::root(&text).is_some_and(|node| node.raw() == text);
            prop_assert_eq!(whole, serde_json::from_str::<serde_json::Value>(&text).is_ok());
        }
    }
}
