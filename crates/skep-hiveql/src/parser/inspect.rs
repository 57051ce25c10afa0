//! `SHOW`, `DESCRIBE`, `EXPLAIN` and `ANALYZE`.

use super::Parser;
use crate::ast::{Analyze, Describe, Detail, Explain, Ident, Show, TableKind};
use crate::error::Result;
use crate::lexer::Kind;

const EXPLAIN_OPTIONS: [&str; 20] = [
    "extended",
    "formatted",
    "dependency",
    "logical",
    "authorization",
    "analyze",
    "reoptimization",
    "locks",
    "ast",
    "cbo",
    "cost",
    "joincost",
    "vectorization",
    "only",
    "summary",
    "operator",
    "expression",
    "detail",
    "debug",
    "ddl",
];

impl Parser<'_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        let listing = self.eat_choice(&[
            ("tables", (TableKind::Table, false)),
            ("extended tables", (TableKind::Table, true)),
            ("views", (TableKind::View, false)),
            ("materialized views", (TableKind::MaterializedView, false)),
        ]);
        if let Some((kind, extended)) = listing {
            return self.show_tables(kind, extended);
        }
        if let Some(sorted) = self.eat_choice(&[("columns", false), ("sorted columns", true)]) {
            return self.show_columns(sorted);
        }
        Ok(match () {
            _ if self.eat_any(&["databases", "schemas"]) => {
                Show::Databases { pattern: self.pattern()? }
            }
            _ if self.eat("table extended") => self.show_table_extended()?,
            _ if self.eat("partitions") => self.show_partitions()?,
            _ if self.eat("tblproperties") => Show::Properties {
                table: self.table_name()?,
                key: self.after("(", |p| p.string().and_then(|key| p.expect(")").map(|()| key)))?,
            },
            _ if self.eat("create table") => Show::CreateTable(self.table_name()?),
            _ if self.eat_any(&["create database", "create schema"]) => {
                Show::CreateDatabase(self.ident()?)
            }
            _ if self.eat("functions") => Show::Functions { pattern: self.pattern()? },
            _ if self.eat("conf") => Show::Conf(self.string()?),
            _ if self.eat("compactions") => self.show_compactions()?,
            _ if self.eat("transactions") => Show::Transactions,
            _ if self.eat("history") => Show::History(self.table_name()?),
            _ if self.eat("trash") => Show::Trash,
            _ => return Err(self.expected("what to show, such as TABLES or PARTITIONS")),
        })
    }

    /// `[[LIKE] 'pattern']`, where a name can stand for the string.
    fn pattern(&mut self) -> Result<Option<String>> {
        match (self.eat("like"), self.peek().kind) {
            (_, Kind::Word | Kind::QuotedName) if self.at_name() => {
                self.name_as_written().map(Some)
            }
            (true, _) | (_, Kind::String) => self.string().map(Some),
            _ => Ok(None),
        }
    }

    /// `[FROM|IN database]`.
    fn in_database(&mut self) -> Result<Option<Ident>> {
        if self.eat_any(&["from", "in"]) { self.ident().map(Some) } else { Ok(None) }
    }

    fn show_tables(&mut self, kind: TableKind, extended: bool) -> Result<Show> {
        let (database, pattern) = (self.in_database()?, self.pattern()?);
        let table_type = self.after("where", |p| {
            if !p.eat_any(&["table_type", "`table_type`"]) {
                return Err(p.expected("table_type"));
            }
            p.expect("=")?;
            p.string()
        })?;
        Ok(Show::Tables { kind, extended, database, pattern, table_type })
    }

    fn show_table_extended(&mut self) -> Result<Show> {
        let database = self.in_database()?;
        let pattern = self.pattern()?.ok_or_else(|| self.expected("LIKE"))?;
        Ok(Show::TableExtended { database, pattern, partition: self.optional_partition()? })
    }

    fn show_columns(&mut self, sorted: bool) -> Result<Show> {
        self.expect_choice(&[("from", ()), ("in", ())])?;
        let mut table = self.table_name()?;
        if table.database.is_none() {
            table.database = self.in_database()?.map(|database| database.name);
        }
        Ok(Show::Columns { table, sorted, pattern: self.pattern()? })
    }

    fn show_partitions(&mut self) -> Result<Show> {
        Ok(Show::Partitions {
            table: self.table_name()?,
            partition: self.optional_partition()?,
            filter: self.after("where", Self::expression)?,
            order_by: self.after("order by", Self::order_keys)?.unwrap_or_default(),
            limit: self.after("limit", Self::integer)?,
        })
    }

    fn show_compactions(&mut self) -> Result<Show> {
        let (mut database, mut table) = (None, None);
        if self.eat_any(&["database", "schema"]) {
            database = Some(self.ident()?);
        } else if self.at_name() {
            table = Some(self.table_name()?);
        }
        Ok(Show::Compactions { database, table, partition: self.optional_partition()? })
    }

    pub(super) fn describe(&mut self) -> Result<Describe> {
        if self.eat_before_name("database") || self.eat_before_name("schema") {
            let extended = self.eat_before_name("extended");
            return Ok(Describe::Database { extended, name: self.ident()? });
        }
        if self.eat_before_name("function") {
            let extended = self.eat_before_name("extended");
            return Ok(Describe::Function { extended, name: self.function_or_operator()? });
        }
        let detail = match () {
            _ if self.eat_before_name("extended") => Detail::Extended,
            _ if self.eat_before_name("formatted") => Detail::Formatted,
            _ => Detail::Plain,
        };
        let (name, partition) = (self.table_name()?, self.optional_partition()?);
        let mut column = Vec::new();
        while (column.is_empty() && self.at_name()) || self.eat(".") {
            column.push(self.any_ident()?);
        }
        // Old scripts put the partition after the column.
        let partition = if partition.is_empty() { self.optional_partition()? } else { partition };
        Ok(Describe::Table { name, detail, partition, column })
    }

    /// Takes `word` unless it is itself the name to describe.
    fn eat_before_name(&mut self, word: &str) -> bool {
        !matches!(self.peek_at(1).text, "" | ".") && self.eat(word)
    }

    fn function_or_operator(&mut self) -> Result<Ident> {
        let token = self.peek();
        let name = match token.kind {
            Kind::String => self.string()?.to_lowercase(),
            Kind::Symbol | Kind::Word if !self.at_name() => self.advance().text.into(),
            _ => return self.function_name(),
        };
        Ok(Ident { name, span: token.span() })
    }

    pub(super) fn explain(&mut self) -> Result<Explain> {
        let mut options = Vec::new();
        while EXPLAIN_OPTIONS.contains(&self.peek().text) && !self.at("analyze table") {
            options.push(self.ident()?);
        }
        if self.at("explain") {
            return Err(self.expected("a statement to explain"));
        }
        Ok(Explain { options, statement: self.statement()? })
    }

    pub(super) fn analyze(&mut self) -> Result<Analyze> {
        self.expect("table")?;
        let (table, partition) = (self.table_name()?, self.optional_partition()?);
        self.expect("compute statistics")?;
        let no_scan = self.eat("noscan");
        let names = |p: &mut Self| if p.at_name() { p.list(Self::ident) } else { Ok(Vec::new()) };
        let columns = if no_scan { None } else { self.after("for columns", names)? };
        Ok(Analyze { table, partition, no_scan, columns })
    }
}
