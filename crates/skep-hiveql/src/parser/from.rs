//! What follows `FROM`: tables, joins, lateral views and samples.

use super::call::call;
use super::parens::Paren;
use super::query::bare_query;
use super::{Nest, Parser};
use crate::ast::{
    Expr, ExprKind, FromClause, Join, JoinCondition, JoinKind, LateralView, PartitionedFunction,
    QueryBody, Relation, Sample, Source, UniqueJoinInput,
};
use crate::error::{Result, SyntaxError};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn relations(&mut self) -> Result<FromClause> {
        let start = self.start();
        if self.eat("uniquejoin") {
            let source = Source::UniqueJoin(self.list(Self::unique_join_input)?);
            return Ok(FromClause { first: self.unnamed(start, source), joins: Vec::new() });
        }
        let (first, mut joins) = (self.relation()?, Vec::new());
        while let Some(join) = self.join()? {
            joins.push(join);
        }
        Ok(FromClause { first, joins })
    }

    /// The source of a MERGE, whose own `ON` comes next.
    pub(super) fn single_relation(&mut self) -> Result<FromClause> {
        Ok(FromClause { first: self.relation()?, joins: Vec::new() })
    }

    fn join(&mut self) -> Result<Option<Join>> {
        if self.at(", lateral view") || self.at(", lateral table") {
            return Ok(None);
        }
        if self.eat(",") {
            let relation = self.relation()?;
            return Ok(Some(Join { kind: JoinKind::Inner, relation, condition: None }));
        }
        let kind = self.eat_choice(&[
            ("inner", JoinKind::Inner),
            ("cross", JoinKind::Inner),
            ("left semi", JoinKind::LeftSemi),
            ("left anti", JoinKind::LeftAnti),
            ("left outer", JoinKind::Left),
            ("left", JoinKind::Left),
            ("right outer", JoinKind::Right),
            ("right", JoinKind::Right),
            ("full outer", JoinKind::Full),
            ("full", JoinKind::Full),
        ]);
        if kind.is_none() && !self.at("join") {
            return Ok(None);
        }
        self.expect("join")?;
        let relation = self.relation()?;
        let condition = match self.after("on", Self::expression)? {
            Some(on) => Some(JoinCondition::On(on)),
            None => self.after("using", Self::idents)?.map(JoinCondition::Using),
        };
        Ok(Some(Join { kind: kind.unwrap_or(JoinKind::Inner), relation, condition }))
    }

    fn relation(&mut self) -> Result<Relation> {
        let mut relation = self.aliased_source()?;
        if relation.alias.is_some() && matches!(relation.source, Source::Query(_)) {
            relation.columns = self.optional_idents()?;
        }
        relation.lateral_views = self.lateral_views()?;
        Ok(relation)
    }

    fn aliased_source(&mut self) -> Result<Relation> {
        let start = self.start();
        let mut source = self.source()?;
        // Hive would take the word for an alias, and make a cross join.
        let is_join = |word: &&str| self.at(&format!("natural {word}"));
        if ["join", "inner", "left", "right", "full"].iter().any(is_join) {
            return Err(self.error("NATURAL JOIN is not supported; name the columns with USING"));
        }
        let alias = self.alias()?;
        // Standard SQL puts the sample after the alias.
        if let Source::Table { sample: sample @ None, .. } = &mut source {
            *sample = self.sample()?;
        }
        Ok(Relation { alias, ..self.unnamed(start, source) })
    }

    fn unnamed(&self, start: usize, source: Source) -> Relation {
        let span = self.since(start);
        Relation { source, alias: None, columns: Vec::new(), lateral_views: Vec::new(), span }
    }

    fn source(&mut self) -> Result<Source> {
        let start = self.start();
        if self.at_paren(0, Paren::Query) {
            return self.subquery().map(Source::Query);
        }
        if self.at("(") {
            let joined = self.nested(Nest::Query, |p| p.parenthesized(Self::relations))?;
            return Ok(Source::Joined(Box::new(joined)));
        }
        if self.at_paren(1, Paren::Query) && self.eat("table") {
            let values = QueryBody::Values(self.parenthesized(Self::values)?);
            return Ok(Source::Query(Box::new(bare_query(values, self.since(start)))));
        }
        if self.peek_at(1).text == "(" && self.peek_at(2).text == "on" {
            let function = self.nested(Nest::Query, Self::partitioned_function)?;
            return Ok(Source::PartitionedFunction(Box::new(function)));
        }
        self.table()
    }

    fn table(&mut self) -> Result<Source> {
        let name = self.table_name()?;
        let has_properties = self.at("(") && self.peek_at(1).kind == Kind::String;
        let properties = if has_properties { self.properties()? } else { Vec::new() };
        if self.at("for system_time") || self.at("for system_version") {
            return Err(self.error("reading a table as it once was is not supported"));
        }
        Ok(Source::Table { name, properties, sample: self.sample()? })
    }

    fn sample(&mut self) -> Result<Option<Sample>> {
        self.after("tablesample", |p| {
            p.parenthesized(|p| match p.peek() {
                token if token.text == "bucket" => p.bucket_sample(),
                token if token.kind == Kind::Word => p.byte_sample(),
                _ if p.peek_at(1).text == "percent" => p.percent_sample(),
                _ => {
                    let rows = p.integer()?;
                    p.expect("rows").map(|()| Sample::Rows(rows))
                }
            })
        })
    }

    fn bucket_sample(&mut self) -> Result<Sample> {
        let start = self.advance().start;
        let bucket = self.positive_integer()?;
        self.expect("out of")?;
        let of = self.positive_integer()?;
        if bucket > of {
            let message = format!("there is no bucket {bucket} out of {of}");
            return Err(SyntaxError::new(message, self.since(start)));
        }
        Ok(Sample::Bucket { bucket, of, on: self.after("on", Self::keys)?.unwrap_or_default() })
    }

    fn percent_sample(&mut self) -> Result<Sample> {
        let text = self.peek().text;
        if !text.parse().is_ok_and(|percent: f64| (0.0..=100.0).contains(&percent)) {
            return Err(self.expected("a percentage from 0 to 100"));
        }
        self.advance();
        self.expect("percent")?;
        Ok(Sample::Percent(text.into()))
    }

    fn byte_sample(&mut self) -> Result<Sample> {
        let bytes = [('b', 0), ('k', 10), ('m', 20), ('g', 30)].iter().find_map(|(unit, shift)| {
            self.peek().text.strip_suffix(*unit)?.parse::<u64>().ok()?.checked_mul(1 << shift)
        });
        let bytes = bytes.ok_or_else(|| self.expected("BUCKET, a number or a size such as 10M"))?;
        self.advance();
        Ok(Sample::Bytes(bytes))
    }

    fn unique_join_input(&mut self) -> Result<UniqueJoinInput> {
        let preserve = self.eat("preserve");
        let relation = self.aliased_source()?;
        Ok(UniqueJoinInput { preserve, relation, keys: self.parenthesized_list(Self::expression)? })
    }

    fn partitioned_function(&mut self) -> Result<PartitionedFunction> {
        let name = self.ident()?;
        self.expect("( on")?;
        let input = self.aliased_source()?;
        let (partition_by, order_by) = self.partitioning()?;
        let argument = |p: &mut Self| {
            p.ident()?;
            p.parenthesized(Self::expression)
        };
        let args = if self.at(")") { Vec::new() } else { self.list(argument)? };
        self.expect(")")?;
        Ok(PartitionedFunction { name, input, partition_by, order_by, args })
    }

    pub(super) fn lateral_views(&mut self) -> Result<Vec<LateralView>> {
        let mut views = Vec::new();
        loop {
            if self.eat_any(&["lateral view", ", lateral view"]) {
                views.push(self.lateral_view()?);
            } else if self.eat_any(&["lateral table", ", lateral table"]) {
                views.push(self.lateral_table()?);
            } else {
                return Ok(views);
            }
        }
    }

    fn lateral_view(&mut self) -> Result<LateralView> {
        let (outer, start) = (self.eat("outer"), self.start());
        if !self.at_call() {
            return Err(self.expected("a call of a table function"));
        }
        let function = self.function_call()?;
        let function = self.node(start, ExprKind::Call(Box::new(function)));
        let alias = if self.at("as") { None } else { Some(self.ident()?) };
        let mut columns = Vec::new();
        if self.eat("as") {
            columns.push(self.ident()?);
            while !self.at(", lateral") && self.eat(",") {
                columns.push(self.ident()?);
            }
        }
        Ok(LateralView { outer, function, alias, columns })
    }

    fn lateral_table(&mut self) -> Result<LateralView> {
        let start = self.start();
        let values = self.parenthesized(Self::values)?;
        let span = self.since(start);
        let node = |name, args| Expr { kind: call(name, span, args), span };
        let rows = values.rows.into_iter().map(|row| node("struct", row)).collect();
        let function = node("inline", vec![node("array", rows)]);
        self.eat("as");
        let alias = Some(self.ident()?);
        let mut columns = self.optional_idents()?;
        if columns.is_empty() {
            columns = values.aliases.into_iter().collect::<Option<_>>().unwrap_or_default();
        }
        Ok(LateralView { outer: false, function, alias, columns })
    }
}
