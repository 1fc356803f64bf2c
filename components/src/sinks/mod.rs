//! Where results go.

mod count;
mod file;
mod held;
mod kafka;
mod postgres;

pub use count::CountSink;
pub use file::FileSink;
pub use kafka::{DecidingCluster, KafkaSink, LONGEST_TRANSACTION, MarkerPlace, OwnOutlet, Publisher};
use orientstream_runtime::Failure;
pub use postgres::PostgresSink;

/// For a stored record whose first byte is its version.
fn unreadable_record(record: &[u8], known: u8) -> Failure {
    Failure::lasting(match record.first().filter(|version| **version > known) {
        Some(version) => format!(
            "its last commit is recorded in version {version}, and this release reads up to {known}; upgrade \
             OrientStream"
        ),
        None => "the record of its last commit cannot be read; pass `--drop-state` with its id".to_owned(),
    })
}
