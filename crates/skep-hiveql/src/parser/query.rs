//! Queries: CTEs, set operations, `VALUES`, and the clauses that order and limit a result.

use std::mem;

use super::name::defined_once;
use super::parens::Paren;
use super::{Nest, Parser};
use crate::ast::{
    Cte, Expr, FromClause, Limit, OrderKey, Query, QueryBody, SetOperation, SetOperator, Span,
    Values,
};
use crate::error::{Result, SyntaxError};

/// A query that is only its body.
pub(super) fn bare_query(body: QueryBody, span: Span) -> Query {
    Query {
        with: Vec::new(),
        body,
        order_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        limit: None,
        span,
    }
}

fn is_arranged(query: &Query) -> bool {
    !(query.order_by.is_empty() && query.distribute_by.is_empty() && query.sort_by.is_empty())
        || query.limit.is_some()
}

/// A query as an operand, nested only if it has clauses of its own.
fn into_body(query: Query) -> QueryBody {
    if query.with.is_empty() && !is_arranged(&query) {
        return query.body;
    }
    QueryBody::Nested(Box::new(query))
}

impl Parser<'_> {
    pub(crate) fn query(&mut self) -> Result<Query> {
        self.nested(Nest::Query, |p| {
            let (start, with) = (p.start(), p.ctes()?);
            let from = p.after("from", Self::relations)?;
            p.query_after(start, with, from)
        })
    }

    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(Self::query).map(Box::new)
    }

    pub(super) fn ctes(&mut self) -> Result<Vec<Cte>> {
        let cte = |p: &mut Self| {
            let (name, columns) = (p.ident()?, p.optional_idents()?);
            p.expect("as")?;
            Ok(Cte { name, columns, query: p.parenthesized(Self::query)? })
        };
        let ctes = self.after("with", |p| p.list(cte))?.unwrap_or_default();
        defined_once(ctes.iter().map(|cte| &cte.name))?;
        Ok(ctes)
    }

    /// The rest of a query whose CTEs and leading `FROM`, if it has them, are read.
    pub(super) fn query_after(
        &mut self,
        start: usize,
        with: Vec<Cte>,
        from: Option<FromClause>,
    ) -> Result<Query> {
        let first = self.operand(from)?;
        let body = self.set_operations(first)?;
        let query = self.arranged(start, body)?;
        let has_own_clauses = is_arranged(&query);
        Ok(match query.body {
            QueryBody::Nested(inner) if !has_own_clauses && with.is_empty() => *inner,
            QueryBody::Nested(inner) if !has_own_clauses && inner.with.is_empty() => {
                Query { with, ..*inner }
            }
            _ => Query { with, ..query },
        })
    }

    fn operand(&mut self, from: Option<FromClause>) -> Result<QueryBody> {
        if from.is_some() {
            // With FROM first, an order or limit belongs to its own SELECT, even in a union.
            return self.select_query(from).map(into_body);
        }
        match self.peek().text {
            "(" => self.parenthesized(Self::query).map(into_body),
            "values" => self.values().map(QueryBody::Values),
            _ => {
                let mut select = self.select_list()?;
                select.from = self.after("from", Self::relations)?;
                self.select_clauses(select)
            }
        }
    }

    /// A SELECT with its order and limit, whose `FROM` came before it.
    pub(super) fn select_query(&mut self, from: Option<FromClause>) -> Result<Query> {
        let start = self.start();
        let mut select = self.select_list()?;
        select.from = from;
        let body = self.select_clauses(select)?;
        self.arranged(start, body)
    }

    fn set_operations(&mut self, first: QueryBody) -> Result<QueryBody> {
        let mut rest = Vec::new();
        while let Some(op) = set_operator(self.peek().text) {
            let span = self.advance().span();
            let all = self.eat_choice(&[("all", true), ("distinct", false)]).unwrap_or(false);
            let from = self.after("from", Self::relations)?;
            rest.push(SetOperation { op, all, operand: self.operand(from)?, span });
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(QueryBody::SetOperations { first: Box::new(first), rest })
    }

    /// Adds the order and limit that follow a body.
    fn arranged(&mut self, start: usize, body: QueryBody) -> Result<Query> {
        let mut query = bare_query(body, Span::default());
        if self.eat("order") {
            self.expect("by")?;
            query.order_by = self.order_keys()?;
        } else if self.eat("cluster by") {
            (query.distribute_by, query.sort_by) = self.cluster_keys()?;
        } else {
            query.distribute_by = self.after("distribute by", Self::keys)?.unwrap_or_default();
            query.sort_by = self.after("sort by", Self::order_keys)?.unwrap_or_default();
        }
        if ["order by", "cluster by", "distribute by", "sort by"].iter().any(|next| self.at(next)) {
            return Err(self.error(
                "a query takes ORDER BY, or CLUSTER BY, or DISTRIBUTE BY and then SORT BY",
            ));
        }
        query.limit = self.after("limit", Self::limit)?;
        query.span = self.since(start);
        Ok(query)
    }

    fn limit(&mut self) -> Result<Limit> {
        let first = self.integer()?;
        Ok(match self.after(",", Self::integer)? {
            Some(count) => Limit { count, offset: first },
            None => {
                Limit { count: first, offset: self.after("offset", Self::integer)?.unwrap_or(0) }
            }
        })
    }

    /// The expressions after `BY`, which may all be in one pair of parentheses.
    pub(super) fn keys(&mut self) -> Result<Vec<Expr>> {
        Ok(match <[Expr; 1]>::try_from(self.expressions()?) {
            Ok([only]) => self.spread_row(only),
            Err(keys) => keys,
        })
    }

    /// The keys of `CLUSTER BY`, to distribute by and to sort by.
    pub(super) fn cluster_keys(&mut self) -> Result<(Vec<Expr>, Vec<OrderKey>)> {
        let keys = self.copied("cluster by", Self::keys)?;
        let ascending = |expr| OrderKey { expr, descending: false, nulls_first: None };
        Ok((keys.clone(), keys.into_iter().map(ascending).collect()))
    }

    /// The expressions of a clause that the tree holds twice. No such clause may occur in them,
    /// because each level of that would double the tree.
    pub(super) fn copied<T>(
        &mut self,
        clause: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if mem::replace(&mut self.in_copied_clause, true) {
            return Err(self.error(format!("{} cannot be nested in a key", clause.to_uppercase())));
        }
        let node = rule(self);
        self.in_copied_clause = false;
        node
    }

    pub(super) fn order_keys(&mut self) -> Result<Vec<OrderKey>> {
        if self.at_paren(0, Paren::OrderKeys) {
            return self.parenthesized_list(Self::order_key);
        }
        Ok(match <[OrderKey; 1]>::try_from(self.list(Self::order_key)?) {
            Ok([OrderKey { expr, descending, nulls_first }]) => {
                let key = |expr| OrderKey { expr, descending, nulls_first };
                self.spread_row(expr).into_iter().map(key).collect()
            }
            Err(keys) => keys,
        })
    }

    fn order_key(&mut self) -> Result<OrderKey> {
        let expr = self.expression()?;
        let (descending, nulls_first) = self.direction();
        Ok(OrderKey { expr, descending, nulls_first })
    }

    /// `[ASC | DESC] [NULLS FIRST | NULLS LAST]`.
    pub(super) fn direction(&mut self) -> (bool, Option<bool>) {
        let descending = self.eat_choice(&[("desc", true), ("asc", false)]).unwrap_or(false);
        (descending, self.eat_choice(&[("nulls first", true), ("nulls last", false)]))
    }

    pub(super) fn values(&mut self) -> Result<Values> {
        self.expect("values")?;
        let first = self.parenthesized_list(|p| Ok((p.stored_value()?, p.alias()?)))?;
        let (first, aliases): (Vec<_>, Vec<_>) = first.into_iter().unzip();
        let mut rows = vec![first];
        while self.eat(",") {
            let start = self.start();
            let row = self.parenthesized_list(Self::stored_value)?;
            if row.len() != aliases.len() {
                let (found, expected) = (row.len(), aliases.len());
                let message =
                    format!("this row's length is {found}, but the first row's is {expected}");
                return Err(SyntaxError::new(message, self.since(start)));
            }
            rows.push(row);
        }
        Ok(Values { rows, aliases })
    }
}

fn set_operator(word: &str) -> Option<SetOperator> {
    match word {
        "union" => Some(SetOperator::Union),
        "intersect" => Some(SetOperator::Intersect),
        "except" | "minus" => Some(SetOperator::Except),
        _ => None,
    }
}
