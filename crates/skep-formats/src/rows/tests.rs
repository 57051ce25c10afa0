use crate::testing::*;
use crate::{Format, Malformed, ReadRequest};

fn serde(name: &str, properties: &[(&str, &str)]) -> Format {
    format("textfile", Some(name), properties)
}

fn rows(format: &Format, content: impl AsRef<[u8]>, declaration: &str) -> Vec<String> {
    read(format, &file("t", content), declaration).unwrap()
}

#[test]
fn missing_fields_are_null_and_extra_ones_are_ignored() {
    let lines = rows(&piped(), "1|a|x\n2\n\n\\N|\n", "n:int,s:string");
    assert_eq!(lines, ["1|a", "2|NULL", "NULL|NULL", "NULL|"]);
}

#[test]
fn each_level_of_nesting_has_its_separator() {
    let declaration =
        "a:array<struct<x:int,y:string>>,m:map<string,array<int>>,u:uniontype<int,string>";
    assert_eq!(
        rows(&piped(), "1=a,2,\\N|k=1\u{4}2,l,k=3,\\N=4|1,x,y\n||0,\\N\n", declaration),
        [
            r#"[{"x":1,"y":"a"},{"x":2,"y":null},null]|{"k":[1,2],"l":null}|{1:"x,y"}"#,
            "[]|{}|{0:null}"
        ]
    );
}

#[test]
fn malformed_fields_are_counted_and_the_first_is_placed() {
    let source = file("t", "1|1\n|2,3\n3|4,x,y\nbad|5\n");
    let first = "column `a` of line 3".into();
    assert_eq!(malformed(&piped(), &source, "n:int,a:array<int>"), [Malformed { count: 3, first }]);
}

#[test]
fn escapes_protect_separators_and_line_breaks() {
    let properties =
        [("field.delim", ";"), ("escape.delim", "\\"), ("serialization.escape.crlf", "true")];
    let format = serde("LazySimpleSerDe", &properties);
    assert_eq!(rows(&format, r"a\;b\\;c\nd\", "s:string,t:string"), ["a;b\\|c\nd\\"]);
    let written = write(&format, "s:string,t:string", "a;b\\|\\N\n", None);
    assert_eq!(contents(&written), b"a\\;b\\\\;\\N\n");
}

#[test]
fn the_last_column_can_take_the_rest() {
    let properties = [("field.delim", "44"), ("serialization.last.column.takes.rest", "true")];
    assert_eq!(
        rows(&serde("LazySimpleSerDe", &properties), "1,a,b\n", "n:int,s:string"),
        ["1|a,b"]
    );
}

#[test]
fn nesting_beyond_the_separators_is_refused() {
    let deep = columns(&format!("a:{}int{}", "array<".repeat(8), ">".repeat(8)));
    assert!(piped().columns(&deep).is_err());
    let extended =
        serde("LazySimpleSerDe", &[("hive.serialization.extend.nesting.levels", "true")]);
    assert!(extended.columns(&deep).is_ok());
}

#[test]
fn a_partition_is_parsed_as_declared_and_then_converted() {
    let stored_columns = columns("a:int,b:struct<x:int>").into();
    let request =
        ReadRequest { stored_columns, ..request("c:string,d:struct<y:double,z:int>,e:int") };
    let lines = read_split(&piped(), &file("t", "1.9|2,3|4\n"), 99, &request);
    assert_eq!(lines.unwrap(), [r#"1|{"y":2.0,"z":null}|NULL"#]);
}

#[test]
fn other_character_sets_are_read_and_written() {
    let gbk = serde("LazySimpleSerDe", &[("serialization.encoding", "GBK"), ("field.delim", "|")]);
    // The second byte of this character is the separator's.
    assert_eq!(rows(&gbk, b"\x81|\xd6\xd0|1\n", "s:string,n:int"), ["亅中|1"]);
    assert_eq!(contents(&write(&gbk, "s:string", "中😀\n", None)), b"\xd6\xd0?\n");
}

#[test]
fn a_delimiter_can_be_long() {
    let format = serde("MultiDelimitSerDe", &[("field.delim", "~|~")]);
    assert_eq!(rows(&format, "a~b~|~~|~3\n", "s:string,t:string,n:int"), ["a~b||3"]);
    assert_round_trip(&format, None);
}

#[test]
fn csv_follows_opencsv() {
    let format = serde("OpenCSVSerde", &[]);
    let content = "\"a,b\",\"say \"\"hi\"\"\"\n,x\\\"y\nonly\n1,\"open\n\n";
    let expected = ["a,b|say \"hi\"", "|x\"y", "only|NULL", "1|NULL", "NULL|NULL"];
    assert_eq!(rows(&format, content, "s:string,t:string"), expected);
    let written = write(&format, "s:string,t:string", "a\"b|\\N\n", None);
    assert_eq!(contents(&written), b"\"a\"\"b\",\n");
}

#[test]
fn json_is_matched_by_name_and_keeps_every_digit() {
    let content = r#"{"D": 12345678901234567890.12, "s": {"a": [1, 2]}, "other": 1}

        {"m": {"1": {"X": "\u4e2d"}, "2": null}, "s": null, "_col0": "7"}"#;
    let declaration = "d:decimal(22,2),s:string,m:map<int,struct<x:string>>";
    assert_eq!(
        rows(&serde("JsonSerDe", &[]), content, declaration),
        [r#"12345678901234567890.12|{"a":[1,2]}|NULL"#, r#"7.00|NULL|{1:{"x":"中"},2:null}"#]
    );
    assert_round_trip(&serde("JsonSerDe", &[]), None);
}

#[test]
fn a_line_that_is_not_json_fails_with_its_place() {
    let source = file("t", "{\"n\":1}\n\n{\"n\":\n");
    let error = read(&serde("JsonSerDe", &[]), &source, "n:int").unwrap_err().to_string();
    assert!(error.starts_with("cannot read t: line 3 is not a JSON object"), "{error}");
}

#[test]
fn a_line_that_the_pattern_does_not_match_is_all_null() {
    let format = serde("RegexSerDe", &[("input.regex", r"(\w+) (\d+)(?: (.*))?")]);
    let (source, declaration) = (file("t", "a 1 x y\nb 2\n!c 3\n"), "s:string,n:int,t:string");
    assert_eq!(
        read(&format, &source, declaration).unwrap(),
        ["a|1|x y", "b|2|NULL", "NULL|NULL|NULL"]
    );
    assert_eq!(malformed(&format, &source, declaration)[0].first, "line 3");
}

#[test]
fn timestamp_formats_are_tried_before_the_usual_form() {
    let format = serde("LazySimpleSerDe", &[("timestamp.formats", r"MMM d\, yyyy HH:mm,millis")]);
    assert_eq!(
        rows(&format, "May 3, 2016 12:26\n1500\n2020-01-02 03:04:05\nsoon\n", "t:timestamp"),
        ["2016-05-03 12:26:00", "1970-01-01 00:00:01.5", "2020-01-02 03:04:05", "NULL"]
    );
}
