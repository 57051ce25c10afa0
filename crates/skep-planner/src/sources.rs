//! Opens every table and view that a statement names, so that the rest of planning needs no I/O.

use std::collections::{HashMap, HashSet};

use recursive::recursive;
use skep_catalog::{TableKind, TableName};
use skep_hiveql::ast::{self, ExprKind, QueryBody, Source};
use skep_tables::{OpenTable, Size};

use crate::error::{Error, Result, code, missing_database};
use crate::planner::Planner;

const VIRTUAL_COLUMNS: [&str; 3] = ["row__id", "input__file__name", "block__offset__inside__file"];

/// A table too large to measure quickly is taken for the largest in the query.
const ASSUMED_ROWS: u64 = 1 << 32;
/// Each takes a request to the store.
const TABLES_AT_ONCE: usize = 32;

#[derive(Default)]
pub(crate) struct Sources {
    opened: HashMap<TableName, Opened>,
    /// For each database that lacks a table, the names that it has.
    alternatives: HashMap<String, Vec<String>>,
    /// Listed only if a table is missing.
    databases: Vec<String>,
    /// Whether any expression names a virtual column.
    pub virtual_columns: bool,
}

pub(crate) struct Opened {
    pub table: OpenTable,
    /// An estimate, for the order of joins.
    pub size: Size,
    /// A view's query, and the database of its unqualified names.
    pub view: Option<(ast::Query, String)>,
}

impl Sources {
    pub async fn of_query(planner: &Planner<'_>, query: &ast::Query) -> Result<Sources> {
        let mut mentions = Mentions::new(planner.database);
        mentions.query(query);
        Sources::open(planner, mentions).await
    }

    pub async fn of_insert(planner: &Planner<'_>, insert: &ast::Insert) -> Result<Sources> {
        let mut mentions = Mentions::new(planner.database);
        mentions.ctes(&insert.with);
        insert.from.iter().for_each(|from| mentions.joins(from));
        for branch in &insert.branches {
            mentions.query(&branch.query);
            if let ast::InsertTarget::Table(target) = &branch.target {
                mentions.tables.push(qualify(&target.name, planner.database));
            }
        }
        Sources::open(planner, mentions).await
    }

    /// The tables of an UPDATE, DELETE or MERGE, whose scans give each row's id.
    pub async fn of_change(
        planner: &Planner<'_>,
        with: &[ast::Cte],
        from: &ast::FromClause,
        expressions: Vec<&ast::Expr>,
    ) -> Result<Sources> {
        let mut mentions = Mentions::new(planner.database);
        mentions.virtual_columns = true;
        mentions.ctes(with);
        mentions.joins(from);
        mentions.expressions(expressions);
        Sources::open(planner, mentions).await
    }

    async fn open(planner: &Planner<'_>, mut mentions: Mentions) -> Result<Sources> {
        let mut sources = Sources::default();
        let mut seen = HashSet::new();
        while !mentions.tables.is_empty() {
            let some = mentions.tables.len().saturating_sub(TABLES_AT_ONCE);
            let mut names = mentions.tables.split_off(some);
            names.reverse();
            names.retain(|name| seen.insert(name.clone()));
            let opening: Vec<_> =
                names.iter().map(|it| planner.tables.open(&it.database, &it.table)).collect();
            let opened = futures::future::join_all(opening).await;
            for (name, table) in names.into_iter().zip(opened) {
                if let Some(table) = table? {
                    let view = view_query(&table)?;
                    if let Some((query, database)) = &view {
                        mentions.database.clone_from(database);
                        mentions.query(query);
                    }
                    let size = Size { rows: ASSUMED_ROWS, columns: Vec::new() };
                    sources.opened.insert(name, Opened { table, size, view });
                } else if !mentions.ctes.contains(&name.table)
                    && !sources.alternatives.contains_key(&name.database)
                {
                    let names = planner.tables.names(&name.database).await.unwrap_or_default();
                    sources.alternatives.insert(name.database, names);
                }
            }
        }
        mentions.hinted.iter().for_each(|table| planner.tables.hint_map_join(table));

        if sources.alternatives.values().any(Vec::is_empty) {
            sources.databases = planner.tables.databases().await;
        }
        sources.virtual_columns = mentions.virtual_columns;
        if mentions.joins {
            sources.measure(&mentions.names).await;
        }
        Ok(sources)
    }

    async fn measure(&mut self, names: &HashSet<String>) {
        let tables = self.opened.values_mut().filter(|opened| opened.view.is_none());
        let measure = async |opened: &mut Opened| {
            // If the files cannot be read, the scan will say so.
            if let Ok(Some(size)) = opened.table.size(|column| names.contains(column)).await {
                opened.size = size;
            }
        };
        let measurements: Vec<_> = tables.map(measure).collect();
        futures::future::join_all(measurements).await;
    }

    pub fn get(&self, written: &ast::TableName, database: &str) -> Result<&Opened> {
        let name = qualify(written, database);
        self.opened.get(&name).ok_or_else(|| {
            let others =
                self.alternatives.get(&name.database).into_iter().flatten().map(String::as_str);
            let why = missing_database(&name.database, &self.databases).unwrap_or_default();
            let error =
                Error::coded(code::TABLE_NOT_FOUND, format!("Table not found '{written}'{why}"));
            error.suggest(&name.table, others).at(written.span)
        })
    }
}

