//! Writing an instant by a pattern.

use super::{Dialect, MONTHS, Pattern, Token, WEEKDAYS, legacy, weekday, zones};
use crate::Zone;
use crate::calendar::{self, NANOS_PER_SECOND, SECONDS_PER_DAY};

struct Moment {
    instant: i128,
    zone: Zone,
    offset: i32,
    days: i32,
    year: i32,
    month: u32,
    day: u32,
    second_of_day: i64,
    nanos: i64,
    simple: bool,
}

impl Pattern {
    /// Writes what the clocks of `zone` show at `instant`.
    pub fn format(&self, out: &mut String, instant: i128, zone: Zone) {
        let simple = self.dialect == Dialect::Simple;
        let offset = if simple {
            legacy::offset_seconds(zone, instant)
        } else {
            zone.offset_seconds(instant)
        };
        let (seconds, nanos) =
            calendar::split_seconds(instant + i128::from(offset) * NANOS_PER_SECOND);
        let days = seconds.div_euclid(SECONDS_PER_DAY) as i32;
        let (year, month, day) =
            if simple { legacy::hybrid_date(days) } else { calendar::civil_from_days(days) };
        let (second_of_day, nanos) = (seconds.rem_euclid(SECONDS_PER_DAY), nanos.into());
        let moment =
            Moment { instant, zone, offset, days, year, month, day, second_of_day, nanos, simple };
        for token in &self.tokens {
            match *token {
                Token::Text(ref text) => out.push_str(text),
                Token::Field(letter, count) => moment.write(out, letter, count),
                Token::StartOptional | Token::EndOptional => {}
            }
        }
    }
}

fn write_number(out: &mut String, value: i64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.extend((value < 0).then_some('-'));
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

impl Moment {
    fn write(&self, out: &mut String, letter: u8, count: usize) {
        match (letter, count) {
            (b'M' | b'L', 3..) => out.push_str(self.name(MONTHS[self.month as usize - 1], count)),
            (b'E', _) | (b'e' | b'c', 3..) => {
                out.push_str(self.name(WEEKDAYS[weekday(self.days) as usize], count));
            }
            (b'G', 4) if !self.simple => {
                out.push_str(if self.year > 0 { "Anno Domini" } else { "Before Christ" });
            }
            (b'G', _) => out.push_str(self.name(if self.year > 0 { "AD" } else { "BC" }, count)),
            (b'a', _) => out.push_str(if self.second_of_day < 12 * 3600 { "AM" } else { "PM" }),
            (b'Q' | b'q', 3) => out.push_str(["Q1", "Q2", "Q3", "Q4"][self.quarter()]),
            (b'Q' | b'q', 4) => {
                out.extend([["1st", "2nd", "3rd", "4th"][self.quarter()], " quarter"])
            }
            (b'Q' | b'q', _) => write_number(out, self.quarter() as i64 + 1, count % 5),
            (b'S', _) if self.simple => write_number(out, self.nanos / 1_000_000, count),
            (b'S', _) => write_number(out, self.nanos / 10i64.pow(9 - count as u32), count),
            (b'u', _) if self.simple => write_number(out, (weekday(self.days) + 1).into(), count),
            (b'y' | b'u' | b'Y', 2) => write_number(out, self.number(letter).abs() % 100, 2),
            (b'y' | b'u' | b'Y', 4..) if !self.simple => {
                let year = self.number(letter);
                out.extend((year > 0 && year.ilog10() as usize >= count).then_some('+'));
                write_number(out, year, count);
            }
            (b'V' | b'z' | b'Z' | b'X' | b'x' | b'O', _) => self.write_zone(out, letter, count),
            _ => write_number(out, self.number(letter), count),
        }
    }

    fn name(&self, full: &'static str, count: usize) -> &'static str {
        match count {
            5 if !self.simple => &full[..1],
            4.. => full,
            _ => &full[..full.len().min(3)],
        }
    }

    fn quarter(&self) -> usize {
        (self.month as usize - 1) / 3
    }

    fn number(&self, letter: u8) -> i64 {
        let (hour, day) = (self.second_of_day / 3600, i64::from(self.day));
        // American weeks start on Sunday, and a week belongs to the year of its Saturday.
        let from_sunday = i64::from((weekday(self.days) + 1) % 7);
        let saturday = || self.days.saturating_add(6 - from_sunday as i32);
        match letter {
            b'y' if self.year <= 0 => 1 - i64::from(self.year),
            b'y' | b'u' => self.year.into(),
            b'Y' => calendar::civil_from_days(saturday()).0.into(),
            b'M' | b'L' => self.month.into(),
            b'w' => (day_of_year(saturday()) - 1) / 7 + 1,
            b'W' => (day + 5 - from_sunday) / 7 + 1,
            b'D' => day_of_year(self.days),
            b'd' => day,
            b'F' if self.simple => (day - 1) / 7 + 1,
            b'F' => (day - 1) % 7 + 1,
            b'e' | b'c' => from_sunday + 1,
            b'H' => hour,
            b'k' => (hour + 23) % 24 + 1,
            b'K' => hour % 12,
            b'h' => (hour + 11) % 12 + 1,
            b'm' => self.second_of_day / 60 % 60,
            b's' => self.second_of_day % 60,
            b'A' => self.second_of_day * 1000 + self.nanos / 1_000_000,
            b'N' => self.second_of_day * 1_000_000_000 + self.nanos,
            _ => self.nanos,
        }
    }

    fn write_zone(&self, out: &mut String, letter: u8, count: usize) {
        let count = if self.simple && letter == b'Z' { 1 } else { count };
        match (letter, count) {
            (b'V', _) | (b'z', 4..) => out.push_str(&self.zone.to_string()),
            (b'z', _) => match zones::abbreviation(self.zone, self.instant) {
                Some(name) => out.push_str(&name),
                None => self.write_zone(out, b'O', 4),
            },
            (b'O', _) | (b'Z', 4) if self.offset == 0 => out.push_str("GMT"),
            (b'O', _) | (b'Z', 4) => {
                out.push_str("GMT");
                self.write_offset(out, count.min(2), ":", count == 4);
            }
            (b'X', _) | (b'Z', 5) if self.offset == 0 => out.push('Z'),
            (b'Z', ..=3) => self.write_offset(out, 2, "", true),
            _ => self.write_offset(
                out,
                2,
                if count == 3 || count == 5 { ":" } else { "" },
                count > 1,
            ),
        }
    }

    fn write_offset(&self, out: &mut String, hour_width: usize, colon: &str, zero_minutes: bool) {
        let minutes = i64::from(self.offset.abs()) / 60;
        out.push(if self.offset < 0 { '-' } else { '+' });
        write_number(out, minutes / 60, hour_width);
        if zero_minutes || minutes % 60 != 0 {
            out.push_str(colon);
            write_number(out, minutes % 60, 2);
        }
    }
}

fn day_of_year(days: i32) -> i64 {
    let new_year = calendar::days_from_civil(calendar::civil_from_days(days).0, 1, 1);
    i64::from(days) - i64::from(new_year.unwrap_or(days)) + 1
}
