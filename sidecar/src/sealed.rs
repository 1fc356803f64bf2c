//! A model as bytes: the format's version, a checksum, and the rest in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// Any change to what a model stores, or to what that means, needs a new version and new fixtures.
const VERSION: u32 = 1;

pub fn seal(model: &impl Serialize) -> Result<Vec<u8>, String> {
    let content = postcard::to_stdvec(model).map_err(|error| error.to_string())?;
    Ok([&VERSION.to_le_bytes()[..], &xxh3_64(&content).to_le_bytes(), &content].concat())
}

pub fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let damaged = || "it is damaged or cut short; copy it again, or train it again".to_owned();
    let (version, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        return Err(format!(
            "it has format version {version}, and this program reads version {VERSION}; train it again, or use \
             the release that wrote it"
        ));
    }
    let (checksum, content) = rest.split_first_chunk().ok_or_else(damaged)?;
    if u64::from_le_bytes(*checksum) != xxh3_64(content) {
        return Err(damaged());
    }
    postcard::from_bytes(content).map_err(|_| damaged())
}
