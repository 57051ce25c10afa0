//! Character classes, and the escapes that stand for one character or one class.

use std::fmt::Write;

use super::translate::Translator;

const MAX_NESTING: usize = 50;

/// A class with no members: UTF-8 text never holds half of a surrogate pair.
pub(super) const NOTHING: &str = "[a&&b]";

pub(super) enum Item {
    /// A code point, which may be half of a surrogate pair.
    Code(u32),
    /// A class, in syntax that may stand alone or inside another.
    Set(String),
}

/// Writes a character so that it is literal both inside and outside a class.
pub(super) fn push_char(out: &mut String, character: char) {
    if character.is_alphanumeric() {
        out.push(character);
    } else {
        let _ = write!(out, r"\x{{{:X}}}", u32::from(character));
    }
}

impl Translator<'_> {
    /// Reads a class whose `[` has been read.
    pub(super) fn class(&mut self, depth: usize) -> Result<String, String> {
        if depth > MAX_NESTING {
            return Err(format!("classes nest more than {MAX_NESTING} deep"));
        }
        let mut out = String::from(if self.eat("^") { "[^" } else { "[" });
        let empty = out.len();
        loop {
            match self.next().ok_or("a '[' is not closed")? {
                ']' if out.len() > empty => return Ok(out + "]"),
                '[' => out += &self.class(depth + 1)?,
                '&' if self.eat("&") => out += "&&",
                '\\' if self.eat("Q") => {
                    self.until_or_rest(r"\E")
                        .chars()
                        .for_each(|quoted| push_char(&mut out, quoted));
                }
                next if self.mode.comments && next.is_ascii_whitespace() => {}
                next => match self.item(next)? {
                    Item::Set(set) => out += &set,
                    Item::Code(first) => self.range(first, &mut out)?,
                },
            }
        }
    }

    /// Writes `first`, or the range that it begins.
    fn range(&mut self, first: u32, out: &mut String) -> Result<(), String> {
        let mut last = first;
        if !self.rest.starts_with("-]") && !self.rest.starts_with("-[") && self.eat("-") {
            last = match self.next().map(|next| self.item(next)).transpose()? {
                Some(Item::Code(last)) if first <= last => last,
                _ => return Err("a range of characters has no proper end".into()),
            };
        }
        let mut members = (first..=last).filter_map(char::from_u32);
        match members.next() {
            Some(first) => push_char(out, first),
            None => out.push_str(NOTHING),
        }
        if let Some(last) = members.next_back() {
            out.push('-');
            push_char(out, last);
        }
        Ok(())
    }

    fn item(&mut self, next: char) -> Result<Item, String> {
        if next != '\\' {
            return Ok(Item::Code(next.into()));
        }
        let escaped = self.next().ok_or("it ends with a backslash")?;
        self.escaped_item(escaped)
    }

    /// Reads what follows a backslash, of which `letter` is the first character.
    pub(super) fn escaped_item(&mut self, letter: char) -> Result<Item, String> {
        let members = match letter.to_ascii_lowercase() {
            kind @ ('d' | 'w' | 's') if self.mode.unicode_classes => format!(r"\{kind}"),
            'd' => "0-9".into(),
            'w' => "0-9A-Za-z_".into(),
            's' => r"\t-\r\x20".into(),
            'h' => r"\t\x{180E}\p{Zs}".into(),
            'v' => r"\n-\r\x{85}\x{2028}\x{2029}".into(),
            'p' if self.eat("{") => property(self.until("}").ok_or(r"\p{ is not closed")?),
            'p' => property(&self.next().map(String::from).unwrap_or_default()),
            _ => {
                let code = self.escaped_code(letter).filter(|code| *code <= u32::from(char::MAX));
                return code.map(Item::Code).ok_or(format!(r"bad escape \{letter}"));
            }
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        Ok(Item::Set(format!("[{negation}{members}]")))
    }

    fn escaped_code(&mut self, letter: char) -> Option<u32> {
        Some(match letter {
            't' => 9,
            'n' => 10,
            'f' => 12,
            'r' => 13,
            'a' => 7,
            'e' => 27,
            'c' => u32::from(self.next()?) ^ 64,
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let digits = self.rest.bytes().take(most).take_while(|b| matches!(b, b'0'..=b'7'));
                self.number(digits.count(), 8)?
            }
            'x' if self.eat("{") => u32::from_str_radix(self.until("}")?, 16).ok()?,
            'x' => self.number(2, 16)?,
            'u' => {
                let (unit, after) = (self.number(4, 16)?, self.rest);
                match (unit, self.eat(r"\u").then(|| self.number(4, 16)).flatten()) {
                    (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => {
                        0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00)
                    }
                    _ => {
                        self.rest = after;
                        unit
                    }
                }
            }
            _ if letter.is_ascii_alphanumeric() => return None,
            _ => letter.into(),
        })
    }

    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        let (number, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        u32::from_str_radix(number, radix).ok()
    }
}

/// The members of `\p{name}`.
fn property(name: &str) -> String {
    let members = match name {
        "Lower" => "a-z",
        "Upper" => "A-Z",
        "ASCII" | "InBasicLatin" => r"\x00-\x7F",
        "Alpha" => "A-Za-z",
        "Digit" => "0-9",
        "Alnum" => "0-9A-Za-z",
        "Punct" => r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E",
        "Graph" => r"\x21-\x7E",
        "Print" => r"\x20-\x7E",
        "Blank" => r"\t\x20",
        "Cntrl" => r"\x00-\x1F\x7F",
        "XDigit" => "0-9A-Fa-f",
        "Space" => r"\t-\r\x20",
        "InCJKUnifiedIdeographs" | "InCJK_UNIFIED_IDEOGRAPHS" => r"\x{4E00}-\x{9FFF}",
        _ => {
            let bare = name.strip_prefix("Is").or(name.strip_prefix("java")).unwrap_or(name);
            return format!(r"\p{{{bare}}}");
        }
    };
    members.to_owned()
}
