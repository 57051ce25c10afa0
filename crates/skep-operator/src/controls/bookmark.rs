//! Keeps a script from writing twice, however often and wherever it is tried.
//!
//! A statement is entered just before its commit, and the catalog later says whether that landed.
//! Another attempt skips the statements that have taken effect, and repeats those that only set the
//! session up. It takes the temporary tables over, since what they were made from may have changed.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use skep_api::OnFailure;
use skep_catalog::{Catalog, CommitGate, Intent, Location, Stores, system_folder};
use skep_session::{
    Effect, ErrorKind, Flow, Listener, Outcome, Rows, Session, SessionOptions, Step,
};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{CleanUp, code_of};
use crate::protocol::sha256;
use crate::{Error, Result, stored};

const STORE_PATIENCE: Duration = Duration::from_secs(5);
const WAY_OUT: &str = "`skep backfill --force` or a ScheduleRun's `restart` starts a date over";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    sha256: String,
    line: usize,
    /// Whether it changed only temporary tables.
    #[serde(default)]
    is_temporary: bool,
    /// The input of such a statement is gone, so it can never start over.
    #[serde(skip)]
    moves_files: bool,
}

impl Statement {
    fn of(step: &Step) -> Self {
        let sha256 = sha256(&format!("{};{}", step.database, code_of(&step.text)));
        Self { sha256, line: step.line, is_temporary: false, moves_files: step.moves_files }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    done: Vec<Statement>,
    committing: Option<(Statement, Option<Intent>)>,
    /// What has followed the last attempt.
    clean_up: Option<CleanUp>,
    /// Writes that failed while the script went on, as `hive.cli.errors.ignore` has it.
    #[serde(default)]
    passed_over: Vec<Statement>,
    /// Tells a repeated request from another attempt's write of the same.
    #[serde(default)]
    write: String,
    /// Set once another attempt has written the next revision. Nothing may follow from this one.
    #[serde(skip)]
    is_overtaken: bool,
    /// Whether an attempt has begun from here.
    #[serde(skip)]
    is_taken_up: bool,
    /// The number of the file that this was read from or kept in.
    #[serde(skip)]
    revision: u64,
    /// Those of `done` that this attempt has yet to meet.
    #[serde(skip)]
    ahead: Vec<Statement>,
    /// The running statement, if it is one to skip the next time.
    #[serde(skip)]
    running: Option<(Statement, Effect)>,
}

impl Place {
    /// Skipping is sound only if what took effect is still there, and no new write comes before it.
    fn check_edits(&self, steps: &[Step]) -> Result<(), String> {
        let (mut missing, mut passed_over) = (self.done.clone(), self.passed_over.clone());
        let mut early = None;
        for step in steps {
            let is_new = !cross_off(&mut missing, step) && !cross_off(&mut passed_over, step);
            if is_new
                && !missing.is_empty()
                && matches!(step.effect, Effect::Commit | Effect::Write)
            {
                early.get_or_insert(step.line);
            }
        }
        match (missing.first(), early) {
            (Some(Statement { line, .. }), _) => Err(format!(
                "the statement that was at line {line} took effect in an earlier attempt, and it \
                 or its database has changed since"
            )),
            (None, Some(line)) => Err(format!(
                "the statement at line {line} is new, and must come after those that took effect \
                 in an earlier attempt"
            )),
            (None, None) => Ok(()),
        }
    }
}

pub struct Bookmark {
    stores: Arc<Stores>,
    revisions: Location,
    /// The folder of the script's temporary tables.
    pub(crate) tables: Location,
    place: Mutex<Place>,
}

impl Bookmark {
    pub(crate) fn new(stores: Arc<Stores>, revisions: Location, tables: Location) -> Self {
        Self { stores, revisions, tables, place: Mutex::default() }
    }

    /// One that goes with `folder`.
    pub(crate) fn within(stores: Arc<Stores>, folder: &Location) -> Self {
        Self::new(stores, folder.child("bookmark"), folder.child("tables"))
    }

