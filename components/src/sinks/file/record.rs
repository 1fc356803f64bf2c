//! What a file sink leaves in a checkpoint: a version, a [`Tail`], the length and the fingerprint as
//! little-endian 64-bit numbers, and then the pending bytes.

use orientstream_runtime::Failure;
use xxhash_rust::xxh3::xxh3_64;

use crate::line_file::LineFile;

const VERSION: u8 = 1;
/// Hashing only this much of each end keeps a restart quick, however long the file is.
const HASHED_BYTES: u64 = 64 << 10;

/// What the sink may go on to write before the next checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    Nothing = 0,
    /// Results that a restart makes again.
    Repeatable = 1,
    /// Results of input that cannot be read again.
    Irreplaceable = 2,
}

#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    pub tail: Tail,
    /// This much of the file is durable.
    pub length: u64,
    pub fingerprint: u64,
    /// What the commit writes at `length`.
    pub pending: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (length, fingerprint) = (self.length.to_le_bytes(), self.fingerprint.to_le_bytes());
        [&[VERSION, self.tail as u8][..], &length, &fingerprint, self.pending].concat()
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, Failure> {
        let parse = || {
            let ([VERSION, tail], rest) = bytes.split_first_chunk()? else { return None };
            let tail = *[Tail::Nothing, Tail::Repeatable, Tail::Irreplaceable].get(usize::from(*tail))?;
            let (length, rest) = rest.split_first_chunk()?;
            let (fingerprint, pending) = rest.split_first_chunk()?;
            let [length, fingerprint] = [*length, *fingerprint].map(u64::from_le_bytes);
            Some(Self { tail, length, fingerprint, pending })
        };
        parse().ok_or_else(|| crate::sinks::unreadable_record(bytes, VERSION))
    }
}

/// Stands for the first `length` bytes of the file.
pub fn fingerprint(file: &LineFile, length: u64) -> Result<u64, Failure> {
    let head = length.min(HASHED_BYTES);
    let tail = length.saturating_sub(HASHED_BYTES).max(head);
    Ok(xxh3_64(&[file.read(0, head)?, file.read(tail, length)?].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"\x01\x01\x02\x01\0\0\0\0\0\0\x09\0\0\0\0\0\0\x80a\n";

    #[test]
    fn version_1_stays_readable() {
        let record =
            Record { tail: Tail::Repeatable, length: 258, fingerprint: 1 << 63 | 9, pending: b"a\n" };
        assert_eq!(record.to_bytes(), STORED);
        assert_eq!(Record::read(STORED), Ok(record));
    }

    #[test]
    fn a_short_or_newer_record_is_refused() {
        assert!((0..18).all(|length| Record::read(&STORED[..length]).is_err()));
        assert!(Record::read(b"\x02").unwrap_err().to_string().contains("version 2"));
    }
}
