//! Why a topology cannot go on. A bad record is a dead letter and never one of these.

use std::fmt;

use arrow::error::ArrowError;

/// A message that says what went wrong and, where it can, what to do. The runtime adds the operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(String);

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Names the component that `operator` belongs to.
    pub(crate) fn within(self, operator: &str) -> Self {
        Self(format!("`{}`: {}", operator.split('/').next().unwrap_or_default(), self.0))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self(format!("a fault in OrientStream itself, please report it: {error}"))
    }
}
