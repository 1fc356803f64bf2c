//! Where results go.

mod count;
mod file;

pub use count::CountSink;
pub use file::FileSink;
