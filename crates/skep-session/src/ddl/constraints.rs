//! Constraints and column defaults. The planner enforces them when it plans an insert.

use skep_catalog::{Constraint, ConstraintKind, Table};
use skep_hiveql::ast;
use skep_types::HiveType;

use super::columns::position;
use super::storage::names;
use crate::execution::Execution;
use crate::{Error, Result};

impl Execution<'_> {
    pub(super) fn add_constraint(
        &self,
        table: &mut Table,
        written: &ast::Constraint,
    ) -> Result<()> {
        let invalid =
            |why: &str| Error::coded(10326, format!("Invalid constraint: {why}")).at(written.span);
        let fields = [&table.storage.columns[..], &table.partition_columns].concat();
        let positions = written.columns.iter().map(|name| position(&fields, name));
        let positions: Vec<_> = positions.collect::<Result<_>>()?;
        let (kind, prefix) = match &written.kind {
            ast::ConstraintKind::PrimaryKey => (ConstraintKind::PrimaryKey, "pk"),
            ast::ConstraintKind::Unique => (ConstraintKind::Unique, "uk"),
            ast::ConstraintKind::NotNull => (ConstraintKind::NotNull, "nn"),
            ast::ConstraintKind::ForeignKey { table, columns } => (
                ConstraintKind::ForeignKey { table: self.qualify(table), columns: names(columns) },
                "fk",
            ),
            ast::ConstraintKind::Default(value) => {
                let ty = self.planner().check_expression(&value.node, &[])?;
                if !positions.iter().all(|index| skep_types::can_cast(&ty, &fields[*index].ty)) {
                    return Err(invalid(&format!(
                        "a default of type {ty} does not fit its column"
                    )));
                }
                (ConstraintKind::Default(value.text.clone()), "dc")
            }
            ast::ConstraintKind::Check(condition) => {
                if self.planner().check_expression(&condition.node, &table.columns())?
                    != HiveType::Boolean
                {
                    return Err(invalid("CHECK needs a BOOLEAN condition"));
                }
                (ConstraintKind::Check(condition.text.clone()), "ck")
            }
        };
        let enabled = written.enable.unwrap_or(true);
        if enabled && matches!(prefix, "pk" | "uk" | "fk") {
            return Err(invalid(
                "as in Hive, keys cannot be enforced. Add DISABLE or NOT ENFORCED",
            ));
        }
        if written.validate == Some(true) {
            return Err(invalid("as in Hive, VALIDATE is not supported. Use NOVALIDATE"));
        }
        let is_taken = |name: &String| table.constraints.iter().any(|other| other.name == *name);
        let name = match &written.name {
            Some(name) if is_taken(&name.name) => {
                return Err(invalid(&format!("{name} already exists")));
            }
            Some(name) => name.name.clone(),
            None => {
                let mut generated = (1..).map(|n| format!("{prefix}_{}_{n}", table.name.table));
                generated.find(|name| !is_taken(name)).unwrap_or_default()
            }
        };
        let (columns, rely) = (names(&written.columns), written.rely.unwrap_or(enabled));
        table.constraints.push(Constraint { name, kind, columns, enabled, validated: false, rely });
        Ok(())
    }

    /// After the columns have changed: constraints go with their columns, and checks must still hold meaning.
    pub(super) fn keep_constraints(&self, table: &mut Table) -> Result<()> {
        let columns = table.columns();
        let exists = |name: &String| columns.iter().any(|column| column.name == *name);
        table.constraints.retain(|constraint| constraint.columns.iter().all(exists));
        for Constraint { name, kind, .. } in &table.constraints {
            if let ConstraintKind::Check(text) = kind {
                let condition = skep_hiveql::parse_expression(text)?;
                self.planner().check_expression(&condition, &columns).map_err(|error| {
                    Error::semantic(format!("Drop the constraint {name} first: {}", error.message))
                })?;
            }
        }
        Ok(())
    }
}
