//! What the end-to-end tests share.

pub mod broker;
mod closed_port;
mod data;
pub mod duckdb;
pub mod http;
pub mod in_process;
mod manifests;
mod process;
pub mod programs;
pub mod relay;
pub mod resuming;
mod rows;
pub mod s3;
mod scratch;
pub mod server;

use std::time::{Duration, Instant};

pub use closed_port::ClosedPort;
pub use data::{example, generate, generate_scaled, shared_data};
pub use manifests::{Transformed, pipeline, transform};
pub use process::{Finished, Running};
pub use rows::{
    assert_same_counts, count_words, counts, integers, json_lines, last_rows, parse_rows, sorted,
};
pub use scratch::Scratch;

/// Long enough for a debug build on a busy machine. It turns a hang into a failure and times nothing.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !done() {
        assert!(Instant::now() < deadline, "waited {PATIENCE:?} until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
