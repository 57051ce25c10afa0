//! One scheduler for many runs: it starts executors, hands them tasks and settles their reports.
//!
//! Each stage is one Ballista job (`ballista`). Executors come in through the `gate`. All that
//! happens reaches one task as an event (`events`), so nothing is polled and nothing races.

mod ballista;
mod events;
mod gate;
mod job;
mod orders;
mod placement;
mod scaling;
mod sharing;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use crate::engine::Engine;
use crate::exchange::TaskOutput;
use crate::launcher::Loss;
use crate::run::{Run, RunOptions};
use events::{Event, EventLoop};
pub(crate) use job::JobSpec;
use state::State;

pub struct SchedulerOptions {
    /// Where executors reach the listener, such as `http://10.0.0.7:7070`.
    pub url: String,
    pub tls: Option<Tls>,
    /// How long an executor with nothing to do waits for another run.
    pub keep_warm: Duration,
}

/// The scheduler's certificate, and the authority by which executors check it.
#[derive(Clone)]
pub struct Tls {
    pub certificate_pem: String,
    pub key_pem: String,
    pub authority_pem: String,
}

/// An executor that was launched and has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutorInfo {
    pub id: String,
    pub pool: String,
    pub connected: bool,
    /// How many tasks it is running.
    pub running: usize,
}

/// The scheduler stops, and its executors with it, when the last clone and engine are dropped.
#[derive(Clone)]
pub struct Scheduler {
    state: Arc<Mutex<State>>,
    events: mpsc::UnboundedSender<Event>,
    _running: Arc<DropGuard>,
}

impl Scheduler {
    pub async fn start(listener: TcpListener, options: SchedulerOptions) -> Result<Self> {
        let state = Arc::new(Mutex::new(State::new(&options)));
        let (events, inbox) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let event_loop = EventLoop::new(Arc::clone(&state), events.clone()).await?;
        gate::open(listener, options.tls, Arc::clone(&state), events.clone(), stop.clone())?;
        tokio::spawn(stop.clone().run_until_cancelled_owned(event_loop.run(inbox)));
        Ok(Self { state, events, _running: Arc::new(stop.drop_guard()) })
    }

    /// The engine of one run.
    pub fn engine(&self, options: RunOptions) -> Engine {
        Engine::of_run(Run::new(self.clone(), options).resumable())
    }

    /// Tells the scheduler that an executor has ended, and why. An unknown id is ignored.
    pub fn executor_lost(&self, id: &str, loss: Loss) {
        self.losses().report(id, loss);
    }

    /// Whether this scheduler launched the executor and still counts on it.
    pub fn knows(&self, id: &str) -> bool {
        self.state.lock().executors.contains_key(id)
    }

    pub fn executors(&self) -> Vec<ExecutorInfo> {
        let state = self.state.lock();
        let describe = |executor: &state::Executor| ExecutorInfo {
            id: executor.spec.id.clone(),
            pool: executor.pool.name.clone(),
            connected: executor.is_connected(),
            running: executor.attempts.len(),
        };
        state.executors.values().map(describe).collect()
    }

    pub(crate) fn losses(&self) -> Losses {
        Losses(self.events.clone())
    }

    /// Runs every task of a stage. Dropping the future cancels those that have not finished.
    pub(crate) async fn run(&self, spec: JobSpec) -> Result<Vec<TaskOutput>> {
        let id = Uuid::now_v7().to_string();
        let (done, outcome) = oneshot::channel();
        let _cancel = CancelOnDrop { job: id.clone(), events: &self.events };
        self.events.send(Event::Submit { id, spec: Box::new(spec), done }).ok();
        let outcome =
            outcome.await.map_err(|_| exec_datafusion_err!("the scheduler has stopped"))?;
        outcome.map_err(DataFusionError::Execution)
    }

    /// Stops every executor and waits until they have ended.
    pub(crate) async fn stop_executors(&self) {
        let (done, stopped) = oneshot::channel();
        self.events.send(Event::StopExecutors(done)).ok();
        stopped.await.ok();
    }
}

/// Reports losses without keeping the scheduler alive.
#[derive(Clone)]
pub(crate) struct Losses(mpsc::UnboundedSender<Event>);

impl Losses {
    pub(crate) fn report(&self, id: &str, loss: Loss) {
        self.0.send(Event::Lost { executor: id.to_owned(), loss }).ok();
    }
}

struct CancelOnDrop<'a> {
    job: String,
    events: &'a mpsc::UnboundedSender<Event>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.events.send(Event::Cancel(std::mem::take(&mut self.job))).ok();
    }
}
