//! UPDATE, DELETE and MERGE. Each is one pass that gives the rows to change, with their ids, what is
//! to happen to them and their new values. So a condition such as `rand() < 0.5` is decided once.

use datafusion::logical_expr::{Case, Expr, lit};
use itertools::Itertools;
use skep_catalog::{Table, Transactional};
use skep_functions::Typed;
use skep_hiveql::ast::{self, ExprKind, MergeAction};
use skep_tables::write::RowAction;
use skep_tables::{OpenTable, row_id_columns};
use skep_types::{Column, HiveType};

use crate::algebra::{Node, all_of, choose, column, require};
use crate::bind::{Binder, attach_subqueries, filter};
use crate::error::{Error, Result, code};
use crate::insert::{constraint_checks, default_value, enforce_constraints, supplied_columns};
use crate::planner::{Planner, QueryPlan};
use crate::query::{self, Columns};
use crate::scope::{Ctes, Env, Field, Relation, Statement, Visibility};
use crate::sources::Sources;

const UPDATE_OF_PARTITION: u32 = 10292;
const NO_TRANSACTION_MANAGER: u32 = 10294;
const NOT_TRANSACTIONAL: u32 = 10297;
const UPDATE_OF_BUCKET: u32 = 10302;
const INVALID_SET_TARGET: u32 = 10303;
const INSERT_ONLY: u32 = 10414;

/// The rows that [`skep_tables::write::Write::change`] takes, and their table. A table without row
/// ids allows only a MERGE that inserts, and gets rows as an INSERT gives them.
pub struct ChangePlan {
    pub table: OpenTable,
    pub rows: QueryPlan,
}

/// What the three statements have in common.
struct Change<'a> {
    with: &'a [ast::Cte],
    table: &'a ast::TableName,
    alias: Option<&'a ast::Ident>,
    /// What a MERGE joins the table with, and on what.
    source: Option<(&'a ast::FromClause, &'a ast::Expr)>,
    filter: Option<&'a ast::Expr>,
    clauses: Vec<(Option<&'a ast::Expr>, &'a MergeAction)>,
}

impl Planner<'_> {
    pub async fn update(&self, update: &ast::Update) -> Result<ChangePlan> {
        let ast::Update { table, alias, assignments, filter } = update;
        let action = MergeAction::Update(assignments.clone());
        let (alias, filter, clauses) = (alias.as_ref(), filter.as_ref(), vec![(None, &action)]);
        self.change(Change { with: &[], table, alias, source: None, filter, clauses }).await
    }

    pub async fn delete(&self, delete: &ast::Delete) -> Result<ChangePlan> {
        let ast::Delete { table, alias, filter } = delete;
        let action = MergeAction::Delete;
        let (alias, filter, clauses) = (alias.as_ref(), filter.as_ref(), vec![(None, &action)]);
        self.change(Change { with: &[], table, alias, source: None, filter, clauses }).await
    }

    pub async fn merge(&self, merge: &ast::Merge) -> Result<ChangePlan> {
        let ast::Merge { with, table, alias, source, on, clauses } = merge;
        let clauses = clauses.iter().map(|it| (it.condition.as_ref(), &it.action)).collect();
        let (alias, source) = (alias.as_ref(), Some((source, on)));
        self.change(Change { with, table, alias, source, filter: None, clauses }).await
    }

    async fn change(&self, change: Change<'_>) -> Result<ChangePlan> {
        let from = change.joined(self.database, ast::JoinKind::Left);
        let sources = Sources::of_change(self, change.with, &from, change.expressions()).await?;
        let statement = Statement::new(*self, &sources);
        let ctes = Ctes { definitions: change.with, hidden: Vec::new(), env: statement.env() };
        let env = Env { ctes: Some(&ctes), ..statement.env() };
        let table = sources.get(change.table, self.database)?.table.clone();
        if change.changes() || table.table().view.is_some() {
            check_changeable(env, table.table()).map_err(|error| error.at(change.table.span))?;
        }
        let from = change.joined(
            self.database,
            match (table.table().has_row_ids(), change.inserts()) {
                (false, _) => ast::JoinKind::LeftAnti,
                (true, true) => ast::JoinKind::Left,
                (true, false) => ast::JoinKind::Inner,
            },
        );
        let rows = change.plan(env, table.table(), query::joins(env, &from)?)?;
        Ok(ChangePlan { rows: query::finish(env, rows)?, table })
    }
}

