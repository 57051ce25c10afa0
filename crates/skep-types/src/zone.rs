//! Time zones, by the names and rules of Java's `ZoneId`.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::calendar::{self, NANOS_PER_DAY, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::{Error, Result};

/// A region such as `Asia/Shanghai`, or a fixed offset such as `GMT+08:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Zone(Rules);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rules {
    Region(Tz),
    /// `prefix` is an index into [`PREFIXES`].
    Fixed {
        prefix: u8,
        seconds: i32,
    },
}

const PREFIXES: [&str; 4] = ["UTC", "GMT", "UT", ""];
/// The zone tables stop before 2100, while their rules go on.
const LAST_TABULATED_YEAR: i32 = 2095;

impl Zone {
    pub const UTC: Self = Self(Rules::Fixed { prefix: 0, seconds: 0 });

    /// The zone of `TZ`, or else the machine's, or else UTC.
    pub fn system() -> Self {
        let named = |name: String| name.trim_start_matches(':').parse().ok();
        let from_variable = std::env::var("TZ").ok().and_then(named);
        from_variable.or_else(|| named(iana_time_zone::get_timezone().ok()?)).unwrap_or(Self::UTC)
    }

    /// How far the clocks are ahead of UTC at `instant`, in nanoseconds since 1970.
    #[inline]
    pub fn offset_seconds(self, instant: i128) -> i32 {
        match self.0 {
            Rules::Fixed { seconds, .. } => seconds,
            Rules::Region(region) => region_offset(region, instant),
        }
    }

    /// What the clocks show at `instant`.
    #[inline]
    pub fn to_wall(self, instant: i128) -> i128 {
        instant + self.offset_nanos(instant)
    }

    /// When the clocks show `wall`. A time that is skipped or repeated takes the earlier offset.
    pub fn to_instant(self, wall: i128) -> i128 {
        let before = self.offset_nanos(wall - NANOS_PER_DAY);
        let after = self.offset_nanos(wall + NANOS_PER_DAY);
        let holds = |offset| self.offset_nanos(wall - offset) == offset;
        wall - if before == after || holds(before) || !holds(after) { before } else { after }
    }

    fn offset_nanos(self, instant: i128) -> i128 {
        i128::from(self.offset_seconds(instant)) * NANOS_PER_SECOND
    }
}

fn region_offset(region: Tz, instant: i128) -> i32 {
    let days = calendar::day_of(instant);
    let shift = i64::from(days) - i64::from(tabulated_day(days));
    let seconds = calendar::split_seconds(instant).0.saturating_sub(shift * SECONDS_PER_DAY);
    let time = DateTime::from_timestamp(seconds, 0).unwrap_or(DateTime::<chrono::Utc>::MIN_UTC);
    region.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc()
}

/// `days`, or past the tables, a day within them with the same date and weekday.
fn tabulated_day(days: i32) -> i32 {
    let (year, month, day) = calendar::civil_from_days(days);
    if year <= LAST_TABULATED_YEAR {
        return days;
    }
    (LAST_TABULATED_YEAR - 28..=LAST_TABULATED_YEAR)
        .filter_map(|year| calendar::days_from_civil(year, month, day))
        .find(|other| (days - other) % 7 == 0)
        .unwrap_or(days)
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let fixed = PREFIXES.iter().zip(0..).find_map(|(text, prefix)| {
            let seconds = match name.strip_prefix(text)? {
                "" if !text.is_empty() => 0,
                "Z" if text.is_empty() => 0,
                offset => parse_offset(offset)?,
            };
            Some(Rules::Fixed { prefix, seconds })
        });
        let rules = fixed.or_else(|| name.parse().ok().map(Rules::Region));
        rules.map(Self).ok_or_else(|| Error::UnknownZone(name.to_owned()))
    }
}

/// `+8`, `+08`, `+8:30`, `+08:30`, `+0830` and the like, with optional seconds.
fn parse_offset(text: &str) -> Option<i32> {
    let (sign, rest) = text.split_at_checked(1)?;
    let digits = rest.replace(':', "");
    if !digits.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let number: i32 = digits.parse().ok()?;
    let packed = match digits.len() {
        1 | 2 => number * 10_000,
        3 | 4 => number * 100,
        5 | 6 => number,
        _ => return None,
    };
    let (hours, minutes, seconds) = (packed / 10_000, packed / 100 % 100, packed % 100);
    let total = hours * 3600 + minutes * 60 + seconds;
    match sign {
        _ if minutes > 59 || seconds > 59 || total > 18 * 3600 => None,
        "+" => Some(total),
        "-" => Some(-total),
        _ => None,
    }
}

impl Display for Zone {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (prefix, seconds) = match self.0 {
            Rules::Region(region) => return f.write_str(region.name()),
            Rules::Fixed { prefix, seconds } => (PREFIXES[usize::from(prefix)], seconds),
        };
        if seconds == 0 {
            return f.write_str(if prefix.is_empty() { "Z" } else { prefix });
        }
        let (sign, seconds) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
        write!(f, "{prefix}{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60)?;
        if seconds % 60 == 0 { Ok(()) } else { write!(f, ":{:02}", seconds % 60) }
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.to_string()
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}
