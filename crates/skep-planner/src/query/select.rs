//! One SELECT: FROM, WHERE, groups, HAVING, windows, QUALIFY, the select list and DISTINCT, in that order.

use std::collections::HashSet;

use datafusion::logical_expr::{Expr, SortExpr};
use fancy_regex::Regex;
use itertools::Itertools;
use skep_functions::Typed;
use skep_hiveql::Span;
use skep_hiveql::ast::{self, ExprKind, Ident};

use super::grouping::{self, Keys};
use super::{Columns, from, join, naming, order};
use crate::algebra::{Definition, Node, Slot, Subquery};
use crate::bind::{Binder, Groups, attach_subqueries, filter};
use crate::error::{Error, Result, code};
use crate::scope::{Env, Field, Relation, Scope, Visibility};

/// One column of the select list, with `*` written out.
pub(super) struct Item<'a> {
    name: String,
    /// The table that Hive prints before the name.
    table: Option<String>,
    pub source: ItemSource<'a>,
    span: Span,
}

#[derive(Clone, Copy)]
pub(super) enum ItemSource<'a> {
    Expression(&'a ast::Expr),
    Column(&'a Field),
}

/// A condition and the subqueries that it holds.
#[derive(Default)]
struct Clause {
    conditions: Vec<Expr>,
    subqueries: Vec<Subquery>,
}

impl Clause {
    fn bind(binder: &mut Binder, condition: Option<&ast::Expr>) -> Result<Clause> {
        let conditions = condition
            .map(|condition| binder.conditions(condition))
            .transpose()?
            .unwrap_or_default();
        Ok(Clause { conditions, subqueries: binder.take_subqueries() })
    }

    fn references(&self) -> impl Iterator<Item = &Slot> {
        self.conditions
            .iter()
            .flat_map(Expr::column_refs)
            .chain(self.subqueries.iter().flat_map(Subquery::references))
    }
}

/// `query` is the one whose ORDER BY can see this SELECT's input; `shared` stands in for its FROM.
pub(super) fn plan(
    env: Env,
    select: &ast::Select,
    query: Option<&ast::Query>,
    shared: Option<Relation>,
) -> Result<Relation> {
    if let Some(transform) = &select.transform {
        return super::transform::plan(env, select, transform, query, shared);
    }
    let Relation { node, fields: inputs, order: input_order } = input(env, select, shared)?;
    let scope = env.scope(&inputs);
    let items = items(env, &scope, &select.items)?;
    let mut binder = Binder::new(env, &scope);
    let (node, keys) = grouping::bind_keys(&mut binder, node, select.group_by.as_ref(), &items)?;
    if let Some(groups) = &mut binder.groups {
        groups.named_windows = &select.windows;
        groups.row_order.clone_from(&input_order);
    }

    let mut columns = Columns::new(env);
    let (outputs, values, rows) = bind_items(&mut binder, select, &items, &mut columns)?;
    let mut subqueries = binder.take_subqueries();
    let names = || outputs.iter().map(|output| output.name.clone());
    binder.aliases = names().zip(values.iter().cloned()).collect();
    let having = Clause::bind(&mut binder, select.having.as_ref())?;
    check_having(&binder, select, &having)?;
    let mut qualify = Clause::bind(&mut binder, select.qualify.as_ref())?;
    (binder.aliases, binder.aliases_first) =
        (names().zip(outputs.iter().map(Field::value)).collect(), true);
    let written = written_expressions(&items, select.distinct || select.group_by.is_some());
    let order = query
        .map(|query| order::bind(&mut binder, query, &outputs, &written))
        .transpose()?
        .flatten();
    let order_subqueries = binder.take_subqueries();
    subqueries.append(&mut qualify.subqueries);
    let Groups { aggregates, row_subqueries, windows, mentions, .. } =
        binder.groups.take().unwrap_or_default();

    let grouped = select.group_by.is_some() || !aggregates.is_empty();
    let mut node = attach_subqueries(node, row_subqueries, env.namer())?;
    if grouped {
        let listed =
            values.iter().chain(rows.iter().map(|(rows, _)| rows)).map(|value| &value.expr);
        let expressions =
            listed.chain(windows.keys()).chain(order.iter().flatten().map(|key| &key.expr));
        let in_subqueries =
            subqueries.iter().chain(&order_subqueries).flat_map(Subquery::references);
        let read = expressions
            .flat_map(Expr::column_refs)
            .chain(having.references())
            .chain(qualify.references());
        check_grouped(read.chain(in_subqueries).collect(), &keys, &inputs, &mentions)
            .map_err(|error| error.at(select.span))?;
        node = grouping::aggregate(
            env,
            node,
            keys,
            aggregates.into_iter().map(|(expr, slot)| (slot, expr)).collect(),
        );
    }
    let keeps_order = !grouped && windows.is_empty() && !select.distinct;
    // Through an alias, HAVING may read a subquery of the select list.
    let read: HashSet<_> = having.references().cloned().collect();
    let shared = subqueries.extract_if(.., |subquery| read.contains(&subquery.result)).collect();
    node = filter(
        attach_subqueries(node, shared, env.namer())?,
        having.conditions,
        having.subqueries,
        env.namer(),
    )?;
    let row_order = if grouped { &[] } else { input_order.as_slice() };
    let windows = windows.into_iter().map(|(call, slot)| (slot, order::inherit(call, row_order)));
    node = add_windows(env, node, windows.collect(), subqueries)?;
    node = columns.add_to(node.filter(qualify.conditions));
    if let Some((rows, generated)) = rows {
        node = generated.add_to(node, rows, false);
    }
    if select.distinct {
        node = distinct(node, &outputs, order.as_deref().unwrap_or_default())
            .map_err(|error| error.at(select.span))?;
    }
    node = attach_subqueries(node, order_subqueries, env.namer())?;
    Ok(Relation {
        node,
        fields: outputs,
        order: order.or(keeps_order.then_some(input_order)).unwrap_or_default(),
    })
}

/// The rows that FROM, the lateral views and WHERE give.
fn input(env: Env, select: &ast::Select, shared: Option<Relation>) -> Result<Relation> {
    let relation = match &select.from {
        Some(from) => join::plan(env, from)?,
        None => shared.unwrap_or_else(|| Relation::new(Node::unit(), Vec::new())),
    };
    let Relation { node, fields, order } =
        from::lateral_views(env, relation, &select.lateral_views)?;
    let clause = Clause::bind(&mut Binder::new(env, &env.scope(&fields)), select.filter.as_ref())?;
    Ok(Relation {
        node: filter(node, clause.conditions, clause.subqueries, env.namer())?,
        fields,
        order,
    })
}

fn items<'a>(env: Env, scope: &Scope<'a>, list: &'a [ast::SelectItem]) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::new();
    for (position, ast::SelectItem { expr, aliases }) in list.iter().enumerate() {
        let span = expr.span;
        let columns = match &expr.kind {
            ExprKind::Star(qualifier) => {
                Some(scope.expand(qualifier).map_err(|error| error.at(span))?)
            }
            ExprKind::Name(parts)
                if aliases.is_empty()
                    && env.settings().is("hive.support.quoted.identifiers", "none") =>
            {
                matching_columns(scope, parts)?
            }
            _ => None,
        };
        if let Some(columns) = columns {
            let item = |field: &'a Field| Item {
                name: field.name.clone(),
                table: field.table.clone(),
                source: ItemSource::Column(field),
                span,
            };
            items.extend(columns.into_iter().map(item));
            continue;
        }
        let (table, name) = match (aliases.first(), &expr.kind) {
            (Some(name), _) | (None, ExprKind::Field { name, .. }) => (None, Some(name)),
            (None, ExprKind::Name(parts)) => match parts.as_slice() {
                [table, name] if matches!(scope.resolve(parts), Ok(Some((_, [])))) => {
                    (Some(table.name.clone()), Some(name))
                }
                _ => (None, parts.last()),
            },
            _ => (None, None),
        };
        let name = name.map_or_else(
            || naming::by_position(env.settings(), position),
            |name| name.name.clone(),
        );
        items.push(Item { name, table, source: ItemSource::Expression(expr), span });
    }
    Ok(items)
}

