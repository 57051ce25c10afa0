//! The one task that acts on the scheduler's state.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::Result;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::{MissedTickBehavior, interval, sleep_until};
use tokio_util::task::TaskTracker;

use super::Losses;
use super::ballista::Ballista;
use super::job::{Done, Job, JobSpec};
use super::state::{Effect, Link, State};
use crate::error::describe;
use crate::launcher::{Loss, LossCause};
use crate::run::closed_tracker;
use crate::wire::protocol::Update;

/// Only time limits wait for the tick. Work moves on the event that frees it.
const TICK: Duration = Duration::from_millis(250);
/// A round looks at every executor, so the events that came during one share the next.
const EVENTS_IN_A_ROUND: usize = 1024;
/// Scaling weighs every executor, and so rests for a millisecond for each this many of them.
const EXECUTORS_FOR_A_REST: usize = 50;

pub(super) enum Event {
    Submit { id: String, spec: Box<JobSpec>, done: Done },
    Cancel(String),
    Connected,
    Update { executor: String, update: Update },
    Disconnected(String),
    Lost { executor: String, loss: Loss },
    StopExecutors(oneshot::Sender<()>),
}

pub(super) struct EventLoop {
    state: Arc<Mutex<State>>,
    ballista: Ballista,
    losses: Losses,
    /// Launches and stops that are under way.
    errands: TaskTracker,
}

impl EventLoop {
    pub(super) async fn new(
        state: Arc<Mutex<State>>,
        events: UnboundedSender<Event>,
    ) -> Result<Self> {
        let ballista = Ballista::start().await?;
        Ok(Self { state, ballista, losses: Losses(events), errands: closed_tracker() })
    }

    pub(super) async fn run(self, mut inbox: UnboundedReceiver<Event>) {
        let mut tick = interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut events = Vec::new();
        let (mut rested, mut owes_scaling) = (Instant::now(), false);
        loop {
            tokio::select! {
                1.. = inbox.recv_many(&mut events, EVENTS_IN_A_ROUND) => {
                    for event in events.drain(..) {
                        // Scaling must see a new stage before one executor takes all its tasks.
                        if matches!(event, Event::Submit { .. }) {
                            rested = Instant::now();
                        }
                        self.handle(event).await;
                    }
                }
                _ = tick.tick() => {
                    let mut state = self.state.lock();
                    state.expire();
                    state.double_stragglers();
                }
                () = sleep_until(rested.into()), if owes_scaling => {}
            }
            owes_scaling = Instant::now() < rested;
            if !owes_scaling {
                let mut state = self.state.lock();
                state.scale_up();
                let rest = state.executors.len() / EXECUTORS_FOR_A_REST;
                rested = Instant::now() + Duration::from_millis(rest as u64);
            }
            while self.state.lock().dispatch() {}
            self.carry_out_effects().await;
        }
    }

    async fn handle(&self, event: Event) {
        match event {
            Event::Submit { id, spec, done } => {
                match self.ballista.submit(&id, spec.stage.tasks()).await {
                    Ok(ledger) => self.state.lock().add_job(&id, Job::new(*spec, ledger, done)),
                    Err(error) => drop(done.send(Err(describe(&error)))),
                }
            }
            Event::Cancel(job) => self.state.lock().end_job(&job, Err("cancelled".to_owned())),
            Event::Connected => {}
            Event::Update { executor, update } => {
                let mut state = self.state.lock();
                if let Some(executor) = state.executors.get_mut(&executor) {
                    executor.draining |= update.draining;
                }
                if let Some(report) = update.report {
                    state.report(&executor, report);
                }
                if state
                    .executors
                    .get(&executor)
                    .is_some_and(|e| e.draining && e.attempts.is_empty())
                {
                    state.dismiss(&executor, "it was told to end");
                }
            }
            Event::Disconnected(executor) => {
                if let Some(executor) = self.state.lock().executors.get_mut(&executor) {
                    executor.link = Link::Broken(Instant::now());
                }
            }
            Event::Lost { executor, loss } => self.state.lock().lose(&executor, &loss),
            Event::StopExecutors(done) => {
                let ids: Vec<_> = self.state.lock().executors.keys().cloned().collect();
                ids.iter().for_each(|id| self.state.lock().dismiss(id, "the run is over"));
                self.carry_out_effects().await;
                self.errands.wait().await;
                done.send(()).ok();
            }
        }
    }

    async fn carry_out_effects(&self) {
        let effects = take(&mut self.state.lock().effects);
        for effect in effects {
            if let Err(error) = self.carry_out(effect).await {
                tracing::warn!(%error, "Ballista could not forget a job");
            }
        }
    }

    async fn carry_out(&self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Progress(observer, progress) => observer.stage(&progress),
            Effect::Log(observer, log) => observer.task(&log),
            Effect::Attempt(observer, progress) => observer.attempt(&progress),
            Effect::Finish(job, done, outcome) => {
                done.send(outcome).ok();
                self.ballista.forget_job(&job).await?;
            }
            Effect::Launch(launcher, spec) => {
                let (losses, state) = (self.losses.clone(), Arc::clone(&self.state));
                self.errands.spawn(async move {
                    let launched = launcher.launch(&spec).await;
                    let still_wanted = state.lock().executors.contains_key(&spec.id);
                    match launched {
                        Err(message) => {
                            losses.report(&spec.id, Loss { cause: LossCause::Crashed, message });
                        }
                        // Its stop came too early to find anything.
                        Ok(()) if !still_wanted => launcher.stop(&spec.id).await,
                        Ok(()) => {}
                    }
                });
            }
            Effect::Stop(launcher, executor, attempts) => {
                self.errands.spawn(async move {
                    launcher.stop(&executor).await;
                    drop(attempts);
                });
            }
        }
        Ok(())
    }
}
