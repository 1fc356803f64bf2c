//! From files and pipes to undecoded records.
//!
//! A source gives bytes, the transcoder makes them UTF-8 with LF, and a cutter finds where records end.
//! All of this runs on a spout's one reading thread, so it does no more than it must.

mod bookmark;
mod chunks;
mod documents;
mod files;
mod follow;
mod lines;
mod mark;
#[cfg(test)]
mod mark_tests;
mod paths;
mod pipe;
mod reading;
mod rotation;
mod rows;
mod sheet;
mod sources;
mod trace;
mod transcode;

pub use bookmark::{Bookkeeper, Bookmark};
pub use chunks::{Chunk, Chunks, Gathered, Unread};
pub use files::{FileChunks, Warn, read_text};
pub use paths::{Glob, InputFile, find_files, lasting_name};
pub use sheet::{Sheet, SheetRow};
pub use trace::{TraceRow, read_trace};
pub use transcode::Encoding;
