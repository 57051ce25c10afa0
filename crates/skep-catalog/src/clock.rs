//! The time, which a simulation takes over on its own thread.

use std::time::Duration;

use chrono::{DateTime, Utc};

#[cfg(test)]
thread_local! {
    /// How far a simulation has moved the clock on. Its waits only let other tasks run.
    pub static SIMULATED: std::cell::Cell<Option<chrono::TimeDelta>> = const { std::cell::Cell::new(None) };
}

pub(crate) fn now() -> DateTime<Utc> {
    #[cfg(test)]
    if let Some(ahead) = SIMULATED.get() {
        return Utc::now() + ahead;
    }
    Utc::now()
}

pub(crate) async fn sleep(duration: Duration) {
    #[cfg(test)]
    if SIMULATED.get().is_some() {
        return tokio::task::yield_now().await;
    }
    tokio::time::sleep(duration).await;
}
