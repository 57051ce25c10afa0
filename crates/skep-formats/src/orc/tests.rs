use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use futures::TryStreamExt;
use proptest::prelude::*;

use super::chunks::{Framing, Stream};
use super::unpack::{ByteRuns, IntegerRuns};
use super::{acid, pack};
use crate::testing::*;
use crate::{Format, ReadRequest};

fn orc(properties: &[(&str, &str)]) -> Format {
    format("orc", None, properties)
}

fn stream(bytes: impl Into<Bytes>) -> Stream {
    Framing::new(0, None).unwrap().stream(bytes.into())
}

#[test]
fn every_type_survives_every_compression() {
    for name in ["NONE", "zlib", "snappy", "lz4", "zstd"] {
        assert_survives(&orc(&[("orc.compress", name)]), ALL_TYPES, &ALL_VALUES.repeat(40));
    }
    let unions = "u:uniontype<int,array<string>>,v:array<struct<w:uniontype<boolean,double>>>";
    assert_survives(&orc(&[]), unions, "0,7|1\u{4}2.5,\\N,0\u{4}true\n\\N\n1,a=b|\n");
}

#[test]
fn times_before_1970_survive_but_for_its_last_second() {
    let times = "1969-12-31 23:59:58.5\n1969-12-31 23:59:59.0005\n1000-01-01 01:02:03.25\n";
    assert_survives(&orc(&[]), "t:timestamp", times);
    let written = write(&orc(&[]), "t:timestamp", "1969-12-31 23:59:59.5\n", None);
    assert_eq!(read(&orc(&[]), &written, "t:timestamp").unwrap(), ["1970-01-01 00:00:00.5"]);
}

