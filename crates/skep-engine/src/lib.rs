//! Runs one plan, in this process or in stages on executors.
//!
//! ```text
//! Engine::execute -> planning -> in_process
//!                             -> stages -> scheduler <-- gRPC --> executor
//!                                   ^                                |
//!                                   +---- exchange (object store) <--+
//! ```
//!
//! An [`Engine`] belongs to one run. A [`Scheduler`] serves many runs, and starts their executors
//! through a [`Launcher`]: local processes here, pods in the operator.

mod analysis;
mod engine;
mod error;
mod exchange;
mod executor;
mod in_process;
mod joins;
mod key_filters;
mod launcher;
mod local;
mod memory;
mod operators;
mod own_stage;
mod planning;
mod pool;
mod progress;
mod run;
mod scheduler;
mod share;
mod slight;
mod stack;
mod stages;
mod streaming;
mod subplans;
#[cfg(test)]
mod testing;
mod timeline;
mod top_rows;
mod tuning;
mod wire;

pub use engine::{Engine, StatementOptions};
pub use error::describe;
pub use executor::{ExecutorOptions, SimulatedExecutors, run_executor};
pub use launcher::{ExecutorSpec, Launcher, Loss, LossCause, Pool};
pub use local::LocalExecutors;
pub use memory::parse_memory;
pub use progress::{AttemptProgress, Observer, StageProgress, StageState, TaskLog};
pub use run::RunOptions;
pub use scheduler::{ExecutorInfo, Scheduler, SchedulerOptions, Tls};
pub use share::{Claim, Limit, Queue, Share};
pub use stack::stack_bytes;
pub use timeline::Timeline;
pub use tuning::Tuning;
