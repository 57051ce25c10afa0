//! What can go wrong in the operator or its client. Every message is fit to print.

use std::io;
use std::path::{Path, PathBuf};

use skep_api::Reason;
use skep_session::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A manifest, value or argument must be corrected.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Script(#[from] skep_session::Error),
    #[error(transparent)]
    Storage(#[from] skep_catalog::Error),
    #[error("{}", describe(.0))]
    Kubernetes(#[from] kube::Error),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The operator, or a part of it, cannot be reached or started.
    #[error("{0}")]
    Unavailable(String),
    #[error("the operator's answer was cut off: {0}")]
    Disconnected(io::Error),
    /// The run stopped for a reason outside its script.
    #[error("{message}")]
    Stopped { reason: Reason, message: String },
    #[error("another operator has taken the run over")]
    TakenOver,
    /// Another attempt at the same script has moved its bookmark, in this folder.
    #[error("another attempt has written to {0} meanwhile")]
    Overtaken(String),
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::File { path: path.clone(), source }
    }

    /// The reason of a run that fails with this error.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Invalid(_) => Reason::InvalidSpec,
            Self::Storage(_) => Reason::StorageError,
            Self::Overtaken(_) => Reason::Interrupted,
            Self::Stopped { reason, .. } => *reason,
            Self::Script(error) => match error.kind() {
                ErrorKind::Syntax => Reason::SyntaxError,
                ErrorKind::Semantic => Reason::SemanticError,
                ErrorKind::Storage => Reason::StorageError,
                _ => Reason::ExecutionError,
            },
            _ => Reason::ExecutionError,
        }
    }

    /// The exit status and text of a run that fails with this error.
    pub fn failure(&self) -> (u8, String) {
        match self {
            Self::Script(error) => (error.exit_status(), error.to_string()),
            other => (1, format!("FAILED: {other}")),
        }
    }
}

/// The API server's own words, or the innermost cause of a failure to reach it.
fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.trim().into();
    }
    let mut cause: &dyn std::error::Error = error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    format!("cannot reach Kubernetes: {cause}")
}
