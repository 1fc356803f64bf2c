//! Where results go.

mod count;
mod file;
mod kafka;

pub use count::CountSink;
pub use file::FileSink;
pub use kafka::{KafkaSink, Publisher};
