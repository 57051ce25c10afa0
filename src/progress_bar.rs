//! A line on the terminal that shows how far a slow statement has come.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use skep_session::Progress;

const PERIOD: Duration = Duration::from_millis(250);
const WIDTH: usize = 30;
const ERASE_TO_END: &str = "\x1b[K";

/// Of the statement that this process is running.
pub static PROGRESS: LazyLock<Arc<Progress>> = LazyLock::new(Arc::default);

/// Draws until it is dropped, on a thread of its own since a query keeps the others busy.
pub struct ProgressBar(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl ProgressBar {
    pub fn start() -> Self {
        PROGRESS.set(0, 0);
        let start = || {
            let (stop, stopped) = mpsc::channel();
            (stop, std::thread::spawn(move || draw(&stopped)))
        };
        Self(io::stderr().is_terminal().then(start))
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// What a line must start with to replace a bar.
pub fn eraser() -> &'static str {
    if io::stderr().is_terminal() { ERASE_TO_END } else { "" }
}

fn draw(stopped: &mpsc::Receiver<()>) {
    let started = Instant::now();
    while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
        let share = PROGRESS.share();
        let bar = "#".repeat((share * WIDTH as f64) as usize);
        let (percent, seconds) = (100.0 * share, started.elapsed().as_secs());
        let line = format!("[{bar:-<WIDTH$}] {percent:3.0}% {seconds} s{ERASE_TO_END}\r");
        let _ = io::stderr().write_all(line.as_bytes());
    }
    let _ = io::stderr().write_all(ERASE_TO_END.as_bytes());
}
