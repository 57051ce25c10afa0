//! The parts of a run's controls that are the same in a cluster and under `skep run`.

mod bookmark;
mod clean_up;
mod lateness;
mod prerequisites;

use std::time::Duration;

use skep_api::{Controls, Reason};
use skep_catalog::Location;
use skep_session::SessionOptions;

pub use bookmark::Bookmark;
pub(crate) use clean_up::CleanUp;
pub use clean_up::clean_up;
pub use lateness::{Durations, Lateness, overrun_time};
pub(crate) use prerequisites::time_left;
pub use prerequisites::{absent, await_present};

use crate::Error;

const DEFAULT_BACKOFF_SECONDS: i32 = 10;
const LONGEST_BACKOFF: Duration = Duration::from_secs(3600);
const MAX_ATTACHED_PARTS: usize = 100;

pub fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or_default())
}

/// The pause before the next try, if `made` retries leave one.
pub fn backoff(controls: &Controls, made: i32) -> Option<Duration> {
    let retries = controls.retries.as_ref().filter(|retries| made < retries.limit)?;
    let first = seconds(retries.backoff_seconds.unwrap_or(DEFAULT_BACKOFF_SECONDS));
    Some(first.saturating_mul(1 << made.clamp(0, 20)).min(LONGEST_BACKOFF))
}

/// Whether the same run could end otherwise on another try.
pub fn is_worth_retrying(error: &Error) -> bool {
    !matches!(error, Error::TakenOver)
        && !matches!(
            error.reason(),
            Reason::InvalidSpec | Reason::SyntaxError | Reason::Interrupted
        )
}

/// What the clean-up of a run that was refused or overtaken removed would be another's.
pub fn calls_for_clean_up(error: &Error) -> bool {
    error.reason() != Reason::InvalidSpec && !matches!(error, Error::Overtaken(_))
}

pub fn deadline_exceeded(limit: i32) -> Error {
    let message = format!("it was still running after its activeDeadlineSeconds, {limit}");
    Error::Stopped { reason: Reason::DeadlineExceeded, message }
}

/// The first parts in a job's output, to attach to a notice.
pub async fn parts_of(output: &str, options: &SessionOptions) -> Vec<Location> {
    let Ok(folder) = crate::output::locate(output.trim_end_matches('/'), options) else {
        return Vec::new();
    };
    let (_, files) = options.stores.list_folder(&folder).await.unwrap_or_default();
    let parts = files.into_iter().map(|file| file.location);
    parts.filter(|part| !part.name().starts_with(['_', '.'])).take(MAX_ATTACHED_PARTS).collect()
}

/// A statement without its indentation and its lines of comment, which a fix may change.
pub(crate) fn code_of(statement: &str) -> String {
    let mut lines: Vec<_> = statement.lines().map(str::trim).collect();
    lines.retain(|line| !line.is_empty() && !line.starts_with("--"));
    lines.join("\n")
}

/// `text` with values in place of `${name}` and `${hivevar:name}`. An unknown name stays as it is.
pub(crate) fn fill_in<'a>(text: &str, mut value: impl FnMut(&str) -> Option<&'a String>) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            Some([value(name.strip_prefix("hivevar:").unwrap_or(name))?.as_str(), rest])
        });
        filled.extend(known.unwrap_or(["${", piece]));
    }
    filled
}

/// The same with a run's variables, where an unknown name is a fault.
pub(crate) fn substitute(text: &str, variables: &[(String, String)]) -> Result<String, String> {
    let mut fault = None;
    let filled = fill_in(text, |name| {
        let found = variables.iter().rfind(|(known, _)| known == name);
        if found.is_none() {
            fault.get_or_insert_with(|| format!("there is no variable {name}"));
        }
        found.map(|(_, value)| value)
    });
    fault.map_or(Ok(filled), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_an_hour_and_end_at_the_limit() {
        let controls = serde_norway::from_str("retries: {limit: 100}").unwrap();
        let pauses = [0, 1, 2, 99, 100].map(|made| backoff(&controls, made).map(|it| it.as_secs()));
        assert_eq!(pauses, [Some(10), Some(20), Some(40), Some(3600), None]);
        assert_eq!(backoff(&Controls::default(), 0), None);
    }

    #[test]
    fn a_variable_is_replaced_once_and_an_unknown_one_is_refused() {
        let variables = [("day".to_owned(), "${day}1".to_owned())];
        assert_eq!(
            substitute("${day}/${hivevar:day}/${", &variables).unwrap(),
            "${day}1/${day}1/${"
        );
        assert_eq!(substitute("${dya}", &variables).unwrap_err(), "there is no variable dya");
    }
}
