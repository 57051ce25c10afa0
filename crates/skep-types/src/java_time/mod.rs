//! Java's date patterns, such as `dd/MMM/yyyy:HH:mm:ss Z`, in the US English locale.

mod legacy;
mod read;
mod resolve;
mod write;
mod zones;

pub use legacy::{FIRST_GREGORIAN_DAY, from_hybrid, to_hybrid};
pub use zones::legacy_zone;

use crate::Zone;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// From Monday.
pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The day of the week, from 0 for Monday.
pub fn weekday(days: i32) -> u32 {
    (i64::from(days) + 3).rem_euclid(7) as u32
}

/// Which of Java's classes a pattern follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// `DateTimeFormatter`. It reads 30 February as the last day of that month.
    Smart,
    /// `DateTimeFormatter` with the strict resolver.
    Strict,
    /// `DateTimeFormatter` with the lenient resolver, which carries any excess into the next unit.
    Lenient,
    /// `SimpleDateFormat`, with the Julian calendar before 1582.
    Simple,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the date pattern '{pattern}' is not valid: {cause}")]
pub struct BadDatePattern {
    pattern: String,
    cause: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Text(String),
    /// A letter, and how many times it is repeated.
    Field(u8, usize),
    StartOptional,
    EndOptional,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    tokens: Vec<Token>,
    dialect: Dialect,
}

/// What a text says: a time on the wall, in nanoseconds since 1970, and perhaps on whose wall.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parsed {
    pub wall: i128,
    pub zone: Option<Zone>,
}

impl Pattern {
    pub fn new(pattern: &str, dialect: Dialect) -> Result<Self, BadDatePattern> {
        let tokens = tokenize(pattern, dialect)
            .map_err(|cause| BadDatePattern { pattern: pattern.to_owned(), cause })?;
        Ok(Self { tokens, dialect })
    }

    /// The instant that `text` names, taking it to be in `zone` unless it has its own.
    pub fn parse_instant(&self, text: &str, zone: Zone) -> Option<i128> {
        let parsed = self.parse(text)?;
        let zone = parsed.zone.unwrap_or(zone);
        Some(match self.dialect {
            Dialect::Simple => legacy::to_instant(zone, parsed.wall),
            _ => zone.to_instant(parsed.wall),
        })
    }
}

fn tokenize(pattern: &str, dialect: Dialect) -> Result<Vec<Token>, String> {
    let (mut tokens, mut quoted, mut depth) = (Vec::new(), false, 0usize);
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        let modern = !quoted && dialect != Dialect::Simple;
        match character {
            '\'' if characters.next_if_eq(&'\'').is_none() => quoted = !quoted,
            'a'..='z' | 'A'..='Z' if !quoted => {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
                if !allows(dialect, character, count) {
                    return Err(format!("'{}' is no field", character.to_string().repeat(count)));
                }
                tokens.push(Token::Field(character as u8, count));
            }
            '[' if modern => {
                depth += 1;
                tokens.push(Token::StartOptional);
            }
            ']' if modern => {
                depth = depth.checked_sub(1).ok_or("a ']' has no '['")?;
                tokens.push(Token::EndOptional);
            }
            '{' | '}' | '#' if modern => return Err(format!("'{character}' must be quoted")),
            _ => match tokens.last_mut() {
                Some(Token::Text(text)) => text.push(character),
                _ => tokens.push(Token::Text(character.into())),
            },
        }
    }
    tokens.extend(std::iter::repeat_n(Token::EndOptional, depth));
    if quoted { Err("a quote is not closed".into()) } else { Ok(tokens) }
}

fn allows(dialect: Dialect, letter: char, count: usize) -> bool {
    const WIDEST: usize = 19;
    if dialect == Dialect::Simple {
        return count <= WIDEST && "GyYMLwWDdFEuaHkKhmsSzZX".contains(letter);
    }
    match letter {
        'a' | 'W' | 'F' => count == 1,
        'd' | 'H' | 'k' | 'K' | 'h' | 'm' | 's' | 'w' => count <= 2,
        'D' => count <= 3,
        'z' => count <= 4,
        'G' | 'M' | 'L' | 'Q' | 'q' | 'E' | 'e' | 'c' | 'Z' | 'X' | 'x' => count <= 5,
        'S' => count <= 9,
        'y' | 'u' | 'Y' | 'A' | 'n' | 'N' => count <= WIDEST,
        'V' => count == 2,
        'O' => count == 1 || count == 4,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::calendar::NANOS_PER_SECOND;

    fn read(dialect: Dialect, pattern: &str, text: &str) -> Option<String> {
        let instant = Pattern::new(pattern, dialect).unwrap().parse_instant(text, Zone::UTC)?;
        let mut out = String::new();
        crate::format::timestamp(&mut out, instant);
        Some(out)
    }

    #[test]
    fn the_dialects_differ_on_a_day_that_the_month_lacks() {
        let day = |dialect| read(dialect, "uuuuMMdd", "20230230");
        assert_eq!(day(Dialect::Smart).unwrap(), "2023-02-28 00:00:00");
        assert_eq!(day(Dialect::Lenient).unwrap(), "2023-03-02 00:00:00");
        assert_eq!(day(Dialect::Strict), None);
    }

    #[test]
    fn only_the_old_dialect_forgives_missing_fields_and_extra_text() {
        assert_eq!(read(Dialect::Smart, "yyyy-MM", "2024-07"), None);
        assert_eq!(read(Dialect::Smart, "yyyy-MM-dd", "2024-07-09 10:00"), None);
        assert_eq!(read(Dialect::Simple, "yyyy-MM", "2024-7-09").unwrap(), "2024-07-01 00:00:00");
    }

    #[test]
    fn an_optional_part_may_be_absent() {
        let time = |text| read(Dialect::Smart, "yyyy-MM-dd[ HH:mm[:ss]]", text);
        assert_eq!(time("2024-07-09").unwrap(), "2024-07-09 00:00:00");
        assert_eq!(time("2024-07-09 10:20").unwrap(), "2024-07-09 10:20:00");
        assert_eq!(time("2024-07-09 10"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn what_is_written_reads_back(seconds in 0i64..200_000_000_000, simple: bool) {
            let dialect = if simple { Dialect::Simple } else { Dialect::Smart };
            let zone: Zone = "America/St_Johns".parse().unwrap();
            let instant = i128::from(seconds) * NANOS_PER_SECOND;
            for pattern in ["dd/MMM/yyyy:HH:mm:ss Z", "EEEE yyyyDDD h 'o''clock' a mmssSSS XXX"] {
                let (pattern, mut text) = (Pattern::new(pattern, dialect).unwrap(), String::new());
                pattern.format(&mut text, instant, zone);
                prop_assert_eq!(pattern.parse_instant(&text, Zone::UTC), Some(instant), "{}", text);
            }
        }
    }
}
