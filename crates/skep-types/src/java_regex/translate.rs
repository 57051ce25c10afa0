//! Rewrites a Java pattern in the syntax that `regex` and `fancy-regex` share.

use super::Flags;
use super::class::{Item, NOTHING, push_char};

pub(super) const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END_CLASS: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// How to write `$`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dollar {
    /// As the end of the text, which is right unless the text ends with a line end.
    AtEnd,
    Exact,
}

#[derive(Default)]
pub(super) struct Translation {
    pub syntax: String,
    /// The text to find, if the pattern is nothing else.
    pub literal: Option<String>,
    pub backtracks: bool,
    pub has_dollar: bool,
    pub group_names: Vec<Option<String>>,
}

/// The inline flags that the translation applies itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    dot_all: bool,
    multiline: bool,
    pub comments: bool,
    pub unicode_classes: bool,
}

pub(super) struct Translator<'a> {
    pub rest: &'a str,
    pub mode: Mode,
    /// The mode to return to when each open group closes.
    open_groups: Vec<Mode>,
    dollar: Dollar,
    result: Translation,
}

pub(super) fn translate(
    pattern: &str,
    flags: Flags,
    dollar: Dollar,
) -> Result<Translation, String> {
    let mut translator = Translator {
        rest: pattern,
        mode: Mode { dot_all: flags.dot_all, ..Mode::default() },
        open_groups: Vec::new(),
        dollar,
        result: Translation { literal: Some(String::new()), ..Translation::default() },
    };
    if flags.case_insensitive {
        translator.syntax("(?i)");
    }
    while let Some(next) = translator.next() {
        translator.element(next)?;
    }
    if !translator.open_groups.is_empty() {
        return Err("a group is not closed".into());
    }
    let mut result = translator.result;
    result.literal = result.literal.filter(|text| !text.is_empty());
    Ok(result)
}

impl<'a> Translator<'a> {
    pub fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text up to `end`, which is skipped.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    /// The text up to `end`, or all that is left.
    pub fn until_or_rest(&mut self, end: &str) -> &'a str {
        self.until(end).unwrap_or_else(|| std::mem::take(&mut self.rest))
    }

    fn syntax(&mut self, text: &str) {
        self.result.literal = None;
        self.result.syntax.push_str(text);
    }

    fn backtracking(&mut self, text: &str) {
        self.result.backtracks = true;
        self.syntax(text);
    }

    fn literal(&mut self, character: char) {
        push_char(&mut self.result.syntax, character);
        if let Some(text) = &mut self.result.literal {
            text.push(character);
        }
    }

    fn element(&mut self, next: char) -> Result<(), String> {
        match next {
            '#' if self.mode.comments => drop(self.until_or_rest("\n")),
            _ if self.mode.comments && next.is_ascii_whitespace() => {}
            '\\' => self.escape()?,
            '[' => self.class(0).map(|class| self.syntax(&class))?,
            '(' => self.open_group()?,
            ')' => {
                self.mode = self.open_groups.pop().ok_or("a ')' closes no group")?;
                self.syntax(")");
            }
            '*' | '+' | '?' => self.repeat(next.encode_utf8(&mut [0; 4])),
            '{' => {
                let is_count = |text: &&str| {
                    text.starts_with(|c: char| c.is_ascii_digit())
                        && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
                };
                let count = self.until("}").filter(is_count).ok_or("a '{' starts no count")?;
                self.repeat(&format!("{{{count}}}"));
            }
            '|' => self.syntax("|"),
            '.' if self.mode.dot_all => self.syntax("(?s:.)"),
            '.' => self.syntax(&format!("[^{LINE_END_CLASS}]")),
            '^' => self.syntax(if self.mode.multiline { "(?m:^)" } else { r"\A" }),
            '$' if self.mode.multiline => self.backtracking(&format!(r"(?=[{LINE_END_CLASS}]|\z)")),
            '$' => self.end_of_input(),
            _ => self.literal(next),
        }
        Ok(())
    }

    fn repeat(&mut self, count: &str) {
        self.syntax(count);
        if self.eat("?") {
            self.syntax("?");
        } else if self.eat("+") {
            self.backtracking("+");
        }
    }

    fn end_of_input(&mut self) {
        self.result.has_dollar = true;
        match self.dollar {
            Dollar::AtEnd => self.syntax(r"\z"),
            Dollar::Exact => {
                self.backtracking(&format!(r"(?=(?:\r\n|(?<!\r)\n|[{LINE_END_CLASS}&&[^\n]])?\z)"))
            }
        }
    }

    fn open_group(&mut self) -> Result<(), String> {
        self.open_groups.push(self.mode);
        if let Some(kind) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|it| self.eat(it)) {
            self.backtracking(&format!("({kind}"));
        } else if self.eat("?<") {
            let name = self.until(">").ok_or("a group's name is not closed")?;
            self.result.group_names.push(Some(name.to_owned()));
            self.syntax("(");
        } else if self.eat("?") {
            self.inline_flags()?;
        } else {
            self.result.group_names.push(None);
            self.syntax("(");
        }
        Ok(())
    }

    /// Reads the rest of `(?flags)` or `(?flags:`.
    fn inline_flags(&mut self) -> Result<(), String> {
        let (mut on, mut case) = (true, "");
        loop {
            match self.next() {
                Some('-') => on = false,
                Some('i') => case = if on { "i" } else { "-i" },
                Some('s') => self.mode.dot_all = on,
                Some('m') => self.mode.multiline = on,
                Some('x') => self.mode.comments = on,
                Some('U') => self.mode.unicode_classes = on,
                Some('u') => {}
                Some(':') => break self.syntax(&format!("(?{case}:")),
                Some(')') => {
                    self.open_groups.pop();
                    if !case.is_empty() {
                        self.syntax(&format!("(?{case})"));
                    }
                    break;
                }
                _ => return Err("unknown flag after '(?'".into()),
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<(), String> {
        match self.next().ok_or("it ends with a backslash")? {
            'Q' => self.until_or_rest(r"\E").chars().for_each(|quoted| self.literal(quoted)),
            anchor @ ('A' | 'z' | 'b' | 'B') => self.syntax(&format!(r"\{anchor}")),
            'Z' => self.end_of_input(),
            'R' => self.syntax(&format!(r"(?:\r\n|[\x0B\f{LINE_END_CLASS}])")),
            'k' if self.eat("<") => {
                let name = self.until(">");
                let mut names = self.result.group_names.iter();
                let index = names.position(|it| it.is_some() && it.as_deref() == name);
                self.back_reference(index.ok_or(r"\k names no group")? + 1);
            }
            first @ '1'..='9' => {
                // Java reads further digits only while they name a group that has opened.
                let mut group = first as usize - '0' as usize;
                while let Some(digit) = self.rest.chars().next().and_then(|c| c.to_digit(10))
                    && group * 10 + digit as usize <= self.result.group_names.len()
                {
                    group = group * 10 + digit as usize;
                    self.next();
                }
                self.back_reference(group);
            }
            other => match self.escaped_item(other)? {
                Item::Code(code) => match char::from_u32(code) {
                    Some(character) => self.literal(character),
                    None => self.syntax(NOTHING),
                },
                Item::Set(set) => self.syntax(&set),
            },
        }
        Ok(())
    }

    fn back_reference(&mut self, group: usize) {
        self.backtracking(&format!(r"(?:\{group})"));
    }
}
