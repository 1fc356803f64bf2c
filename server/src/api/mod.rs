//! What goes over the API. The OpenAPI description is made from these types and their comments.

mod refusal;
mod replies;
mod requests;

pub use refusal::Refusal;
pub use replies::*;
pub use requests::*;

/// Within a version, routes and fields are only ever added.
pub const PREFIX: &str = "/api/v1";