/// The examples of ORC's specification.
#[test]
fn every_kind_of_integer_run_is_decoded() {
    let runs = |version_2, bytes: &[u8], count| {
        IntegerRuns::new(stream(bytes.to_vec()), version_2, false).read(count).unwrap()
    };
    assert_eq!(runs(false, &[0x61, 0xff, 0x64], 3), [100, 99, 98]);
    assert_eq!(runs(false, &[0xfb, 2, 3, 6, 7, 0xb], 5), [2, 3, 6, 7, 11]);
    assert_eq!(runs(true, &[0x0a, 0x27, 0x10], 5), [10_000; 5]);
    let direct = [0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef];
    assert_eq!(runs(true, &direct, 4), [23_713, 43_806, 57_005, 48_879]);
    let deltas = [0xc6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46];
    assert_eq!(runs(true, &deltas, 10), [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
    let patched = [
        0x8e, 0x13, 0x2b, 0x21, 0x07, 0xd0, 0x1e, 0x00, 0x14, 0x70, 0x28, 0x32, 0x3c, 0x46, 0x50,
        0x5a, 0x64, 0x6e, 0x78, 0x82, 0x8c, 0x96, 0xa0, 0xaa, 0xb4, 0xbe, 0xfc, 0xe8,
    ];
    assert_eq!(runs(true, &patched, 6), [2030, 2000, 2020, 1_000_000, 2040, 2050]);
}

/// Stretches of repeats, progressions, rising values and noise of any width.
fn integers() -> impl Strategy<Value = Vec<i64>> {
    let stretch = (any::<i64>(), 0..64u32, -3..4i64, 0..3i64, 1..600i64);
    let stretch = stretch.prop_map(|(seed, shift, step, kind, count)| {
        let value = move |at: i64| match kind {
            0 => (seed >> shift).wrapping_add(step * at),
            1 => (seed >> shift).wrapping_add(at * at / 3),
            _ => seed.wrapping_mul(at * at + 1) >> shift,
        };
        (0..count).map(value).collect::<Vec<_>>()
    });
    prop::collection::vec(stretch, 1..6).prop_map(|stretches| stretches.concat())
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn runs_decode_to_what_was_encoded(values in integers(), batch in 1..700usize) {
        let mut encoder = pack::Integers::new(true);
        encoder.extend(values.iter().copied());
        let mut decoder = IntegerRuns::new(stream(encoder.finish()), true, true);
        for expected in values.chunks(batch) {
            prop_assert_eq!(decoder.read(expected.len()).unwrap(), expected);
        }
        let bytes: Vec<_> = values.iter().map(|&value| value as u8).collect();
        prop_assert_eq!(ByteRuns::new(stream(pack::bytes(&bytes))).read(bytes.len()).unwrap(), bytes);
    }

    #[test]
    fn another_reader_sees_the_same_integers(values in integers()) {
        let text: String = values.iter().map(|value| format!("{}\n", value >> 2)).collect();
        let bytes = Bytes::from(contents(&write(&orc(&[]), "n:bigint", &text, None)));
        let reader = orc_rust::ArrowReaderBuilder::try_new(bytes).unwrap().build();
        let column = |batch: RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().to_vec();
        let found = reader.flat_map(|batch| column(batch.unwrap()));
        prop_assert!(found.eq(values.iter().map(|value| value >> 2)));
    }

    #[test]
    fn a_changed_byte_gives_rows_or_an_error_with_the_name(at: prop::sample::Index, byte: u8) {
        assert_damage_is_contained(&orc(&[("orc.compress", "none")]), at, byte);
    }
}

#[test]
fn batches_of_any_size_give_the_same_rows() {
    let written = write(&orc(&[]), ALL_TYPES, &ALL_VALUES.repeat(30), None);
    let expected = read(&orc(&[]), &written, ALL_TYPES).unwrap();
    for batch_size in [1, 7, 8, 13] {
        let request = ReadRequest { batch_size, ..request(ALL_TYPES) };
        assert_eq!(read_split(&orc(&[]), &written, 500, &request).unwrap(), expected);
    }
}

#[test]
fn columns_are_matched_by_position_unless_names_are_asked_for() {
    let written = write(&orc(&[]), "a:int,b:struct<x:int,y:string>", "300|1,one\n", None);
    let table = "renamed:tinyint,b:struct<Y:string,z:int,x:double>,added:int";
    let row = r#"NULL|{"Y":"one","z":null,"x":1.0}|NULL"#;
    assert_eq!(read(&orc(&[]), &written, table).unwrap(), [row]);
    assert_eq!(malformed(&orc(&[]), &written, table)[0].count, 1);
    let by_name = orc(&[("orc.force.positional.evolution", "false")]);
    assert_eq!(read(&by_name, &written, "gone:int,A:string").unwrap(), ["NULL|300"]);
    let nameless = write(&by_name, "_col0:int", "5\n", None);
    assert_eq!(read(&by_name, &nameless, "a:int").unwrap(), ["5"]);
}

#[test]
fn every_stripe_is_read_once_and_has_bounds() {
    let text = numbers(2500);
    let written = write(&orc(&[]), "n:int", &text, None);
    assert!(
        read_split(&orc(&[]), &written, 20, &request("n:int")).unwrap().iter().eq(text.lines())
    );
    let footer = block_on(orc(&[]).footer(&written)).unwrap().unwrap();
    let bounds = footer.bounds(&request("n:bigint"), 0).unwrap();
    assert_eq!(bounds.min.as_primitive::<Int64Type>().values(), &[0, 1000, 2000]);
    assert_eq!(bounds.max.as_primitive::<Int64Type>().values(), &[999, 1999, 2499]);
    assert_eq!(bounds.null_counts.values(), &[0, 0, 0]);
    assert!(footer.bounds(&request("n:string"), 0).is_none());
}

#[test]
fn the_members_of_an_events_row_are_read_as_columns() {
    let events = "operation:int,originaltransaction:bigint,bucket:int,rowid:bigint,\
        currenttransaction:bigint,row:struct<a:int,b:string>";
    let written = write(&orc(&[]), events, "2|1|0|4|2|\\N\n0|2|0|5|2|7,x\n", None);
    let columns = acid::flat_columns(&columns("a:int,b:string,c:int")).into();
    let request = ReadRequest { columns, projection: vec![6, 3, 7], ..request("a:int") };
    let footer = block_on(orc(&[]).event_footer(&written)).unwrap().unwrap();
    let rows: Vec<_> = block_on(footer.read(0, Arc::new(request.clone())).try_collect()).unwrap();
    assert_eq!(print(&rows, &request), ["NULL|4|NULL", "x|5|NULL"]);
    let error = read(&orc(&[]), &written, "a:int").unwrap_err().to_string();
    assert!(error.contains("belongs to a transactional table"), "{error}");
}

#[test]
fn a_damaged_file_fails_with_its_name() {
    let bytes = contents(&write(&orc(&[]), "n:int", &numbers(100), None));
    for damaged in [&bytes[..bytes.len() - 1], &bytes[20..], b"text", b"ORC"] {
        let error = read(&orc(&[]), &file("bad", damaged), "n:int").unwrap_err().to_string();
        assert!(error.starts_with("cannot read bad: "), "{error}");
    }
}
