//! `skep run -f`: carries out manifests on this machine, in the order given.

mod compaction_policy;
mod hive_query;
mod mr_job;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skep_api::{ConfigMapKey, MRJobSpec, Manifest};
use skep_operator::{Error, RunKey};
use skep_session::{Session, SessionOptions};

use crate::Failure;
use crate::cluster::interruption;
use crate::place::Place;
use crate::sql::{cancelled, fail};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct RunArgs {
    /// A YAML file, a folder of them, or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "MANIFEST", required = true)]
    files: Vec<PathBuf>,
    /// Print only rows, warnings and errors
    #[arg(short = 'S', long)]
    silent: bool,
    #[command(flatten)]
    place: Place,
}

/// What stands in for the cluster.
struct Machine {
    place: Place,
    silent: bool,
    /// The data of each ConfigMap in the files, by its name.
    config_maps: HashMap<String, BTreeMap<String, String>>,
}

pub async fn run(arguments: RunArgs) -> Result<ExitCode, Failure> {
    let RunArgs { files, silent, place } = arguments;
    let mut manifests = Vec::new();
    for path in &files {
        manifests.extend(read(path)?);
    }
    let config_maps = manifests.iter().filter_map(|manifest| match manifest {
        Manifest::ConfigMap(map) => Some((map.metadata.name.clone()?, map.data.clone()?)),
        _ => None,
    });
    let machine = Machine { place, silent, config_maps: config_maps.collect() };
    if manifests.iter().all(|manifest| matches!(manifest, Manifest::ConfigMap(_))) {
        return Err("the files hold nothing to carry out".into());
    }
    for manifest in &manifests {
        let status = match manifest {
            Manifest::ConfigMap(_) => continue,
            Manifest::CompactionPolicy(policy) => compaction_policy::run(&machine, policy).await?,
            Manifest::HiveQuery(query) => hive_query::run(&machine, query).await?,
            Manifest::Table(table) => table::apply(&machine, table).await?,
            Manifest::MRJob(job) => {
                let name = job.metadata.name.as_deref().unwrap_or_default();
                machine.tell(format_args!("MRJob {name}"));
                mr_job::run(&machine, name, &job.spec).await?
            }
        };
        if status != ExitCode::SUCCESS {
            return Ok(status);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the job that `skep mr` describes.
pub async fn job(place: Place, silent: bool, spec: &MRJobSpec) -> Result<ExitCode, Failure> {
    mr_job::run(&Machine { place, silent, config_maps: HashMap::new() }, "streamjob", spec).await
}

fn read(path: &Path) -> Result<Vec<Manifest>, String> {
    let unreadable = |error: io::Error| format!("cannot read {}: {error}", path.display());
    if path.is_dir() {
        let entries = path.read_dir().map_err(unreadable)?.map(|entry| Ok(entry?.path()));
        let mut files = entries.collect::<io::Result<Vec<_>>>().map_err(unreadable)?;
        let suffixes = ["yaml", "yml", "json"];
        files.retain(|file| suffixes.iter().any(|end| file.extension() == Some(end.as_ref())));
        files.sort();
        return Ok(files.iter().map(|file| read(file)).collect::<Result<Vec<_>, _>>()?.concat());
    }
    let text = match path.to_str() {
        Some("-") => io::read_to_string(io::stdin()),
        _ => std::fs::read_to_string(path),
    };
    Manifest::parse_all(&text.map_err(unreadable)?)
        .map_err(|error| format!("{}: {error}", path.display()))
}

impl Machine {
    fn config_map_key(&self, ConfigMapKey { name, key }: &ConfigMapKey) -> Result<&str, String> {
        let data = self.config_maps.get(name);
        let data = data.ok_or_else(|| format!("the files hold no ConfigMap {name} with data"))?;
        Ok(data.get(key).ok_or_else(|| format!("the ConfigMap {name} has no key {key}"))?)
    }

    /// Does `work` in a session until it ends, fails or is interrupted, and then cleans up.
    async fn in_session(
        &self,
        options: SessionOptions,
        work: impl AsyncFnOnce(&mut Session) -> Result<(), Error>,
    ) -> Result<ExitCode, Failure> {
        let engine = options.engine.clone();
        let mut session = match Session::open(options).await {
            Ok(session) => session,
            Err(error) => return Ok(fail(&error)),
        };
        let status = tokio::select! {
            outcome = work(&mut session) => match outcome {
                Ok(()) => Ok(ExitCode::SUCCESS),
                Err(Error::Script(error)) => Ok(fail(&error)),
                Err(error) => Err(error.into()),
            },
            code = interruption()? => Ok(cancelled(code)),
        };
        engine.close().await;
        if let Err(error) = session.close().await {
            say(format_args!("WARNING: temporary tables were not removed: {error}"));
        }
        status
    }

    /// Does the work of a run, unless its key has succeeded already.
    async fn once(
        &self,
        key: Option<&str>,
        run: &str,
        options: SessionOptions,
        work: impl AsyncFnOnce(&mut Session) -> Result<(), Error>,
    ) -> Result<ExitCode, Failure> {
        let Some(key) = key.map(|key| RunKey::new(key, &options)) else {
            return self.in_session(options, work).await;
        };
        if let Some(message) = key.spent().await? {
            self.tell(message);
            return Ok(ExitCode::SUCCESS);
        }
        let work = async |session: &mut Session| {
            work(session).await?;
            key.spend(run).await
        };
        self.in_session(options, work).await
    }

    /// Tells of progress, unless asked to be silent.
    fn tell(&self, line: impl std::fmt::Display) {
        if !self.silent {
            say(line);
        }
    }
}
