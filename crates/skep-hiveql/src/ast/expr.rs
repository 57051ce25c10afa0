//! Expressions.

use std::hash::{Hash, Hasher};
use std::{fmt, mem};

use recursive::recursive;
use skep_types::HiveType;

use super::{Ident, OrderKey, Query, Span};

/// An expression. A chain such as `a + b + ...` can be [`MAX_DEPTH`](crate::MAX_DEPTH) deep, so a
/// function that recurses over one needs `#[recursive]`, as the traits implemented here have.
#[derive(Eq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// `NOT IN`, `NOT LIKE`, `NOT BETWEEN`, `IS NOT ...` and `IS DISTINCT FROM` are [`UnaryOp::Not`]
/// around the positive form. Parentheses leave no trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Literal(Literal),
    /// `a`, `t.a`, `t.a.field`: never empty. Only the planner can tell a table from a column or a
    /// field. Also `grouping__id`, the virtual columns, and a regular expression in back quotes.
    Name(Vec<Ident>),
    /// `*` or `t.*` with its qualifier, as a select item or a function's argument.
    Star(Vec<Ident>),
    /// `.name` after something that is not a name, as in `a[0].name`.
    Field {
        base: Box<Expr>,
        name: Ident,
    },
    /// `base[index]`.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    Binary {
        op: BinaryOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Two or more operands.
    And(Vec<Expr>),
    /// Two or more operands.
    Or(Vec<Expr>),
    Between {
        operand: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList {
        operand: Box<Expr>,
        list: Vec<Expr>,
    },
    /// `CASE [operand] WHEN .. THEN .. [ELSE otherwise] END`.
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// `CAST(operand AS ty [FORMAT 'pattern'])`, and `int(x)`, `date(x)` and the like.
    Cast {
        operand: Box<Expr>,
        ty: HiveType,
        format: Option<String>,
    },
    /// `INTERVAL '1-2' YEAR TO MONTH`, `INTERVAL (n + 1) DAY`, `3 DAYS`.
    Interval {
        value: Box<Expr>,
        unit: IntervalUnit,
    },
    Call(Box<Call>),
    /// A query used as one value.
    Subquery(Box<Query>),
    Exists(Box<Query>),
    InSubquery {
        operand: Box<Expr>,
        query: Box<Query>,
    },
    /// `operand op ALL|ANY|SOME (query)`.
    Quantified {
        operand: Box<Expr>,
        op: BinaryOp,
        quantifier: Quantifier,
        query: Box<Query>,
    },
    /// The word `DEFAULT`, as a value to insert or assign.
    Default,
}

