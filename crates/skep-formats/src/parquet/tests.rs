use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Date32Array, RecordBatch, TimestampMicrosecondArray, UInt32Array,
};
use arrow::datatypes::Int64Type;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataReader;

use crate::testing::*;
use crate::{Format, ReadRequest};

fn parquet() -> Format {
    format("parquet", None, &[])
}

#[test]
fn every_type_survives_with_the_years_1_to_9999_and_nanoseconds() {
    assert_round_trip(&parquet(), None);
}

#[test]
fn files_have_hives_schema() {
    let bytes = bytes::Bytes::from(contents(&write(&parquet(), ALL_TYPES, ALL_VALUES, None)));
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap();
    let leaves = metadata.file_metadata().schema_descr().columns().iter();
    let leaves = leaves.map(|leaf| format!("{} {}", leaf.path().string(), leaf.physical_type()));
    let leaves: Vec<_> = leaves.collect();
    for leaf in [
        "m INT96",
        "n FIXED_LEN_BYTE_ARRAY",
        "p.bag.array_element BYTE_ARRAY",
        "q.key_value.value INT96",
    ] {
        assert!(leaves.iter().any(|found| found == leaf), "{leaf} in {leaves:?}");
    }
}

#[test]
fn a_timestamp_keeps_its_wall_clock_in_another_zone() {
    let written = write(&parquet(), "t:timestamp", "2024-07-01 12:00:00\n", None);
    let request = ReadRequest { zone: "Asia/Shanghai".parse().unwrap(), ..request("t:timestamp") };
    assert_eq!(read_split(&parquet(), &written, 9999, &request).unwrap(), ["2024-07-01 12:00:00"]);
}

#[test]
fn columns_are_matched_by_name_and_converted() {
    let written = write(&parquet(), "a:int,b:struct<x:int,y:string>", "300|1,one\n", None);
    let table = "gone:int,B:struct<Y:string,z:int,x:double>,a:tinyint";
    assert_eq!(
        read(&parquet(), &written, table).unwrap(),
        [r#"NULL|{"Y":"one","z":null,"x":1.0}|NULL"#]
    );
    assert_eq!(malformed(&parquet(), &written, table)[0].count, 1);
    assert_eq!(read(&parquet(), &written, "gone:int").unwrap(), ["NULL"]);
    let by_position = format("parquet", None, &[("parquet.column.index.access", "true")]);
    assert_eq!(read(&by_position, &written, "renamed:string").unwrap(), ["300"]);
    let error = read(&parquet(), &written, "b:int").unwrap_err().to_string();
    assert!(error.starts_with("cannot read 000000_0: column `b` is int in the table"), "{error}");
}

#[test]
fn files_of_other_writers_keep_their_calendar_and_clock() {
    let micros = TimestampMicrosecondArray::from(vec![1_000_001]);
    let columns: [(_, ArrayRef); 4] = [
        ("d", Arc::new(Date32Array::from(vec![-719_162]))),
        ("wall", Arc::new(micros.clone())),
        ("instant", Arc::new(micros.with_timezone("UTC"))),
        ("u", Arc::new(UInt32Array::from(vec![7]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let source = file("t", writer.into_inner().unwrap());
    assert_eq!(
        read(&parquet(), &source, "d:date,wall:timestamp,instant:timestamp,u:bigint").unwrap(),
        ["0001-01-01|1970-01-01 00:00:01.000001|1969-12-31 16:00:01.000001|7"]
    );
}

#[test]
fn every_row_group_is_read_once_and_has_bounds() {
    let text = numbers(2500);
    let written = write(&parquet(), "n:int", &text, None);
    let lines = read_split(&parquet(), &written, 1000, &request("n:int")).unwrap();
    assert!(lines.iter().eq(text.lines()));

    let footer = block_on(parquet().footer(&written)).unwrap().unwrap();
    let bounds = footer.bounds(&request("n:bigint"), 0).unwrap();
    assert_eq!(bounds.min.as_primitive::<Int64Type>().values(), &[0, 1000, 2000]);
    assert_eq!(bounds.max.as_primitive::<Int64Type>().values(), &[999, 1999, 2499]);
    assert!(footer.bounds(&request("n:string"), 0).is_none());
    assert!(footer.bounds(&request("n:tinyint"), 0).is_none());
}

#[test]
fn a_damaged_file_fails_with_its_name() {
    let bytes = contents(&write(&parquet(), "n:int", &numbers(100), None));
    let mut zeroed = bytes.clone();
    zeroed[4..40].fill(0);
    for damaged in [&bytes[..bytes.len() - 1], &bytes[400..], b"text", &zeroed] {
        let error = read(&parquet(), &file("bad", damaged), "n:int").unwrap_err().to_string();
        assert!(error.starts_with("cannot read bad: "), "{error}");
    }
}
