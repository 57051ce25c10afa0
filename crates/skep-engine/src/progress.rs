//! What a run tells about itself while its stages are on executors.

use std::fmt;

/// Hears of a run's stages and tasks. The scheduler calls it, so it must not block.
pub trait Observer: Send + Sync {
    /// A stage started, moved on or ended.
    fn stage(&self, progress: &StageProgress);

    /// An attempt at a task ended.
    fn task(&self, log: &TaskLog);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StageState {
    #[default]
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StageProgress {
    /// Counted from 1 through the whole run.
    pub number: usize,
    /// `Map 1` for a stage that reads a table, otherwise `Reducer 2`.
    pub name: String,
    pub state: StageState,
    pub tasks: usize,
    pub running: usize,
    pub finished: usize,
    /// Attempts that failed or were lost.
    pub retries: usize,
    /// Rows that the finished tasks put out.
    pub rows: u64,
    /// Bytes that the finished tasks wrote to the object store.
    pub shuffle_bytes: u64,
    /// The most memory that the operators of one task had reserved.
    pub peak_memory: u64,
}

/// The account of one attempt at a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskLog {
    pub stage: String,
    /// Counted from 0.
    pub task: usize,
    /// Counted from 1.
    pub attempt: usize,
    pub executor: String,
    pub succeeded: bool,
    pub text: String,
}

/// Each line of the text, after the name of the attempt. The last line has no line end.
impl fmt::Display for TaskLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stage, task, attempt, executor, .. } = self;
        for (index, line) in self.text.lines().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}{stage} task {task} attempt {attempt} on {executor}: {line}")?;
        }
        Ok(())
    }
}
