use proptest::prelude::*;

use crate::testing::*;
use crate::{Compression, Format, ReadRequest};

fn text(properties: &[(&str, &str)]) -> Format {
    format("textfile", None, properties)
}

fn compressed(codec: Compression, streams: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    streams.iter().for_each(|stream| codec.compress(stream.as_bytes(), &mut bytes).unwrap());
    bytes
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_line_is_read_once_at_any_split_size(
        content in "(\u{feff})?[ab\r\n]{0,40}",
        split in 1..45u64,
        header in 0..4usize,
        footer in 0..4usize,
    ) {
        let (header_count, footer_count) = (header.to_string(), footer.to_string());
        let format = text(&[("skip.header.line.count", &header_count), ("skip.footer.line.count", &footer_count)]);
        let plain = content.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
        let mut expected: Vec<_> = plain.lines().skip(header).collect();
        expected.truncate(expected.len().saturating_sub(footer));
        let lines = read_split(&format, &file("t", &content), split, &request("s:string"));
        prop_assert_eq!(lines.unwrap(), expected);
    }

    #[test]
    fn any_bytes_are_read_without_a_panic(content in prop::collection::vec(prop::sample::select(b"\x01\x02\x03\x04\\N1-\n\xff".to_vec()), 0..60)) {
        let declaration = "a:map<int,array<string>>,b:uniontype<int,string>,c:struct<x:date,y:char(2)>";
        let format = text(&[("escape.delim", "\\")]);
        prop_assert!(read(&format, &file("t", content), declaration).is_ok());
    }
}

#[test]
fn lines_longer_than_the_window_survive_splits() {
    let lines =
        ["head".to_owned(), "x".repeat(2_500_000), "y".repeat(70_000), "z".into(), "foot".into()];
    let format = text(&[("skip.header.line.count", "1"), ("skip.footer.line.count", "1")]);
    let source = file("t", lines.join("\r\n"));
    for split in [600_000, 2_500_007, 9_000_000] {
        assert!(read_split(&format, &source, split, &request("s:string")).unwrap() == lines[1..4]);
    }
}

#[test]
fn concatenated_streams_are_one_file_that_is_never_split() {
    for codec in Compression::ALL {
        let source =
            file(&format!("t{}", codec.extension()), compressed(codec, &["a\nb", "", "c\nd\n"]));
        let lines = read_split(&text(&[]), &source, 7, &request("s:string"));
        assert_eq!(lines.unwrap(), ["a", "bc", "d"], "{codec:?}");
    }
}

#[test]
fn decompression_resumes_wherever_a_piece_ends() {
    for codec in Compression::ALL {
        let bytes = compressed(codec, &["first\n", "second\n"]);
        let mut decoder = crate::compression::Decoder::new(Some(codec)).unwrap();
        let (mut pieces, mut buffer, mut out) = (bytes.chunks(1), [0; 4], Vec::<u8>::new());
        loop {
            match decoder.read(&mut buffer).unwrap() {
                None => decoder.feed(pieces.next().unwrap().to_vec().into(), pieces.len() == 0),
                Some(0) => break,
                Some(length) => out.extend(&buffer[..length]),
            }
        }
        assert_eq!(out, b"first\nsecond\n", "{codec:?}");
    }
}

#[test]
fn a_truncated_stream_fails_with_its_name() {
    for codec in Compression::ALL {
        let (name, bytes) = (format!("t{}", codec.extension()), compressed(codec, &[&numbers(20)]));
        for length in 1..bytes.len() {
            let result = read(&text(&[]), &file(&name, &bytes[..length]), "n:int");
            let error = result.expect_err(&format!("{codec:?} cut to {length}")).to_string();
            assert!(error.starts_with(&format!("cannot read {name}: ")), "{error}");
        }
    }
}

#[test]
fn a_file_of_another_format_is_refused() {
    let parquet = write(&format("parquet", None, &[]), "n:int", "1\n", None);
    assert!(
        read(&text(&[]), &parquet, "n:int").unwrap_err().to_string().contains("a Parquet file")
    );
    let misnamed = file("t", compressed(Compression::Gzip, &["1\n"]));
    assert!(read(&text(&[]), &misnamed, "n:int").unwrap_err().to_string().contains("gzip"));
}

#[test]
fn offsets_are_where_lines_start() {
    let request = ReadRequest { offsets: true, ..request("s:string") };
    let rows = read_range(&text(&[]), &file("t", "ab\r\nc\nd\n"), 1..8, &request).unwrap();
    assert_eq!(rows[0].offsets.as_ref().unwrap().values(), &[4, 6]);
}

#[test]
fn a_table_can_have_its_own_terminator() {
    let format = text(&[("textinputformat.record.delimiter", "||")]);
    let lines = read_split(&format, &file("t", "a\nb|||c||"), 2, &request("s:string"));
    assert_eq!(lines.unwrap(), ["a\nb", "|c"]);
}

#[test]
fn rows_written_under_a_header_and_footer_all_come_back() {
    let format = text(&[("skip.header.line.count", "2"), ("skip.footer.line.count", "1")]);
    for compression in Compression::ALL.map(Some).into_iter().chain([None]) {
        assert_round_trip(&format, compression);
    }
}
