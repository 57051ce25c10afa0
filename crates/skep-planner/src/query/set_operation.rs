//! UNION, INTERSECT and EXCEPT.

use datafusion::functions_aggregate::expr_fn::{max, min};
use datafusion::logical_expr::lit;
use skep_hiveql::ast::{self, SetOperator};
use skep_types::{Column, union_type};

use super::Columns;
use crate::algebra::{Branch, Node, column};
use crate::error::{Error, Result};
use crate::scope::{Env, Field, Relation};

/// Operands that one UNION node will unite, so that a long chain makes a flat plan.
struct Chain<'a> {
    env: Env<'a>,
    operands: Vec<Relation>,
    /// The first operand's names, with the types that all have in common.
    columns: Vec<Column>,
    distinct: bool,
}

pub(super) fn plan(
    env: Env,
    first: &ast::QueryBody,
    rest: &[ast::SetOperation],
) -> Result<Relation> {
    let mut chain = Chain::new(env, super::body(env, first)?);
    for operation in rest {
        let operand = super::body(env, &operation.operand)?;
        chain = chain.apply(operation, operand).map_err(|error| error.at(operation.span))?;
    }
    chain.unite()
}

impl<'a> Chain<'a> {
    fn new(env: Env<'a>, first: Relation) -> Self {
        let columns =
            first.fields.iter().map(|field| Column::new(&field.name, field.ty.clone())).collect();
        Chain { env, operands: vec![first], columns, distinct: false }
    }

    fn apply(mut self, operation: &ast::SetOperation, operand: Relation) -> Result<Self> {
        if operation.op != SetOperator::Union || operation.all && self.distinct {
            self = Chain::new(self.env.deeper()?, self.unite()?);
        }
        self.push(operand)?;
        if operation.op == SetOperator::Union {
            return Ok(Chain { distinct: !operation.all, ..self });
        }
        Ok(Chain::new(self.env, self.compare(operation)?))
    }

    fn push(&mut self, operand: Relation) -> Result<()> {
        if operand.fields.len() != self.columns.len() {
            let (left, right) = (self.columns.len(), operand.fields.len());
            return Err(Error::new(format!(
                "Schema of both sides of union should match: {left} and {right} columns"
            )));
        }
        for (column, field) in self.columns.iter_mut().zip(&operand.fields) {
            let mismatch = || {
                let types = format!(
                    "column {} is {} on one side and {} on the other",
                    column.name, column.ty, field.ty
                );
                Error::new(format!("Schema of both sides of union should match: {types}"))
            };
            column.ty = union_type(&column.ty, &field.ty).ok_or_else(mismatch)?;
        }
        self.operands.push(operand);
        Ok(())
    }

    /// Each operand in the common types, and the columns of the result.
    fn convert(self) -> Result<(Vec<Branch>, Vec<Field>)> {
        let env = self.env;
        let convert = |Relation { node, fields, .. }| {
            let mut columns = Columns::new(env);
            let mut slots = Vec::new();
            for (field, column) in fields.iter().zip(&self.columns) {
                slots.push(columns.slot(&column.name, env.cast(field.value(), &column.ty)?.expr));
            }
            Ok((columns.add_to(node), slots))
        };
        let branches = self.operands.into_iter().map(convert).collect::<Result<_>>()?;
        let field = |column: Column| Field {
            table: Some("_u1".into()),
            ..Field::new(&column.name, env.namer().slot(&column.name), column.ty)
        };
        Ok((branches, self.columns.into_iter().map(field).collect()))
    }

    fn unite(mut self) -> Result<Relation> {
        if self.operands.len() == 1 {
            return Ok(self.operands.remove(0));
        }
        let distinct = self.distinct;
        let (branches, fields) = self.convert()?;
        let columns: Vec<_> = fields.iter().map(|field| field.slot.clone()).collect();
        let node = Node::Union { branches, columns: columns.clone() };
        Ok(Relation::new(if distinct { node.aggregate(columns, Vec::new()) } else { node }, fields))
    }

    /// INTERSECT or EXCEPT of two operands: groups the rows of both and looks at the sides in each group.
    fn compare(self, operation: &ast::SetOperation) -> Result<Relation> {
        let namer = self.env.namer();
        let (branches, fields) = self.convert()?;
        let tag = |((mut node, mut slots), side): (Branch, i32)| {
            // Numbering the copies of a row makes them distinct, so ALL pairs them off.
            if operation.all {
                let copy = namer.slot("copy");
                node = node.numbered(&copy, &slots, Vec::new());
                slots.push(copy);
            }
            let marker = namer.slot("side");
            slots.push(marker.clone());
            (node.compute(vec![(marker, lit(side))]), slots)
        };
        let keys: Vec<_> = fields
            .iter()
            .map(|field| field.slot.clone())
            .chain(operation.all.then(|| namer.slot("copy")))
            .collect();
        let (side, lowest, highest) = (namer.slot("side"), namer.slot("side"), namer.slot("side"));
        let union = Node::Union {
            branches: branches.into_iter().zip(0..).map(tag).collect(),
            columns: [keys.clone(), vec![side.clone()]].concat(),
        };
        let groups = union.aggregate(
            keys,
            vec![(lowest.clone(), min(column(&side))), (highest.clone(), max(column(&side)))],
        );
        let last_side = i32::from(operation.op == SetOperator::Intersect);
        Ok(Relation::new(
            groups.filter(vec![column(&lowest).eq(lit(0)), column(&highest).eq(lit(last_side))]),
            fields,
        ))
    }
}
