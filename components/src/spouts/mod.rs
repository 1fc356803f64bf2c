//! Where records come from.

mod file;
mod generator;
mod kafka;
mod lines;
mod pace;
mod progress;
mod schedule;
mod shell;

pub use file::FileSpout;
pub use generator::GeneratorSpout;
pub use kafka::KafkaSpout;
pub use shell::ShellSpout;