fn check_changeable(env: Env, table: &Table) -> Result<()> {
    let manager = env.settings().get("hive.txn.manager").unwrap_or_default();
    let name = &table.name;
    let (code, what) = match table.transactional() {
        _ if table.view.is_some() => (code::INSERT_INTO_VIEW, "is a view".to_owned()),
        Some(Transactional::Full) => return Ok(()),
        Some(Transactional::InsertOnly) => (
            INSERT_ONLY,
            format!(
                "is insert-only. If it is stored as ORC, run ALTER TABLE {name} CONVERT TO ACID"
            ),
        ),
        None => (
            if manager.ends_with("DbTxnManager") {
                NOT_TRANSACTIONAL
            } else {
                NO_TRANSACTION_MANAGER
            },
            format!(
                "is not transactional. If it is a managed ORC table, run ALTER TABLE {name} SET \
                 TBLPROPERTIES ('transactional'='true'); otherwise use INSERT OVERWRITE"
            ),
        ),
    };
    Err(Error::coded(code, format!("Attempt to do update or delete on table {name} that {what}")))
}

impl<'a> Change<'a> {
    fn inserts(&self) -> bool {
        self.clauses.iter().any(|(_, action)| matches!(action, MergeAction::Insert { .. }))
    }

    fn changes(&self) -> bool {
        self.clauses.iter().any(|(_, action)| !matches!(action, MergeAction::Insert { .. }))
    }

    /// The table, after the source if there is one. Its full name keeps a CTE from hiding it.
    fn joined(&self, database: &str, kind: ast::JoinKind) -> ast::FromClause {
        let mut name = self.table.clone();
        name.database.get_or_insert_with(|| database.to_owned());
        let relation = ast::Relation {
            source: ast::Source::Table { name, properties: Default::default(), sample: None },
            alias: self.alias.cloned(),
            columns: Vec::new(),
            lateral_views: Vec::new(),
            span: self.table.span,
        };
        let Some((source, on)) = self.source else {
            return ast::FromClause { first: relation, joins: Vec::new() };
        };

        let mut from = source.clone();
        from.joins.push(ast::Join {
            kind,
            relation,
            condition: Some(ast::JoinCondition::On(on.clone())),
        });
        from
    }

