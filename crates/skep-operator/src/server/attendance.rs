//! Whether the caller of `skep sql --cluster` is still there. One that is killed cannot say so.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// By run.
#[derive(Default)]
pub struct Attendance(Mutex<HashMap<String, Arc<Mutex<Instant>>>>);

/// A request in progress.
pub struct Visit(Arc<Mutex<Instant>>);

impl Attendance {
    pub fn visit(&self, uid: &str) -> Visit {
        Visit(self.last_seen(uid))
    }

    /// The time since the last request ended, or since the run was first asked about.
    pub fn absence(&self, uid: &str) -> Duration {
        let last_seen = self.last_seen(uid);
        // The map and this function hold one reference each; any other is a visit's.
        if Arc::strong_count(&last_seen) > 2 { Duration::ZERO } else { last_seen.lock().elapsed() }
    }

    pub fn forget(&self, uid: &str) {
        self.0.lock().remove(uid);
    }

    fn last_seen(&self, uid: &str) -> Arc<Mutex<Instant>> {
        self.0
            .lock()
            .entry(uid.into())
            .or_insert_with(|| Arc::new(Mutex::new(Instant::now())))
            .clone()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.0.lock() = Instant::now();
    }
}