    /// One for this process alone. What it does not [`Self::discard`], the warehouse's sweep removes.
    pub fn temporary(options: &SessionOptions) -> Self {
        let folder = system_folder(&options.warehouse, "temporary");
        let folder = folder.child(&Uuid::now_v7().simple().to_string());
        Self::new(options.stores.clone(), folder.child("bookmark"), folder)
    }

    /// Removes a [`Self::temporary`] one, with the script's temporary tables.
    pub async fn discard(&self) -> Result<()> {
        Ok(self.stores.delete_tree(&self.tables).await?)
    }

    async fn read(&self) -> Result<Place> {
        let latest = stored::read_latest(&self.stores, &self.revisions).await?;
        Ok(latest.map(|(revision, place)| Place { revision, ..place }).unwrap_or_default())
    }

    async fn keep(&self, place: &mut Place) -> Result<()> {
        if !place.is_overtaken {
            (place.revision, place.write) = (place.revision + 1, Uuid::now_v7().to_string());
            let kept =
                stored::write_revision(&self.stores, &self.revisions, place.revision, &*place);
            place.is_overtaken = !kept.await?;
        }
        if place.is_overtaken { Err(self.overtaken()) } else { Ok(()) }
    }

    fn overtaken(&self) -> Error {
        Error::Overtaken(self.revisions.to_string())
    }

    /// How a script's attempt has ended. Another attempt may be why it failed, in whatever words,
    /// and a session that ignores errors ends well even so.
    pub async fn conclude(&self, outcome: skep_session::Result<()>) -> Result<()> {
        let is_overtaken = match outcome {
            Ok(()) => self.place.lock().await.is_overtaken,
            Err(_) => self.is_overtaken().await,
        };
        if is_overtaken { Err(self.overtaken()) } else { Ok(outcome?) }
    }

    /// Whether another attempt has written since this one began, as far as the store tells.
    pub async fn is_overtaken(&self) -> bool {
        let mut place = self.place.lock().await;
        if place.is_taken_up
            && let Ok(Ok(latest)) = tokio::time::timeout(STORE_PATIENCE, self.read()).await
        {
            place.is_overtaken |= latest.revision > place.revision;
        }
        place.is_overtaken
    }

    pub(super) fn keeping_tables(&self, catalog: Catalog) -> Catalog {
        catalog.keeping_temporary_tables_in(self.tables.clone())
    }

    pub(super) async fn note(&self, clean_up: CleanUp) -> Result<()> {
        loop {
            let mut place = self.read().await?;
            place.clean_up = Some(clean_up.or_earlier(place.clean_up));
            let kept = self.keep(&mut place).await;
            // As in `settled`.
            if !place.is_overtaken {
                return kept;
            }
        }
    }

    /// Finds out what became of the commit that was under way, if that can be known.
    async fn settled(&self, catalog: &Catalog) -> Result<Place> {
        let mut place = self.read().await?;
        if let Some((statement, Some(intent))) = place.committing.clone() {
            let has_landed =
                match self.keeping_tables(catalog.clone()).settle(&intent).boxed().await {
                    // The catalog's log no longer goes back that far.
                    Err(skep_catalog::Error::Lost(_)) => return Ok(place),
                    settled => settled?,
                };
            place.done.extend(has_landed.then_some(statement));
            place.committing = None;
            let kept = self.keep(&mut place).await;
            // The write that `end` gave up on may land late.
            if place.is_overtaken {
                return self.read().await;
            }
            kept?;
        }
        Ok(place)
    }

    /// Ends an attempt that has failed. The next may come days later, when the catalog has
    /// forgotten whether the last commit landed.
    pub async fn end(&self, options: &SessionOptions) {
        let catalog = Catalog::new(options.stores.clone(), options.warehouse.clone());
        let settled = tokio::time::timeout(STORE_PATIENCE, self.settled(&catalog).boxed()).await;
        if !matches!(settled, Ok(Ok(_))) {
            tracing::warn!(folder = %self.revisions, "the next attempt is left to settle the last commit");
        }
    }