/// A constant. A number has the type that Hive gives its spelling, and no sign.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// `1Y`.
    TinyInt(i8),
    /// `1S`.
    SmallInt(i16),
    Int(i32),
    /// `1L`, or an integer too large for INT.
    BigInt(i64),
    /// `1.5`, an integer too large for BIGINT, or the text before `BD`. Only the last may hold
    /// an exponent or more than 38 integer digits.
    Decimal(String),
    /// `1e3`, or the text before `D`.
    Double(String),
    /// Also adjacent strings, joined, and `_UTF-8 0x41`, decoded.
    String(String),
    /// `DATE '..'`; the text is not yet checked, here or in the next two.
    Date(String),
    Timestamp(String),
    TimestampLocalTz(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Plus,
    Minus,
    BitNot,
    /// `NOT` and `!`.
    Not,
    /// Also `IS UNKNOWN`.
    IsNull,
    IsTrue,
    IsFalse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`.
    IntegerDivide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    /// `<=>` and `IS NOT DISTINCT FROM`.
    NullSafeEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Like,
    /// `RLIKE` and `REGEXP`.
    Rlike,
}

impl BinaryOp {
    /// The operator's name among Hive's functions.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegerDivide => "div",
            Self::Remainder => "%",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::NullSafeEqual => "<=>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Like => "like",
            Self::Rlike => "rlike",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    All,
    /// `ANY` and `SOME`.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntervalUnit {
    Year,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    YearToMonth,
    DayToSecond,
}

/// A call of any function or macro. Special syntax becomes the call that Hive makes of it:
///
/// | written | call |
/// |---|---|
/// | `a \|\| b` | `concat(a, b)` |
/// | `(a, b)` | `struct(a, b)` |
/// | `a LIKE ANY (p, q)`, `ALL` | `likeany(a, p, q)`, `likeall` |
/// | `EXTRACT(DAY FROM t)` | `day(t)`; `WEEK` is `weekofyear` and `DOW` is `dayofweek` |
/// | `FLOOR(t TO DAY)` | `floor_day(t)` |
/// | `TRIM(LEADING c FROM s)` | `ltrim(s, c)`; also `rtrim` and `trim` |
/// | `SUBSTRING(s FROM a FOR b)` | `substring(s, a, b)` |
/// | `POSITION(a IN s)` | `locate(a, s)` |
/// | `CURRENT_DATE`, `CURRENT_TIMESTAMP` | the same with no arguments |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// A qualified name keeps its dot: `db.function`.
    pub name: Ident,
    /// `count(*)` has one, [`ExprKind::Star`].
    pub args: Vec<Expr>,
    pub distinct: bool,
    /// `IGNORE NULLS`, inside the parentheses or after them.
    pub ignore_nulls: bool,
    /// `WITHIN GROUP (ORDER BY ..)`.
    pub within_group: Vec<OrderKey>,
    pub over: Option<Window>,
}

/// What follows `OVER`, or a definition in the `WINDOW` clause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    /// The named window that supplies what this one leaves out. `OVER w` has only this.
    pub base: Option<Ident>,
    /// Also `DISTRIBUTE BY` and `CLUSTER BY`.
    pub partition_by: Vec<Expr>,
    /// Also `SORT BY` and `CLUSTER BY`.
    pub order_by: Vec<OrderKey>,
    pub frame: Option<Frame>,
}

/// A frame written with no `BETWEEN` ends at the current row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameUnits {
    Rows,
    Range,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(u64),
    CurrentRow,
    Following(u64),
    UnboundedFollowing,
}

impl Expr {
    /// The expressions directly inside this one, in the order written, with those of a call's
    /// `WITHIN GROUP` and `OVER`. A subquery is another scope and is not entered.
    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Literal(_)
            | ExprKind::Name(_)
            | ExprKind::Star(_)
            | ExprKind::Subquery(_)
            | ExprKind::Exists(_)
            | ExprKind::Default => Vec::new(),
            ExprKind::Field { base: operand, .. }
            | ExprKind::Unary { operand, .. }
            | ExprKind::Cast { operand, .. }
            | ExprKind::Interval { value: operand, .. }
            | ExprKind::InSubquery { operand, .. }
            | ExprKind::Quantified { operand, .. } => vec![operand],
            ExprKind::Index { base: left, index: right } | ExprKind::Binary { left, right, .. } => {
                vec![left, right]
            }
            ExprKind::And(operands) | ExprKind::Or(operands) => operands.iter().collect(),
            ExprKind::Between { operand, low, high } => vec![operand, low, high],
            ExprKind::InList { operand, list } => [&**operand].into_iter().chain(list).collect(),
            ExprKind::Case { operand, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
            ExprKind::Call(call) => {
                let mut children: Vec<_> = call.args.iter().collect();
                children.extend(call.within_group.iter().map(|key| &key.expr));
                if let Some(window) = &call.over {
                    children.extend(&window.partition_by);
                    children.extend(window.order_by.iter().map(|key| &key.expr));
                }
                children
            }
        }
    }
}

impl Clone for Expr {
    #[recursive]
    fn clone(&self) -> Self {
        Self { kind: self.kind.clone(), span: self.span }
    }
}

impl PartialEq for Expr {
    #[recursive]
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Hash for Expr {
    #[recursive]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind.hash(state)
    }
}

impl fmt::Debug for Expr {
    #[recursive]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

impl Drop for Expr {
    #[recursive]
    fn drop(&mut self) {
        drop(mem::replace(&mut self.kind, ExprKind::Default))
    }
}
