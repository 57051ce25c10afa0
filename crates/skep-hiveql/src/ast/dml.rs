//! Statements that write rows or move files.

use super::{Cte, Expr, FromClause, Ident, Query, Span, StorageClause, TableName};

/// `PARTITION (a = 1, b)`; empty when there is no such clause.
pub type PartitionSpec = Vec<PartitionValue>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartitionValue {
    pub column: Ident,
    /// A constant expression. None for a dynamic partition column, or for any value.
    pub value: Option<Expr>,
}

/// One `INSERT`, or several after one `FROM`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Insert {
    /// The CTEs written before `INSERT` or `FROM`.
    pub with: Vec<Cte>,
    /// The source that two or more branches share; each is then a plain SELECT with no `from`.
    /// With one branch this is None, and the `FROM` is in its query wherever it was written.
    pub from: Option<FromClause>,
    pub branches: Vec<InsertBranch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InsertBranch {
    pub target: InsertTarget,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum InsertTarget {
    Table(TableTarget),
    Directory(DirectoryTarget),
}

/// `INTO|OVERWRITE [TABLE] name [PARTITION (..)] [IF NOT EXISTS] [(columns)]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableTarget {
    pub name: TableName,
    pub overwrite: bool,
    pub partition: PartitionSpec,
    pub if_not_exists: bool,
    pub columns: Vec<Ident>,
}

/// `OVERWRITE [LOCAL] DIRECTORY 'path' [ROW FORMAT ..] [STORED AS ..]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DirectoryTarget {
    pub local: bool,
    pub path: String,
    pub storage: StorageClause,
    pub span: Span,
}

/// `LOAD DATA [LOCAL] INPATH 'path' [OVERWRITE] INTO TABLE table [PARTITION (..)]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    pub local: bool,
    pub path: String,
    pub overwrite: bool,
    pub table: TableName,
    pub partition: PartitionSpec,
    /// The classes of `INPUTFORMAT '..' SERDE '..'`.
    pub input_format_and_serde: Option<(String, String)>,
}

/// `TRUNCATE [TABLE] table [PARTITION (..)] [COLUMNS (..)] [FORCE]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Truncate {
    pub table: TableName,
    pub partition: PartitionSpec,
    pub columns: Vec<Ident>,
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub table: TableName,
    pub alias: Option<Ident>,
    pub assignments: Vec<Assignment>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub column: Ident,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delete {
    pub table: TableName,
    pub alias: Option<Ident>,
    pub filter: Option<Expr>,
}

/// `MERGE INTO table [alias] USING source ON on WHEN ..`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Merge {
    pub with: Vec<Cte>,
    pub table: TableName,
    pub alias: Option<Ident>,
    pub source: FromClause,
    pub on: Expr,
    pub clauses: Vec<MergeClause>,
}

/// `WHEN [NOT] MATCHED [AND condition] THEN action`. Only an insert follows `NOT MATCHED`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MergeClause {
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MergeAction {
    Update(Vec<Assignment>),
    Delete,
    Insert { columns: Vec<Ident>, values: Vec<Expr> },
}

/// `EXPORT TABLE table [PARTITION (..)] TO 'path'`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    pub table: TableName,
    pub partition: PartitionSpec,
    pub path: String,
}

/// `IMPORT [[EXTERNAL] TABLE table [PARTITION (..)]] FROM 'path' [LOCATION '..']`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    pub external: bool,
    pub table: Option<TableName>,
    pub partition: PartitionSpec,
    pub path: String,
    pub location: Option<String>,
}