    async fn take_up(&self, mut place: Place) -> Result<()> {
        if let Some((Statement { line, .. }, _)) = place.committing {
            return Err(Error::Invalid(format!(
                "the statement at line {line} may have taken effect; {WAY_OUT}"
            )));
        }
        (place.ahead, place.is_taken_up) = (place.done.clone(), true);
        *self.place.lock().await = place;
        Ok(())
    }

    /// Begins an attempt, and lists the script's statements. They are rehearsed too, unless
    /// earlier attempts have done some.
    pub async fn begin(
        &self,
        session: &Session,
        script: &str,
        on_failure: Option<&OnFailure>,
    ) -> Result<Vec<Step>> {
        let mut place = self.settled(session.catalog()).await?;
        let open = place.committing.iter().map(|(statement, _)| statement);
        let starts_over = if place.done.iter().chain(open).all(|it| it.is_temporary) {
            true
        } else if let Some(clean_up) = place.clean_up {
            clean_up.calls_for_start(on_failure.and_then(|it| it.rerun)).map_err(Error::Invalid)?
        } else {
            false
        };
        let is_blank = place.done.is_empty() && place.committing.is_none();
        if starts_over && !(is_blank && place.clean_up.is_none()) {
            place = Place { revision: place.revision, ..Place::default() };
            self.keep(&mut place).await?;
        }
        if place.done.is_empty() {
            self.take_up(place).await?;
            let steps = session.rehearse(script).await?.steps;
            if has_temporary_tables(&steps) {
                self.stores.delete_tree(&self.tables).await?;
            }
            return Ok(steps);
        }
        let mut reading = Reading::default();
        session.clone().run(script, &mut reading).await?;
        place.check_edits(&reading.0).map_err(|it| Error::Invalid(format!("{it}; {WAY_OUT}")))?;
        if place.clean_up.take().is_some() {
            self.keep(&mut place).await?;
        }
        self.take_up(place).await?;
        Ok(reading.0)
    }

    /// Has the session keep its temporary tables in ours. Closing it would then remove them.
    pub fn keep_tables_of(&self, session: &mut Session, steps: &[Step]) {
        if has_temporary_tables(steps) {
            session.adapt_catalog(|catalog| self.keeping_tables(catalog));
        }
    }

    /// For a caller whose own listener calls [`Self::started`] and [`Self::finished`], and which
    /// then calls [`Self::conclude`].
    pub fn attach(self: &Arc<Self>, session: &mut Session, steps: &[Step]) {
        self.keep_tables_of(session, steps);
        session.set_gate(self.clone());
    }

    /// Runs what is left of a script, in a session that keeps its temporary tables in ours.
    pub async fn run(
        self: &Arc<Self>,
        session: &mut Session,
        script: &str,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        self.take_up(self.settled(session.catalog()).await?).await?;
        session.set_gate(Arc::new(Gates(self.clone(), session.catalog().gate())));
        self.conclude(session.run(script, &mut Skipping(self, listener)).await).await
    }

    pub async fn started(&self, step: &Step) -> Flow {
        let mut place = self.place.lock().await;
        if let Some((unfinished, _)) = place.running.take() {
            place.passed_over.push(unfinished);
        }
        let is_past = step.effect == Effect::Read && !place.ahead.is_empty();
        if place.is_overtaken || is_past || cross_off(&mut place.ahead, step) {
            return Flow::Skip;
        }
        place.running = step.effect.writes().then(|| (Statement::of(step), step.effect));
        Flow::Run
    }

    pub async fn finished(&self) -> Result<()> {
        let mut place = self.place.lock().await;
        let Some((statement, _)) = place.running.take() else { return Ok(()) };
        place.done.push(statement);
        place.committing = None;
        self.keep(&mut place).await
    }
}

fn has_temporary_tables(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.effect == Effect::Temporary)
}

fn cross_off(statements: &mut Vec<Statement>, step: &Step) -> bool {
    let wanted = Statement::of(step).sha256;
    let found = statements.iter().position(|statement| statement.sha256 == wanted);
    found.map(|index| statements.remove(index)).is_some()
}

