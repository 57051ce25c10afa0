//! Joins: ON, USING and UNIQUEJOIN.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};
use itertools::Itertools;
use skep_functions::Typed;
use skep_hiveql::ast::{self, Ident, JoinCondition};

use super::{Columns, from};
use crate::algebra::{JoinKind, Node, Subquery, all_of, column};
use crate::bind::{Binder, filter};
use crate::error::{Error, Result, code};
use crate::scope::{Env, Field, Relation, Scope, Visibility};

/// The optimizer's time grows faster than the number of joins.
const MAX_JOINS: usize = 256;

pub(crate) fn plan(env: Env, from: &ast::FromClause) -> Result<Relation> {
    if let Some(extra) = from.joins.get(MAX_JOINS) {
        return Err(Error::new(format!("One FROM may have at most {MAX_JOINS} joins"))
            .at(extra.relation.span));
    }
    from.joins.iter().try_fold(from::relation(env, &from.first)?, |left, written| {
        let right = from::relation(env, &written.relation)?;
        join(env, left, right, written).map_err(|error| error.at(written.relation.span))
    })
}

fn join(env: Env, left: Relation, right: Relation, written: &ast::Join) -> Result<Relation> {
    check_aliases(&left.fields, &right.fields)?;
    let left_width = left.fields.len();
    let mut fields = [left.fields, right.fields].concat();
    let (mut conditions, mut subqueries, mut shared) = (Vec::new(), Vec::new(), Vec::new());
    match &written.condition {
        None => {}
        Some(JoinCondition::On(condition)) => {
            let scope = env.scope(&fields);
            let mut binder = Binder::new(env, &scope);
            (conditions, subqueries) = (binder.conditions(condition)?, binder.take_subqueries());
        }
        Some(JoinCondition::Using(names)) => {
            for name in names {
                let (left, right) = fields.split_at(left_width);
                let pair = [using_column(left, name)?, using_column(right, name)?];
                conditions.push(env.call("=", pair.iter().map(Field::value).collect())?.expr);
                shared.push(pair);
            }
        }
    }
    let [left, right] = fix_random_keys(env, [left.node, right.node], &mut conditions);
    let node = match written.kind {
        ast::JoinKind::Inner if !subqueries.is_empty() => filter(
            left.join(JoinKind::Inner, right, Vec::new()),
            conditions,
            subqueries,
            env.namer(),
        )?,
        kind => {
            let (left, right) = attach_to_sides(env, left, right, subqueries)?;
            match kind {
                ast::JoinKind::Inner => left.join(JoinKind::Inner, right, conditions),
                ast::JoinKind::Left => left.join(JoinKind::Left, right, conditions),
                ast::JoinKind::Right => right.join(JoinKind::Left, left, conditions),
                ast::JoinKind::Full => left.join(JoinKind::Full, right, conditions),
                ast::JoinKind::LeftSemi => left.join(JoinKind::Semi, right, conditions),
                ast::JoinKind::LeftAnti => left.join(JoinKind::Anti, right, conditions),
            }
        }
    };
    if matches!(written.kind, ast::JoinKind::LeftSemi | ast::JoinKind::LeftAnti) {
        fields.truncate(left_width);
        return Ok(Relation::new(node, fields));
    }
    merge_shared(env, Relation::new(node, fields), shared, written.kind)
}

/// Scripts spread a skewed key with `rand()`. Such a key is drawn once for each row of its side.
fn fix_random_keys(env: Env, sides: [Node; 2], conditions: &mut [Expr]) -> [Node; 2] {
    if !conditions.iter().any(Expr::is_volatile) {
        return sides;
    }
    let outputs = sides.each_ref().map(Node::outputs);
    let is_of =
        |key: &Expr, side: usize| key.column_refs().iter().all(|slot| outputs[side].contains(slot));
    let mut columns = [Columns::new(env), Columns::new(env)];
    for condition in conditions {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::IsNotDistinctFrom,
            right,
        }) = condition
        else {
            continue;
        };
        let pairing =
            [[0, 1], [1, 0]].into_iter().find(|&[a, b]| is_of(left, a) && is_of(right, b));
        for (key, side) in [left, right].into_iter().zip(pairing.into_iter().flatten()) {
            if key.is_volatile() {
                **key = column(&columns[side].slot("key", (**key).clone()));
            }
        }
    }
    let ([left, right], [of_left, of_right]) = (sides, columns);
    [of_left.add_to(left), of_right.add_to(right)]
}

