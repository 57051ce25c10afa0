//! `skep operator` and `skep crds`.

use std::io::Write;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use skep_operator::{Config, Error, Identity, Result};
use tracing_subscriber::EnvFilter;

use crate::cluster::interruption;

/// Libraries that are chatty at the operator's own level.
const QUIET: &str =
    "kube_runtime=warn,ballista_scheduler=off,ballista_core=error,object_store=warn";

#[derive(Args)]
pub struct OperatorArgs {
    /// The file that the Helm chart writes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The name of the pod that this runs in
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// Its UID, for owning executor pods
    #[arg(long, env = "POD_UID")]
    pod_uid: String,
    /// Its address, for executors to dial
    #[arg(long, env = "POD_IP")]
    pod_ip: IpAddr,
    /// A level or a `tracing` filter
    #[arg(long, default_value = "info")]
    log_level: String,
    #[arg(long, value_enum, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: OperatorArgs) -> Result<ExitCode> {
    let filter = EnvFilter::try_new(format!("{QUIET},{}", args.log_level))
        .map_err(|error| Error::Invalid(format!("--log-level {}: {error}", args.log_level)))?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false);
    match args.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().init(),
    }
    let identity = Identity { name: args.pod_name, uid: args.pod_uid, ip: args.pod_ip };
    let stop = interruption()?;
    skep_operator::serve(Config::read(&args.config)?, identity, async { _ = stop.await }).await?;
    Ok(ExitCode::SUCCESS)
}

pub fn crds() -> Result<ExitCode> {
    let text = skep_api::crds().map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(std::io::stdout()
        .write_all(text.as_bytes())
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
