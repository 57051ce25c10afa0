//! `SHOW`, `DESCRIBE`, `EXPLAIN` and `ANALYZE`. A pattern keeps the letter case written.

use super::{Expr, Ident, OrderKey, PartitionSpec, Statement, TableKind, TableName};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Show {
    Databases {
        pattern: Option<String>,
    },
    /// `SHOW [EXTENDED] TABLES`, which lists views too, `SHOW VIEWS` or `SHOW MATERIALIZED VIEWS`.
    Tables {
        kind: TableKind,
        extended: bool,
        database: Option<Ident>,
        pattern: Option<String>,
        /// `WHERE table_type = '..'`.
        table_type: Option<String>,
    },
    /// `SHOW TABLE EXTENDED [IN database] LIKE 'pattern' [PARTITION (..)]`.
    TableExtended {
        database: Option<Ident>,
        pattern: String,
        partition: PartitionSpec,
    },
    Columns {
        table: TableName,
        sorted: bool,
        pattern: Option<String>,
    },
    Partitions {
        table: TableName,
        partition: PartitionSpec,
        filter: Option<Expr>,
        order_by: Vec<OrderKey>,
        limit: Option<u64>,
    },
    Properties {
        table: TableName,
        key: Option<String>,
    },
    CreateTable(TableName),
    CreateDatabase(Ident),
    Functions {
        pattern: Option<String>,
    },
    /// `SHOW CONF 'name'`.
    Conf(String),
    /// `SHOW COMPACTIONS [DATABASE database | table [PARTITION (..)]]`.
    Compactions {
        database: Option<Ident>,
        table: Option<TableName>,
        partition: PartitionSpec,
    },
    Transactions,
    /// `SHOW HISTORY table`.
    History(TableName),
    /// `SHOW TRASH`: what `UNDROP` can bring back.
    Trash,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Describe {
    Database {
        name: Ident,
        extended: bool,
    },
    /// The name may be an operator's symbol.
    Function {
        name: Ident,
        extended: bool,
    },
    Table {
        name: TableName,
        detail: Detail,
        partition: PartitionSpec,
        /// A column and the way into it: field names, `$elem$`, `$key$` and `$value$`.
        column: Vec<Ident>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    Plain,
    Extended,
    Formatted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Explain {
    /// The words before the statement: `extended`, `formatted`, `analyze`, `cbo` and so on.
    pub options: Vec<Ident>,
    pub statement: Statement,
}

/// `ANALYZE TABLE table [PARTITION (..)] COMPUTE STATISTICS [NOSCAN | FOR COLUMNS [a, b]]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Analyze {
    pub table: TableName,
    pub partition: PartitionSpec,
    pub no_scan: bool,
    /// `FOR COLUMNS`; an empty list means all of them.
    pub columns: Option<Vec<Ident>>,
}
