//! A real Apache Kafka broker, for the tests and for trying things by hand.

mod broker;
mod certificates;
mod distribution;
mod relayed;
mod request;
mod secured;

pub use broker::Broker;
pub use certificates::{KEY_PASSWORD, make_certificates};
pub use distribution::Distribution;
pub use request::Request;
pub use secured::SecuredBroker;