#[async_trait]
impl CommitGate for Bookmark {
    async fn admit(&self, intent: Option<&Intent>) -> skep_catalog::Result<()> {
        let mut place = self.place.lock().await;
        let running = place.running.clone().filter(|(_, effect)| *effect != Effect::Upkeep);
        let Some((statement, effect)) = running else { return Ok(()) };
        // Such a statement does more than its commit, so the catalog cannot tell how it ended.
        place.committing = Some((statement, intent.filter(|_| effect != Effect::Write).cloned()));
        self.keep(&mut place).await.map_err(|error| match error {
            Error::Storage(error) => error,
            other => skep_catalog::Error::Invalid(other.to_string()),
        })
    }

    async fn note_temporary(&self, is_lasting: bool) {
        if let Some((statement, effect)) = &mut self.place.lock().await.running {
            statement.is_temporary =
                !is_lasting && !statement.moves_files && *effect != Effect::Write;
        }
    }
}

/// A bookmark's gate, behind the one that the session had.
#[derive(Debug)]
struct Gates(Arc<Bookmark>, Option<Arc<dyn CommitGate>>);

#[async_trait]
impl CommitGate for Gates {
    async fn admit(&self, intent: Option<&Intent>) -> skep_catalog::Result<()> {
        // The other one stops an operator that has lost the run, before it overwrites the bookmark.
        if let Some(other) = &self.1 {
            other.admit(intent).await?;
        }
        self.0.admit(intent).await
    }

    async fn note_temporary(&self, is_lasting: bool) {
        self.0.note_temporary(is_lasting).await;
    }
}

/// Keeps from a listener the statements that a bookmark skips.
struct Skipping<'a>(&'a Bookmark, &'a mut dyn Listener);

#[async_trait]
impl Listener for Skipping<'_> {
    async fn started(&mut self, step: &Step) -> skep_session::Result<Flow> {
        if self.0.started(step).await == Flow::Run {
            return self.1.started(step).await;
        }
        self.1.notice(&format!("An earlier attempt finished statement {}", step.index + 1)).await?;
        Ok(Flow::Skip)
    }

    async fn rows(&mut self, rows: Rows) -> skep_session::Result<()> {
        self.1.rows(rows).await
    }

    async fn notice(&mut self, text: &str) -> skep_session::Result<()> {
        self.1.notice(text).await
    }

    async fn finished(&mut self, outcome: &Outcome) -> skep_session::Result<()> {
        let unkept = |error: Error| skep_session::Error::new(ErrorKind::Storage, error);
        self.0.finished().await.map_err(unkept)?;
        self.1.finished(outcome).await
    }
}

impl std::fmt::Debug for Bookmark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Bookmark")
    }
}

/// Lists a script's statements, and runs only those that give variables their values.
#[derive(Default)]
struct Reading(Vec<Step>);

#[async_trait]
impl Listener for Reading {
    async fn started(&mut self, step: &Step) -> skep_session::Result<Flow> {
        self.0.push(step.clone());
        Ok(if step.is_command && step.effect == Effect::Session { Flow::Run } else { Flow::Skip })
    }

    async fn rows(&mut self, _: Rows) -> skep_session::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Folder;

    #[tokio::test]
    async fn of_two_attempts_at_one_revision_only_the_first_goes_on() {
        let Folder { stores, location } = Folder::in_memory();
        let bookmark = Bookmark::within(stores, &location);
        let (mut first, mut second) = (Place::default(), Place::default());
        bookmark.keep(&mut first).await.unwrap();
        for _ in 0..2 {
            let error = bookmark.keep(&mut second).await.unwrap_err();
            assert!(error.to_string().contains("another attempt has written"), "{error}");
            assert!(!crate::controls::calls_for_clean_up(&error));
        }
        bookmark.keep(&mut first).await.unwrap();
        assert_eq!(bookmark.read().await.unwrap().write, first.write);
    }
}