fn qualify(name: &ast::TableName, database: &str) -> TableName {
    TableName::new(name.database.as_deref().unwrap_or(database), &name.name)
}

fn view_query(table: &OpenTable) -> Result<Option<(ast::Query, String)>> {
    let table = table.table();
    let Some(view) = table.view.as_ref().filter(|_| table.kind == TableKind::View) else {
        return Ok(None);
    };
    let query = skep_hiveql::parse_query(&view.text).map_err(|error| {
        Error::new(format!("View {} cannot be read: {}", table.name, error.message))
    })?;
    Ok(Some((query, view.database.clone())))
}

/// A walk over a statement. A name may turn out to be a CTE's; opening it too does no harm.
struct Mentions {
    database: String,
    tables: Vec<TableName>,
    ctes: HashSet<String>,
    virtual_columns: bool,
    /// Subqueries in expressions become joins too.
    joins: bool,
    /// Every part of a name in an expression.
    names: HashSet<String>,
    /// The names in the `MAPJOIN` hints of the SELECT that the walk is in.
    hints: Vec<String>,
    /// The tables that such names stand for.
    hinted: Vec<TableName>,
}

impl Mentions {
    fn new(database: &str) -> Self {
        Mentions {
            database: database.to_owned(),
            tables: Vec::new(),
            ctes: HashSet::new(),
            virtual_columns: false,
            joins: false,
            names: HashSet::new(),
            hints: Vec::new(),
            hinted: Vec::new(),
        }
    }

    fn ctes(&mut self, ctes: &[ast::Cte]) {
        for cte in ctes {
            self.ctes.insert(cte.name.name.clone());
            self.query(&cte.query);
        }
    }

    #[recursive]
    fn query(&mut self, query: &ast::Query) {
        self.ctes(&query.with);
        self.body(&query.body);
        self.expressions(
            query
                .order_by
                .iter()
                .chain(&query.sort_by)
                .map(|key| &key.expr)
                .chain(&query.distribute_by),
        );
    }

    fn body(&mut self, body: &QueryBody) {
        match body {
            QueryBody::Select(select) => self.select(select),
            QueryBody::Values(values) => self.expressions(values.rows.iter().flatten()),
            QueryBody::Nested(query) => self.query(query),
            QueryBody::SetOperations { first, rest } => {
                self.body(first);
                rest.iter().for_each(|operation| self.body(&operation.operand));
            }
        }
    }

    fn select(&mut self, select: &ast::Select) {
        let hints = select.hints.iter().filter(|hint| hint.name == "mapjoin");
        let hints = hints.flat_map(|hint| hint.args.iter().cloned()).collect();
        let outer = std::mem::replace(&mut self.hints, hints);
        select.from.iter().for_each(|from| self.joins(from));
        self.hints = outer;
        self.expressions(select.items.iter().map(|item| &item.expr));
        self.expressions(select.lateral_views.iter().map(|view| &view.function));
        self.expressions(select.filter.iter().chain(&select.having).chain(&select.qualify));
        self.expressions(select.group_by.iter().flat_map(|group_by| &group_by.keys));
        for (_, window) in &select.windows {
            self.expressions(
                window.order_by.iter().map(|key| &key.expr).chain(&window.partition_by),
            );
        }
    }

    fn joins(&mut self, from: &ast::FromClause) {
        self.relation(&from.first);
        for join in &from.joins {
            self.joins = true;
            self.relation(&join.relation);
            if let Some(ast::JoinCondition::On(condition)) = &join.condition {
                self.expressions([condition]);
            }
        }
    }

    fn relation(&mut self, relation: &ast::Relation) {
        self.expressions(relation.lateral_views.iter().map(|view| &view.function));
        let first = self.tables.len();
        match &relation.source {
            Source::Table { name, .. } => self.tables.push(qualify(name, &self.database)),
            Source::Query(query) => self.query(query),
            Source::Joined(from) => self.joins(from),
            Source::UniqueJoin(inputs) => {
                inputs.iter().for_each(|input| self.relation(&input.relation))
            }
            Source::PartitionedFunction(function) => self.relation(&function.input),
        }
        let name = match (&relation.alias, &relation.source) {
            (Some(alias), _) => Some(&alias.name),
            (None, Source::Table { name, .. }) => Some(&name.name),
            _ => None,
        };
        if name.is_some_and(|name| self.hints.contains(name)) {
            self.hinted.extend_from_slice(&self.tables[first..]);
        }
    }

    fn expressions<'a>(&mut self, expressions: impl IntoIterator<Item = &'a ast::Expr>) {
        let mut pending: Vec<_> = expressions.into_iter().collect();
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                ExprKind::Name(parts) => {
                    self.names.extend(parts.iter().map(|part| part.name.clone()));
                    self.virtual_columns |=
                        parts.iter().any(|part| VIRTUAL_COLUMNS.contains(&part.name.as_str()));
                }
                ExprKind::Subquery(query)
                | ExprKind::Exists(query)
                | ExprKind::InSubquery { query, .. }
                | ExprKind::Quantified { query, .. } => {
                    self.joins = true;
                    self.query(query);
                }
                _ => {}
            }
            pending.extend(expr.children());
        }
    }
}
