use serde::{Deserialize, Serialize};

use super::TableName;

/// A declared constraint or column default. The catalog keeps it; statements enforce it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constraint {
    pub name: String,
    pub kind: ConstraintKind,
    /// Empty for a CHECK on the whole table.
    pub columns: Vec<String>,
    /// ENABLE or ENFORCED.
    pub enabled: bool,
    pub validated: bool,
    pub rely: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConstraintKind {
    PrimaryKey,
    Unique,
    NotNull,
    ForeignKey {
        table: TableName,
        columns: Vec<String>,
    },
    /// Holds the expression as HiveQL.
    Default(String),
    /// Holds the condition as HiveQL.
    Check(String),
}
