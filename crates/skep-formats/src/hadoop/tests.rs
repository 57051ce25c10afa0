use proptest::prelude::*;

use crate::testing::*;
use crate::{Compression, Format};

fn formats() -> [Format; 4] {
    [
        format("sequencefile", None, &[]),
        format("sequencefile", Some("LazyBinarySerDe"), &[]),
        format("rcfile", None, &[]),
        format("rcfile", Some("ColumnarSerDe"), &[]),
    ]
}

#[test]
fn every_type_survives_every_codec() {
    for format in formats() {
        for compression in Compression::ALL.map(Some).into_iter().chain([None]) {
            assert_round_trip(&format, compression);
        }
    }
}

#[test]
fn a_column_that_an_rcfile_lacks_is_null() {
    let format = format("rcfile", None, &[]);
    let written = write(&format, "n:int", "1\n", None);
    assert_eq!(read(&format, &written, "n:int,s:string").unwrap(), ["1|NULL"]);
}

#[test]
fn a_truncated_file_fails_with_its_name() {
    for format in formats() {
        let bytes = contents(&write(&format, "n:int", &numbers(10), None));
        for length in [3, 40, bytes.len() - 1] {
            let error = read(&format, &file("cut", &bytes[..length]), "n:int").unwrap_err();
            assert_eq!(error.to_string(), "cannot read cut: it is truncated or corrupt");
        }
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_row_is_read_once_at_any_split_size(
        format in prop::sample::select(formats().to_vec()),
        compression in prop::option::of(Just(Compression::Snappy)),
        split in 40..4000u64,
    ) {
        let text = numbers(2100);
        let written = write(&format, "n:int", &text, compression);
        let lines = read_split(&format, &written, split, &request("n:int")).unwrap();
        prop_assert!(lines.iter().eq(text.lines()));
    }
}
