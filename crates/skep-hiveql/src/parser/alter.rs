//! `ALTER` and `MSCK`.

use super::Parser;
use super::create::TABLE_KINDS;
use super::expr::{binary_op, is_comparison};
use crate::ast::{
    AlterAction, AlterDatabase, AlterTable, BinaryOp, ColumnPosition, Compact, Ident, Msck,
    OrderKey, Owner, PartitionComparison, PartitionSpec, Statement, TableKind,
};
use crate::error::Result;

/// Actions on Iceberg tables, on list-bucketed directories, and of Hive 1's protection.
const UNSUPPORTED_ACTIONS: [&str; 10] = [
    "execute",
    "create branch",
    "create tag",
    "drop branch",
    "drop tag",
    "convert to iceberg",
    "set partition spec",
    "set skewed location",
    "enable",
    "disable",
];

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema"]) {
            return Ok(Statement::AlterDatabase {
                name: self.ident()?,
                action: self.alter_database()?,
            });
        }
        let kind = self.eat_choice(&TABLE_KINDS);
        let kind =
            kind.ok_or_else(|| self.expected("TABLE, VIEW, MATERIALIZED VIEW or DATABASE"))?;
        let name = self.table_name()?;
        if self.eat("recover partitions") {
            let selector = Vec::new();
            return Ok(Statement::Msck(Msck {
                table: name,
                repair: true,
                add: true,
                drop: false,
                selector,
            }));
        }
        let mut partition = self.optional_partition()?;
        if kind == TableKind::Table
            && let Some(what) = self.unsupported(&UNSUPPORTED_ACTIONS)
        {
            return Ok(Statement::Unsupported { what: format!("ALTER TABLE {what}") });
        }
        let action = match kind {
            TableKind::Table if !partition.is_empty() => self.partition_action()?,
            TableKind::Table => self.table_action(&mut partition)?,
            _ if !partition.is_empty() => {
                return Err(self.error("a view's partition cannot be altered"));
            }
            TableKind::View if self.at("as") => AlterAction::SetQuery(self.view_query()?),
            TableKind::View => self.common_action()?,
            TableKind::MaterializedView => match self.rewrite() {
                Some(enable) => AlterAction::SetRewrite(enable),
                None if self.eat("rebuild") => AlterAction::Rebuild,
                None => self.common_action()?,
            },
        };
        Ok(Statement::AlterTable(Box::new(AlterTable { kind, name, partition, action })))
    }

    fn alter_database(&mut self) -> Result<AlterDatabase> {
        self.expect("set")?;
        Ok(if self.eat("dbproperties") {
            AlterDatabase::SetProperties(self.properties()?)
        } else if self.eat("owner") {
            AlterDatabase::SetOwner(self.owner()?)
        } else if self.eat("location") {
            AlterDatabase::SetLocation(self.string()?)
        } else if self.eat("managedlocation") {
            AlterDatabase::SetManagedLocation(self.string()?)
        } else {
            return Err(self.expected("DBPROPERTIES, OWNER, LOCATION or MANAGEDLOCATION"));
        })
    }

    fn owner(&mut self) -> Result<Owner> {
        let kind = self.expect_choice(&[("user", "USER"), ("role", "ROLE"), ("group", "GROUP")])?;
        Ok(Owner { kind, name: self.name_as_written()? })
    }

    /// An action that views have too.
    fn common_action(&mut self) -> Result<AlterAction> {
        Ok(if self.eat("rename to") {
            AlterAction::Rename(self.table_name()?)
        } else if self.eat("set tblproperties") {
            AlterAction::SetProperties(self.properties()?)
        } else if self.eat("unset tblproperties") {
            AlterAction::UnsetProperties {
                if_exists: self.eat("if exists"),
                keys: self.property_keys()?,
            }
        } else if self.eat("set owner") {
            AlterAction::SetOwner(self.owner()?)
        } else if self.eat("add") {
            self.add_partitions()?
        } else if self.eat("drop") {
            self.drop_partitions()?
        } else {
            return Err(
                self.expected("an action such as RENAME TO, ADD, DROP or SET TBLPROPERTIES")
            );
        })
    }

    /// An action on a table. Some name a partition after their first word, and fill `partition`.
    fn table_action(&mut self, partition: &mut PartitionSpec) -> Result<AlterAction> {
        if let Some(action) = self.shared_action()? {
            return Ok(action);
        }
        Ok(match self.peek().text {
            "touch" | "archive" | "unarchive" | "exchange" => {
                self.action_naming_partition(partition)?
            }
            "skewed" => AlterAction::SetSkew(Some(self.skew()?)),
            _ if self.eat("not skewed") => AlterAction::SetSkew(None),
            _ if self.eat("not stored as directories") => AlterAction::NotStoredAsDirectories,
            _ if self.eat("partition column") => {
                AlterAction::ChangePartitionColumn(self.parenthesized(Self::column)?)
            }
            _ if self.at("add constraint") => {
                self.advance();
                AlterAction::AddConstraint(self.table_constraint()?)
            }
            _ if self.eat("drop constraint") => AlterAction::DropConstraint(self.ident()?),
            _ if self.eat("convert to acid") => {
                AlterAction::ConvertToAcid(self.properties_after("tblproperties")?)
            }
            _ => self.common_action()?,
        })
    }

    fn action_naming_partition(&mut self, partition: &mut PartitionSpec) -> Result<AlterAction> {
        let word = self.advance().text;
        *partition = if word == "touch" { self.optional_partition()? } else { self.partition()? };
        Ok(match word {
            "touch" => AlterAction::Touch,
            "archive" => AlterAction::Archive,
            "unarchive" => AlterAction::Unarchive,
            _ => {
                self.expect("with table")?;
                AlterAction::ExchangePartition { source: self.table_name()? }
            }
        })
    }

    fn partition_action(&mut self) -> Result<AlterAction> {
        if self.eat("rename to") {
            return self.partition().map(AlterAction::RenamePartition);
        }
        self.shared_action()?.ok_or_else(|| self.expected("an action that a partition can take"))
    }

    /// An action that a table and a partition both have, if one comes next.
    fn shared_action(&mut self) -> Result<Option<AlterAction>> {
        if let Some(action) = self.column_action()? {
            return Ok(Some(action));
        }
        Ok(Some(match self.peek().text {
            "clustered" => AlterAction::SetBuckets(Some(self.buckets()?)),
            "into" => AlterAction::SetBucketCount(self.bucket_count()?),
            _ if self.eat("not clustered") => AlterAction::SetBuckets(None),
            _ if self.eat("not sorted") => AlterAction::NotSorted,
            _ if self.eat("set location") => AlterAction::SetLocation(self.string()?),
            _ if self.eat("set fileformat") => AlterAction::SetFileFormat(self.file_format()?),
            _ if self.eat("set serde") => {
                let (class, properties) = self.serde()?;
                AlterAction::SetSerde { class, properties }
            }
            _ if self.eat("set serdeproperties") => {
                AlterAction::SetSerdeProperties(self.properties()?)
            }
            _ if self.eat("unset serdeproperties") => {
                AlterAction::UnsetSerdeProperties(self.property_keys()?)
            }
            _ if self.eat("concatenate") => AlterAction::Concatenate,
            _ if self.eat("compact") => AlterAction::Compact(self.compact()?),
            _ if self.eat("update statistics") => {
                let column = self.after("for", Self::target_column)?;
                self.expect("set")?;
                AlterAction::UpdateStatistics { column, values: self.properties()? }
            }
            _ => return Ok(None),
        }))
    }

    fn column_action(&mut self) -> Result<Option<AlterAction>> {
        Ok(Some(if self.eat("add columns") {
            let columns = self.parenthesized_list(Self::column)?;
            AlterAction::AddColumns { columns, cascade: self.cascade() }
        } else if self.eat("replace columns") {
            let columns = self.parenthesized_list(Self::column)?;
            AlterAction::ReplaceColumns { columns, cascade: self.cascade() }
        } else if self.eat("update columns") {
            AlterAction::UpdateColumns { cascade: self.cascade() }
        } else if self.eat("change") {
            self.change_column()?
        } else {
            return Ok(None);
        }))
    }

    /// `[COLUMN] name`.
    fn target_column(&mut self) -> Result<Ident> {
        self.eat("column");
        self.ident()
    }

    fn change_column(&mut self) -> Result<AlterAction> {
        let (old, mut constraints) = (self.target_column()?, Vec::new());
        let new = self.constrained_column(&mut constraints)?;
        let position = match self.eat("first") {
            true => Some(ColumnPosition::First),
            false => self.after("after", Self::ident)?.map(ColumnPosition::After),
        };
        Ok(AlterAction::ChangeColumn { old, new, constraints, position, cascade: self.cascade() })
    }

    fn add_partitions(&mut self) -> Result<AlterAction> {
        let (if_not_exists, mut partitions) = (self.eat("if not exists"), Vec::new());
        if !self.at("partition") {
            return Err(self.expected("PARTITION, COLUMNS or CONSTRAINT"));
        }
        while self.at("partition") {
            partitions.push((self.partition()?, self.string_after("location")?));
        }
        Ok(AlterAction::AddPartitions { partitions, if_not_exists })
    }

    fn drop_partitions(&mut self) -> Result<AlterAction> {
        let if_exists = self.eat("if exists");
        let selectors = self.list(|p| {
            p.expect("partition")?;
            p.partition_selector()
        })?;
        // No partition can be protected, so there is nothing to ignore.
        self.eat("ignore protection");
        Ok(AlterAction::DropPartitions { selectors, if_exists, purge: self.eat("purge") })
    }

    fn partition_selector(&mut self) -> Result<Vec<PartitionComparison>> {
        self.parenthesized_list(|p| {
            let column = p.ident()?;
            let op =
                binary_op(p.peek().text).filter(|op| is_comparison(*op) || *op == BinaryOp::Like);
            let op = op.ok_or_else(|| p.expected("a comparison"))?;
            p.advance();
            Ok(PartitionComparison { column, op, value: p.constant()? })
        })
    }

    fn compact(&mut self) -> Result<Compact> {
        let kind = self.string()?.to_lowercase();
        let buckets = self.after("clustered", Self::bucket_count)?;
        let mut order_by = self.after("order by", Self::order_columns)?;
        let (wait, pool) = (self.eat("and wait"), self.string_after("pool")?);
        let properties = self.properties_after("with overwrite tblproperties")?;
        if order_by.is_none() {
            order_by = self.after("order by", Self::order_columns)?;
        }
        Ok(Compact {
            kind,
            buckets,
            order_by: order_by.unwrap_or_default(),
            wait,
            pool,
            properties,
        })
    }

    /// Keys that stop before `AND WAIT`, as an expression would not.
    fn order_columns(&mut self) -> Result<Vec<OrderKey>> {
        self.list(|p| {
            let (expr, (descending, nulls_first)) = (p.signed_operand()?, p.direction());
            Ok(OrderKey { expr, descending, nulls_first })
        })
    }

    pub(super) fn msck(&mut self) -> Result<Msck> {
        let repair = self.eat("repair");
        self.expect("table")?;
        let table = self.table_name()?;
        let scope = self.eat_choice(&[
            ("add partitions", (true, false)),
            ("drop partitions", (false, true)),
            ("sync partitions", (true, true)),
        ]);
        let has_selector = self.eat("partition") || (scope.is_some() && self.at("("));
        let selector = if has_selector { self.partition_selector()? } else { Vec::new() };
        let (add, drop) = scope.unwrap_or((true, false));
        Ok(Msck { table, repair, add, drop, selector })
    }
}
