//! Primitive values from their text, by LazySimpleSerDe's rules and a table's `timestamp.formats`.

use std::sync::Arc;

use arrow::array::Decimal128Array;
use skep_types::calendar::checked_timestamp;
use skep_types::java_time::{Dialect, Pattern};
use skep_types::{HiveType, TextBuilder, Zone, parse};

use super::nested::{Decoded, Faults};
use crate::{Error, Result};

enum TimestampFormat {
    /// Milliseconds since 1970.
    Millis,
    Pattern(Pattern),
}

pub(super) struct Scalars {
    zone: Zone,
    /// Tried in turn, before the usual form.
    timestamp_formats: Vec<TimestampFormat>,
}

impl Scalars {
    /// `timestamp_formats` has a comma between formats, and `\,` for one inside a format.
    pub fn new(zone: Zone, timestamp_formats: &str) -> Result<Self> {
        let formats = timestamp_formats.replace("\\,", "\0");
        let formats = formats.split(',').filter(|format| !format.is_empty()).map(|format| {
            let pattern = match format.to_ascii_lowercase().as_str() {
                "millis" => return Ok(TimestampFormat::Millis),
                // With a fraction, it is in the usual form.
                "iso8601" => "yyyy-MM-dd'T'HH:mm:ss".into(),
                "rfc1123" => "EEE, d MMM yyyy HH:mm:ss z".into(),
                _ => format.replace('\0', ","),
            };
            let pattern = Pattern::new(&pattern, Dialect::Smart);
            let invalid =
                |error| Error::Definition(format!("timestamp.formats is not valid: {error}"));
            pattern.map(TimestampFormat::Pattern).map_err(invalid)
        });
        Ok(Self { zone, timestamp_formats: formats.collect::<Result<_>>()? })
    }

    /// An empty field that reads as NULL is no fault.
    pub fn parse<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
        ty: &HiveType,
    ) -> Result<Decoded> {
        let keeps_empty = ty.is_string() || *ty == HiveType::Binary;
        let cells = cells.map(|cell| cell.filter(|text| keeps_empty || !text.is_empty()));
        let mut faults = Faults::default();
        let is_timestamp = matches!(ty, HiveType::Timestamp | HiveType::TimestampLocalTz);
        if is_timestamp && !self.timestamp_formats.is_empty() {
            let values = cells.enumerate().map(|(row, cell)| {
                let value = self.timestamp(cell?, ty);
                if value.is_none() {
                    faults.add(row);
                }
                value
            });
            let array = Arc::new(values.collect::<Decimal128Array>().with_data_type(ty.arrow()));
            return Ok(Decoded { array, faults });
        }
        let mut builder = TextBuilder::new(ty, self.zone, cells.len())?;
        builder.extend(cells, |row| faults.add(row));
        Ok(Decoded { array: builder.finish(), faults })
    }

    fn timestamp(&self, bytes: &[u8], ty: &HiveType) -> Option<i128> {
        let text = str::from_utf8(bytes).ok()?;
        let is_wall = *ty == HiveType::Timestamp;
        let formatted = self.timestamp_formats.iter().find_map(|format| match format {
            TimestampFormat::Millis => {
                checked_timestamp(i128::from(parse::integer(bytes)?) * 1_000_000)
            }
            TimestampFormat::Pattern(pattern) if is_wall => Some(pattern.parse(text)?.wall),
            TimestampFormat::Pattern(pattern) => pattern.parse_instant(text, self.zone),
        });
        formatted.or_else(|| {
            if is_wall {
                parse::timestamp(bytes)
            } else {
                parse::timestamp_local_tz(bytes, self.zone)
            }
        })
    }
}
