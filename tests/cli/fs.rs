//! `skep fs`: what shell scripts rely on, which is bytes, columns and exit statuses.

use std::fs::{self, File};
use std::io::Write;
use std::process::Output;

use crate::support::{Sandbox, failed, succeeded};

fn skep_fs(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.skep().arg("fs").args(line.split(' ')).output().unwrap()
}

#[test]
fn bytes_come_back_as_they_went_in() {
    let sandbox = Sandbox::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(9 << 20).collect();
    let stdin = File::open(sandbox.write("large", &bytes)).unwrap();
    succeeded(
        sandbox.skep().args(["fs", "-put", "-", "store/large"]).stdin(stdin).output().unwrap(),
    );
    assert!(skep_fs(&sandbox, "-cat store/large").stdout == bytes);
    succeeded(skep_fs(&sandbox, "-get store back"));
    assert!(fs::read(sandbox.path("back/large")).unwrap() == bytes);
}

#[test]
fn text_decompresses() {
    let sandbox = Sandbox::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"a\x01b\n\\N\n\n").unwrap();
    sandbox.write("log.gz", gzip.finish().unwrap());
    assert_eq!(succeeded(skep_fs(&sandbox, "-text log.gz")), "a\x01b\n\\N\n\n");
}

#[test]
fn a_listing_has_the_size_in_its_fifth_column_and_the_path_in_its_eighth() {
    let sandbox = Sandbox::new();
    sandbox.write("store/logs/a", "abc");
    let map = format!("hdfs://nn/={}", sandbox.path("store").display());
    let mut list = sandbox.skep();
    list.env("SKEP_LOCATION_MAP", map).args(["fs", "-ls", "hdfs://nn/logs/"]);
    let listing = succeeded(list.output().unwrap());
    let (count, line) = listing.split_once('\n').unwrap();
    let columns: Vec<_> = line.split_whitespace().collect();
    assert_eq!((count, columns[4], columns[7]), ("Found 1 items", "3", "hdfs://nn/logs/a"));
}

#[test]
fn test_answers_by_its_status_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("folder/file", "x");
    for (condition, status) in [
        ("-e folder", 0),
        ("-d folder/file", 1),
        ("-s folder/f*", 0),
        ("-z folder/file", 1),
        ("-e none", 1),
    ] {
        let output = skep_fs(&sandbox, &format!("-test {condition}"));
        assert_eq!((output.status.code(), output.stderr.len()), (Some(status), 0), "{condition}");
    }
}

#[test]
fn a_refused_command_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("new", "new");
    sandbox.write("kept", "new");
    sandbox.write("folder/kept", "old");
    for (line, fault) in [
        ("-put new kept folder", "File exists"),
        ("-rm folder/kept missing", "No such file"),
        ("-rm folder", "Is a directory"),
        ("-mv folder folder/inner", "into itself"),
        ("-touchz folder/kept", "Not a zero-length file"),
        ("-rm -x folder/kept", "Usage: -rm"),
        ("-remove folder", "Unknown file system command"),
    ] {
        let error = failed(skep_fs(&sandbox, line));
        assert!(error.contains(fault), "{line}: {error}");
    }
    assert_eq!(succeeded(skep_fs(&sandbox, "-cat folder/*")), "old");
}

#[test]
fn removing_a_folder_does_not_follow_its_links() {
    let sandbox = Sandbox::new();
    let precious = sandbox.write("elsewhere/precious", "x");
    sandbox.write("folder/file", "x");
    std::os::unix::fs::symlink(sandbox.path("elsewhere"), sandbox.path("folder/link")).unwrap();
    succeeded(skep_fs(&sandbox, "-rm -r folder"));
    assert!(precious.exists() && !sandbox.path("folder").exists());
}
