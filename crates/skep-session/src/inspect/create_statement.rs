//! SHOW CREATE: the lines of a statement that would make the same definition again.

use itertools::Itertools;
use skep_catalog::{
    Constraint, ConstraintKind, Database, Field, Properties, Storage, Table, TableKind,
};

use crate::quoting::{self, name, string};

pub(super) fn create_database(database: &Database) -> Vec<String> {
    let mut text = format!("CREATE DATABASE {}", name(&database.name));
    clause(&mut text, "COMMENT", database.comment.as_ref());
    clause(&mut text, "LOCATION", Some(&database.location));
    clause(&mut text, "MANAGEDLOCATION", database.managed_location.as_ref());
    text += &properties("WITH DBPROPERTIES", &database.properties);
    text.lines().map(String::from).collect()
}

pub(super) fn create_table(table: &Table) -> Vec<String> {
    let full_name = quoting::table(&table.name);
    let mut own_properties = table.properties.clone();
    let comment = own_properties.remove("comment");
    let comment = comment.map(|text| format!("\nCOMMENT {}", string(&text))).unwrap_or_default();
    let column = |field| column(field, &table.constraints);
    let temporary = if table.temporary { "TEMPORARY " } else { "" };
    let mut text = match table.kind {
        TableKind::View => format!("CREATE VIEW {full_name} ({}){comment}", view_columns(table)),
        TableKind::MaterializedView => format!("CREATE MATERIALIZED VIEW {full_name}{comment}"),
        TableKind::Managed | TableKind::External => {
            let external = if table.kind == TableKind::External { "EXTERNAL " } else { "" };
            let columns = table.storage.columns.iter().map(column);
            let items =
                columns.chain(table.constraints.iter().filter_map(table_constraint)).join(",\n  ");
            format!("CREATE {temporary}{external}TABLE {full_name}(\n  {items}){comment}")
        }
    };
    if table.kind == TableKind::View && table.is_partitioned() {
        text += &format!(
            "\nPARTITIONED ON ({})",
            names(table.partition_columns.iter().map(|c| &c.name))
        );
    } else if table.is_partitioned() {
        text += &format!(
            "\nPARTITIONED BY (\n  {})",
            table.partition_columns.iter().map(column).join(",\n  ")
        );
    }
    if table.kind != TableKind::View {
        text += &layout(&table.storage);
    }
    clause(&mut text, "LOCATION", table.location.as_ref());
    text += &properties("TBLPROPERTIES", &own_properties);
    if let Some(view) = &table.view {
        text += &format!("\nAS {}", view.text);
    }
    text.lines().map(String::from).collect()
}

fn view_columns(view: &Table) -> String {
    let fields = view.storage.columns.iter().chain(&view.partition_columns);
    fields.map(|field| format!("{}{}", name(&field.name), column_comment(field))).join(", ")
}

/// A column with the constraints that Hive's grammar allows only there.
fn column(field: &Field, constraints: &[Constraint]) -> String {
    let mut text = format!("{} {}", name(&field.name), field.ty);
    for constraint in
        constraints.iter().filter(|constraint| constraint.columns.contains(&field.name))
    {
        match &constraint.kind {
            ConstraintKind::NotNull => text += &format!(" {}", named(constraint, "NOT NULL")),
            ConstraintKind::Default(value) => {
                text += &format!(" {}", named(constraint, &format!("DEFAULT {value}")))
            }
            _ => {}
        }
    }
    text + &column_comment(field)
}

fn column_comment(field: &Field) -> String {
    field.comment.as_ref().map(|text| format!(" COMMENT {}", string(text))).unwrap_or_default()
}

fn table_constraint(constraint: &Constraint) -> Option<String> {
    let own = names(&constraint.columns);
    let body = match &constraint.kind {
        ConstraintKind::PrimaryKey => format!("PRIMARY KEY ({own})"),
        ConstraintKind::Unique => format!("UNIQUE ({own})"),
        ConstraintKind::ForeignKey { table, columns } => {
            format!("FOREIGN KEY ({own}) REFERENCES {} ({})", quoting::table(table), names(columns))
        }
        ConstraintKind::Check(condition) => format!("CHECK ({condition})"),
        ConstraintKind::NotNull | ConstraintKind::Default(_) => return None,
    };
    Some(named(constraint, &body))
}

fn named(constraint: &Constraint, body: &str) -> String {
    let enable = if constraint.enabled { "ENABLE" } else { "DISABLE" };
    let rely = if constraint.rely { "RELY" } else { "NORELY" };
    format!("CONSTRAINT {} {body} {enable} NOVALIDATE {rely}", name(&constraint.name))
}

fn layout(storage: &Storage) -> String {
    let mut text = String::new();
    if let Some(buckets) = &storage.buckets {
        text += &format!("\nCLUSTERED BY (\n  {})", names(&buckets.columns));
        if !buckets.sorted_by.is_empty() {
            let direction = |ascending| if ascending { "ASC" } else { "DESC" };
            let mut keys = buckets
                .sorted_by
                .iter()
                .map(|key| format!("{} {}", name(&key.name), direction(key.ascending)));
            text += &format!("\nSORTED BY (\n  {})", keys.join(", "));
        }
        text += &format!("\nINTO {} BUCKETS", buckets.count);
    }
    if let Some(skew) = &storage.skew {
        let row = |values: &Vec<String>| {
            format!("({})", values.iter().map(|value| string(value)).join(", "))
        };
        text += &format!(
            "\nSKEWED BY ({})\n  ON ({})",
            names(&skew.columns),
            skew.values.iter().map(row).join(", ")
        );
        text += if skew.stored_as_directories { "\n  STORED AS DIRECTORIES" } else { "" };
    }
    clause(&mut text, "ROW FORMAT SERDE", Some(&storage.serde));
    text += &properties("WITH SERDEPROPERTIES", &storage.serde_properties);
    clause(&mut text, "STORED AS INPUTFORMAT", Some(&storage.input_format));
    clause(&mut text, "OUTPUTFORMAT", Some(&storage.output_format));
    text
}

fn clause(text: &mut String, keyword: &str, value: Option<&impl ToString>) {
    if let Some(value) = value {
        *text += &format!("\n{keyword}\n  {}", string(&value.to_string()));
    }
}

fn properties(keyword: &str, properties: &Properties) -> String {
    if properties.is_empty() {
        return String::new();
    }
    let mut pairs =
        properties.iter().map(|(key, value)| format!("{}={}", string(key), string(value)));
    format!("\n{keyword} (\n  {})", pairs.join(",\n  "))
}

fn names<'a>(columns: impl IntoIterator<Item = &'a String>) -> String {
    columns.into_iter().map(|column| name(column)).join(", ")
}
