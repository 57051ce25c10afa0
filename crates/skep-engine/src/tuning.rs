//! Hive's settings that shape stages and tasks. None of them changes a result.

use datafusion::common::{Result, plan_datafusion_err, plan_err};

/// Hive's default for `hive.exec.reducers.max`.
const DEFAULT_MAX_REDUCERS: usize = 1009;
/// No stage has more tasks, whatever the settings ask.
pub(crate) const MAX_TASKS: usize = 10_000;

/// What the user set. The engine works out the rest from the data and the executors' memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    pub(crate) reducers: Option<usize>,
    max_reducers: Option<usize>,
    pub(crate) bytes_per_reducer: Option<u64>,
    pub(crate) split_bytes: Option<u64>,
    pub(crate) broadcast_bytes: Option<u64>,
    pub(crate) keeps_hot_keys: bool,
}

impl Tuning {
    /// Reads the settings through `setting`, which gives `None` for one that the user left alone.
    pub fn from_settings(setting: impl Fn(&str) -> Option<String>) -> Result<Self> {
        // As in Hadoop, a number below 1 asks for the default.
        let positive = |names: &[&str]| -> Result<Option<u64>> {
            let Some((name, text)) = names.iter().find_map(|n| Some((n, setting(n)?))) else {
                return Ok(None);
            };
            let number: i64 = text
                .trim()
                .parse()
                .map_err(|_| plan_datafusion_err!("{name} must be a whole number, not '{text}'"))?;
            Ok(u64::try_from(number).ok().filter(|number| *number > 0))
        };
        let reducers = positive(&["mapreduce.job.reduces", "mapred.reduce.tasks"])?;
        if reducers.is_some_and(|count| count > MAX_TASKS as u64) {
            return plan_err!("mapreduce.job.reduces must be at most {MAX_TASKS}");
        }
        let as_count = |count: u64| count.min(MAX_TASKS as u64) as usize;
        let is_off =
            |name| setting(name).is_some_and(|text| text.trim().eq_ignore_ascii_case("false"));
        let broadcasts = !is_off("hive.auto.convert.join");
        let broadcast_bytes = positive(&["hive.auto.convert.join.noconditionaltask.size"])?;
        Ok(Self {
            reducers: reducers.map(as_count),
            max_reducers: positive(&["hive.exec.reducers.max"])?.map(as_count),
            bytes_per_reducer: positive(&["hive.exec.reducers.bytes.per.reducer"])?,
            split_bytes: positive(&[
                "mapreduce.input.fileinputformat.split.maxsize",
                "mapred.max.split.size",
            ])?,
            broadcast_bytes: if broadcasts { broadcast_bytes } else { Some(0) },
            keeps_hot_keys: is_off("hive.optimize.skewjoin"),
        })
    }

    pub(crate) fn max_reducers(&self) -> usize {
        self.max_reducers.unwrap_or(DEFAULT_MAX_REDUCERS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(name: &str, value: &str) -> Result<Tuning> {
        Tuning::from_settings(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn the_old_name_of_a_setting_works_and_minus_one_means_automatic() {
        assert_eq!(tuning("mapred.reduce.tasks", " 3").unwrap().reducers, Some(3));
        assert_eq!(tuning("mapreduce.job.reduces", "-1").unwrap(), Tuning::default());
    }

    #[test]
    fn a_bad_value_is_refused_by_the_name_of_its_setting() {
        let error = tuning("mapred.max.split.size", "big").unwrap_err().to_string();
        assert!(error.contains("mapred.max.split.size must be a whole number"), "{error}");
        let error = tuning("mapreduce.job.reduces", "10001").unwrap_err().to_string();
        assert!(error.contains("at most 10000"), "{error}");
    }
}
