//! The names of select items that have no alias.

use skep_hiveql::ast::{self, ExprKind, QueryBody};

use crate::planner::QueryPlan;
use crate::settings::Settings;

/// `position` counts the items as written, so a `*` is one.
pub(super) fn by_position(settings: &Settings, position: usize) -> String {
    let prefix = settings.get("hive.autogen.columnalias.prefix.label").unwrap_or_default();
    format!("{}{position}", prefix.to_lowercase())
}

/// In a statement's result, though not in a subquery, Hive names a cast after its column and a window
/// function after itself.
pub(crate) fn name_result(settings: &Settings, query: &ast::Query, result: &mut QueryPlan) {
    let QueryBody::Select(select) = &query.body else { return };
    let mut windows = 0;
    for (position, item) in select.items.iter().enumerate() {
        let name = match &item.expr.kind {
            ExprKind::Call(call) if call.over.is_some() => {
                Some(format!("{}_window_{windows}", call.name))
            }
            ExprKind::Cast { operand, format: None, .. } => cast_column(operand),
            _ => None,
        };
        windows += count_windows(&item.expr);
        let is_free = |name: &String| result.columns.iter().all(|column| column.name != *name);
        let Some(name) = name.filter(|name| item.aliases.is_empty() && is_free(name)) else {
            continue;
        };
        let generated = by_position(settings, position);
        let mut columns = result.columns.iter_mut().zip(&mut result.headers);
        if let Some((column, header)) = columns.find(|(_, header)| **header == generated) {
            column.name.clone_from(&name);
            *header = name;
        }
    }
}

fn cast_column(operand: &ast::Expr) -> Option<String> {
    let ExprKind::Name(parts) = &operand.kind else { return None };
    parts.last().map(|part| part.name.clone())
}

fn count_windows(expr: &ast::Expr) -> usize {
    let (mut pending, mut count) = (vec![expr], 0);
    while let Some(expr) = pending.pop() {
        count += usize::from(matches!(&expr.kind, ExprKind::Call(call) if call.over.is_some()));
        pending.extend(expr.children());
    }
    count
}
