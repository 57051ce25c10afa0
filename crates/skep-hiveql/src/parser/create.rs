//! `CREATE` and `DROP`. Hive fixes the order of a definition's clauses; here any order will do.

use super::Parser;
use crate::ast::{
    CreateDatabase, CreateMacro, CreateMaterializedView, CreateTable, CreateView, DropTable, Ident,
    Like, Query, Statement, StorageClause, TableKind, WithText,
};
use crate::error::{Result, SyntaxError};
use crate::lexer::Kind;

pub(super) const TABLE_KINDS: [(&str, TableKind); 3] = [
    ("table", TableKind::Table),
    ("view", TableKind::View),
    ("materialized view", TableKind::MaterializedView),
];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        Ok(if self.eat_any(&["database", "schema"]) {
            Statement::CreateDatabase(self.create_database()?)
        } else if let Some(or_replace) =
            self.eat_choice(&[("view", false), ("or replace view", true)])
        {
            Statement::CreateView(Box::new(self.create_view(or_replace)?))
        } else if self.eat("materialized view") {
            Statement::CreateMaterializedView(Box::new(self.create_materialized_view()?))
        } else if self.eat("temporary macro") {
            Statement::CreateMacro(Box::new(self.create_macro()?))
        } else if self.eat_any(&["function", "temporary function"]) {
            self.create_function()?
        } else {
            Statement::CreateTable(Box::new(self.create_table()?))
        })
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        Ok(if self.eat_any(&["database", "schema"]) {
            let if_exists = self.eat("if exists");
            Statement::DropDatabase { if_exists, name: self.ident()?, cascade: self.cascade() }
        } else if self.eat("temporary macro") {
            Statement::DropMacro { if_exists: self.eat("if exists"), name: self.ident()? }
        } else if self.eat_any(&["function", "temporary function"]) {
            Statement::DropFunction {
                if_exists: self.eat("if exists"),
                name: self.function_name()?,
            }
        } else {
            let kind = self.eat_choice(&TABLE_KINDS);
            Statement::DropTable(DropTable {
                kind: kind.ok_or_else(|| self.expected("TABLE, VIEW, DATABASE or another kind"))?,
                if_exists: self.eat("if exists"),
                name: self.table_name()?,
                purge: self.eat("purge"),
            })
        })
    }

    /// `[CASCADE | RESTRICT]`.
    pub(super) fn cascade(&mut self) -> bool {
        self.eat_choice(&[("cascade", true), ("restrict", false)]).unwrap_or(false)
    }

    /// Runs `clause` for each clause that starts with one of `words`, and refuses a second of a kind.
    fn clauses(
        &mut self,
        words: &[&str],
        mut clause: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let mut seen = Vec::new();
        while let Some(word) = words.iter().find(|word| self.at(word)) {
            if seen.contains(word) {
                return Err(self.repeated_clause());
            }
            seen.push(*word);
            clause(self, word)?;
        }
        Ok(())
    }

    pub(super) fn repeated_clause(&self) -> SyntaxError {
        self.error("this clause is given twice")
    }

    fn create_database(&mut self) -> Result<CreateDatabase> {
        let mut database = CreateDatabase {
            if_not_exists: self.eat("if not exists"),
            name: self.ident()?,
            comment: None,
            location: None,
            managed_location: None,
            properties: Vec::new(),
        };
        self.clauses(
            &["comment", "location", "managedlocation", "with dbproperties"],
            |p, word| {
                match word {
                    "comment" => database.comment = p.string_after(word)?,
                    "location" => database.location = p.string_after(word)?,
                    "managedlocation" => database.managed_location = p.string_after(word)?,
                    _ => database.properties = p.properties_after(word)?,
                }
                Ok(())
            },
        )?;
        Ok(database)
    }

    fn create_table(&mut self) -> Result<CreateTable> {
        let mut table = self.table_head()?;
        if self.eat("like") {
            table.like = Some(self.like()?);
        } else if self.at("(") {
            table.columns = self.table_elements(&mut table.constraints)?;
        }
        let words = ["comment", "partitioned", "clustered", "skewed", "row format", "stored"];
        self.clauses(&[&words[..], &["location", "tblproperties"]].concat(), |p, word| {
            match word {
                "comment" => table.comment = p.string_after(word)?,
                "partitioned" => p.partitioned_by(&mut table)?,
                "clustered" => table.buckets = Some(p.buckets()?),
                "skewed" => table.skew = Some(p.skew()?),
                "row format" => table.storage.row_format = p.row_format()?,
                "stored" => table.storage.file_format = p.stored_as()?,
                "location" => table.location = p.string_after(word)?,
                _ => table.properties = p.properties_after(word)?,
            }
            Ok(())
        })?;
        if self.at("as") && (table.like.is_some() || !table.columns.is_empty()) {
            return Err(self.error("a table made AS a query takes its columns from the query"));
        }
        table.query = self.after("as", Self::query)?;
        Ok(table)
    }

    /// `CREATE TABLE` up to the table's name.
    fn table_head(&mut self) -> Result<CreateTable> {
        let (temporary, transactional) = (self.eat("temporary"), self.eat("transactional"));
        let external = self.eat_choice(&[("external", true), ("managed", false)]).unwrap_or(false);
        if !self.eat("table") {
            return Err(self.expected("TABLE, VIEW, DATABASE or another kind"));
        }
        Ok(CreateTable {
            if_not_exists: self.eat("if not exists"),
            name: self.table_name()?,
            temporary,
            external,
            transactional,
            like: None,
            columns: Vec::new(),
            constraints: Vec::new(),
            comment: None,
            partition_columns: Vec::new(),
            partition_names: Vec::new(),
            buckets: None,
            skew: None,
            storage: StorageClause::default(),
            location: None,
            properties: Vec::new(),
            query: None,
        })
    }

    fn like(&mut self) -> Result<Like> {
        let is_file = self.at("file")
            && self.peek_at(2).kind == Kind::String
            && !matches!(self.peek_at(1).text, "location" | "comment");
        if !is_file {
            return self.table_name().map(Like::Table);
        }
        self.advance();
        Ok(Like::File { format: self.ident()?, path: self.string()? })
    }

    fn partitioned_by(&mut self, table: &mut CreateTable) -> Result<()> {
        self.expect("partitioned by")?;
        if self.at("spec") {
            return Err(self.error("partition transforms (PARTITIONED BY SPEC) are not supported"));
        }
        if matches!(self.peek_at(2).text, "," | ")") {
            table.partition_names = self.idents()?;
        } else {
            let column = |p: &mut Self| p.constrained_column(&mut table.constraints);
            table.partition_columns = self.parenthesized_list(column)?;
        }
        Ok(())
    }

    fn create_view(&mut self, or_replace: bool) -> Result<CreateView> {
        let (if_not_exists, name) = (self.eat("if not exists"), self.table_name()?);
        let column = |p: &mut Self| Ok((p.ident()?, p.string_after("comment")?));
        let columns = if self.at("(") { self.parenthesized_list(column)? } else { Vec::new() };
        Ok(CreateView {
            name,
            or_replace,
            if_not_exists,
            columns,
            comment: self.string_after("comment")?,
            partitioned_on: self.idents_after("partitioned on")?,
            properties: self.properties_after("tblproperties")?,
            query: self.view_query()?,
        })
    }

    fn create_materialized_view(&mut self) -> Result<CreateMaterializedView> {
        let (if_not_exists, name) = (self.eat("if not exists"), self.table_name()?);
        let rewrite = self.rewrite().unwrap_or(true);
        let comment = self.string_after("comment")?;
        let partitioned_on = self.idents_after("partitioned on")?;
        let (distributed_on, sorted_on) = match self.after("clustered on", Self::idents)? {
            Some(columns) => (columns.clone(), columns),
            None => (self.idents_after("distributed on")?, self.idents_after("sorted on")?),
        };
        Ok(CreateMaterializedView {
            name,
            if_not_exists,
            rewrite,
            comment,
            partitioned_on,
            distributed_on,
            sorted_on,
            storage: self.storage_clause()?,
            location: self.string_after("location")?,
            properties: self.properties_after("tblproperties")?,
            query: self.view_query()?,
        })
    }

    pub(super) fn rewrite(&mut self) -> Option<bool> {
        self.eat_choice(&[("enable rewrite", true), ("disable rewrite", false)])
    }

    pub(super) fn view_query(&mut self) -> Result<WithText<Query>> {
        self.expect("as")?;
        self.with_text(Self::query)
    }

    fn idents_after(&mut self, phrase: &str) -> Result<Vec<Ident>> {
        Ok(self.after(phrase, Self::idents)?.unwrap_or_default())
    }

    fn create_macro(&mut self) -> Result<CreateMacro> {
        let name = self.ident()?;
        let parameters = match self.eat("( )") {
            true => Vec::new(),
            false => self.parenthesized_list(Self::column)?,
        };
        Ok(CreateMacro { name, parameters, body: self.with_text(Self::expression)? })
    }

    fn create_function(&mut self) -> Result<Statement> {
        let name = self.function_name()?;
        self.expect("as")?;
        let class = self.string()?;
        let resource = |p: &mut Self| {
            p.expect_choice(&[("jar", ()), ("file", ()), ("archive", ())])?;
            p.string()
        };
        self.after("using", |p| p.list(resource))?;
        Ok(Statement::CreateFunction { name, class })
    }
}
