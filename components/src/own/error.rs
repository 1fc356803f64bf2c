//! How a user's component fails.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use orientstream_runtime::Failure;

/// What a component's methods return.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call failed. `?` makes one of any `std::error::Error`, and `.map_err(Error::new)` of a boxed one.
///
/// In a bolt, an error or a panic costs the record, which becomes a dead letter, unless it is an
/// [`outage`](Self::outage). In a spout or a sink it is taken for an outage, unless it is a
/// [`bad_record`](Self::bad_record).
pub struct Error {
    message: String,
    pub(super) blame: Blame,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blame {
    Unstated,
    Record,
    Outage,
    /// It is among the manifest's problems already.
    Reported,
}

impl Error {
    /// Like an error that `?` has passed on.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::blaming(Blame::Unstated, message)
    }

    /// The record is at fault. It becomes a dead letter, and the topology goes on.
    pub fn bad_record(message: impl fmt::Display) -> Self {
        Self::blaming(Blame::Record, message)
    }

    /// The record is not at fault. The topology fails, and restarts from its last checkpoint if it keeps any.
    pub fn outage(message: impl fmt::Display) -> Self {
        Self::blaming(Blame::Outage, message)
    }

    pub(super) fn blaming(blame: Blame, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), blame }
    }

    pub(super) fn into_failure(self) -> Failure {
        Failure::new(self.message)
    }

    /// The reason for a dead letter, if the record is to blame. `unstated` is who is when the error does not say.
    pub(super) fn into_reason(self, unstated: Blame) -> std::result::Result<String, Failure> {
        match if self.blame == Blame::Unstated { unstated } else { self.blame } {
            Blame::Record => Ok(self.message),
            _ => Err(self.into_failure()),
        }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::new(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// Calls a user's code, and makes an error of its panic.
pub(super) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(format!("its code panicked: {}", text.unwrap_or("with no message"))))
    })
}
