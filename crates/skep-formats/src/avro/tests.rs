use proptest::prelude::*;

use crate::testing::*;
use crate::{Compression, Format};

fn avro(properties: &[(&str, &str)]) -> Format {
    format("avro", None, properties)
}

fn with_fields(fields: &str) -> Format {
    let schema = format!(r#"{{"type":"record","name":"r","namespace":"n","fields":[{fields}]}}"#);
    avro(&[("avro.schema.literal", &schema)])
}

#[test]
fn every_type_survives_with_timestamps_in_milliseconds() {
    let values = ALL_VALUES.replace(".000000001", ".001").replace(".999999999", ".999");
    assert_survives(&avro(&[]), ALL_TYPES, &values);
    assert_survives(&avro(&[]), "u:uniontype<int,array<string>>", "0,7\n\\N\n1,a=b\n");
}

#[test]
fn every_block_is_read_once_in_any_codec_and_at_any_split() {
    let text = numbers(2500);
    for codec in ["null", "deflate", "snappy", "bzip2", "zstandard"] {
        let format = avro(&[("avro.output.codec", codec)]);
        let written = write(&format, "n:int", &text, Some(Compression::Deflate));
        for split in [if codec == "null" { 7 } else { 900 }, written.size] {
            let lines = read_split(&format, &written, split, &request("n:int")).unwrap();
            assert!(lines.iter().eq(text.lines()), "{codec} in ranges of {split}");
        }
    }
}

#[test]
fn a_tables_schema_gives_its_columns_aliases_and_defaults() {
    let written = write(&avro(&[]), "gone:array<string>,old:int", "a,b|7\n", None);
    let format = with_fields(
        r#"{"name":"New","type":"double","aliases":["old"],"doc":"was old"},
        {"name":"suit","type":{"type":"enum","name":"e","symbols":["A","B"]},"default":"B"},
        {"name":"more","type":{"type":"array","items":"n.e"},"default":["A"]},
        {"name":"none","type":["null","long"],"default":null}"#,
    );
    let table = "new:double,suit:string,more:array<string>,none:bigint";
    assert_eq!(format.columns(&[]).unwrap(), columns(table));
    assert_eq!(format.comment("new").as_deref(), Some("was old"));
    assert_eq!(read(&format, &written, table).unwrap(), [r#"7.0|B|["A"]|NULL"#]);
    assert_survives(&format, table, "1.5|A|B,A|9\n");
}

#[test]
fn schemas_that_hive_cannot_hold_are_refused() {
    for (fields, cause) in [
        (r#"{"name":"next","type":["null","r"]}"#, "holds itself"),
        (r#"{"name":"a","type":"strnig"}"#, "\"strnig\" is not defined"),
        (r#"{"name":"a"}"#, "has no \"type\""),
        ("{", "line 1"),
    ] {
        let error = with_fields(fields).columns(&[]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(avro(&[]).columns(&columns("m:map<int,int>")).is_err());
}

#[test]
fn a_damaged_file_fails_with_its_name() {
    let bytes = contents(&write(&avro(&[]), "n:int", &numbers(100), None));
    for damaged in [&bytes[..bytes.len() - 1], &bytes[..bytes.len() - 16], &bytes[..30], b"text"] {
        let error = read(&avro(&[]), &file("bad", damaged), "n:int").unwrap_err().to_string();
        assert!(error.starts_with("cannot read bad: "), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_changed_byte_gives_rows_or_an_error_with_the_name(at: prop::sample::Index, byte: u8) {
        assert_damage_is_contained(&avro(&[]), at, byte);
    }
}
