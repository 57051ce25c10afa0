//! Lists the parts of a statement, for checks that need no types.

use crate::ast::*;

/// A part of a statement.
#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    Query(&'a Query),
    Expr(&'a Expr),
    /// A key of `ORDER BY` or `SORT BY`, in a query or a window.
    OrderKey(&'a OrderKey),
    /// A table, view or CTE that the statement reads or changes.
    Table(&'a TableName),
    Relation(&'a Relation),
}

/// Every node of a statement, each before those inside it.
pub fn walk(statement: &Statement) -> Vec<Node<'_>> {
    let mut found = Walk(Vec::new());
    found.statement(statement);
    let mut next = 0;
    while let Some(&node) = found.0.get(next) {
        match node {
            Node::Query(query) => found.query(query),
            Node::Expr(expr) => found.expr(expr),
            Node::OrderKey(key) => found.exprs([&key.expr]),
            Node::Relation(relation) => found.relation(relation),
            Node::Table(_) => {}
        }
        next += 1;
    }
    found.0
}

/// Each method adds the nodes directly inside its argument.
struct Walk<'a>(Vec<Node<'a>>);

impl<'a> Walk<'a> {
    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Query(query) => self.0.push(Node::Query(query)),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => {
                self.0.push(Node::Table(&update.table));
                self.exprs(update.assignments.iter().map(|set| &set.value).chain(&update.filter));
            }
            Statement::Delete(delete) => {
                self.0.push(Node::Table(&delete.table));
                self.exprs(&delete.filter);
            }
            Statement::Merge(merge) => self.merge(merge),
            Statement::CreateTable(create) => {
                if let Some(Like::Table(name)) = &create.like {
                    self.0.push(Node::Table(name));
                }
                self.0.extend(create.query.iter().map(Node::Query));
            }
            Statement::CreateView(create) => self.0.push(Node::Query(&create.query.node)),
            Statement::CreateMaterializedView(create) => {
                self.0.push(Node::Query(&create.query.node));
            }
            Statement::CreateMacro(create) => self.exprs([&create.body.node]),
            Statement::AlterTable(alter) => self.0.push(Node::Table(&alter.name)),
            Statement::Explain(explain) => self.statement(&explain.statement),
            Statement::Load(Load { table, .. })
            | Statement::Truncate(Truncate { table, .. })
            | Statement::Msck(Msck { table, .. })
            | Statement::Analyze(Analyze { table, .. }) => self.0.push(Node::Table(table)),
            _ => {}
        }
    }

    fn insert(&mut self, insert: &'a Insert) {
        self.ctes(&insert.with);
        insert.from.iter().for_each(|from| self.joins(from));
        for branch in &insert.branches {
            if let InsertTarget::Table(target) = &branch.target {
                self.0.push(Node::Table(&target.name));
            }
            self.0.push(Node::Query(&branch.query));
        }
    }

    fn merge(&mut self, merge: &'a Merge) {
        self.ctes(&merge.with);
        self.0.push(Node::Table(&merge.table));
        self.joins(&merge.source);
        self.exprs([&merge.on]);
        for clause in &merge.clauses {
            self.exprs(&clause.condition);
            match &clause.action {
                MergeAction::Update(sets) => self.exprs(sets.iter().map(|set| &set.value)),
                MergeAction::Insert { values, .. } => self.exprs(values),
                MergeAction::Delete => {}
            }
        }
    }

    fn ctes(&mut self, ctes: &'a [Cte]) {
        self.0.extend(ctes.iter().map(|cte| Node::Query(&cte.query)));
    }

    fn query(&mut self, query: &'a Query) {
        self.ctes(&query.with);
        self.body(&query.body);
        self.exprs(&query.distribute_by);
        self.0.extend(query.order_by.iter().chain(&query.sort_by).map(Node::OrderKey));
    }

    fn body(&mut self, body: &'a QueryBody) {
        match body {
            QueryBody::Select(select) => self.select(select),
            QueryBody::Values(values) => self.exprs(values.rows.iter().flatten()),
            QueryBody::Nested(query) => self.0.push(Node::Query(query)),
            QueryBody::SetOperations { first, rest } => {
                self.body(first);
                rest.iter().for_each(|operation| self.body(&operation.operand));
            }
        }
    }

    fn select(&mut self, select: &'a Select) {
        self.exprs(select.items.iter().map(|item| &item.expr));
        select.from.iter().for_each(|from| self.joins(from));
        self.exprs(select.lateral_views.iter().map(|view| &view.function));
        self.exprs(select.group_by.iter().flat_map(|group_by| &group_by.keys));
        self.exprs([&select.filter, &select.having, &select.qualify].into_iter().flatten());
        select.windows.iter().for_each(|(_, window)| self.window(window));
    }

    fn window(&mut self, window: &'a Window) {
        self.exprs(&window.partition_by);
        self.0.extend(window.order_by.iter().map(Node::OrderKey));
    }

    fn joins(&mut self, from: &'a FromClause) {
        self.0.push(Node::Relation(&from.first));
        for join in &from.joins {
            self.0.push(Node::Relation(&join.relation));
            if let Some(JoinCondition::On(condition)) = &join.condition {
                self.exprs([condition]);
            }
        }
    }

    fn relation(&mut self, relation: &'a Relation) {
        match &relation.source {
            Source::Table { name, .. } => self.0.push(Node::Table(name)),
            Source::Query(query) => self.0.push(Node::Query(query)),
            Source::Joined(from) => self.joins(from),
            Source::UniqueJoin(inputs) => {
                self.0.extend(inputs.iter().map(|input| Node::Relation(&input.relation)));
            }
            Source::PartitionedFunction(function) => self.0.push(Node::Relation(&function.input)),
        }
        self.exprs(relation.lateral_views.iter().map(|view| &view.function));
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Call(call) => {
                self.exprs(&call.args);
                self.0.extend(call.within_group.iter().map(Node::OrderKey));
                return call.over.iter().for_each(|window| self.window(window));
            }
            ExprKind::Subquery(query)
            | ExprKind::Exists(query)
            | ExprKind::InSubquery { query, .. }
            | ExprKind::Quantified { query, .. } => self.0.push(Node::Query(query)),
            _ => {}
        }
        self.exprs(expr.children());
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        self.0.extend(exprs.into_iter().map(Node::Expr));
    }
}
