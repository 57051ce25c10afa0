use proptest::prelude::*;

use super::{seeded, ty};
use crate::{Column, HiveType, common_type, comparison_type, union_type};

#[test]
fn names_are_read_in_any_case_and_printed_as_hive_does() {
    let read = ty("MAP< String, Array<STRUCT<a b: Decimal, c:TIMESTAMP WITH LOCAL TIME ZONE>>>");
    let name = "map<string,array<struct<a b:decimal(10,0),c:timestamp with local time zone>>>";
    assert_eq!(read.to_string(), name);
}

#[test]
fn bad_names_are_refused() {
    let deep = format!("{}int{}", "array<".repeat(5000), ">".repeat(5000));
    for name in
        ["", "text", "char", "char(256)", "decimal(39)", "decimal(2,3)", "map<int>", "int>", &deep]
    {
        assert!(name.parse::<HiveType>().is_err(), "{name}");
    }
}

#[test]
fn the_three_rules_differ_only_across_families() {
    let show = |ty: Option<HiveType>| ty.map_or("-".into(), |ty| ty.to_string());
    for (a, b, expected) in [
        ("int", "string", "string double -"),
        ("date", "varchar(9)", "string date -"),
        ("int", "timestamp", "- double -"),
        ("boolean", "int", "- - -"),
        ("char(3)", "varchar(2)", "string string string"),
        ("int", "decimal(4,2)", "decimal(12,2) decimal(12,2) decimal(12,2)"),
        ("decimal(30,0)", "decimal(20,20)", "decimal(38,8) decimal(38,8) decimal(38,8)"),
        ("decimal(4,2)", "float", "float float float"),
        ("array<void>", "array<date>", "array<date> array<date> array<date>"),
    ] {
        for (a, b) in [(ty(a), ty(b)), (ty(b), ty(a))] {
            let found = [common_type, comparison_type, union_type].map(|rule| show(rule(&a, &b)));
            assert_eq!(found.join(" "), expected, "{a} and {b}");
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_field_name_survives_the_stored_form(name in "[a-b `:<>,é]{0,6}") {
        let original = HiveType::Struct(vec![Column::new(name, HiveType::Int)]);
        prop_assert_eq!(ty(&format!("{original:#}")), original);
    }
}
