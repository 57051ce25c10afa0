//! Queries: CTEs, the body, its order and its limit.

mod from;
mod grouping;
mod join;
mod naming;
mod order;
mod select;
mod set_operation;
mod transform;
mod values;

use recursive::recursive;
use skep_functions::Typed;
use skep_hiveql::ast::{self, QueryBody};
use skep_types::Column;

pub(crate) use join::plan as joins;
pub(crate) use naming::name_result;
pub(crate) use transform::Arrangement;
pub(crate) use values::plan_as as values_as;

use crate::algebra::{Definition, Node, Slot, column, lower};
use crate::bind::{Binder, attach_subqueries};
use crate::error::Result;
use crate::planner::QueryPlan;
use crate::scope::{Ctes, Env, Field, Relation};

pub(crate) fn plan(env: Env, query: &ast::Query) -> Result<Relation> {
    plan_from(env, query, None)
}

/// Plans a query. If it is a branch of a multi-insert, it selects from `shared`.
#[recursive]
pub(crate) fn plan_from(
    env: Env,
    query: &ast::Query,
    shared: Option<Relation>,
) -> Result<Relation> {
    let ctes = Ctes { definitions: &query.with, hidden: Vec::new(), env };
    let env = Env { ctes: Some(&ctes), ..env.deeper().map_err(|error| error.at(query.span))? };
    let relation = match &query.body {
        QueryBody::Select(select) => select::plan(env, select, Some(query), shared)?,
        other => {
            let Relation { node, fields, order } = body(env, other)?;
            let scope = env.scope(&fields);
            let mut binder = Binder::new(env, &scope);
            let order = order::bind(&mut binder, query, &fields, &[])?.unwrap_or(order);
            let node = attach_subqueries(node, binder.take_subqueries(), env.namer())?;
            Relation { node, fields, order }
        }
    };
    Ok(order::limit(env, relation, query.limit))
}

fn body(env: Env, body: &QueryBody) -> Result<Relation> {
    match body {
        QueryBody::Select(select) => select::plan(env.deeper()?, select, None, None),
        QueryBody::Values(values) => values::plan(env, values),
        QueryBody::Nested(query) => plan(env, query),
        QueryBody::SetOperations { first, rest } => set_operation::plan(env, first, rest),
    }
}

/// The plan of a whole statement's rows.
pub(crate) fn finish(env: Env, Relation { node, fields, order }: Relation) -> Result<QueryPlan> {
    let qualified = env.settings().flag("hive.resultset.use.unique.column.names");
    let header = |field: &Field| match &field.table {
        Some(table) if qualified => format!("{table}.{}", field.name),
        _ => field.name.clone(),
    };
    let outputs =
        fields.iter().map(|field| (env.namer().slot(&field.name), column(&field.slot))).collect();
    Ok(QueryPlan {
        plan: lower(node, order, outputs)?,
        columns: fields.iter().map(|field| Column::new(&field.name, field.ty.clone())).collect(),
        headers: fields.iter().map(header).collect(),
    })
}

/// Gives values columns, computing only those that are not columns of this query already.
pub(crate) struct Columns<'a> {
    env: Env<'a>,
    computed: Vec<Definition>,
}

impl<'a> Columns<'a> {
    pub fn new(env: Env<'a>) -> Self {
        Columns { env, computed: Vec::new() }
    }

    pub fn slot(&mut self, name: &str, value: datafusion::logical_expr::Expr) -> Slot {
        if let Some(slot) = value.try_as_col().filter(|slot| !self.env.scope(&[]).is_outer(slot)) {
            return slot.clone();
        }
        let slot = self.env.namer().slot(name);
        self.computed.push((slot.clone(), value));
        slot
    }

    pub fn field(&mut self, name: &str, value: Typed) -> Field {
        Field::new(name, self.slot(name, value.expr), value.ty)
    }

    pub fn add_to(self, node: Node) -> Node {
        node.compute(self.computed)
    }
}
