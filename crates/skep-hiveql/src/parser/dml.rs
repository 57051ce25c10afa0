//! Statements that write rows or move files. Each rule starts after the statement's first word.

use super::Parser;
use crate::ast::{
    Assignment, Cte, Delete, DirectoryTarget, Export, FromClause, Import, Insert, InsertBranch,
    InsertTarget, Load, Merge, MergeAction, MergeClause, PartitionSpec, PartitionValue, QueryBody,
    Statement, TableTarget, Truncate, Update,
};
use crate::error::Result;

impl Parser<'_> {
    /// A query, `INSERT` or `MERGE` from its first word, which does not tell them apart.
    pub(super) fn query_or_write(&mut self) -> Result<Statement> {
        let (start, with) = (self.start(), self.ctes()?);
        if self.eat("merge") {
            return Ok(Statement::Merge(Box::new(self.merge(with)?)));
        }
        let from = self.after("from", Self::relations)?;
        Ok(match self.eat("insert") {
            true => Statement::Insert(Box::new(self.insert(with, from)?)),
            false => Statement::Query(Box::new(self.query_after(start, with, from)?)),
        })
    }

    fn insert(&mut self, with: Vec<Cte>, mut from: Option<FromClause>) -> Result<Insert> {
        let mut branches = Vec::new();
        while branches.is_empty() || (from.is_some() && self.eat("insert")) {
            let target = self.insert_target()?;
            let query = if from.is_some() { self.select_query(None)? } else { self.query()? };
            branches.push(InsertBranch { target, query });
        }
        if let [only] = &mut branches[..]
            && let QueryBody::Select(select) = &mut only.query.body
            && from.is_some()
        {
            select.from = from.take();
        }
        Ok(Insert { with, from, branches })
    }

    fn insert_target(&mut self) -> Result<InsertTarget> {
        let overwrite = self.expect_choice(&[("into", false), ("overwrite", true)])?;
        let start = self.start();
        let directories = [("local directory", true), ("directory", false)];
        if overwrite && let Some(local) = self.eat_choice(&directories) {
            let (path, storage) = (self.string()?, self.storage_clause()?);
            let span = self.since(start);
            return Ok(InsertTarget::Directory(DirectoryTarget { local, path, storage, span }));
        }
        self.eat("table");
        let name = self.table_name()?;
        let mut columns = self.optional_idents()?;
        let partition = self.optional_partition()?;
        let if_not_exists = overwrite && self.eat("if not exists");
        if columns.is_empty() {
            columns = self.optional_idents()?;
        }
        Ok(InsertTarget::Table(TableTarget { name, overwrite, partition, if_not_exists, columns }))
    }

    /// `PARTITION (a = 1, b)`.
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        self.expect("partition")?;
        self.parenthesized_list(|p| {
            let column = p.ident()?;
            let value = if p.eat_any(&["=", "=="]) { Some(p.constant()?) } else { None };
            Ok(PartitionValue { column, value })
        })
    }

    pub(super) fn optional_partition(&mut self) -> Result<PartitionSpec> {
        if self.at("partition (") { self.partition() } else { Ok(Vec::new()) }
    }

    pub(super) fn load(&mut self) -> Result<Load> {
        self.expect("data")?;
        let local = self.eat("local");
        self.expect("inpath")?;
        let (path, overwrite) = (self.string()?, self.eat("overwrite"));
        self.expect("into table")?;
        let (table, partition) = (self.table_name()?, self.optional_partition()?);
        let input_format_and_serde = self.after("inputformat", |p| {
            let input_format = p.string()?;
            p.expect("serde")?;
            Ok((input_format, p.string()?))
        })?;
        Ok(Load { local, path, overwrite, table, partition, input_format_and_serde })
    }

    pub(super) fn truncate(&mut self) -> Result<Truncate> {
        self.eat("table");
        Ok(Truncate {
            table: self.table_name()?,
            partition: self.optional_partition()?,
            columns: self.after("columns", Self::idents)?.unwrap_or_default(),
            force: self.eat("force"),
        })
    }

    pub(super) fn update(&mut self) -> Result<Update> {
        Ok(Update {
            table: self.table_name()?,
            alias: self.alias()?,
            assignments: self.assignments()?,
            filter: self.after("where", Self::expression)?,
        })
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        self.list(|p| {
            let column = p.ident()?;
            p.expect("=")?;
            Ok(Assignment { column, value: p.stored_value()? })
        })
    }

    pub(super) fn delete(&mut self) -> Result<Delete> {
        self.expect("from")?;
        Ok(Delete {
            table: self.table_name()?,
            alias: self.alias()?,
            filter: self.after("where", Self::expression)?,
        })
    }

    fn merge(&mut self, with: Vec<Cte>) -> Result<Merge> {
        self.expect("into")?;
        let (table, alias) = (self.table_name()?, self.alias()?);
        self.expect("using")?;
        let source = self.single_relation()?;
        self.expect("on")?;
        let on = self.expression()?;
        let mut clauses = vec![self.merge_clause()?];
        while self.at("when") {
            clauses.push(self.merge_clause()?);
        }
        Ok(Merge { with, table, alias, source, on, clauses })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let start = self.start();
        self.expect("when")?;
        let matched = self.expect_choice(&[("matched", true), ("not matched", false)])?;
        let condition = self.after("and", Self::expression)?;
        self.expect("then")?;
        let action = if !matched {
            self.expect("insert")?;
            let columns = self.optional_idents()?;
            self.expect("values")?;
            MergeAction::Insert { columns, values: self.parenthesized_list(Self::stored_value)? }
        } else if self.expect_choice(&[("update", true), ("delete", false)])? {
            MergeAction::Update(self.assignments()?)
        } else {
            MergeAction::Delete
        };
        Ok(MergeClause { condition, action, span: self.since(start) })
    }

    pub(super) fn export(&mut self) -> Result<Export> {
        self.expect("table")?;
        let (table, partition) = (self.table_name()?, self.optional_partition()?);
        self.expect("to")?;
        Ok(Export { table, partition, path: self.string()? })
    }

    pub(super) fn import(&mut self) -> Result<Import> {
        let external = self.eat("external");
        let table = self.after("table", Self::table_name)?;
        let partition = self.optional_partition()?;
        self.expect("from")?;
        let (path, location) = (self.string()?, self.string_after("location")?);
        Ok(Import { external, table, partition, path, location })
    }
}
