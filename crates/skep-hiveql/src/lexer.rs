//! Text to tokens. Keywords are ordinary words: the parser decides by place what a word means.

use crate::error::{Result, SyntaxError};
use crate::{MAX_TOKENS, Span, literal};

/// What double quotes enclose, as `hive.support.quoted.identifiers` chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quoting {
    /// A string; only back quotes enclose a name.
    #[default]
    Backticks,
    /// A name, as back quotes do.
    Standard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    QuotedName,
    String,
    Number,
    /// `_UTF-8`, before a string or hexadecimal digits.
    Charset,
    /// `/*+ .. */` after `SELECT`; anywhere else it is a comment.
    Hint,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// With its quotes, and with ASCII letters in lower case.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        Span::new(self.start, self.start + self.text.len())
    }
}

/// The tokens of `lower`, a statement with its ASCII letters in lower case.
pub(crate) fn tokenize(lower: &str, quoting: Quoting) -> Result<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = lower;
    loop {
        let after_select = tokens.last().is_some_and(|token| token.text == "select");
        rest = skip_blanks(rest, after_select);
        if rest.is_empty() {
            return Ok(tokens);
        }
        let start = lower.len() - rest.len();
        let fail = |message| SyntaxError::new(message, Span::new(start, start));
        if tokens.len() == MAX_TOKENS {
            return Err(fail(format!("the statement has more than {MAX_TOKENS} tokens")));
        }
        let (kind, len) = next_token(rest, &tokens, quoting).map_err(fail)?;
        tokens.push(Token { kind, text: &rest[..len], start });
        rest = &rest[len..];
    }
}

fn next_token(
    rest: &str,
    before: &[Token],
    quoting: Quoting,
) -> std::result::Result<(Kind, usize), String> {
    let unclosed = |what: &str| format!("this {what} is never closed");
    let name = || quoted_name_len(rest).map(|len| (Kind::QuotedName, len));
    match rest.as_bytes() {
        [b'`', ..] => name().ok_or_else(|| unclosed("quoted name")),
        [b'"', ..] if quoting == Quoting::Standard => name().ok_or_else(|| unclosed("quoted name")),
        [b'\'' | b'"', ..] => {
            Ok((Kind::String, string_len(rest).ok_or_else(|| unclosed("string"))?))
        }
        [b'/', b'*', ..] => {
            Ok((Kind::Hint, block_comment_len(rest).ok_or_else(|| unclosed("comment"))?))
        }
        [b'0'..=b'9', ..] if !follows_dot(before) => Ok(number_or_word(rest)),
        [b'.', b'0'..=b'9', ..] if !touches_operand(rest, before) => Ok(number_or_word(rest)),
        [b'<', b'=', b'>', ..] => Ok((Kind::Symbol, 3)),
        [b'<' | b'>' | b'=' | b'!', b'=', ..] | [b'<', b'>', ..] | [b'|', b'|', ..] => {
            Ok((Kind::Symbol, 2))
        }
        [b'$', b'{', ..] => Err("this variable is not set".into()),
        [b'_', ..] => Ok(match charset_len(rest) {
            Some(len) => (Kind::Charset, len),
            None => (Kind::Word, word_len(rest)),
        }),
        [first, ..] if b"()[],.:;+-*/%&|^~!<>=?".contains(first) => Ok((Kind::Symbol, 1)),
        _ => match word_len(rest) {
            0 => Err(format!("unexpected character {:?}", rest.chars().next().unwrap_or_default())),
            len => Ok((Kind::Word, len)),
        },
    }
}

/// Whether a field's or table's name comes next, which may start with digits: `logs.2024_01`.
fn follows_dot(before: &[Token]) -> bool {
    before.last().is_some_and(|token| token.text == ".")
}

/// Whether `rest` follows a name or a closing bracket with no space between.
fn touches_operand(rest: &str, before: &[Token]) -> bool {
    before.last().is_some_and(|token| {
        let adjacent = token.text.as_bytes().as_ptr_range().end == rest.as_ptr();
        adjacent && (token.kind != Kind::Symbol || matches!(token.text, ")" | "]"))
    })
}

/// Hive lets a name start with digits, and takes the longer reading: `1e3` and `1d` are numbers,
/// `1e` and `1day` are names.
fn number_or_word(text: &str) -> (Kind, usize) {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let integer = digits(0);
    let mut len = if text[integer..].starts_with('.') { digits(integer + 1) } else { integer };
    len = match text.as_bytes()[len..] {
        [b'e', b'0'..=b'9', ..] => digits(len + 1),
        [b'e', b'+' | b'-', b'0'..=b'9', ..] => digits(len + 2),
        _ => len,
    };
    len += match &text[len..len + word_len(&text[len..])] {
        "bd" => 2,
        "d" => 1,
        "l" | "s" | "y" if len == integer => 1,
        _ => 0,
    };
    match word_len(text) {
        word if word > len => (Kind::Word, word),
        _ => (Kind::Number, len),
    }
}

fn charset_len(text: &str) -> Option<usize> {
    literal::CHARSETS.iter().find_map(|(name, _)| {
        let after = text.strip_prefix(name)?.trim_start();
        (after.starts_with(['\'', '"']) || after.starts_with("0x")).then_some(name.len())
    })
}

pub(crate) fn word_len(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len())
}

/// The length of the string that `text` starts with, in which a backslash escapes any character.
pub(crate) fn string_len(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next(),
            (at, byte) if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
}

/// The length of the quoted name that `text` starts with, in which a quote is written twice.
pub(crate) fn quoted_name_len(text: &str) -> Option<usize> {
    let quote = text.chars().next()?;
    let mut len = 0;
    while text[len..].starts_with(quote) {
        len += text[len + 1..].find(quote)? + 2;
    }
    Some(len)
}

/// The length of the `/* .. */` that `text` starts with. Such comments nest.
pub(crate) fn block_comment_len(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1usize);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

pub(crate) fn line_len(text: &str) -> usize {
    text.find(['\n', '\r']).unwrap_or(text.len())
}

/// Skips spaces, byte-order marks and comments. Stops at a comment that is never closed.
pub(crate) fn skip_blanks(mut text: &str, stop_at_hint: bool) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let comment = match text.as_bytes() {
            [b'-', b'-', ..] => Some(line_len(text)),
            [b'/', b'*', b'+', ..] if stop_at_hint => None,
            [b'/', b'*', ..] => block_comment_len(text),
            _ => None,
        };
        match comment {
            Some(len) => text = &text[len..],
            None => return text,
        }
    }
}