/// The columns that a name matches, if it is a regular expression.
fn matching_columns<'a>(scope: &Scope<'a>, parts: &[Ident]) -> Result<Option<Vec<&'a Field>>> {
    let is_pattern = |name: &Ident| name.name.chars().any(|c| !c.is_alphanumeric() && c != '_');
    let Some((pattern, qualifier)) = parts.split_last().filter(|(name, _)| is_pattern(name)) else {
        return Ok(None);
    };
    let invalid = |why: String| {
        Error::coded(code::INVALID_COLUMN, format!("Invalid column reference '{pattern}': {why}"))
            .at(pattern.span)
    };
    let regex =
        Regex::new(&format!("(?i)^(?:{pattern})$")).map_err(|error| invalid(error.to_string()))?;
    let mut columns = scope.expand(qualifier)?;
    columns.retain(|field| regex.is_match(&field.name).unwrap_or(false));
    if columns.is_empty() { Err(invalid("it matches no column".into())) } else { Ok(Some(columns)) }
}

type TableFunction = (Typed, from::Generated);

/// The output columns, their values as aliases stand for them, and the table function if the list is one.
fn bind_items(
    binder: &mut Binder,
    select: &ast::Select,
    items: &[Item],
    columns: &mut Columns,
) -> Result<(Vec<Field>, Vec<Typed>, Option<TableFunction>)> {
    if let [item] = select.items.as_slice()
        && let Some(rows) = binder.table_call(&item.expr)?
    {
        if select.group_by.is_some() {
            let message = "GROUP BY cannot be used with a table function in the select list";
            return Err(Error::coded(code::TABLE_FUNCTION_GROUPED, message).at(item.expr.span));
        }
        let (fields, generated) = from::generated_columns(binder.env, &rows, &item.aliases)
            .map_err(|error| error.at(item.expr.span))?;
        return Ok((fields, Vec::new(), Some((rows, generated))));
    }
    if let Some(extra) = select.items.iter().find_map(|item| item.aliases.get(1)) {
        return Err(Error::new(
            "Only a table function that is selected alone can have several aliases",
        )
        .at(extra.span));
    }
    let (mut outputs, mut values, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for item in items {
        let value = match item.source {
            ItemSource::Expression(expr) => binder.bind(expr)?,
            ItemSource::Column(field) => {
                binder.mention(&field.slot, item.span);
                field.value()
            }
        };
        let mut field = columns.field(&item.name, value.clone());
        field.table.clone_from(&item.table);
        if !names.insert(&item.name) && matches!(item.source, ItemSource::Column(_)) {
            field.visibility = Visibility::Repeated;
        }
        outputs.push(field);
        values.push(value);
    }
    Ok((outputs, values, None))
}

/// After grouping, ORDER BY may repeat a selected expression whose columns are gone.
fn written_expressions<'a>(items: &[Item<'a>], grouped: bool) -> Vec<Option<&'a ast::Expr>> {
    let written = |item: &Item<'a>| match item.source {
        ItemSource::Expression(expr) if grouped => Some(expr),
        _ => None,
    };
    items.iter().map(written).collect()
}

