//! Hadoop's `aggregate` reducer. A key such as `LongValueSum:word` says what to do with its values.

use std::collections::BTreeMap;
use std::io::Write;
use std::mem::take;

use async_stream::try_stream;
use bytes::Bytes;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use futures::TryStreamExt;
use skep_types::format;

use crate::keys::Cut;
use crate::lines::{self, Lines};

const KINDS: &str = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, \
                     StringValueMin, UniqValueCount or ValueHistogram";

/// `input` is sorted by key and then by value. As a combiner, it prints what it can read again.
pub(crate) fn run(mut input: Lines, separator: &str, is_combiner: bool) -> Lines {
    let cut = Cut { separator: separator.to_owned(), key_fields: 1 };
    let mut reducer = Reducer { cut, is_combiner, group: None, out: Vec::new() };
    Box::pin(try_stream! {
        while let Some(chunk) = input.try_next().await? {
            for line in lines::each(&chunk) {
                reducer.add(line)?;
            }
            yield Bytes::from(take(&mut reducer.out));
        }
        reducer.end_group();
        yield Bytes::from(reducer.out);
    })
}

enum State {
    Long(Option<i64>, fn(i64, i64) -> i64),
    Double(f64),
    Least(Option<Vec<u8>>),
    Greatest(Vec<u8>),
    /// The last value, and how many different ones there were.
    Unique(Option<Vec<u8>>, u64),
    Histogram(BTreeMap<Vec<u8>, i64>),
}

struct Reducer {
    cut: Cut,
    is_combiner: bool,
    group: Option<(Vec<u8>, State)>,
    out: Vec<u8>,
}

impl Reducer {
    fn add(&mut self, line: &[u8]) -> Result<()> {
        let (key, value) = self.cut.apply(line);
        if self.group.as_ref().is_none_or(|(current, _)| current != key) {
            self.end_group();
            self.group = Some((key.to_vec(), State::of(key)?));
        }
        let Some((_, state)) = &mut self.group else { return Ok(()) };
        // These need every value at the reducer.
        if self.is_combiner && matches!(state, State::Unique(..) | State::Histogram(_)) {
            self.out.extend_from_slice(line);
            self.out.push(b'\n');
            return Ok(());
        }
        state.add(value).ok_or_else(|| {
            exec_datafusion_err!("aggregate needs a number in the record {}", lines::excerpt(line))
        })
    }

    fn end_group(&mut self) {
        let Some((key, state)) = self.group.take() else { return };
        let name = match (self.is_combiner, &state) {
            (true, State::Unique(..) | State::Histogram(_)) => return,
            (true, _) => &key[..],
            (false, _) => key.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default(),
        };
        self.out.extend_from_slice(name);
        self.out.extend_from_slice(self.cut.separator.as_bytes());
        state.write(&mut self.out);
        self.out.push(b'\n');
    }
}

impl State {
    fn of(key: &[u8]) -> Result<Self> {
        Ok(match memchr::memchr(b':', key).map_or(&[][..], |colon| &key[..colon]) {
            b"LongValueSum" => Self::Long(None, i64::wrapping_add),
            b"LongValueMax" => Self::Long(None, i64::max),
            b"LongValueMin" => Self::Long(None, i64::min),
            b"DoubleValueSum" => Self::Double(0.0),
            b"StringValueMax" => Self::Greatest(Vec::new()),
            b"StringValueMin" => Self::Least(None),
            b"UniqValueCount" => Self::Unique(None, 0),
            b"ValueHistogram" => Self::Histogram(BTreeMap::new()),
            _ => {
                let key = lines::excerpt(key);
                return exec_err!("aggregate needs {KINDS} and a colon before the key {key}");
            }
        })
    }

    /// `None` if the value should be a number and is not.
    fn add(&mut self, value: &[u8]) -> Option<()> {
        match self {
            Self::Long(so_far, combine) => {
                let next = number(value)?;
                *so_far = Some(so_far.map_or(next, |so_far| combine(so_far, next)));
            }
            Self::Double(sum) => *sum += number::<f64>(value)?,
            Self::Least(least) => drop(least.get_or_insert_with(|| value.to_vec())),
            Self::Greatest(greatest) => value.clone_into(greatest),
            Self::Unique(last, _) if last.as_deref() == Some(value) => {}
            Self::Unique(last, count) => (*last, *count) = (Some(value.to_vec()), *count + 1),
            Self::Histogram(counts) => {
                let (item, count) = match memchr::memrchr(b'\t', value) {
                    Some(tab) => (&value[..tab], number(&value[tab + 1..])?),
                    None => (value, 1),
                };
                let total = counts.entry(item.to_vec()).or_default();
                *total = total.wrapping_add(count);
            }
        }
        Some(())
    }

    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Long(value, _) => format::integer(out, value.unwrap_or_default()),
            Self::Double(sum) => format::double(out, sum),
            Self::Least(value) => out.extend(value.unwrap_or_default()),
            Self::Greatest(value) => out.extend(value),
            Self::Unique(_, count) => format::integer(out, count as i64),
            Self::Histogram(counts) => write_histogram(counts.into_values().collect(), out),
        }
    }
}

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

/// How many values there are, then the least, median, greatest, mean and deviation of their counts.
fn write_histogram(mut counts: Vec<i64>, out: &mut Vec<u8>) {
    counts.sort_unstable();
    let (Some(least), Some(greatest)) = (counts.first(), counts.last()) else { return };
    let size = counts.len() as f64;
    let mean = counts.iter().map(|count| *count as f64).sum::<f64>() / size;
    let squares: f64 = counts.iter().map(|count| (*count as f64 - mean).powi(2)).sum();
    write!(out, "{}\t{least}\t{}\t{greatest}\t", counts.len(), counts[counts.len() / 2]).ok();
    format::double(out, mean);
    out.push(b'\t');
    format::double(out, (squares / size).sqrt());
}
