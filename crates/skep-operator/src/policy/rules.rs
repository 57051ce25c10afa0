//! What a policy's spec means, in a cluster and outside one.

use chrono::{DateTime, NaiveTime, Utc};
use chrono_tz::Tz;
use skep_api::{CompactionPolicySpec, Window};
use skep_catalog::Thresholds;
use skep_session::{CompactionRules, Survey};

const DEFAULT_FILE_BYTES: u64 = 256_000_000;
const DEFAULT_SMALL_FILES: i32 = 10;

pub struct Policy {
    pub rules: CompactionRules,
    /// Why nothing may start now.
    pub pause: Option<String>,
}

impl Policy {
    /// The error says what is wrong with the spec.
    pub fn new(spec: &CompactionPolicySpec) -> Result<Self, String> {
        let (count, hive) = (|number: i32| number.max(1) as usize, Thresholds::default());
        let size = spec.target_file_size.as_ref().map(|size| {
            size.bytes()
                .ok_or_else(|| format!("targetFileSize is not a size such as 256Mi: {size}"))
        });
        let percent = spec.max_delta_percent.map(|percent| f64::from(percent) / 100.0);
        let rules = CompactionRules {
            names: spec.tables.names.clone(),
            labels: spec.tables.match_labels.clone(),
            thresholds: Thresholds {
                deltas: spec.max_deltas.map_or(hive.deltas, count),
                delta_ratio: percent.unwrap_or(hive.delta_ratio),
            },
            small_files: spec
                .small_files
                .as_ref()
                .map(|it| count(it.max_files.unwrap_or(DEFAULT_SMALL_FILES))),
            target_file_bytes: size.transpose()?.unwrap_or(DEFAULT_FILE_BYTES),
        };
        let pause = match &spec.window {
            Some(window) if !is_open(window, Utc::now())? => {
                Some(format!("the window opens at {}", window.start))
            }
            _ => spec.suspend.then(|| "the policy is suspended".into()),
        };
        Ok(Self { rules, pause })
    }

    /// What to tell the user if the policy has nothing to look after.
    pub fn selects_nothing(&self, survey: &Survey) -> Option<&'static str> {
        (survey.tables == 0).then_some(match self.rules.small_files {
            Some(_) => "spec.tables selects no managed table",
            None => "spec.tables selects no transactional table; plain ones need spec.smallFiles",
        })
    }
}

fn is_open(window: &Window, now: DateTime<Utc>) -> Result<bool, String> {
    let time = |text: &str| {
        let time = NaiveTime::parse_from_str(text, "%H:%M");
        time.map_err(|_| format!("the window's times must be like 23:30, not {text}"))
    };
    let name = window.time_zone.as_deref().unwrap_or("UTC");
    let zone: Tz =
        name.parse().map_err(|_| format!("{name} is not the IANA name of a time zone"))?;
    let (start, end, now) =
        (time(&window.start)?, time(&window.end)?, now.with_timezone(&zone).time());
    Ok(if start < end { (start..end).contains(&now) } else { !(end..start).contains(&now) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_span_midnight_in_its_own_zone() {
        let time_zone = Some("Asia/Shanghai".into());
        let window = Window { start: "23:00".into(), end: "02:00".into(), time_zone };
        let at = |time: &str| is_open(&window, format!("2026-01-01T{time}:00Z").parse().unwrap());
        let open = ["14:59", "15:00", "17:59", "18:00"].map(|time| at(time).unwrap());
        assert_eq!(open, [false, true, true, false]);
    }
}
