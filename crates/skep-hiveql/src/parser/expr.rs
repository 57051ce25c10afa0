//! Operators, by precedence climbing.

use std::mem;

use super::call::call;
use super::parens::Paren;
use super::{Nest, Parser};
use crate::MAX_DEPTH;
use crate::ast::{BinaryOp, Expr, ExprKind, Quantifier, UnaryOp};
use crate::error::Result;

/// Hive 4's levels of precedence, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Equality,
    Comparison,
    BitOr,
    BitAnd,
    Concat,
    Sum,
    Product,
    BitXor,
    Sign,
    Postfix,
}

pub(super) fn binary_op(text: &str) -> Option<BinaryOp> {
    Some(match text {
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Subtract,
        "*" => BinaryOp::Multiply,
        "/" => BinaryOp::Divide,
        "div" => BinaryOp::IntegerDivide,
        "%" => BinaryOp::Remainder,
        "&" => BinaryOp::BitAnd,
        "|" => BinaryOp::BitOr,
        "^" => BinaryOp::BitXor,
        "=" | "==" => BinaryOp::Equal,
        "<>" | "!=" => BinaryOp::NotEqual,
        "<=>" => BinaryOp::NullSafeEqual,
        "<" => BinaryOp::Less,
        "<=" => BinaryOp::LessOrEqual,
        ">" => BinaryOp::Greater,
        ">=" => BinaryOp::GreaterOrEqual,
        "like" => BinaryOp::Like,
        "rlike" | "regexp" => BinaryOp::Rlike,
        _ => return None,
    })
}

/// Whether `op` is `=`, `<>` or one of the four that compare by order.
pub(super) fn is_comparison(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
}

fn is_predicate_word(text: &str) -> bool {
    matches!(text, "in" | "between" | "like" | "rlike" | "regexp")
}

