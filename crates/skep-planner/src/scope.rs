//! What names mean at each place in a statement.

use std::cell::{Cell, RefCell};

use datafusion::logical_expr::SortExpr;
use skep_functions::{Context, Typed};
use skep_hiveql::ast::{self, Ident};
use skep_types::HiveType;

use crate::algebra::{Namer, Node, Slot, column};
use crate::error::{Error, Result, code};
use crate::planner::Planner;
use crate::settings::Settings;
use crate::sources::Sources;

/// How deeply queries may nest, counting those in views and CTEs, and macros.
const MAX_DEPTH: usize = 200;
/// How many queries and macro calls a statement may have once every view, CTE and macro is written out.
const MAX_EXPANSIONS: usize = 20_000;

/// What all parts of one statement share.
pub(crate) struct Statement<'a> {
    pub planner: Planner<'a>,
    pub sources: &'a Sources,
    pub namer: Namer,
    pub arrangements: RefCell<Vec<crate::query::Arrangement>>,
    expansions: Cell<usize>,
}

impl<'a> Statement<'a> {
    pub fn new(planner: Planner<'a>, sources: &'a Sources) -> Self {
        Statement {
            planner,
            sources,
            namer: Namer::default(),
            arrangements: RefCell::default(),
            expansions: Cell::new(0),
        }
    }

    pub fn env(&self) -> Env<'_> {
        Env {
            statement: self,
            database: self.planner.database,
            ctes: None,
            outer: None,
            outer_aggregates: &[],
            depth: 0,
        }
    }
}

/// The surroundings of one query.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub statement: &'a Statement<'a>,
    pub database: &'a str,
    pub ctes: Option<&'a Ctes<'a>>,
    /// The columns of the query that this one is a subquery of.
    pub outer: Option<&'a Scope<'a>>,
    /// The aggregates in this query's WHERE, which are those of the groups of the enclosing query.
    pub outer_aggregates: &'a [(&'a ast::Call, Typed)],
    pub depth: usize,
}

impl<'a> Env<'a> {
    pub fn namer(&self) -> &'a Namer {
        &self.statement.namer
    }

    pub fn settings(&self) -> &'a Settings {
        self.statement.planner.settings
    }

    pub fn context(&self) -> &'a Context {
        self.statement.planner.context
    }

    pub fn scope<'s>(&self, fields: &'s [Field]) -> Scope<'s>
    where
        'a: 's,
    {
        Scope { fields, outer: self.outer }
    }

    /// One level further in, if the statement is still within its limits.
    pub fn deeper(self) -> Result<Self> {
        let expansions = &self.statement.expansions;
        expansions.set(expansions.get() + 1);
        if self.depth >= MAX_DEPTH {
            let nested = "Queries, views and macros are nested";
            return Err(Error::new(format!(
                "{nested} more than {MAX_DEPTH} deep, or one refers to itself"
            )));
        }
        if expansions.get() > MAX_EXPANSIONS {
            return Err(Error::new(format!(
                "The statement expands to more than {MAX_EXPANSIONS} queries and macros"
            )));
        }
        Ok(Env { depth: self.depth + 1, ..self })
    }

    pub fn call(&self, function: &str, args: Vec<Typed>) -> Result<Typed> {
        Ok(skep_functions::scalar(function, args, self.context())?)
    }

    pub fn cast(&self, value: Typed, to: &HiveType) -> Result<Typed> {
        Ok(skep_functions::cast(value, to, self.context())?)
    }
}

/// The CTEs of one WITH clause, which may refer to each other in any order but not in a cycle.
pub(crate) struct Ctes<'a> {
    pub definitions: &'a [ast::Cte],
    /// Those being planned. Their names mean what they do outside the clause.
    pub hidden: Vec<&'a str>,
    /// The surroundings of the clause.
    pub env: Env<'a>,
}

/// Rows and the names of their columns.
#[derive(Clone)]
pub(crate) struct Relation {
    pub node: Node,
    pub fields: Vec<Field>,
    /// The order that the rows should have. They are sorted only where that can be seen.
    pub order: Vec<SortExpr>,
}

