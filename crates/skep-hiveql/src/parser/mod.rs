//! A recursive-descent parser that never backtracks.
//!
//! This file holds the cursor that the others share. It matches tokens by their text in lower
//! case, and a phrase such as `"if not exists"` matches a token for each of its words.

mod alter;
mod call;
mod column;
mod create;
mod dml;
mod expr;
mod from;
mod inspect;
mod name;
mod parens;
mod primary;
mod query;
mod select;
mod statement;
mod storage;
mod types;

use std::str::FromStr;

use recursive::recursive;

use crate::ast::WithText;
use crate::error::{Result, SyntaxError};
use crate::lexer::{Kind, Quoting, Token, tokenize};
use crate::{MAX_NESTING, MAX_QUERY_NESTING, MAX_STATEMENT_BYTES, Span, literal};
use parens::Paren;

/// Runs `rule` over the whole of `text`.
pub(crate) fn parse<T>(
    text: &str,
    quoting: Quoting,
    rule: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T> {
    if text.len() > MAX_STATEMENT_BYTES {
        let message = format!("the statement is longer than {} MiB", MAX_STATEMENT_BYTES >> 20);
        return Err(SyntaxError::new(message, Span::default()));
    }
    let lower = text.to_ascii_lowercase();
    let tokens = tokenize(&lower, quoting)?;
    let parens = parens::classify(&tokens);
    let mut parser = Parser {
        text,
        tokens,
        parens,
        next: 0,
        nesting: [0; 2],
        height: 0,
        in_copied_clause: false,
    };
    let node = rule(&mut parser)?;
    match parser.peek().kind {
        Kind::End => Ok(node),
        _ => Err(parser.expected("the end of the statement")),
    }
}

pub(crate) struct Parser<'a> {
    /// In the letter case written.
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// For each token.
    parens: Vec<Paren>,
    next: usize,
    /// How many of each [`Nest`] are open.
    nesting: [usize; 2],
    /// The height of the tallest tree so far in the operand that is being parsed.
    height: usize,
    in_copied_clause: bool,
}

#[derive(Clone, Copy)]
enum Nest {
    Expression,
    /// Also joins in parentheses, and types.
    Query,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> Token<'a> {
        match self.tokens.get(self.next + ahead) {
            Some(token) => *token,
            None => {
                let start = self.tokens.last().map_or(0, |token| token.span().end);
                Token { kind: Kind::End, text: "", start }
            }
        }
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next = self.tokens.len().min(self.next + 1);
        token
    }

    fn at(&self, phrase: &str) -> bool {
        // Most tests fail at once, and splitting the phrase would be most of their cost.
        phrase.starts_with(self.peek().text)
            && phrase.split(' ').enumerate().all(|(ahead, word)| self.peek_at(ahead).text == word)
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.next += phrase.split(' ').count();
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// The value of the first of `choices` whose phrase comes next.
    fn eat_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, value)| *value)
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        for word in phrase.split(' ') {
            if self.peek().text != word {
                return Err(self.expected(&describe(word)));
            }
            self.next += 1;
        }
        Ok(())
    }

    fn expect_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.eat_choice(choices).ok_or_else(|| {
            let mut phrases: Vec<_> = choices.iter().map(|(phrase, _)| describe(phrase)).collect();
            let last = phrases.pop().unwrap_or_default();
            self.expected(&format!("{} or {last}", phrases.join(", ")))
        })
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let token = self.peek();
        let text = self.written(token);
        let shown = &text[..text.floor_char_boundary(40)];
        let shown = shown.split(char::is_control).next().unwrap_or_default();
        let cut = if shown.len() < text.len() { "..." } else { "" };
        let found = match token.kind {
            Kind::End => "the end of the statement".into(),
            Kind::String | Kind::QuotedName => format!("{shown}{cut}"),
            _ => format!("'{shown}{cut}'"),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    /// An error at the next token.
    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(message, self.peek().span())
    }

    /// A token's text in the letter case written.
    fn written(&self, token: Token) -> &'a str {
        &self.text[token.start..token.span().end]
    }

    fn start(&self) -> usize {
        self.peek().start
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Span {
        Span::new(start, self.tokens[..self.next].last().map_or(start, |token| token.span().end))
    }

    /// `rule`, if `phrase` comes next.
    fn after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    /// One or more of `rule`, with commas between.
    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let node = rule(self)?;
        self.expect(")")?;
        Ok(node)
    }

    fn parenthesized_list<T>(
        &mut self,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(rule)?;
        if self.eat(")") { Ok(items) } else { Err(self.expected("',' or ')'")) }
    }

    /// Every cycle of rules passes through here, which bounds it and gives it the stack it needs.
    #[recursive]
    fn nested<T>(&mut self, nest: Nest, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (limit, what) = match nest {
            Nest::Expression => (MAX_NESTING, "expressions"),
            Nest::Query => (MAX_QUERY_NESTING, "queries, joins or types"),
        };
        if self.nesting[nest as usize] == limit {
            return Err(self.error(format!("{what} nest more than {limit} deep")));
        }
        self.nesting[nest as usize] += 1;
        let node = rule(self);
        self.nesting[nest as usize] -= 1;
        node
    }

    /// A node with its text, in which names are in back quotes whatever [`Quoting`] is in force.
    fn with_text<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<WithText<T>> {
        let (first, mut copied) = (self.next, self.start());
        let node = rule(self)?;
        let mut text = String::new();
        for token in &self.tokens[first..self.next] {
            if token.kind == Kind::QuotedName && token.text.starts_with('"') {
                let name = literal::quoted_name(self.written(*token)).replace('`', "``");
                text += &format!("{}`{name}`", &self.text[copied..token.start]);
                copied = token.span().end;
            }
        }
        text += &self.text[copied..self.since(copied).end];
        Ok(WithText { node, text })
    }

    /// A string, joined with those next to it.
    fn string(&mut self) -> Result<String> {
        let mut value = None::<String>;
        while self.peek().kind == Kind::String {
            let token = self.advance();
            value.get_or_insert_default().push_str(&literal::string(self.written(token)));
        }
        value.ok_or_else(|| self.expected("a string"))
    }

    fn string_after(&mut self, phrase: &str) -> Result<Option<String>> {
        self.after(phrase, Self::string)
    }

    fn integer<T: FromStr>(&mut self) -> Result<T> {
        let token = self.peek();
        if token.kind != Kind::Number || !token.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.expected("a whole number"));
        }
        let value = token.text.parse().map_err(|_| self.error("this number is too large here"))?;
        self.advance();
        Ok(value)
    }

    fn positive_integer(&mut self) -> Result<u32> {
        let span = self.peek().span();
        match self.integer()? {
            0 => Err(SyntaxError::new("this number must be at least 1", span)),
            value => Ok(value),
        }
    }
}

/// A keyword or symbol as a message shows it.
fn describe(phrase: &str) -> String {
    match phrase.starts_with(char::is_alphabetic) {
        true => phrase.to_uppercase(),
        false => format!("'{phrase}'"),
    }
}