    fn expressions(&self) -> Vec<&'a ast::Expr> {
        let mut all: Vec<_> = self.filter.into_iter().collect();
        for &(condition, action) in &self.clauses {
            all.extend(condition);
            match action {
                MergeAction::Update(assignments) => {
                    all.extend(assignments.iter().map(|it| &it.value))
                }
                MergeAction::Insert { values, .. } => all.extend(values),
                MergeAction::Delete => {}
            }
        }
        all
    }

    fn plan(
        &self,
        env: Env,
        table: &Table,
        Relation { node, fields, .. }: Relation,
    ) -> Result<Relation> {
        let own = |column: &Column| {
            let found = fields.iter().rfind(|field| field.name == column.name).cloned();
            found.ok_or_else(|| Error::new(format!("{} has no {}", table.name, column.name)))
        };
        let has_ids = |_: &&Column| table.has_row_ids();
        let old: Vec<_> = table.columns().iter().filter(has_ids).map(own).try_collect()?;
        let id: Vec<_> = row_id_columns().iter().filter(has_ids).map(own).try_collect()?;
        let scope = env.scope(&fields);
        let mut binder = Binder::new(env, &scope);
        let conditions = self.filter.map(|it| binder.conditions(it)).transpose()?;
        let node =
            filter(node, conditions.unwrap_or_default(), binder.take_subqueries(), env.namer())?;
        let (node, clause) = self.choose_clause(&mut binder, node, &id)?;

        let mut rows = Vec::new();
        for (_, action) in &self.clauses {
            rows.push(new_row(&mut binder, table, &old, action)?);
        }
        let node = attach_subqueries(node, binder.take_subqueries(), env.namer())?;
        let by_clause = |mut values: Vec<Expr>| match (&clause, values.len()) {
            (Some(clause), 2..) => {
                let branches = (0_i32..).zip(values);
                let branches =
                    branches.map(|(n, it)| (Box::new(clause.clone().eq(lit(n))), Box::new(it)));
                Expr::Case(Case::new(None, branches.collect(), None))
            }
            _ => values.pop().unwrap_or_default(),
        };
        let mut computed = Columns::new(env);
        let mut new = Vec::new();
        for (index, Column { name, ty }) in table.columns().iter().enumerate() {
            let values = rows.iter().filter_map(|(_, row)| row.get(index)).cloned().collect();
            new.push(computed.field(name, Typed::new(by_clause(values), ty.clone())));
        }
        let node = computed.add_to(node);

        if id.is_empty() {
            return enforce_constraints(env, table, Relation::new(node, new));
        }
        let checks = constraint_checks(env, table, &new)?;
        let checked = |(action, _): &(RowAction, _)| match *action == RowAction::Delete
            || checks.is_empty()
        {
            true => lit(*action as i8),
            false => choose(all_of(checks.clone()), lit(*action as i8), None),
        };
        let action = Typed::new(by_clause(rows.iter().map(checked).collect()), HiveType::TinyInt);
        let mut computed = Columns::new(env);
        let action = computed.field("action", action);
        let partition = new.split_off(table.storage.columns.len());
        Ok(Relation::new(computed.add_to(node), [new, id, vec![action], partition].concat()))
    }

    /// For a MERGE, keeps the rows that some clause applies to, and gives that clause's number.
    fn choose_clause(
        &self,
        binder: &mut Binder,
        mut node: Node,
        id: &[Field],
    ) -> Result<(Node, Option<Expr>)> {
        if self.source.is_none() {
            return Ok((node, None));
        }
        let env = binder.env;
        let unmatched = id.first().map_or(lit(true), |write| write.value().expr.is_null());
        let mut branches = Vec::new();
        for (number, (condition, action)) in (0_i32..).zip(&self.clauses) {
            let mut conditions = vec![match action {
                MergeAction::Insert { .. } => unmatched.clone(),
                _ => !unmatched.clone(),
            }];
            conditions
                .extend(condition.map(|it| binder.conditions(it)).transpose()?.unwrap_or_default());
            branches.push((Box::new(all_of(conditions)), Box::new(lit(number))));
        }
        let mut clause = Expr::Case(Case::new(None, branches, None));
        if self.changes() && !env.settings().is("hive.merge.cardinality.check", "false") {
            let (number, slots) = (env.namer().slot("match"), id.iter().map(|it| it.slot.clone()));
            node = node.numbered(&number, &slots.collect_vec(), Vec::new());
            let message = format!(
                "Cardinality Violation in Merge statement: a row of {} matches several of the source",
                self.table
            );
            clause = choose(
                require(unmatched.or(column(&number).eq(lit(1_u64))), &message),
                clause,
                None,
            );
        }
        let slot = env.namer().slot("clause");
        let node = attach_subqueries(node, binder.take_subqueries(), env.namer())?;
        let node =
            node.compute(vec![(slot.clone(), clause)]).filter(vec![column(&slot).is_not_null()]);
        Ok((node, Some(column(&slot))))
    }
}

