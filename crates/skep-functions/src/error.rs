use datafusion::error::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call cannot be bound or evaluated. The message is fit to print.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Invalid function {0}")]
    UnknownFunction(String),
    #[error("Wrong arguments: {0}")]
    Arguments(String),
    #[error("Arguments length mismatch: {0}")]
    ArgumentCount(String),
    /// `argument` counts from 0.
    #[error("Argument type mismatch: {message}")]
    ArgumentType { argument: usize, message: String },
    /// Any other fault that Hive gives a number.
    #[error("{message}")]
    Coded { code: u32, message: String },
    /// Hive can do this and skep cannot.
    #[error("{0}")]
    Unsupported(String),
    /// A value that the function cannot take.
    #[error("{0}")]
    Value(String),
    #[error(transparent)]
    Pattern(#[from] skep_types::java_regex::BadPattern),
    #[error(transparent)]
    DatePattern(#[from] skep_types::java_time::BadDatePattern),
    #[error(transparent)]
    Types(#[from] skep_types::Error),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    Engine(Box<DataFusionError>),
}

impl Error {
    /// Hive's number for this error, where it has one.
    pub fn code(&self) -> Option<u32> {
        match self {
            Self::UnknownFunction(_) => Some(10011),
            Self::Arguments(_) => Some(10014),
            Self::ArgumentCount(_) => Some(10015),
            Self::ArgumentType { .. } => Some(10016),
            Self::Coded { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// The position, from 0, of the argument at fault.
    pub fn argument(&self) -> Option<usize> {
        match self {
            Self::ArgumentType { argument, .. } => Some(*argument),
            _ => None,
        }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::Engine(Box::new(error))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Engine(error) => *error,
            other => Self::Execution(other.to_string()),
        }
    }
}
