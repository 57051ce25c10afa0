//! `ALTER` and `MSCK`.

use super::{
    BinaryOp, Buckets, ColumnDef, Constraint, Expr, FileFormat, Ident, OrderKey, PartitionSpec,
    Properties, Query, Skew, TableKind, TableName, WithText,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AlterDatabase {
    SetProperties(Properties),
    SetOwner(Owner),
    SetLocation(String),
    SetManagedLocation(String),
}

/// `USER|ROLE|GROUP name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    /// `USER`, `ROLE` or `GROUP`.
    pub kind: &'static str,
    pub name: String,
}

/// `ALTER TABLE|VIEW|MATERIALIZED VIEW name [PARTITION (..)] action`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AlterTable {
    pub kind: TableKind,
    pub name: TableName,
    /// Empty unless the action can apply to a partition.
    pub partition: PartitionSpec,
    pub action: AlterAction,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AlterAction {
    Rename(TableName),
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    SetOwner(Owner),
    /// `ALTER VIEW v AS query`.
    SetQuery(WithText<Query>),
    Rebuild,
    /// `ENABLE REWRITE` or `DISABLE REWRITE`.
    SetRewrite(bool),

    AddColumns {
        columns: Vec<ColumnDef>,
        cascade: bool,
    },
    ReplaceColumns {
        columns: Vec<ColumnDef>,
        cascade: bool,
    },
    /// `CHANGE [COLUMN] old new type [constraint] [COMMENT '..'] [FIRST | AFTER c] [CASCADE]`.
    ChangeColumn {
        old: Ident,
        new: ColumnDef,
        constraints: Vec<Constraint>,
        position: Option<ColumnPosition>,
        cascade: bool,
    },
    /// `UPDATE COLUMNS`: take the columns from the SerDe again.
    UpdateColumns {
        cascade: bool,
    },
    /// `PARTITION COLUMN (name type)`.
    ChangePartitionColumn(ColumnDef),
    AddConstraint(Constraint),
    DropConstraint(Ident),

    /// Each partition with its `LOCATION`.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_not_exists: bool,
    },
    /// Drops the partitions that pass every comparison of any one selector.
    DropPartitions {
        selectors: Vec<Vec<PartitionComparison>>,
        if_exists: bool,
        purge: bool,
    },
    RenamePartition(PartitionSpec),
    /// `EXCHANGE PARTITION (..) WITH TABLE source`: moves it from `source` to this table.
    ExchangePartition {
        source: TableName,
    },
    Touch,
    Archive,
    Unarchive,

    SetLocation(String),
    SetFileFormat(FileFormat),
    SetSerde {
        class: String,
        properties: Properties,
    },
    SetSerdeProperties(Properties),
    UnsetSerdeProperties(Vec<String>),
    /// `CLUSTERED BY ..`, or None for `NOT CLUSTERED`.
    SetBuckets(Option<Buckets>),
    /// `INTO n BUCKETS`.
    SetBucketCount(u32),
    NotSorted,
    /// `SKEWED BY ..`, or None for `NOT SKEWED`.
    SetSkew(Option<Skew>),
    NotStoredAsDirectories,

    Concatenate,
    Compact(Compact),
    /// `CONVERT TO ACID [TBLPROPERTIES (..)]`.
    ConvertToAcid(Properties),
    /// `UPDATE STATISTICS [FOR COLUMN column] SET (..)`.
    UpdateStatistics {
        column: Option<Ident>,
        values: Properties,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ColumnPosition {
    First,
    After(Ident),
}

/// `day < '2024-01-01'` in `DROP PARTITION (..)` or `MSCK`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartitionComparison {
    pub column: Ident,
    /// A comparison or [`BinaryOp::Like`].
    pub op: BinaryOp,
    pub value: Expr,
}

/// `COMPACT 'kind' [CLUSTERED INTO n BUCKETS] [ORDER BY ..] [AND WAIT] [POOL '..']
/// [WITH OVERWRITE TBLPROPERTIES (..)]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compact {
    /// In lower case.
    pub kind: String,
    pub buckets: Option<u32>,
    pub order_by: Vec<OrderKey>,
    pub wait: bool,
    pub pool: Option<String>,
    pub properties: Properties,
}

/// `MSCK [REPAIR] TABLE table [ADD|DROP|SYNC PARTITIONS [(..)]]`.
/// `ALTER TABLE table RECOVER PARTITIONS` is `MSCK REPAIR TABLE table`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Msck {
    pub table: TableName,
    pub repair: bool,
    /// Directories that are not yet partitions; true unless `DROP PARTITIONS`.
    pub add: bool,
    /// Partitions whose directory is gone.
    pub drop: bool,
    pub selector: Vec<PartitionComparison>,
}
