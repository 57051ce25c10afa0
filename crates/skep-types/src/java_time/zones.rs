//! The short names of time zones.

use chrono::{DateTime, TimeZone};
use chrono_tz::{OffsetName, Tz};

use super::legacy::seasons;
use crate::Zone;
use crate::calendar::split_seconds;

/// The three-letter names that `java.util.TimeZone` takes as identifiers.
const IDENTIFIERS: &[(&str, &str)] = &[
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// Names that a text may give for `z`, with a region that uses them. Java still prints those that
/// the zone database has dropped in favour of numbers.
const ABBREVIATIONS: &[(&[&str], &str)] = &[
    (&["EST", "EDT"], "America/New_York"),
    (&["CST", "CDT"], "America/Chicago"),
    (&["MST", "MDT"], "America/Denver"),
    (&["PST", "PDT"], "America/Los_Angeles"),
    (&["AKST", "AKDT"], "America/Anchorage"),
    (&["HST"], "Pacific/Honolulu"),
    (&["BRT"], "America/Sao_Paulo"),
    (&["BST"], "Europe/London"),
    (&["WET", "WEST"], "Europe/Lisbon"),
    (&["CET", "CEST"], "Europe/Paris"),
    (&["EET", "EEST"], "Europe/Bucharest"),
    (&["MSK"], "Europe/Moscow"),
    (&["SAST"], "Africa/Johannesburg"),
    (&["GST"], "Asia/Dubai"),
    (&["ICT"], "Asia/Ho_Chi_Minh"),
    (&["ICT"], "Asia/Bangkok"),
    (&["WIB"], "Asia/Jakarta"),
    (&["SGT"], "Asia/Singapore"),
    (&["MYT"], "Asia/Kuala_Lumpur"),
    (&["HKT"], "Asia/Hong_Kong"),
    (&["KST"], "Asia/Seoul"),
    (&["JST"], "Asia/Tokyo"),
    (&["AEST", "AEDT"], "Australia/Sydney"),
    (&["NZST", "NZDT"], "Pacific/Auckland"),
];

/// The zone that `TimeZone.getTimeZone` gives: one it does not know, `+08:00` and `UTC+8` among
/// them, is GMT.
pub fn legacy_zone(name: &str) -> Zone {
    let name = IDENTIFIERS.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
    let unknown = name.trim_start_matches(['U', 'T', 'C']).starts_with(['+', '-']);
    name.parse().ok().filter(|_| !unknown).unwrap_or(Zone::UTC)
}

/// The zone that a text names by an abbreviation or in full.
pub(super) fn named(name: &str) -> Option<Zone> {
    let lists_it = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    let region = ABBREVIATIONS.iter().find(|(names, _)| lists_it(names));
    region.map_or(name, |(_, region)| region).parse().ok()
}

/// The short name of a zone at an instant, if it has one.
pub(super) fn abbreviation(zone: Zone, instant: i128) -> Option<String> {
    let id = zone.to_string();
    let Ok(region) = id.parse::<Tz>() else { return Some(id) };
    let at = |instant| {
        let time = DateTime::from_timestamp(split_seconds(instant).0, 0)?.naive_utc();
        let offset = region.offset_from_utc_datetime(&time);
        offset.abbreviation().filter(|&name| name != "LMT").map(str::to_owned)
    };
    at(instant).or_else(|| at(seasons(zone)[0])).or_else(|| {
        ABBREVIATIONS.iter().find(|(_, it)| *it == id).map(|(names, _)| names[0].to_owned())
    })
}
