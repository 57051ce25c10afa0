//! Tells what each opening parenthesis holds, in one pass before parsing.
//!
//! `((SELECT 1) UNION (SELECT 2))`, `((SELECT 1) + 2)` and `((SELECT 1) a JOIN b)` start alike.
//! Trying one reading and then the next would take time exponential in the nesting.

use super::Parser;
use super::name::is_name;
use crate::lexer::{Kind, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Paren {
    Other,
    Query,
    /// Keys with a direction: `SORT BY (a DESC, b)`.
    OrderKeys,
}

pub(super) fn classify(tokens: &[Token]) -> Vec<Paren> {
    let text = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let mut parens = vec![Paren::Other; tokens.len()];
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "(" => {
                open.push(index);
                if starts_query(&tokens[index + 1..]) {
                    parens[index] = Paren::Query;
                }
            }
            ")" => {
                if let (Some(inner), Some(&outer)) = (open.pop(), open.last())
                    && inner == outer + 1
                    && parens[inner] == Paren::Query
                    && continues_query(text(index + 1))
                {
                    parens[outer] = Paren::Query;
                }
            }
            "asc" | "desc" | "nulls" => {
                if let Some(&outer) = open.last()
                    && parens[outer] == Paren::Other
                    && (tokens[index - 1].kind != Kind::Symbol
                        || matches!(text(index - 1), ")" | "]"))
                {
                    parens[outer] = Paren::OrderKeys;
                }
            }
            _ => {}
        }
    }
    parens
}

fn starts_query(tokens: &[Token]) -> bool {
    let [first, second, ..] = tokens else { return false };
    match first.text {
        "select" | "from" => true,
        "values" => second.text == "(",
        "with" | "map" | "reduce" => is_name(*second),
        _ => false,
    }
}

/// Whether a query in parentheses that this token follows is the start of a longer query.
fn continues_query(text: &str) -> bool {
    matches!(text, ")" | "union" | "intersect" | "except" | "minus")
        || matches!(text, "order" | "sort" | "cluster" | "distribute" | "limit")
}

impl Parser<'_> {
    pub(super) fn at_paren(&self, ahead: usize, paren: Paren) -> bool {
        self.parens.get(self.next + ahead) == Some(&paren)
    }

    /// Whether a parenthesis opens here that holds something other than a query.
    pub(super) fn at_list(&self) -> bool {
        self.at("(") && !self.at_paren(0, Paren::Query)
    }
}
