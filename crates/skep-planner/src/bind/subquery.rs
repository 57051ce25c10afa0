//! Subqueries in expressions, and the joins that they add to the enclosing query.

use datafusion::logical_expr::Expr;
use skep_functions::Typed;
use skep_hiveql::ast::{self, BinaryOp, ExprKind, Quantifier};
use skep_types::HiveType;

use super::Binder;
use super::call::is_aggregate;
use crate::algebra::{Namer, Node, Subquery, Test, column};
use crate::error::{Error, Result, code};
use crate::query;
use crate::scope::{Env, Relation};

impl Binder<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let Relation { node, fields, .. } = self.subquery(query)?;
        let [field] = fields.as_slice() else { return Err(wrong_width(1, fields.len())) };
        Ok(self.defer(node, Test::Value(field.slot.clone()), field.ty.clone()))
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let mut rows = self.subquery(query)?.node;
        // What is selected makes no difference, and neither does a limit that leaves a row.
        while let Node::Compute { input, .. } | Node::Limit { input, skip: 0, fetch: 1.., .. } =
            rows
        {
            rows = *input;
        }
        Ok(self.defer(rows, Test::Exists, HiveType::Boolean))
    }

    /// `x op ALL (..)` holds when no row fails the comparison.
    pub(super) fn quantified(
        &mut self,
        operand: &ast::Expr,
        op: BinaryOp,
        quantifier: Quantifier,
        query: &ast::Query,
    ) -> Result<Typed> {
        let Relation { node, fields, .. } = self.subquery(query)?;
        let op = if quantifier == Quantifier::All { opposite(op)? } else { op };
        let operands = match &operand.kind {
            ExprKind::Call(row)
                if row.name.name == "struct" && fields.len() > 1 && op == BinaryOp::Equal =>
            {
                self.bind_all(&row.args)?
            }
            _ => vec![self.bind(operand)?],
        };
        if operands.len() != fields.len() {
            return Err(wrong_width(operands.len(), fields.len()));
        }
        let sides = match (operands.as_slice(), fields.as_slice()) {
            ([operand], [field]) => Some((operand.expr.clone(), field.slot.clone())),
            _ => None,
        };
        let compare = |(operand, field): (Typed, &crate::scope::Field)| {
            self.env.call(op.symbol(), vec![operand, field.value()])
        };
        let tests = operands
            .into_iter()
            .zip(&fields)
            .map(|pair| Ok(compare(pair)?.expr))
            .collect::<Result<_>>()?;
        let any = self.defer(node, Test::any(tests, sides), HiveType::Boolean);
        Ok(if quantifier == Quantifier::All {
            Typed::new(Expr::Not(Box::new(any.expr)), any.ty)
        } else {
            any
        })
    }

    fn subquery(&mut self, query: &ast::Query) -> Result<Relation> {
        if self.subqueries.is_none() {
            return Err(Error::coded(code::UNSUPPORTED_SUBQUERY, "A subquery is not allowed here"));
        }
        let outer_aggregates = &self.aggregates_for(query);
        query::plan(Env { outer: Some(self.scope), outer_aggregates, ..self.env }, query)
    }

    /// Binds the aggregates in a subquery's WHERE to this query's groups, where they fit those.
    fn aggregates_for<'q>(&mut self, query: &'q ast::Query) -> Vec<(&'q ast::Call, Typed)> {
        let grouped = self.groups.as_ref().is_some_and(|groups| !groups.keys.is_empty());
        let (ast::QueryBody::Select(select), true) = (&query.body, grouped) else {
            return Vec::new();
        };
        let (mut pending, mut found) = (Vec::from_iter(&select.filter), Vec::new());
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                ExprKind::Call(call) if is_aggregate(call) => {
                    found.extend(self.call(call).ok().map(|value| (&**call, value)));
                }
                _ => pending.extend(expr.children()),
            }
        }
        found
    }

    fn defer(&mut self, rows: Node, test: Test, ty: HiveType) -> Typed {
        let result = self.env.namer().slot("subquery");
        let value = Typed::new(column(&result), ty);
        self.subqueries.get_or_insert_default().push(Subquery { rows, test, result });
        value
    }
}

fn wrong_width(wanted: usize, actual: usize) -> Error {
    Error::coded(
        code::UNSUPPORTED_SUBQUERY,
        format!("The subquery has {actual} columns where {wanted} can be used"),
    )
}

fn opposite(op: BinaryOp) -> Result<BinaryOp> {
    Ok(match op {
        BinaryOp::Equal => BinaryOp::NotEqual,
        BinaryOp::NotEqual => BinaryOp::Equal,
        BinaryOp::Less => BinaryOp::GreaterOrEqual,
        BinaryOp::LessOrEqual => BinaryOp::Greater,
        BinaryOp::Greater => BinaryOp::LessOrEqual,
        BinaryOp::GreaterOrEqual => BinaryOp::Less,
        _ => return Err(Error::unsupported(format_args!("{} ALL", op.symbol()))),
    })
}

/// Adds the result of each subquery to the rows of `node`.
pub(crate) fn attach_subqueries(
    node: Node,
    subqueries: Vec<Subquery>,
    namer: &Namer,
) -> Result<Node> {
    subqueries.into_iter().try_fold(node, |node, subquery| subquery.attach(node, namer))
}

/// Keeps the rows that meet all the conditions. Those without subqueries are applied first, and a
/// condition that is only a subquery, or its negation, becomes a semi or anti join.
pub(crate) fn filter(
    node: Node,
    conditions: Vec<Expr>,
    subqueries: Vec<Subquery>,
    namer: &Namer,
) -> Result<Node> {
    let reads =
        |condition: &Expr, subquery: &Subquery| condition.column_refs().contains(&subquery.result);
    let (mut waiting, plain): (Vec<_>, Vec<_>) = conditions
        .into_iter()
        .partition(|condition| subqueries.iter().any(|subquery| reads(condition, subquery)));
    let mut node = node.filter(plain);
    for subquery in subqueries {
        let result = column(&subquery.result);
        let alone = waiting.iter().enumerate().find_map(|(position, condition)| match condition {
            Expr::Not(operand) => (**operand == result).then_some((position, false)),
            _ => (*condition == result).then_some((position, true)),
        });
        node = match alone {
            Some((position, wanted)) => {
                waiting.remove(position);
                subquery.restrict(node, wanted, namer)?
            }
            None => subquery.attach(node, namer)?,
        };
    }
    Ok(node.filter(waiting))
}
