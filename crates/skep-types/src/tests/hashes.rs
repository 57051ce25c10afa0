use super::{ty, value};
use crate::Zone;
use crate::hash::{Version, bucket, rows};

fn hash(version: Version, row: &[(&str, &str)]) -> i32 {
    let columns: Vec<_> =
        row.iter().map(|(text, name)| (value(text, &ty(name)), ty(name))).collect();
    let columns: Vec<_> = columns.iter().map(|(array, ty)| (array.as_ref(), ty)).collect();
    rows(&columns, 1, version, Zone::UTC).unwrap()[0]
}

#[test]
fn version_1_gives_the_values_of_hives_hash_function() {
    for (text, name, expected) in [
        ("123456789012", "bigint", -1097262584),
        ("1.25", "float", 1067450368),
        ("16", "double", 1076887552),
        ("abc", "string", 96354),
        ("-1.5", "decimal(9,3)", -15 * 31 + 1),
        ("malformed", "int", 0),
    ] {
        assert_eq!(hash(Version::V1, &[(text, name)]), expected, "{text}");
    }
    let row = hash(Version::V1, &[("1", "int"), ("two", "string"), ("true", "boolean")]);
    assert_eq!((row, bucket(row, 16)), (3574518, 6));
}

#[test]
fn version_2_puts_integers_in_hives_buckets() {
    for (keys, expected) in [(["2", "6", "17"], 0), (["0", "4", "9"], 1), (["5", "12", "16"], 3)] {
        assert_eq!(keys.map(|key| bucket(hash(Version::V2, &[(key, "int")]), 4)), [expected; 3]);
    }
    assert_eq!(hash(Version::V2, &[("1", "bigint")]), -913662660);
}

#[test]
fn version_2_extends_the_sign_of_the_last_bytes() {
    assert_eq!(hash(Version::V2, &[("abc", "string")]), -885266671);
    assert_eq!(hash(Version::V2, &[("é", "string")]), -527561221);
}
