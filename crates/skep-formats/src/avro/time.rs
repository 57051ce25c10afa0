//! What the dates and timestamps of a file mean. Hive shifts a timestamp from its zone to UTC to
//! store it, and since version 3.1.2 records how.

use skep_types::Zone;

use super::Avro;
use super::container::Metadata;
use crate::calendar::{from_hybrid, legacy_wall, to_hybrid, with_day};
use crate::{Error, Result};

const ZONE_KEY: &str = "writer.time.zone";
const PROLEPTIC_KEY: &str = "writer.proleptic";
const LEGACY_ZONES_KEY: &str = "writer.zone.conversion.legacy";

/// What a `long` counts.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    nanos: i128,
    /// Whether it is a wall clock, and not an instant.
    local: bool,
}

/// Of a `long` with no logical type, when the table calls it a timestamp.
pub(super) const MILLIS: Unit = Unit { nanos: 1_000_000, local: false };

pub(super) fn unit(logical: &str) -> Option<Unit> {
    let local = logical.strip_prefix("local-");
    let nanos = match local.unwrap_or(logical).strip_prefix("timestamp-")? {
        "millis" => 1_000_000,
        "micros" => 1_000,
        "nanos" => 1,
        _ => return None,
    };
    Some(Unit { nanos, local: local.is_some() })
}

#[derive(Clone, Copy)]
pub(super) struct Conventions {
    hybrid: bool,
    zone: Zone,
    legacy_zones: bool,
}

impl Conventions {
    pub fn for_writing(format: &Avro, zone: Zone) -> Self {
        Self { hybrid: !format.write_proleptic, zone, legacy_zones: format.write_legacy_zones }
    }

    pub fn of(metadata: &Metadata, format: &Avro, reader: Zone) -> Result<Self> {
        let text = |key: &str| metadata.get(key).map(|value| String::from_utf8_lossy(value));
        let flag = |key: &str| text(key).map(|value| value.eq_ignore_ascii_case("true"));
        let zone = text(ZONE_KEY).map(|name| {
            name.parse().map_err(|_| Error::Data(format!("its time zone '{name}' is unknown")))
        });
        let zone: Option<Zone> = zone.transpose()?;
        Ok(Self {
            hybrid: !flag(PROLEPTIC_KEY).unwrap_or(format.assume_proleptic),
            zone: zone.unwrap_or(if format.skip_conversion { Zone::UTC } else { reader }),
            legacy_zones: flag(LEGACY_ZONES_KEY)
                .unwrap_or(zone.is_none() && format.assume_legacy_zones),
        })
    }

    pub fn record(self, metadata: &mut Metadata) {
        metadata.insert(ZONE_KEY.into(), self.zone.to_string().into());
        metadata.insert(PROLEPTIC_KEY.into(), (!self.hybrid).to_string().into());
        metadata.insert(LEGACY_ZONES_KEY.into(), self.legacy_zones.to_string().into());
    }

    pub fn date(self, stored: i32) -> i32 {
        if self.hybrid { from_hybrid(stored) } else { stored }
    }

    pub fn stored_date(self, days: i32) -> i32 {
        if self.hybrid { to_hybrid(days) } else { days }
    }

    pub fn timestamp(self, stored: i64, unit: Unit) -> i128 {
        let time = i128::from(stored) * unit.nanos;
        let wall = match self.legacy_zones {
            _ if unit.local => time,
            true => legacy_wall(self.zone, time),
            false => self.zone.to_wall(time),
        };
        if self.hybrid { with_day(wall, from_hybrid) } else { wall }
    }

    pub fn stored_timestamp(self, wall: i128, unit: Unit) -> Option<i64> {
        let wall = if self.hybrid { with_day(wall, to_hybrid) } else { wall };
        let mut time = if unit.local { wall } else { self.zone.to_instant(wall) };
        if self.legacy_zones && !unit.local {
            time += self.zone.to_wall(time) - legacy_wall(self.zone, time);
        }
        i64::try_from(time.div_euclid(unit.nanos)).ok()
    }
}
