//! Values in checkpoints, in postcard's wire format: integers as varints, floats as little-endian bytes,
//! and sequences after their length.

use orientstream_runtime::Failure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Appends a value.
#[inline]
pub fn put<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    postcard::to_io(value, out).expect("a value of known length can be written to memory");
}

/// Takes a value off the front of `input`.
#[inline]
pub fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> Result<T, Failure> {
    let (value, rest) = postcard::take_from_bytes(input).map_err(|_| unreadable())?;
    *input = rest;
    Ok(value)
}

/// What a spout keeps beside its offsets, which is JSON.
pub fn read_position<T: DeserializeOwned>(stored: Option<Value>) -> Result<Option<T>, Failure> {
    let unreadable = |error| Failure::lasting(format!("its stored position cannot be read: {error}"));
    stored.map(serde_json::from_value).transpose().map_err(unreadable)
}

/// Fails unless what was read is `sound`.
#[inline]
pub fn ensure(sound: bool) -> Result<(), Failure> {
    if sound { Ok(()) } else { Err(unreadable()) }
}

#[cold]
pub fn unreadable() -> Failure {
    Failure::lasting(
        "an entry cannot be read; start from a savepoint with `--from-savepoint`, or use another state folder",
    )
}
