//! What a writer records about the values of a node, for each stripe and for the file.

use skep_types::{HiveType, format};

use super::proto;

#[derive(Clone, Default)]
pub(super) struct Summary {
    pub values: u64,
    pub has_null: bool,
    /// The least and greatest integer, day, timestamp or unscaled decimal.
    range: Option<(i128, i128)>,
    doubles: Option<(f64, f64)>,
    strings: Option<(Vec<u8>, Vec<u8>)>,
    /// Of integers, of booleans as 0 and 1, or of the lengths of strings.
    pub sum: i128,
    double_sum: f64,
}

impl Summary {
    pub fn widen<T: Copy + Ord + Into<i128>>(&mut self, values: &[T]) {
        if let Some((&min, &max)) = values.iter().min().zip(values.iter().max()) {
            let (min, max) = (min.into(), max.into());
            self.range = Some(self.range.map_or((min, max), |(a, b)| (a.min(min), b.max(max))));
        }
    }

    /// NaN shows only in the sum, which is where Hive looks for it.
    pub fn add_double(&mut self, value: f64) {
        self.double_sum += value;
        self.widen_doubles(value);
    }

    fn widen_doubles(&mut self, value: f64) {
        let (min, max) = self.doubles.unwrap_or((value, value));
        self.doubles = Some((min.min(value), max.max(value)));
    }

    pub fn widen_strings(&mut self, value: &[u8]) {
        match &mut self.strings {
            None => self.strings = Some((value.to_vec(), value.to_vec())),
            Some((min, _)) if value < min.as_slice() => value.clone_into(min),
            Some((_, max)) if value > max.as_slice() => value.clone_into(max),
            Some(_) => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.sum += other.sum;
        self.double_sum += other.double_sum;
        if let Some((min, max)) = other.range {
            self.widen(&[min, max]);
        }
        if let Some((min, max)) = other.doubles {
            self.widen_doubles(min);
            self.widen_doubles(max);
        }
        if let Some((min, max)) = &other.strings {
            self.widen_strings(min);
            self.widen_strings(max);
        }
    }

    pub fn message(&self, ty: &HiveType) -> proto::Statistics {
        let mut out = proto::Statistics {
            values: Some(self.values),
            has_null: Some(self.has_null),
            ..Default::default()
        };
        let ((min, max), sum) = (self.range.unzip(), i64::try_from(self.sum).ok());
        match *ty {
            HiveType::Boolean => {
                out.booleans = Some(proto::Booleans { trues: vec![self.sum as u64] });
            }
            HiveType::Binary => out.binaries = Some(proto::Binaries { bytes: sum }),
            HiveType::Date => {
                let [min, max] = [min, max].map(|day| Some(day? as i32));
                out.dates = Some(proto::Dates { min, max });
            }
            HiveType::Decimal { scale, .. } => {
                let [min, max] = [min, max].map(|value| {
                    let mut text = String::new();
                    format::decimal_trimmed(&mut text, value?, scale);
                    Some(text)
                });
                out.decimals = Some(proto::Decimals { min, max });
            }
            HiveType::Timestamp | HiveType::TimestampLocalTz => {
                let millis = |time: Option<i128>| Some(time?.div_euclid(1_000_000) as i64);
                let nanos = |time: Option<i128>| Some(time?.rem_euclid(1_000_000) as i32 + 1);
                out.timestamps = Some(proto::Timestamps {
                    min: millis(min),
                    max: millis(max),
                    min_nanos: nanos(min),
                    max_nanos: nanos(max),
                });
            }
            _ if ty.is_integral() => {
                let [min, max] = [min, max].map(|value| Some(value? as i64));
                out.integers = Some(proto::Integers { min, max, sum });
            }
            _ if ty.is_floating() => {
                let (min, max) = self.doubles.unzip();
                out.doubles = Some(proto::Doubles { min, max, sum: Some(self.double_sum) });
            }
            _ if ty.is_string() => {
                let (min, max) = self.strings.clone().unzip();
                out.strings = Some(proto::Strings { min, max, bytes: sum });
            }
            _ => {}
        }
        out
    }
}
