//! What to print for an error of DataFusion's, and what it means for the task that met it.

use std::error::Error;
use std::iter::successors;

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use skep_tables::write;

use crate::pool::OutOfMemory;

/// The message that the cause of `error` wrote, without the wrappers that it travelled in.
pub fn describe(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Plan(message)
        | DataFusionError::Execution(message)
        | DataFusionError::Configuration(message) => message.clone(),
        DataFusionError::NotImplemented(message) => format!("not supported: {message}"),
        DataFusionError::ResourcesExhausted(message) => format!("out of memory: {message}"),
        DataFusionError::Context(_, cause) | DataFusionError::Diagnostic(_, cause) => {
            describe(cause)
        }
        DataFusionError::Shared(cause) => describe(cause),
        DataFusionError::External(cause) => describe_external(cause.as_ref()),
        DataFusionError::ArrowError(cause, _) => match cause.as_ref() {
            ArrowError::ExternalError(cause) => describe_external(cause.as_ref()),
            other => other.to_string(),
        },
        other => other.strip_backtrace(),
    }
}

fn describe_external(error: &(dyn Error + 'static)) -> String {
    error.downcast_ref().map_or_else(|| error.to_string(), describe)
}

/// The error and its causes, outermost first.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |error| (*error).source())
}

/// Whether a request to an object store failed on its way, so that another try may succeed.
pub(crate) fn is_transient(error: &DataFusionError) -> bool {
    causes(error).any(is_failed_request)
}

/// The errors of scans and writers show their cause as their own, so each has to be opened.
fn is_failed_request(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(write::Error::Catalog(cause)) => return is_failed_request(cause),
        Some(write::Error::Format(cause)) => return is_failed_request(cause),
        _ => {}
    }
    let of_a_file = error.downcast_ref().and_then(skep_formats::Error::store_error);
    match of_a_file.or(error.downcast_ref()) {
        Some(object_store::Error::Generic { source, .. }) => {
            source.downcast_ref().is_none_or(skep_catalog::Error::is_transient)
        }
        _ => error.downcast_ref().is_some_and(skep_catalog::Error::is_transient),
    }
}

pub(crate) fn is_out_of_memory(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
        || causes(error).any(|cause| cause.is::<OutOfMemory>())
}

pub(crate) fn external(error: impl Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_message_comes_out_of_any_number_of_wrappers() {
        let cause = DataFusionError::Execution("assert_true failed".into());
        let wrapped = DataFusionError::Shared(Arc::new(external(cause).context("a rule")));
        assert_eq!(describe(&wrapped), "assert_true failed");
    }

    #[test]
    fn a_cut_connection_is_transient_and_a_missing_object_is_not() {
        let cut = object_store::Error::Generic { store: "S3", source: "reset".into() };
        assert!(is_transient(&DataFusionError::Shared(Arc::new(cut.into()))));
        let missing = object_store::Error::NotFound { path: "a".into(), source: "404".into() };
        let cut = object_store::Error::Generic { store: "S3", source: "reset".into() };
        assert!(is_transient(&external(write::Error::Format(cut.into()))));
        assert!(!is_transient(&missing.into()));
    }
}
