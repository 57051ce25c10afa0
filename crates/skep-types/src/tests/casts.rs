use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, new_null_array};
use arrow::datatypes::Int32Type;

use super::{pacific, printed, ty, value};
use crate::{can_cast, cast};

#[test]
fn values_convert_as_in_hive() {
    for (text, from, to, expected) in [
        ("300", "int", "tinyint", "44"),
        ("300", "string", "tinyint", "NULL"),
        (" 12.9 ", "string", "int", "12"),
        ("1e10", "double", "int", "2147483647"),
        ("1e10", "double", "smallint", "-1"),
        ("NaN", "double", "bigint", "0"),
        ("NaN", "double", "decimal(9,0)", "NULL"),
        ("2.675", "double", "decimal(3,2)", "2.68"),
        ("1.1", "float", "decimal(20,15)", "1.100000000000000"),
        ("-127.9", "decimal(4,1)", "tinyint", "-127"),
        ("128", "decimal(4,1)", "tinyint", "NULL"),
        ("9.95", "decimal(3,2)", "decimal(2,1)", "NULL"),
        ("1.5", "decimal(4,2)", "string", "1.50"),
        ("1000", "int", "decimal(4,1)", "NULL"),
        ("true", "boolean", "string", "TRUE"),
        ("Off", "string", "boolean", "false"),
        ("maybe", "string", "boolean", "true"),
        ("12345", "int", "char(3)", "123"),
        ("a", "char(3)", "binary", "a  "),
        ("1500", "int", "timestamp", "1970-01-01 00:00:01.5"),
        ("-0.6", "double", "timestamp", "1969-12-31 23:59:59.4"),
        ("1e300", "double", "timestamp", "NULL"),
        ("1969-12-31 23:59:59.4", "timestamp", "bigint", "-1"),
        ("1969-12-31 23:59:59.4", "timestamp", "date", "1969-12-31"),
        ("2024-01-01", "timestamp", "smallint", "NULL"),
        ("2024-01-01", "date", "int", "NULL"),
        ("1970-01-01", "timestamp with local time zone", "int", "28800"),
        ("2024-01-01 03:00:00Z", "timestamp with local time zone", "date", "2023-12-31"),
    ] {
        let result = cast(&value(text, &ty(from)), &ty(from), &ty(to), pacific()).unwrap();
        assert_eq!(printed(&result, &ty(to)), expected, "{text} from {from} to {to}");
    }
}

#[test]
fn nested_values_convert_member_by_member() {
    let list: ArrayRef =
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(12), None])]));
    let to = ty("array<char(3)>");
    let result = cast(&list, &ty("array<int>"), &to, pacific()).unwrap();
    assert_eq!(printed(&result, &to), r#"["12 ",null]"#);
}

#[test]
fn every_allowed_cast_gives_the_layout_of_its_type_and_keeps_null() {
    let names = "void;boolean;tinyint;smallint;int;bigint;float;double;decimal(5,2);decimal(38,38);\
        string;varchar(2);char(2);binary;date;timestamp;timestamp with local time zone;\
        interval_year_month;interval_day_time;array<int>;array<string>;map<int,date>;\
        map<string,string>;struct<a:int>;struct<b:string>;uniontype<int>;uniontype<double>";
    for from in names.split(';').map(ty) {
        for to in names.split(';').map(ty) {
            let result = cast(&new_null_array(&from.arrow(), 2), &from, &to, pacific());
            assert_eq!(result.is_ok(), can_cast(&from, &to), "{from} to {to}");
            if let Ok(result) = result {
                assert_eq!(*result.data_type(), to.arrow(), "{from} to {to}");
                assert_eq!(result.logical_null_count(), 2, "{from} to {to}");
            }
        }
    }
}

#[test]
fn an_array_of_another_layout_is_an_error() {
    assert!(cast(&value("1", &ty("int")), &ty("bigint"), &ty("string"), pacific()).is_err());
}
