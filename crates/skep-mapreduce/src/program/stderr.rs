//! A program's stderr: Hadoop's `reporter:` lines, and the end of all the others.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use skep_tables::Counters;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Activity, READ_BYTES};

/// How much of the end is kept for the task's log.
const LOG_BYTES: usize = 16 << 10;
/// How much of that an error shows.
const TAIL_BYTES: usize = 2000;
const MAX_COUNTERS: usize = 1000;
/// A longer `reporter:` line is only logged.
const MAX_REPORT_BYTES: usize = 1024;
/// A child that left the program's process group can keep the pipe open for ever.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stderr {
    heard: Arc<Mutex<Heard>>,
    reader: Option<AbortOnDropHandle<()>>,
}

#[derive(Default)]
pub(super) struct Heard {
    counts: BTreeMap<(String, String), i64>,
    status: Option<String>,
    log: Vec<u8>,
    /// Bytes dropped from the start of the log.
    dropped: usize,
    /// The start of a line whose end has not come.
    line: Vec<u8>,
}

impl Stderr {
    pub fn follow(mut pipe: ChildStderr, activity: Arc<Activity>) -> Self {
        let heard = Arc::new(Mutex::new(Heard::default()));
        let shared = Arc::clone(&heard);
        let reader = tokio::spawn(async move {
            let mut buffer = vec![0; READ_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                if shared.lock().hear(&buffer[..length]) {
                    activity.progressed.store(true, Relaxed);
                }
            }
        });
        Self { heard, reader: Some(AbortOnDropHandle::new(reader)) }
    }

    /// Call once the program has ended.
    pub async fn finish(&mut self) -> Heard {
        if let Some(reader) = self.reader.take() {
            timeout(PATIENCE, reader).await.ok();
        }
        let mut heard = take(&mut *self.heard.lock());
        if !heard.line.is_empty() {
            heard.hear(b"\n");
        }
        heard
    }
}

impl Heard {
    /// Whether the bytes ended a `reporter:` line.
    fn hear(&mut self, bytes: &[u8]) -> bool {
        let mut reported = false;
        let mut line = take(&mut self.line);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.len() > MAX_REPORT_BYTES || line.ends_with(b"\n") {
                if line.len() <= MAX_REPORT_BYTES && self.report(&line).is_some() {
                    reported = true;
                } else {
                    self.log.extend_from_slice(&line);
                }
                line.clear();
            }
        }
        self.line = line;
        let excess = self.log.len().saturating_sub(LOG_BYTES);
        self.dropped += self.log.drain(..excess).len();
        reported
    }

    fn report(&mut self, line: &[u8]) -> Option<()> {
        let report = String::from_utf8_lossy(line.strip_prefix(b"reporter:")?);
        if let Some(status) = report.strip_prefix("status:") {
            self.status = Some(status.trim().to_owned());
            return Some(());
        }
        let parts: Vec<_> = report.strip_prefix("counter:")?.trim().split(',').collect();
        let [group, name, amount] = parts[..] else { return None };
        let amount: i64 = amount.trim().parse().ok()?;
        if self.counts.len() <= MAX_COUNTERS {
            let count = self.counts.entry((group.to_owned(), name.to_owned())).or_default();
            *count = count.saturating_add(amount);
        }
        Some(())
    }

    pub fn tail(&self) -> String {
        let start = self.log.len().saturating_sub(TAIL_BYTES);
        String::from_utf8_lossy(&self.log[start..]).trim_end().to_owned()
    }

    /// The error says what is wrong, as a predicate of the program.
    pub fn record(self, counters: &Counters) -> Result<(), String> {
        if self.counts.len() > MAX_COUNTERS {
            return Err(format!("reported more than the limit of {MAX_COUNTERS} counters"));
        }
        for ((group, name), amount) in &self.counts {
            counters.add(group, name, *amount);
        }
        if self.dropped > 0 {
            counters.log(&format!("({} earlier bytes of stderr were dropped)\n", self.dropped));
        }
        counters.log(&String::from_utf8_lossy(&self.log));
        if let Some(status) = self.status {
            counters.log(&format!("status: {status}\n"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_reports_count_however_the_pipe_cuts_them() {
        let text = "reporter:counter:g,n,2\r\nplain\nreporter:counter:g,n,x,1\n\
                    reporter:status:half\nreporter:counter:g,n,-5\n";
        for size in 1..text.len() {
            let (mut heard, counters) = (Heard::default(), Counters::default());
            for bytes in text.as_bytes().chunks(size) {
                heard.hear(bytes);
            }
            heard.record(&counters).unwrap();
            let values = counters.values();
            assert_eq!(values.counts["g"]["n"], -3);
            assert_eq!(values.log, "plain\nreporter:counter:g,n,x,1\nstatus: half\n");
        }
    }
}
