//! What the sink leaves in a checkpoint: a version, and then in postcard a [`Header`] and each pending [`Change`].

use orientstream_runtime::{CheckpointId, Failure};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

/// What the rows are like. It is stored with them, since the manifest may be edited after a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// As the manifest has it.
    pub table: String,
    /// Each with the type of the column that would be created for it.
    pub fields: Vec<(String, String)>,
    /// Empty where every record is a new row.
    pub key: Vec<String>,
    pub has_deletes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The sink's row in the table of progress.
    pub writer: String,
    /// What that row said. Anything later means that the changes have been committed. The checkpoint's own id would
    /// not do, since starting from a savepoint gives it another.
    pub after: Option<CheckpointId>,
    pub layout: Layout,
}

/// Both parts are JSON objects.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change<'a> {
    pub key: Option<&'a [u8]>,
    /// `None` deletes the key's row.
    pub row: Option<&'a [u8]>,
}

impl Header {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![VERSION]).expect("memory takes it")
    }

    /// With the bytes of the changes that follow it.
    pub fn read(record: &[u8]) -> Result<(Self, &[u8]), Failure> {
        let parsed = record.strip_prefix(&[VERSION]).and_then(|rest| postcard::take_from_bytes(rest).ok());
        parsed.ok_or_else(|| crate::sinks::unreadable_record(record, VERSION))
    }
}

impl<'a> Change<'a> {
    pub fn push(&self, out: &mut Vec<u8>) {
        postcard::to_io(self, out).expect("memory takes it");
    }

    pub fn read_all(mut bytes: &'a [u8]) -> Result<Vec<Self>, Failure> {
        let mut changes = Vec::new();
        while !bytes.is_empty() {
            let (change, rest) = postcard::take_from_bytes(bytes)
                .map_err(|_| crate::sinks::unreadable_record(&[], VERSION))?;
            changes.push(change);
            bytes = rest;
        }
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_stays_readable() {
        let stored = b"\x01\x01w\x01\x02\x07\x01t\x01\x01k\x04text\x01\x01k\x01\x01\x02{}\x00";
        let (fields, key) = (vec![("k".to_owned(), "text".to_owned())], vec!["k".to_owned()]);
        let layout = Layout { table: "t".to_owned(), fields, key, has_deletes: true };
        let header =
            Header { writer: "w".to_owned(), after: Some(CheckpointId { epoch: 2, number: 7 }), layout };
        let (change, mut written) = (Change { key: Some(b"{}"), row: None }, header.to_bytes());
        change.push(&mut written);
        assert_eq!(written, stored);

        let (read, changes) = Header::read(stored).unwrap();
        assert_eq!((read, Change::read_all(changes).unwrap()), (header, vec![change]));
        assert!(Change::read_all(&changes[..3]).is_err());
        assert!(Header::read(b"\x02").unwrap_err().to_string().contains("version 2"));
    }
}
