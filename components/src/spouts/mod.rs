//! Where records come from.

mod file;
mod generator;
mod kafka;
mod lines;
mod pace;
mod progress;
mod schedule;

pub use file::FileSpout;
pub use generator::GeneratorSpout;
pub use kafka::KafkaSpout;
