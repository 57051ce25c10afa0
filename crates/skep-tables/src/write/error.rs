use datafusion::common::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Catalog(#[from] skep_catalog::Error),
    #[error(transparent)]
    Format(#[from] skep_formats::Error),
    #[error(transparent)]
    Plan(#[from] DataFusionError),
    /// The statement breaks a rule or a limit.
    #[error("{message}")]
    Refused { code: Option<u32>, message: String },
}

impl Error {
    pub(super) fn refused(code: impl Into<Option<u32>>, message: impl Into<String>) -> Self {
        Self::Refused { code: code.into(), message: message.into() }
    }

    /// Hive's code for the error.
    pub fn code(&self) -> Option<u32> {
        match self {
            Self::Catalog(error) => error.code(),
            Self::Refused { code, .. } => *code,
            Self::Format(_) | Self::Plan(_) => None,
        }
    }
}

pub(super) fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
