//! Operands: literals, names, parentheses, `CASE` and `CAST`.

use std::mem;

use super::Parser;
use super::call::{call, cast_or_call};
use super::parens::Paren;
use crate::ast::{Expr, ExprKind, IntervalUnit, Literal, UnaryOp};
use crate::error::{Result, SyntaxError};
use crate::lexer::Kind;
use crate::literal;

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        let token = self.peek();
        let kind = match token.kind {
            Kind::Number | Kind::String => {
                let value = self.number_or_string()?;
                return self.with_interval_unit(token.start, value);
            }
            Kind::Charset => ExprKind::Literal(Literal::String(self.charset_string()?)),
            _ if self.at_paren(0, Paren::Query) => ExprKind::Subquery(self.subquery()?),
            _ if token.text == "(" => return self.parenthesized_or_row(),
            _ => self.word_operand()?,
        };
        Ok(self.node(token.start, kind))
    }

    fn word_operand(&mut self) -> Result<ExprKind> {
        let (word, next) = (self.peek(), self.peek_at(1));
        let constant = match word.text {
            "null" => Literal::Null,
            "true" | "false" => Literal::Boolean(word.text == "true"),
            "date" if next.kind == Kind::String => return self.typed_literal(Literal::Date),
            "timestamp" if next.kind == Kind::String => {
                return self.typed_literal(Literal::Timestamp);
            }
            "timestamplocaltz" if next.kind == Kind::String => {
                return self.typed_literal(Literal::TimestampLocalTz);
            }
            "interval" if self.at_interval() => return self.interval(),
            "case" => return self.case(),
            "cast" if next.text == "(" => return self.cast(),
            "exists" if next.text == "(" => {
                self.advance();
                return Ok(ExprKind::Exists(self.subquery()?));
            }
            "current_date" | "current_timestamp" if next.text != "(" => {
                self.advance();
                return Ok(call(word.text, word.span(), Vec::new()));
            }
            _ if self.at_call() => return self.function_call().map(cast_or_call),
            _ => return self.column_name(),
        };
        self.advance();
        Ok(ExprKind::Literal(constant))
    }

    fn column_name(&mut self) -> Result<ExprKind> {
        if !self.at_name() {
            return Err(self.expected("an expression"));
        }
        let mut parts = vec![self.ident()?];
        while self.eat(".") {
            parts.push(self.any_ident()?);
        }
        Ok(ExprKind::Name(parts))
    }

    fn number_or_string(&mut self) -> Result<Expr> {
        let token = self.peek();
        let value = match token.kind {
            Kind::Number => literal::number(self.advance().text).map_err(|ty| {
                SyntaxError::new(format!("this number is too large for {ty}"), token.span())
            })?,
            _ => Literal::String(self.string()?),
        };
        Ok(self.node(token.start, ExprKind::Literal(value)))
    }

    fn typed_literal(&mut self, literal: fn(String) -> Literal) -> Result<ExprKind> {
        self.advance();
        Ok(ExprKind::Literal(literal(self.string()?)))
    }

    fn charset_string(&mut self) -> Result<String> {
        let charset = literal::CHARSETS.iter().find(|(name, _)| self.eat(name));
        let (_, decode) = charset.ok_or_else(|| self.expected("a character set"))?;
        let Some(digits) = self.peek().text.strip_prefix("0x") else {
            return Ok(decode(self.string()?.as_bytes()));
        };
        let bytes =
            hex::decode(digits).map_err(|_| self.expected("pairs of hexadecimal digits"))?;
        self.advance();
        Ok(decode(&bytes))
    }

    fn at_interval(&self) -> bool {
        let is_value = |ahead| matches!(self.peek_at(ahead).kind, Kind::Number | Kind::String);
        let is_signed = matches!(self.peek_at(1).text, "-" | "+")
            && is_value(2)
            && interval_unit(self.peek_at(3).text).is_some();
        is_value(1) || is_signed || self.peek_at(1).text == "("
    }

    fn interval(&mut self) -> Result<ExprKind> {
        let start = self.advance().start;
        let sign = self.eat_choice(&[("-", UnaryOp::Minus), ("+", UnaryOp::Plus)]);
        let value = Box::new(match self.at("(") {
            true => self.parenthesized(Self::expression)?,
            false => self.number_or_string()?,
        });
        let unit = match self.eat_any(&["week", "weeks"]) {
            true => IntervalUnit::Week,
            false => self.interval_unit()?.ok_or_else(|| self.expected("a unit such as DAY"))?,
        };
        let interval = ExprKind::Interval { value, unit };
        Ok(match sign {
            Some(op) => ExprKind::Unary { op, operand: Box::new(self.node(start, interval)) },
            None => interval,
        })
    }

    /// `3 DAYS` and `('3') DAYS` are intervals with no word before them.
    fn with_interval_unit(&mut self, start: usize, value: Expr) -> Result<Expr> {
        Ok(match self.interval_unit()? {
            Some(unit) => self.node(start, ExprKind::Interval { value: Box::new(value), unit }),
            None => value,
        })
    }

    fn interval_unit(&mut self) -> Result<Option<IntervalUnit>> {
        let Some(unit) = interval_unit(self.peek().text) else { return Ok(None) };
        self.advance();
        if !self.eat("to") {
            return Ok(Some(unit));
        }
        let range = match (unit, interval_unit(self.peek().text)) {
            (IntervalUnit::Year, Some(IntervalUnit::Month)) => IntervalUnit::YearToMonth,
            (IntervalUnit::Day, Some(IntervalUnit::Second)) => IntervalUnit::DayToSecond,
            _ => return Err(self.error("an interval's range is YEAR TO MONTH or DAY TO SECOND")),
        };
        self.advance();
        Ok(Some(range))
    }

    fn parenthesized_or_row(&mut self) -> Result<Expr> {
        let open = self.peek();
        let holds_literal = matches!(self.peek_at(1).kind, Kind::Number | Kind::String)
            && self.peek_at(2).text == ")";
        match <[Expr; 1]>::try_from(self.parenthesized_list(Self::expression)?) {
            Ok([value]) if holds_literal => self.with_interval_unit(open.start, value),
            Ok([inner]) => Ok(inner),
            Err(items) => Ok(self.node(open.start, call("struct", open.span(), items))),
        }
    }

    /// The items of `expr` if it was written as a row, `(a, b)`; otherwise `expr` alone.
    pub(super) fn spread_row(&self, mut expr: Expr) -> Vec<Expr> {
        match &mut expr.kind {
            ExprKind::Call(row) if self.text[row.name.span.start..].starts_with('(') => {
                mem::take(&mut row.args)
            }
            _ => vec![expr],
        }
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.advance();
        let operand = if self.at("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("when") {
            self.expect("when")?;
            let when = self.expression()?;
            self.expect("then")?;
            branches.push((when, self.expression()?));
        }
        let otherwise = self.after("else", Self::expression)?.map(Box::new);
        self.expect("end")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    fn cast(&mut self) -> Result<ExprKind> {
        self.advance();
        self.parenthesized(|p| {
            let operand = Box::new(p.expression()?);
            p.expect("as")?;
            Ok(ExprKind::Cast { operand, ty: p.data_type()?, format: p.string_after("format")? })
        })
    }

    /// A literal, as a partition's or skew's value must be: `day = 2024-01-01` is not 2022.
    pub(super) fn constant(&mut self) -> Result<Expr> {
        let is_literal = |expr: &Expr| matches!(expr.kind, ExprKind::Literal(_));
        let value = self.signed_operand()?;
        let is_constant = match &value.kind {
            ExprKind::Unary { op: UnaryOp::Minus | UnaryOp::Plus, operand } => is_literal(operand),
            ExprKind::Call(call) => {
                matches!(&*call.name.name, "current_date" | "current_timestamp")
            }
            _ => is_literal(&value),
        };
        if !is_constant {
            return Err(SyntaxError::new("expected a literal, such as 1 or 'text'", value.span));
        }
        Ok(value)
    }

    /// A value to store in a column: an expression or `DEFAULT`.
    pub(super) fn stored_value(&mut self) -> Result<Expr> {
        if self.at("default") && matches!(self.peek_at(1).text, "," | ")" | "where" | "when" | "") {
            return Ok(Expr { kind: ExprKind::Default, span: self.advance().span() });
        }
        self.expression()
    }
}

fn interval_unit(word: &str) -> Option<IntervalUnit> {
    Some(match word {
        "year" | "years" => IntervalUnit::Year,
        "month" | "months" => IntervalUnit::Month,
        "day" | "days" => IntervalUnit::Day,
        "hour" | "hours" => IntervalUnit::Hour,
        "minute" | "minutes" => IntervalUnit::Minute,
        "second" | "seconds" => IntervalUnit::Second,
        _ => return None,
    })
}
