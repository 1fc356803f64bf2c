//! Why a topology cannot go on. A bad record is a dead letter and never one of these.

use std::fmt;

use arrow::error::ArrowError;

use crate::plan::component_of;

/// A message that says what went wrong and, where it can, what to do. The runtime adds the operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Passing,
    Lasting,
    Refusal,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Passing }
    }

    /// One that a restart would only meet again, because it takes the user to mend it.
    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Lasting }
    }

    /// A lasting one that lies in what the user asked for, and was found before anything ran.
    pub fn refusal(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Refusal }
    }

    pub fn is_lasting(&self) -> bool {
        self.kind != Kind::Passing
    }

    pub fn is_refusal(&self) -> bool {
        self.kind == Kind::Refusal
    }

    /// Names the component that `operator` belongs to.
    pub(crate) fn within(self, operator: &str) -> Self {
        self.after(&format!("`{}`", component_of(operator)))
    }

    pub fn after(self, title: &str) -> Self {
        Self { message: format!("{title}: {}", self.message), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::new(format!("a fault in OrientStream itself, please report it: {error}"))
    }
}