fn check_aliases(left: &[Field], right: &[Field]) -> Result<()> {
    let names = |fields: &[Field]| -> Vec<_> {
        fields.iter().map(|field| (field.table.clone(), field.database.clone())).dedup().collect()
    };
    let left = names(left);
    match names(right).into_iter().find(|name| name.0.is_some() && left.contains(name)) {
        Some((Some(alias), _)) => Err(Error::coded(
            code::AMBIGUOUS_TABLE_ALIAS,
            format!("Ambiguous table alias '{alias}'"),
        )),
        _ => Ok(()),
    }
}

fn using_column(fields: &[Field], name: &Ident) -> Result<Field> {
    let (scope, parts) = (Scope { fields, outer: None }, std::slice::from_ref(name));
    scope.resolve(parts)?.map(|(field, _)| field.clone()).ok_or_else(|| scope.not_found(parts))
}

/// The columns of USING come first, once each.
fn merge_shared(
    env: Env,
    Relation { node, mut fields, .. }: Relation,
    shared: Vec<[Field; 2]>,
    kind: ast::JoinKind,
) -> Result<Relation> {
    let mut columns = Columns::new(env);
    let mut merged = Vec::new();
    for [left, right] in shared {
        let value = match kind {
            ast::JoinKind::Right => right.value(),
            ast::JoinKind::Full => env.call("coalesce", vec![left.value(), right.value()])?,
            _ => left.value(),
        };
        merged.push(columns.field(&left.name, value));
        let is_shared = |field: &&mut Field| {
            field.name == left.name && [&left.slot, &right.slot].contains(&&field.slot)
        };
        fields
            .iter_mut()
            .filter(is_shared)
            .for_each(|field| field.visibility = Visibility::Qualified);
    }
    merged.append(&mut fields);
    Ok(Relation::new(columns.add_to(node), merged))
}

/// A subquery in the condition of an outer join is evaluated on the side whose columns it reads.
fn attach_to_sides(
    env: Env,
    mut left: Node,
    mut right: Node,
    subqueries: Vec<Subquery>,
) -> Result<(Node, Node)> {
    for subquery in subqueries {
        let reads = |side: &Node| {
            let columns = side.outputs();
            subquery.references().any(|slot| columns.contains(slot))
        };
        match (reads(&left), reads(&right)) {
            (_, false) => left = subquery.attach(left, env.namer())?,
            (false, true) => right = subquery.attach(right, env.namer())?,
            (true, true) => {
                let message = "A subquery in the condition of an outer or semi join may read only one of its sides";
                return Err(Error::coded(code::UNSUPPORTED_SUBQUERY, message));
            }
        }
    }
    Ok((left, right))
}

/// A full join of all inputs on their keys, which keeps a key if every input or a preserved one has it.
pub(super) fn unique(env: Env, inputs: &[ast::UniqueJoinInput]) -> Result<Relation> {
    let mut joined: Option<(Node, Vec<Typed>)> = None;
    let (mut fields, mut in_all, mut in_preserved) = (Vec::new(), Vec::new(), lit(false));
    for input in inputs {
        let mut relation = from::relation(env, &input.relation)?;
        let keys =
            Binder::without_subqueries(env, &env.scope(&relation.fields)).bind_all(&input.keys)?;
        let marker = env.namer().slot("present");
        let node = relation.node.compute(vec![(marker.clone(), lit(true))]);
        in_all.push(column(&marker).is_not_null());
        if input.preserve {
            in_preserved = in_preserved.or(column(&marker).is_not_null());
        }
        fields.append(&mut relation.fields);
        joined = Some(match joined {
            None => (node, keys),
            Some((_, earlier)) if earlier.len() != keys.len() => {
                return Err(Error::new("The inputs of UNIQUEJOIN have different numbers of keys")
                    .at(input.relation.span));
            }
            Some((left, earlier)) => {
                let pairs = |function| {
                    earlier
                        .iter()
                        .zip(&keys)
                        .map(move |(a, b)| env.call(function, vec![a.clone(), b.clone()]))
                };
                let conditions: Vec<Expr> = pairs("=").map_ok(|equal| equal.expr).try_collect()?;
                (left.join(JoinKind::Full, node, conditions), pairs("coalesce").try_collect()?)
            }
        });
    }
    let node = joined.map_or_else(Node::unit, |(node, _)| node);
    Ok(Relation::new(node.filter(vec![in_preserved.or(all_of(in_all))]), fields))
}