impl Parser<'_> {
    pub(crate) fn expression(&mut self) -> Result<Expr> {
        self.nested(Nest::Expression, |p| p.operators_above(Level::Lowest))
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expr>> {
        self.list(Self::expression)
    }

    /// An operand with its signs, but no binary operator.
    pub(super) fn signed_operand(&mut self) -> Result<Expr> {
        self.operators_above(Level::Sign)
    }

    /// An expression that stops before a comparison or `IN`.
    pub(super) fn comparison_operand(&mut self) -> Result<Expr> {
        self.nested(Nest::Expression, |p| p.operators_above(Level::Comparison))
    }

    /// The expression from `start` to the last token taken.
    pub(super) fn node(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    fn operators_above(&mut self, floor: Level) -> Result<Expr> {
        let outer_height = mem::take(&mut self.height);
        let start = self.start();
        let mut left = self.prefixed()?;
        self.height += 1;
        while let Some(level) = self.next_level().filter(|level| *level > floor) {
            let kind = self.infix(left, level)?;
            left = self.node(start, kind);
            self.height += 1;
            if self.height > MAX_DEPTH {
                return Err(self.error(format!("more than {MAX_DEPTH} operators are chained")));
            }
        }
        self.height = self.height.max(outer_height);
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let (op, level) = match self.peek().text {
            "not" | "!" => (UnaryOp::Not, Level::Not),
            "-" => (UnaryOp::Minus, Level::Sign),
            "+" => (UnaryOp::Plus, Level::Sign),
            "~" => (UnaryOp::BitNot, Level::Sign),
            _ => return self.primary(),
        };
        let start = self.advance().start;
        let operand = Box::new(self.nested(Nest::Expression, |p| p.operators_above(level))?);
        Ok(self.node(start, ExprKind::Unary { op, operand }))
    }

    /// The level of the operator that comes next, if one does.
    fn next_level(&self) -> Option<Level> {
        Some(match self.peek().text {
            "," | ")" => return None,
            "or" => Level::Or,
            "and" => Level::And,
            "is" if self.at("is distinct") || self.at("is not distinct") => Level::Equality,
            "is" => Level::Is,
            "=" | "==" | "<>" | "!=" | "<=>" => Level::Equality,
            "<" | "<=" | ">" | ">=" => Level::Comparison,
            "not" | "!" if is_predicate_word(self.peek_at(1).text) => Level::Comparison,
            "|" => Level::BitOr,
            "&" => Level::BitAnd,
            "||" => Level::Concat,
            "+" | "-" => Level::Sum,
            "*" | "/" | "%" | "div" => Level::Product,
            "^" => Level::BitXor,
            "[" | "." => Level::Postfix,
            word if is_predicate_word(word) => Level::Comparison,
            _ => return None,
        })
    }

    fn infix(&mut self, left: Expr, level: Level) -> Result<ExprKind> {
        let start = left.span.start;
        let operator = self.advance();
        Ok(match operator.text {
            "or" => ExprKind::Or(self.connected(left, "or", level)?),
            "and" => ExprKind::And(self.connected(left, "and", level)?),
            "is" => self.is(left)?,
            "not" | "!" => {
                let positive = self.infix(left, level)?;
                self.negated(start, positive)
            }
            "in" => self.in_list_or_query(left)?,
            "between" => {
                let low = Box::new(self.operators_above(level)?);
                self.expect("and")?;
                let high = Box::new(self.operators_above(level)?);
                ExprKind::Between { operand: Box::new(left), low, high }
            }
            "||" => call("concat", operator.span(), self.connected(left, "||", level)?),
            "." => ExprKind::Field { base: Box::new(left), name: self.any_ident()? },
            "[" => {
                let index = Box::new(self.expression()?);
                self.expect("]")?;
                ExprKind::Index { base: Box::new(left), index }
            }
            symbol => {
                let op = binary_op(symbol).ok_or_else(|| self.expected("an operator"))?;
                self.binary(left, op, level)?
            }
        })
    }

    /// All the operands of a run of `AND`, `OR` or `||`, after its first operator.
    fn connected(&mut self, first: Expr, word: &str, level: Level) -> Result<Vec<Expr>> {
        let mut operands = vec![first, self.operators_above(level)?];
        while self.eat(word) {
            operands.push(self.operators_above(level)?);
        }
        Ok(operands)
    }

    fn negated(&self, start: usize, kind: ExprKind) -> ExprKind {
        ExprKind::Unary { op: UnaryOp::Not, operand: Box::new(self.node(start, kind)) }
    }

    fn is(&mut self, left: Expr) -> Result<ExprKind> {
        let (start, left) = (left.span.start, Box::new(left));
        let not = self.eat_any(&["not", "!"]);
        let test = self.expect_choice(&[
            ("null", Some(UnaryOp::IsNull)),
            ("true", Some(UnaryOp::IsTrue)),
            ("false", Some(UnaryOp::IsFalse)),
            ("unknown", Some(UnaryOp::IsNull)),
            ("distinct from", None),
        ])?;
        let (kind, negate) = match test {
            Some(op) => (ExprKind::Unary { op, operand: left }, not),
            None => {
                let right = Box::new(self.operators_above(Level::Equality)?);
                (ExprKind::Binary { op: BinaryOp::NullSafeEqual, left, right }, !not)
            }
        };
        Ok(if negate { self.negated(start, kind) } else { kind })
    }

    fn in_list_or_query(&mut self, operand: Expr) -> Result<ExprKind> {
        let operand = Box::new(operand);
        Ok(match self.at_paren(0, Paren::Query) {
            true => ExprKind::InSubquery { operand, query: self.subquery()? },
            false => ExprKind::InList { operand, list: self.parenthesized_list(Self::expression)? },
        })
    }

    fn binary(&mut self, left: Expr, op: BinaryOp, level: Level) -> Result<ExprKind> {
        let (quantifier, like) = match self.peek().text {
            "all" => (Some(Quantifier::All), "likeall"),
            "any" | "some" => (Some(Quantifier::Any), "likeany"),
            _ => (None, ""),
        };
        Ok(match quantifier {
            Some(quantifier) if is_comparison(op) && self.at_paren(1, Paren::Query) => {
                self.advance();
                let (operand, query) = (Box::new(left), self.subquery()?);
                ExprKind::Quantified { operand, op, quantifier, query }
            }
            Some(_) if op == BinaryOp::Like && self.peek_at(1).text == "(" => {
                let span = self.advance().span();
                let mut args = vec![left];
                args.extend(self.parenthesized_list(Self::expression)?);
                call(like, span, args)
            }
            _ => {
                let right = Box::new(self.operators_above(level)?);
                ExprKind::Binary { op, left: Box::new(left), right }
            }
        })
    }
}
