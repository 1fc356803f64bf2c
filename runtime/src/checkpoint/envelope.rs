//! What wraps every stored file: a name, a version, and a checksum of it all. The envelope itself is the same
//! in every version, so that damage is never mistaken for a newer format.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 12] = b"ORIENTSTREAM";
pub const VERSION: u32 = 1;
const HEAD_BYTES: usize = MAGIC.len() + size_of::<u32>();

/// Why a file cannot be used.
#[derive(Debug, PartialEq)]
pub enum Flaw {
    /// Says how, after the file's name.
    Damaged(&'static str),
    Newer(u32),
}

/// A buffer to append the body to.
pub fn begin() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// The whole file, and its checksum.
pub fn seal(mut file: Vec<u8>) -> (Bytes, u64) {
    let checksum = xxh3_64(&file);
    file.extend(checksum.to_le_bytes());
    (file.into(), checksum)
}

/// The body, and the file's checksum.
pub fn open(file: &Bytes) -> Result<(Bytes, u64), Flaw> {
    let Some((sealed, stored)) = file.split_last_chunk().filter(|(sealed, _)| sealed.len() >= HEAD_BYTES)
    else {
        return Err(Flaw::Damaged("is cut short"));
    };
    let checksum = xxh3_64(sealed);
    let version = sealed.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes);
    match version.filter(|_| checksum == u64::from_le_bytes(*stored)) {
        None => Err(Flaw::Damaged("does not match its checksum")),
        Some(version) if version > VERSION => Err(Flaw::Newer(version)),
        Some(_) => Ok((file.slice(HEAD_BYTES..sealed.len()), checksum)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_or_lost_end_is_damage() {
        let (file, _) = seal([begin(), b"body".to_vec()].concat());
        assert_eq!(open(&file).unwrap().0, "body");
        for at in 0..file.len() {
            let mut flipped = file.to_vec();
            flipped[at] ^= 2;
            assert!(matches!(open(&flipped.into()), Err(Flaw::Damaged(_))));
            assert!(matches!(open(&file.slice(..at)), Err(Flaw::Damaged(_))));
        }
    }

    #[test]
    fn a_later_version_is_not_damage() {
        let (file, _) = seal([&MAGIC[..], &7u32.to_le_bytes()].concat());
        assert_eq!(open(&file), Err(Flaw::Newer(7)));
    }
}
