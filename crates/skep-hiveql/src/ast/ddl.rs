//! `CREATE` and `DROP`.

use skep_types::HiveType;

use super::{Expr, Ident, Properties, Query, Span, TableName, WithText};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateDatabase {
    pub name: Ident,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub managed_location: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateTable {
    pub name: TableName,
    pub if_not_exists: bool,
    pub temporary: bool,
    pub external: bool,
    /// `CREATE TRANSACTIONAL TABLE`.
    pub transactional: bool,
    pub like: Option<Like>,
    /// Empty with `like` or `query`, or when the SerDe supplies them.
    pub columns: Vec<ColumnDef>,
    /// Those written on a column too, partition columns included.
    pub constraints: Vec<Constraint>,
    pub comment: Option<String>,
    /// `PARTITIONED BY (name type, ..)`.
    pub partition_columns: Vec<ColumnDef>,
    /// `PARTITIONED BY (name, ..)`, which names columns of `query`.
    pub partition_names: Vec<Ident>,
    pub buckets: Option<Buckets>,
    pub skew: Option<Skew>,
    pub storage: StorageClause,
    pub location: Option<String>,
    pub properties: Properties,
    /// `AS SELECT ..`.
    pub query: Option<Query>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Like {
    Table(TableName),
    /// `LIKE FILE PARQUET 'path'`.
    File {
        format: Ident,
        path: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnDef {
    pub name: Ident,
    pub ty: HiveType,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    pub name: Option<Ident>,
    /// Empty only for a `CHECK` of the whole table.
    pub columns: Vec<Ident>,
    pub kind: ConstraintKind,
    /// `ENABLE` or `ENFORCED`, against `DISABLE` or `NOT ENFORCED`. None if not written.
    pub enable: Option<bool>,
    /// `VALIDATE` against `NOVALIDATE`.
    pub validate: Option<bool>,
    /// `RELY` against `NORELY`.
    pub rely: Option<bool>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstraintKind {
    PrimaryKey,
    Unique,
    ForeignKey { table: TableName, columns: Vec<Ident> },
    NotNull,
    Default(WithText<Expr>),
    Check(WithText<Expr>),
}

/// `CLUSTERED BY (columns) [SORTED BY (..)] INTO count BUCKETS`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buckets {
    pub columns: Vec<Ident>,
    pub sorted_by: Vec<SortColumn>,
    /// At least 1.
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortColumn {
    pub name: Ident,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

/// `SKEWED BY (columns) ON (values) [STORED AS DIRECTORIES]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Skew {
    pub columns: Vec<Ident>,
    /// Each holds one constant for each column.
    pub values: Vec<Vec<Expr>>,
    pub as_directories: bool,
}

/// `[ROW FORMAT ..] [STORED AS ..]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StorageClause {
    pub row_format: Option<RowFormat>,
    pub file_format: Option<FileFormat>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RowFormat {
    Delimited(Delimiters),
    Serde { class: String, properties: Properties },
}

/// The strings of `ROW FORMAT DELIMITED`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Delimiters {
    pub fields: Option<String>,
    pub escape: Option<String>,
    pub collection_items: Option<String>,
    pub map_keys: Option<String>,
    pub lines: Option<String>,
    pub null: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileFormat {
    /// `textfile`, `orc` and so on.
    Named(Ident),
    /// `INPUTFORMAT '..' OUTPUTFORMAT '..' [SERDE '..']`.
    Classes { input: String, output: String, serde: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateView {
    pub name: TableName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    /// Each column's name and comment, if the view lists them.
    pub columns: Vec<(Ident, Option<String>)>,
    pub comment: Option<String>,
    pub partitioned_on: Vec<Ident>,
    pub properties: Properties,
    pub query: WithText<Query>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateMaterializedView {
    pub name: TableName,
    pub if_not_exists: bool,
    /// False after `DISABLE REWRITE`.
    pub rewrite: bool,
    pub comment: Option<String>,
    pub partitioned_on: Vec<Ident>,
    /// `CLUSTERED ON` fills both this and `sorted_on`.
    pub distributed_on: Vec<Ident>,
    pub sorted_on: Vec<Ident>,
    pub storage: StorageClause,
    pub location: Option<String>,
    pub properties: Properties,
    pub query: WithText<Query>,
}

/// `CREATE TEMPORARY MACRO name(parameter type, ..) body`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateMacro {
    pub name: Ident,
    pub parameters: Vec<ColumnDef>,
    pub body: WithText<Expr>,
}

/// What kind of thing in the catalog a statement says its name is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TableKind {
    Table,
    View,
    MaterializedView,
}

/// `DROP TABLE|VIEW|MATERIALIZED VIEW [IF EXISTS] name [PURGE]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DropTable {
    pub kind: TableKind,
    pub name: TableName,
    pub if_exists: bool,
    pub purge: bool,
}
