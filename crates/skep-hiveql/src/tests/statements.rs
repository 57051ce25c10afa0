use super::{assert_refused, expr, query, statement};
use crate::ast::{
    AlterAction, BinaryOp, Command, ConstraintKind, Delimiters, Describe, Detail, MergeAction,
    ResourceKind, RowFormat, Statement,
};
use crate::{Quoting, parse_statement};

#[test]
fn a_table_definition_keeps_every_clause() {
    let parsed = statement(
        r"create external table if not exists D.T (
            id int primary key disable rely comment 'Key', check string default 'x' not null,
            constraint positive check (id > 0) enforced)
          partitioned by (day date) clustered by (id) sorted by (id desc) into 4 buckets
          row format delimited fields terminated by '\t' null defined as ''
          location '/Logs' tblproperties ('Key' = 'Value')",
    );
    let Statement::CreateTable(table) = parsed else { panic!("{parsed:?}") };
    assert!(table.external && table.if_not_exists && !table.temporary);
    assert_eq!(table.name.to_string(), "d.t");
    assert_eq!(table.columns[0].comment.as_deref(), Some("Key"));
    assert_eq!(table.columns[1].name.name, "check");
    assert_eq!(table.partition_columns[0].name.name, "day");
    let [key, default, not_null, check] = &table.constraints[..] else { panic!("{table:?}") };
    assert_eq!((key.enable, key.validate, key.rely), (Some(false), None, Some(true)));
    assert!(matches!(&default.kind, ConstraintKind::Default(value) if value.text == "'x'"));
    assert_eq!(not_null.kind, ConstraintKind::NotNull);
    assert!(matches!(&check.kind, ConstraintKind::Check(test) if test.text == "id > 0"));
    assert_eq!(table.buckets.map(|b| (b.count, b.sorted_by[0].descending)), Some((4, true)));
    let delimiters =
        Delimiters { fields: Some("\t".into()), null: Some("".into()), ..Default::default() };
    assert_eq!(table.storage.row_format, Some(RowFormat::Delimited(delimiters)));
    assert_eq!(table.location.as_deref(), Some("/Logs"));
    assert_eq!(table.properties, [("Key".into(), "Value".into())]);
}

#[test]
fn stored_text_parses_back_whatever_the_quoting() {
    let text = r#"create view v as select "A""b`", 'C' from "t" /* end */"#;
    let Ok(Statement::CreateView(view)) = parse_statement(text, Quoting::Standard) else {
        panic!()
    };
    assert_eq!(view.query.text, r#"select `A"b```, 'C' from `t`"#);
    assert_eq!(query(&view.query.text), view.query.node);
}

#[test]
fn alter_tells_its_actions_apart() {
    let alter = |rest: &str| match statement(&format!("alter table t {rest}")) {
        Statement::AlterTable(alter) => (alter.partition.len(), alter.action),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        alter("partition (a = 1) set location 'x'"),
        (1, AlterAction::SetLocation("x".into()))
    );
    assert!(matches!(
        alter("partition column (a int)"),
        (0, AlterAction::ChangePartitionColumn(_))
    ));
    assert!(matches!(
        alter("exchange partition (a = 1) with table s"),
        (1, AlterAction::ExchangePartition { .. })
    ));
    assert!(matches!(
        alter("change a b int after c cascade").1,
        AlterAction::ChangeColumn { cascade: true, position: Some(_), .. }
    ));
    let AlterAction::Compact(compact) = alter("compact 'MAJOR' order by a and wait").1 else {
        panic!()
    };
    assert_eq!((compact.kind.as_str(), compact.order_by.len(), compact.wait), ("major", 1, true));
    let drop = alter("drop partition (a < -1, b = 'x'), partition (a = 2) purge").1;
    let AlterAction::DropPartitions { selectors, purge: true, .. } = drop else {
        panic!("{drop:?}")
    };
    assert_eq!((selectors.len(), selectors[0][0].op), (2, BinaryOp::Less));
    assert_eq!(selectors[0][0].value, expr("-1"));
    assert_eq!(statement("alter table t recover partitions"), statement("msck repair table t"));
}

#[test]
fn merge_keeps_its_clauses_in_order() {
    let parsed = statement(
        "merge into t x using s on a when matched and b then delete
         when matched then update set c = 1 when not matched then insert values (2)",
    );
    let Statement::Merge(merge) = parsed else { panic!("{parsed:?}") };
    assert_eq!(merge.clauses[0].condition, Some(expr("b")));
    let actions: Vec<_> = merge.clauses.iter().map(|clause| &clause.action).collect();
    assert!(matches!(
        actions[..],
        [MergeAction::Delete, MergeAction::Update(_), MergeAction::Insert { .. }]
    ));
}

#[test]
fn describe_and_explain_tell_options_from_names() {
    let describe = |text| match statement(text) {
        Statement::Describe(Describe::Table { name, detail, column, .. }) => {
            (name.to_string(), detail, column.len())
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(describe("desc formatted"), ("formatted".into(), Detail::Plain, 0));
    assert_eq!(describe("desc formatted d.t a.$elem$"), ("d.t".into(), Detail::Formatted, 2));
    let operator = statement("describe function <=>");
    assert!(
        matches!(operator, Statement::Describe(Describe::Function { name, .. }) if name.name == "<=>")
    );
    let Statement::Explain(explain) =
        statement("explain extended analyze table t compute statistics")
    else {
        panic!()
    };
    assert_eq!(explain.options.len(), 1);
    assert!(matches!(explain.statement, Statement::Analyze(_)));
}

#[test]
fn commands_are_read_as_words() {
    let set = |name: &str, value: &str| Command::Set { name: name.into(), value: value.into() };
    for (text, command) in [
        ("SET hivevar:X = 'a' = b ", set("hivevar:X", "'a' = b")),
        ("set role = x", set("role", "x")),
        ("set time zone UTC", set("hive.local.time.zone", "UTC")),
        ("set a.b", Command::ShowSetting("a.b".into())),
        ("set -v", Command::ShowSettings { all: true }),
        ("reset -d a b", Command::Reset(vec!["a".into(), "b".into()])),
        (
            "add FILES /A.py",
            Command::AddResources { kind: ResourceKind::File, paths: vec!["/A.py".into()] },
        ),
        ("delete jar", Command::DeleteResources { kind: ResourceKind::Jar, paths: vec![] }),
        ("source a b.hql", Command::Source("a b.hql".into())),
        ("dfs -rm 'a b'/*", Command::Dfs(vec!["-rm".into(), "a b/*".into()])),
        ("! ls -l", Command::Shell("ls -l".into())),
        ("EXIT", Command::Quit),
    ] {
        assert_eq!(statement(text), Statement::Command(command));
    }
}

#[test]
fn statements_that_cannot_run_are_named() {
    for (text, what) in [
        ("grant select on t to user u", "GRANT"),
        ("set role admin", "SET ROLE"),
        ("alter table t execute rollback(1)", "ALTER TABLE EXECUTE"),
    ] {
        assert_eq!(statement(text), Statement::Unsupported { what: what.into() });
    }
}

#[test]
fn clauses_that_would_be_lost_are_refused() {
    assert_refused("create table t (a int) location 'a' location 'b'", "twice", "location 'b'");
    assert_refused("create table t (a int) as select 1", "columns from the query", "as select 1");
    assert_refused("create table t (a int) stored by 'x'", "not supported", "stored by 'x'");
    assert_refused("truncate table t partition (d = 2024-01-01)", "expected ',' or ')'", "-01-01)");
    assert_refused("undrop table t partition (d = today)", "expected a literal", "today)");
}
