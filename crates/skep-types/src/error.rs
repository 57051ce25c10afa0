use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use crate::HiveType;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    InvalidType(String),
    #[error("unknown time zone '{0}'")]
    UnknownZone(String),
    #[error("cannot cast {from} to {to}")]
    Cast { from: HiveType, to: HiveType },
    #[error("{0} is not a primitive type")]
    NotPrimitive(HiveType),
    /// A bug in the caller: the array does not have the layout of the type passed with it.
    #[error("an array of {found} cannot hold values of type {expected}")]
    Layout { expected: HiveType, found: DataType },
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}
