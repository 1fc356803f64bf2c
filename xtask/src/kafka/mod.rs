//! A real Apache Kafka broker, for the tests and for trying things by hand.

mod broker;
mod distribution;
mod request;

pub use broker::Broker;
pub use distribution::Distribution;
pub use request::Request;