impl Relation {
    pub fn new(node: Node, fields: Vec<Field>) -> Self {
        Relation { node, fields, order: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub database: Option<String>,
    pub table: Option<String>,
    pub name: String,
    pub slot: Slot,
    pub ty: HiveType,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Visibility {
    Plain,
    /// Left out of `*`.
    Virtual,
    /// In `*` as a select item, but not as a function's arguments.
    Partition,
    /// Only in `*`: a `*` gave it the name of an earlier column.
    Repeated,
    /// A column of USING, whose bare name means the merged column.
    Qualified,
}

impl Field {
    pub fn new(name: &str, slot: Slot, ty: HiveType) -> Self {
        Field {
            database: None,
            table: None,
            name: name.to_owned(),
            slot,
            ty,
            visibility: Visibility::Plain,
        }
    }

    pub fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
        self.visibility = Visibility::Plain;
    }

    pub fn value(&self) -> Typed {
        Typed::new(column(&self.slot), self.ty.clone())
    }

    fn belongs_to(&self, qualifier: &[Ident]) -> bool {
        let is = |actual: &Option<String>, written: &Ident| actual.as_ref() == Some(&written.name);
        match qualifier {
            [] => self.visibility != Visibility::Qualified,
            [table] => is(&self.table, table),
            [database, table] => is(&self.database, database) && is(&self.table, table),
            _ => false,
        }
    }
}

/// The columns that an expression can name.
pub(crate) struct Scope<'a> {
    pub fields: &'a [Field],
    pub outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    fn levels(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// The column that a dotted name starts with, and the struct fields that follow it.
    pub fn resolve<'n>(&self, parts: &'n [Ident]) -> Result<Option<(&'a Field, &'n [Ident])>> {
        for scope in self.levels() {
            for qualifier_length in [1, 0, 2] {
                let Some((qualifier, [name, members @ ..])) =
                    parts.split_at_checked(qualifier_length)
                else {
                    continue;
                };
                let mut found = scope
                    .fields
                    .iter()
                    .filter(|field| field.name == name.name && field.belongs_to(qualifier))
                    .filter(|field| field.visibility != Visibility::Repeated);
                let Some(first) = found.next() else { continue };
                if let Some(other) = found.find(|other| other.slot != first.slot) {
                    return Err(ambiguous(name, first, other));
                }
                return Ok(Some((first, members)));
            }
        }
        Ok(None)
    }

    /// The error for a name that [`Scope::resolve`] did not find.
    pub fn not_found(&self, parts: &[Ident]) -> Error {
        let fields = || self.levels().flat_map(|scope| scope.fields);
        match parts {
            [table, name, ..]
                if fields().any(|field| field.table.as_ref() == Some(&table.name)) =>
            {
                let columns = fields().filter(|field| field.table.as_ref() == Some(&table.name));
                Error::coded(code::INVALID_COLUMN, format!("Invalid column reference '{name}'"))
                    .suggest(&name.name, columns.map(|field| field.name.as_str()))
                    .at(name.span)
            }
            [name, rest @ ..] => {
                let tables = fields()
                    .filter(|_| !rest.is_empty())
                    .filter_map(|field| field.table.as_deref());
                Error::coded(
                    code::INVALID_TABLE_OR_COLUMN,
                    format!("Invalid table alias or column reference '{name}'"),
                )
                .suggest(&name.name, fields().map(|field| field.name.as_str()).chain(tables))
                .at(name.span)
            }
            [] => Error::new("A name is missing"),
        }
    }

    /// The columns of `*` or `table.*`.
    pub fn expand(&self, qualifier: &[Ident]) -> Result<Vec<&'a Field>> {
        let wanted =
            |field: &&Field| field.visibility != Visibility::Virtual && field.belongs_to(qualifier);
        let fields: Vec<_> = self.fields.iter().filter(wanted).collect();
        match qualifier.last() {
            _ if !fields.is_empty() => Ok(fields),
            None => Err(Error::coded(code::INVALID_COLUMN, "There are no columns for * to select")),
            Some(table) => Err(Error::coded(
                code::INVALID_TABLE_ALIAS,
                format!("Invalid table alias '{table}'"),
            )
            .suggest(&table.name, self.fields.iter().filter_map(|field| field.table.as_deref()))
            .at(table.span)),
        }
    }

    /// Whether the column belongs to an enclosing query.
    pub fn is_outer(&self, slot: &Slot) -> bool {
        self.levels().skip(1).flat_map(|scope| scope.fields).any(|field| field.slot == *slot)
    }
}

fn ambiguous(name: &Ident, first: &Field, second: &Field) -> Error {
    let places = match (&first.table, &second.table) {
        (Some(first), Some(second)) if first != second => {
            format!(": both {first} and {second} have it")
        }
        _ => String::new(),
    };
    Error::coded(code::AMBIGUOUS_COLUMN, format!("Ambiguous column reference '{name}'{places}"))
        .at(name.span)
}
