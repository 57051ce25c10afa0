use arrow::error::ArrowError;
use parquet::errors::ParquetError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a format could not be set up, or a file read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The table's definition or a setting needs correcting.
    #[error("{0}")]
    Definition(String),
    /// The bytes are not what the format promises, or a value has no form in it.
    #[error("{0}")]
    Data(String),
    /// The store failed; another attempt may succeed.
    #[error(transparent)]
    Store(#[from] object_store::Error),
    #[error("cannot read {file}: {source}")]
    InFile { file: String, source: Box<Error> },
}

impl Error {
    pub(crate) fn data(cause: impl std::fmt::Display) -> Self {
        Self::Data(cause.to_string())
    }

    /// The failure of the store behind this error, if that is its cause.
    pub fn store_error(&self) -> Option<&object_store::Error> {
        match self {
            Self::Store(error) => Some(error),
            Self::InFile { source, .. } => source.store_error(),
            Self::Definition(_) | Self::Data(_) => None,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::data(error)
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::data(error)
    }
}

impl From<skep_types::Error> for Error {
    fn from(error: skep_types::Error) -> Self {
        Self::data(error)
    }
}

/// Only decoders and encoders that work in memory raise these.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::data(error)
    }
}
