//! Queries.

use recursive::recursive;
use skep_types::HiveType;

use super::{Expr, Ident, Properties, RowFormat, Span, TableName, Window};

/// A query. `FROM t SELECT ..` is the same as `SELECT .. FROM t`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub with: Vec<Cte>,
    pub body: QueryBody,
    /// Never together with the next two.
    pub order_by: Vec<OrderKey>,
    /// `CLUSTER BY a` is `DISTRIBUTE BY a SORT BY a`.
    pub distribute_by: Vec<Expr>,
    pub sort_by: Vec<OrderKey>,
    pub limit: Option<Limit>,
    pub span: Span,
}

/// `name [(columns)] AS (query)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueryBody {
    Select(Box<Select>),
    Values(Values),
    /// A query in parentheses that has a `WITH`, an order or a limit of its own.
    Nested(Box<Query>),
    /// Applied from left to right: Hive gives all set operators one precedence.
    SetOperations {
        first: Box<QueryBody>,
        rest: Vec<SetOperation>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SetOperation {
    pub op: SetOperator,
    /// `ALL`; otherwise duplicates are removed.
    pub all: bool,
    pub operand: QueryBody,
    /// The operator's place.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetOperator {
    Union,
    Intersect,
    /// Also `MINUS`.
    Except,
}

/// `VALUES (..), (..)`: one or more rows of the same length.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Values {
    pub rows: Vec<Vec<Expr>>,
    /// For each column, its alias in the first row, as in `VALUES (1 a, 2 AS b)`.
    pub aliases: Vec<Option<Ident>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderKey {
    pub expr: Expr,
    pub descending: bool,
    /// `NULLS FIRST` or `NULLS LAST`, if written.
    pub nulls_first: Option<bool>,
}

/// `LIMIT [offset,] count` or `LIMIT count OFFSET offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    pub count: u64,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    /// The select list, or with `transform` the program's input.
    pub items: Vec<SelectItem>,
    pub transform: Option<Box<Transform>>,
    pub from: Option<FromClause>,
    /// Applied to the whole of `from`, or of a multi-insert's shared source.
    pub lateral_views: Vec<LateralView>,
    /// `WHERE`.
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    /// `WINDOW name AS (..)`.
    pub windows: Vec<(Ident, Window)>,
    pub qualify: Option<Expr>,
    pub span: Span,
}

/// `/*+ MAPJOIN(a, b) */`. Hints that are not of this form are comments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hint {
    pub name: String,
    pub args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SelectItem {
    pub expr: Expr,
    /// None, one, or for a table function several: `explode(m) AS (k, v)`.
    pub aliases: Vec<Ident>,
}

/// `SELECT TRANSFORM (..) USING 'command'`, `MAP .. USING` or `REDUCE .. USING`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    pub input_format: Option<RowFormat>,
    pub record_writer: Option<String>,
    pub command: String,
    /// The columns after `AS`, with their types if given. Empty without `AS`.
    pub columns: Vec<(Ident, Option<HiveType>)>,
    pub output_format: Option<RowFormat>,
    pub record_reader: Option<String>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupBy {
    /// Empty for `GROUP BY ()`. For `GROUP BY GROUPING SETS (..)` with no list before it, the
    /// distinct expressions of the sets.
    pub keys: Vec<Expr>,
    pub grouping: Grouping,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    Plain,
    /// `ROLLUP (..)` or `WITH ROLLUP`.
    Rollup,
    /// `CUBE (..)` or `WITH CUBE`.
    Cube,
    Sets(Vec<Vec<Expr>>),
}

/// Relations joined from left to right. A comma binds no more loosely than `JOIN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FromClause {
    pub first: Relation,
    pub joins: Vec<Join>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    pub kind: JoinKind,
    pub relation: Relation,
    pub condition: Option<JoinCondition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    /// Also `CROSS JOIN` and a comma.
    Inner,
    Left,
    Right,
    Full,
    LeftSemi,
    LeftAnti,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JoinCondition {
    On(Expr),
    Using(Vec<Ident>),
}

/// `source [[AS] alias [(columns)]] [LATERAL VIEW ..]...`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Relation {
    pub source: Source,
    pub alias: Option<Ident>,
    pub columns: Vec<Ident>,
    pub lateral_views: Vec<LateralView>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A table, view or CTE. `properties` are those of `t('key'='value')`.
    Table {
        name: TableName,
        properties: Properties,
        sample: Option<Sample>,
    },
    /// Also `TABLE (VALUES ..)`.
    Query(Box<Query>),
    /// Joins in parentheses.
    Joined(Box<FromClause>),
    UniqueJoin(Vec<UniqueJoinInput>),
    PartitionedFunction(Box<PartitionedFunction>),
}

/// `TABLESAMPLE (..)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sample {
    /// `BUCKET bucket OUT OF of [ON on]`, where `1 <= bucket <= of`.
    Bucket {
        bucket: u32,
        of: u32,
        on: Vec<Expr>,
    },
    /// The text of a number from 0 to 100.
    Percent(String),
    Rows(u64),
    /// `100B`, `1K`, `1M`, `1G`.
    Bytes(u64),
}

/// `[PRESERVE] table [alias] (keys)` after `UNIQUEJOIN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UniqueJoinInput {
    pub preserve: bool,
    pub relation: Relation,
    pub keys: Vec<Expr>,
}

/// `noop(ON input PARTITION BY .. ORDER BY .. name(value), ..)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartitionedFunction {
    pub name: Ident,
    pub input: Relation,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    pub args: Vec<Expr>,
}

/// `LATERAL VIEW [OUTER] function alias [AS columns]`.
/// `LATERAL TABLE (VALUES (..), ..)` is a view of `inline(array(struct(..), ..))`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LateralView {
    pub outer: bool,
    /// Always an [`ExprKind::Call`](super::ExprKind::Call).
    pub function: Expr,
    /// Absent in `LATERAL VIEW explode(a) AS x`.
    pub alias: Option<Ident>,
    pub columns: Vec<Ident>,
}

// Cloning takes kilobytes of stack for each level of nesting, which the derived form cannot add.
impl Clone for Query {
    #[recursive]
    fn clone(&self) -> Self {
        Self {
            with: self.with.clone(),
            body: self.body.clone(),
            order_by: self.order_by.clone(),
            distribute_by: self.distribute_by.clone(),
            sort_by: self.sort_by.clone(),
            ..*self
        }
    }
}

impl Clone for Relation {
    #[recursive]
    fn clone(&self) -> Self {
        Self {
            source: self.source.clone(),
            alias: self.alias.clone(),
            columns: self.columns.clone(),
            lateral_views: self.lateral_views.clone(),
            span: self.span,
        }
    }
}