/// What a clause does, and the value that it gives each of the table's columns.
fn new_row(
    binder: &mut Binder,
    table: &Table,
    old: &[Field],
    action: &MergeAction,
) -> Result<(RowAction, Vec<Expr>)> {
    let (env, columns) = (binder.env, table.columns());
    let (action, given): (_, Vec<(String, &ast::Expr)>) = match action {
        MergeAction::Delete => (RowAction::Delete, Vec::new()),
        MergeAction::Update(assignments) => {
            check_assignments(table, assignments)?;
            let given = assignments.iter().map(|it| (it.column.name.clone(), &it.value));
            (RowAction::Update, given.collect())
        }
        MergeAction::Insert { columns: names, values } => {
            let supplied = supplied_columns(&columns, names)?;
            if supplied.len() != values.len() {
                let (name, wanted, given) = (&table.name, supplied.len(), values.len());
                let message =
                    format!("Cannot insert into {name}: it takes {wanted} columns, not {given}");
                return Err(Error::coded(code::COLUMN_MISMATCH, message));
            }
            (RowAction::Insert, supplied.into_iter().map(|it| it.name).zip(values).collect())
        }
    };
    let mut row = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let written = given.iter().find(|(name, _)| *name == column.name).map(|(_, expr)| *expr);
        let value = match (written, action, old.get(index)) {
            (Some(expr), ..) if !matches!(expr.kind, ExprKind::Default) => binder.bind(expr)?,
            (None, RowAction::Update, Some(old)) => old.value(),
            (None, RowAction::Delete, _) => Typed::null(column.ty.clone())?,
            _ => default_value(env, table, column)?,
        };
        let message =
            format!("Cannot convert column {} from {} to {}", column.name, value.ty, column.ty);
        let span = written.map(|expr| expr.span);
        let mismatch = |_| Error { span, ..Error::coded(code::COLUMN_MISMATCH, message) };
        row.push(env.cast(value, &column.ty).map_err(mismatch)?.expr);
    }
    Ok((action, row))
}

fn check_assignments(table: &Table, assignments: &[ast::Assignment]) -> Result<()> {
    let names = || table.storage.columns.iter().map(|field| field.name.as_str());
    let refuse = |code, kind: &str, name: &ast::Ident| {
        let message = format!(
            "Updating values of {kind} columns is not supported. To change {name}, insert the rows \
             with their new values and delete the old ones"
        );
        Error::coded(code, message)
    };
    for (position, ast::Assignment { column, .. }) in assignments.iter().enumerate() {
        let mut buckets = table.storage.buckets.iter().flat_map(|buckets| &buckets.columns);
        let error = if table.partition_columns.iter().any(|field| field.name == column.name) {
            refuse(UPDATE_OF_PARTITION, "partition", column)
        } else if buckets.any(|name| name.eq_ignore_ascii_case(&column.name)) {
            refuse(UPDATE_OF_BUCKET, "bucketing", column)
        } else if !names().contains(column.name.as_str()) {
            let message =
                format!("Target column '{column}' of SET is not found in table {}", table.name);
            Error::coded(INVALID_SET_TARGET, message).suggest(&column.name, names())
        } else if assignments.iter().take(position).any(|it| it.column.name == column.name) {
            Error::new(format!("Column {column} is set twice"))
        } else {
            continue;
        };
        return Err(error.at(column.span));
    }
    Ok(())
}

/// Adds Hive's `ROW__ID` to the scan of a table, if the scan has what it is made of.
pub(crate) fn add_row_id(env: Env, mut scan: Relation) -> Result<Relation> {
    let mut members = Vec::new();
    for column in row_id_columns().iter().take(3) {
        let is_member =
            |it: &&Field| it.name == column.name && it.visibility == Visibility::Virtual;
        let Some(field) = scan.fields.iter().find(is_member) else { return Ok(scan) };
        members.extend([Typed::string(column.name.trim_start_matches("row__")), field.value()]);
    }
    let mut computed = Columns::new(env);
    let field = computed.field("row__id", env.call("named_struct", members)?);
    scan.fields.push(Field { visibility: Visibility::Virtual, ..field });
    Ok(Relation { node: computed.add_to(scan.node), ..scan })
}
