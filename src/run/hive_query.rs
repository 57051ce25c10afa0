//! A HiveQuery on this machine: rehearsed whole and then run, as the operator would.

use async_trait::async_trait;
use skep_api::{HiveQuery, RunKind};
use skep_operator::controls::Bookmark;
use skep_operator::{Error, ReportObject};
use skep_session::{
    ErrorKind, Flow, Listener, Outcome, Report, Result, Rows, SessionOptions, Step,
};

use super::controls::Controlled;
use super::{Errand, Machine};
use crate::Failure;
use crate::terminal::{Style, Terminal, say};

pub async fn run(machine: &Machine, query: &HiveQuery) -> std::result::Result<(), Failure> {
    let controlled = Controlled {
        machine,
        kind: RunKind::HiveQuery,
        name: query.metadata.name.as_deref().unwrap_or_default(),
        controls: &query.spec.controls,
        output: query.spec.output.as_ref().map(|output| output.location.as_str()),
        options: &|| options(machine, query),
    };
    let running = controlled.run(async || attempt(machine, query).await);
    if query.spec.controls.retries.is_none() || machine.errand.bookmark.get().is_some() {
        return running.await;
    }
    let own = Bookmark::temporary(&options(machine, query)?);
    let bookmark = machine.errand.bookmark.get_or_init(|| own.into());
    let outcome = running.await;
    if let Err(error) = bookmark.discard().await {
        say(format_args!("WARNING: temporary tables were not removed: {error}"));
    }
    outcome
}

fn options(machine: &Machine, query: &HiveQuery) -> std::result::Result<SessionOptions, Failure> {
    let (name, spec) = (query.metadata.name.as_deref().unwrap_or_default(), &query.spec);
    let settings = spec.settings.clone().into_iter().collect();
    let mut options = machine.place.options(settings, machine.silent)?;
    options.settings.insert(0, (skep_session::RUN_NAME_SETTING.into(), name.into()));
    options.variables.extend(spec.variables.clone());
    options.database = spec.database.clone();
    Ok(options)
}

async fn attempt(machine: &Machine, query: &HiveQuery) -> std::result::Result<(), Failure> {
    let (name, spec) = (query.metadata.name.as_deref().unwrap_or_default(), &query.spec);
    let invalid =
        |cause: &dyn std::fmt::Display| Error::Invalid(format!("HiveQuery {name}: {cause}"));
    let script = match (&spec.sql, &spec.sql_from) {
        (Some(script), None) => script,
        (None, Some(source)) => machine.config_map_key(source).map_err(|cause| invalid(&cause))?,
        _ => return Err(invalid(&"set exactly one of sql and sqlFrom").into()),
    };
    let options = options(machine, query)?;
    let output = spec.output.as_ref().map(|output| ReportObject::new(output, &options));
    let output = output.transpose().map_err(|cause| invalid(&cause))?;

    let folder = tempfile::tempdir()?;
    let files = machine.side_files(&spec.runtime.files, &folder).await?;
    let archives = machine.side_files(&spec.runtime.archives, &folder).await?;
    let variables = super::mr_job::variables(&spec.runtime).map_err(|cause| invalid(&cause))?;

    machine.tell(format_args!("HiveQuery {name}"));
    let style =
        Style { report: Report::default(), silent: machine.silent, verbose: false, aligned: false };
    let work = async |session: &mut skep_session::Session| {
        session.add_side_files(&files, &archives).await?;
        session.set_program_variables(variables);
        // Closing the first session then leaves alone the tables that a bookmark keeps.
        let (mut copy, bookmark) = (session.clone(), machine.errand.bookmark.get());
        let (session, steps) = match bookmark {
            Some(bookmark) => {
                let steps =
                    bookmark.begin(&copy, script, spec.controls.on_failure.as_ref()).await?;
                bookmark.attach(&mut copy, &steps);
                (&mut copy, steps)
            }
            None => (session, copy.rehearse(script).await?.steps),
        };
        if output.is_some() {
            ReportObject::check(&steps)?;
        }
        let terminal = Terminal::new(style);
        let mut listener = Reporter {
            terminal,
            errand: &machine.errand,
            output: output.as_ref(),
            left: steps.len(),
        };
        let outcome = session.run(script, &mut listener).await;
        match bookmark {
            Some(bookmark) => bookmark.conclude(outcome).await?,
            None => outcome?,
        }
        if let Some(output) = &output {
            machine.tell(format_args!("Wrote {}", output.location));
            *machine.errand.output.lock() = Some(output.location.to_string());
        }
        Ok(())
    };
    machine.once(spec.run_key.as_deref(), &format!("HiveQuery {name}"), options, work).await
}

/// A terminal that sends the last statement's rows to `spec.output`.
struct Reporter<'a> {
    terminal: Terminal,
    errand: &'a Errand,
    output: Option<&'a ReportObject>,
    /// How many statements have not started.
    left: usize,
}

#[async_trait]
impl Listener for Reporter<'_> {
    async fn started(&mut self, step: &Step) -> Result<Flow> {
        self.left = self.left.saturating_sub(1);
        match self.errand.started(step).await {
            Flow::Run => self.terminal.started(step).await,
            Flow::Skip => Ok(Flow::Skip),
        }
    }

    async fn rows(&mut self, rows: Rows) -> Result<()> {
        let Some(output) = self.output.filter(|_| self.left == 0) else {
            let count = rows.count();
            let printed = self.terminal.rows(rows).await;
            let is_torn = printed.is_err() && count() > 0;
            self.errand.has_torn_result.fetch_or(is_torn, std::sync::atomic::Ordering::Relaxed);
            return printed;
        };
        output.write(rows).await.map_err(|error| match error {
            Error::Script(error) => error,
            other => skep_session::Error::new(ErrorKind::Storage, other),
        })
    }

    async fn notice(&mut self, text: &str) -> Result<()> {
        self.errand.note(text);
        self.terminal.notice(text).await
    }

    async fn finished(&mut self, outcome: &Outcome) -> Result<()> {
        self.errand.finished(outcome).await?;
        self.terminal.finished(outcome).await
    }
}
