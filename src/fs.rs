//! `skep fs`: what `hadoop fs` does, on the warehouse's store.

use std::io::{self, Write};
use std::process::ExitCode;

use futures::TryStreamExt;
use skep_session::{ErrorKind, FsOutput, Session};

use crate::Failure;
use crate::place::Place;
use crate::terminal::say;

/// Hadoop's status for arguments that it does not understand.
const MISUSED: u8 = 255;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct FsArgs {
    /// The warehouse in whose bucket, or on whose disk, paths with no scheme are [default: $SKEP_WAREHOUSE]
    #[arg(long, value_name = "URL")]
    warehouse: Option<String>,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    /// As for `hadoop fs`: -ls, -put, -get, -getmerge, -cat, -text, -rm, -mkdir, -test, -touchz, -cp, -mv, -du or -count, after any -D NAME=VALUE
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub async fn run(FsArgs { warehouse, arguments, .. }: FsArgs) -> Result<ExitCode, Failure> {
    let options = Place { warehouse, executors: None, memory: None }.options(Vec::new(), true)?;
    let outcome = async { print(Session::open(options).await?.fs(&arguments).await?).await };
    Ok(outcome.await.unwrap_or_else(|error| {
        if error.kind() == ErrorKind::BrokenPipe {
            return error.exit_status().into();
        }
        say(error.message());
        if error.kind() == ErrorKind::Syntax { MISUSED.into() } else { ExitCode::FAILURE }
    }))
}

async fn print(output: FsOutput) -> skep_session::Result<ExitCode> {
    match output {
        FsOutput::Done => {}
        FsOutput::False => return Ok(ExitCode::FAILURE),
        FsOutput::Notice(text) => say(text),
        FsOutput::Bytes(mut pieces) => {
            while let Some(piece) = pieces.try_next().await? {
                io::stdout().write_all(&piece)?;
            }
            io::stdout().flush()?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