fn check_having(binder: &Binder, select: &ast::Select, having: &Clause) -> Result<()> {
    let (Some(written), Some(groups)) = (&select.having, &binder.groups) else { return Ok(()) };
    let error = if having.references().any(|slot| groups.windows.values().contains(slot)) {
        Error::coded(code::MISPLACED_AGGREGATE, "HAVING cannot use a window function; use QUALIFY")
    } else if select.group_by.is_none() && groups.aggregates.is_empty() && !select.distinct {
        Error::new("HAVING specified without GROUP BY")
    } else {
        return Ok(());
    };
    Err(error.at(written.span))
}

fn check_grouped(
    read: HashSet<&Slot>,
    keys: &Keys,
    inputs: &[Field],
    mentions: &[(Slot, Span)],
) -> Result<()> {
    let Some(field) =
        inputs.iter().find(|field| read.contains(&field.slot) && !keys.slots.contains(&field.slot))
    else {
        return Ok(());
    };
    let span = mentions.iter().rfind(|(slot, _)| *slot == field.slot).map(|(_, span)| *span);
    Err(Error {
        span,
        ..Error::coded(
            code::NOT_IN_GROUP_BY,
            format!("Expression not in GROUP BY key '{}'", field.name),
        )
    })
}

/// Adds window functions and subqueries, each after those whose results it reads.
fn add_windows(
    env: Env,
    mut node: Node,
    mut windows: Vec<Definition>,
    mut subqueries: Vec<Subquery>,
) -> Result<Node> {
    while !windows.is_empty() || !subqueries.is_empty() {
        let pending: HashSet<Slot> = windows
            .iter()
            .map(|(slot, _)| slot)
            .chain(subqueries.iter().map(|subquery| &subquery.result))
            .cloned()
            .collect();
        let ready = subqueries
            .extract_if(.., |subquery| !subquery.references().any(|slot| pending.contains(slot)))
            .collect();
        node = attach_subqueries(node, ready, env.namer())?;
        node = node.window(
            windows
                .extract_if(.., |(_, expr)| {
                    !expr.column_refs().iter().any(|slot| pending.contains(slot))
                })
                .collect(),
        );
    }
    Ok(node)
}

fn distinct(node: Node, outputs: &[Field], order: &[SortExpr]) -> Result<Node> {
    let keys: Vec<_> = outputs.iter().map(|output| output.slot.clone()).unique().collect();
    match order.iter().flat_map(|key| key.expr.column_refs()).find(|slot| !keys.contains(slot)) {
        Some(_) => Err(Error::coded(
            code::INVALID_TABLE_OR_COLUMN,
            "With SELECT DISTINCT, ORDER BY can use only what is selected",
        )),
        None => Ok(node.aggregate(keys, Vec::new())),
    }
}
