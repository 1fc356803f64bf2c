//! Flags on the command line.

use std::str::FromStr;

use crate::Result;

/// Removes the flag and its value from `words`.
pub fn take_number<T: FromStr>(words: &mut Vec<&str>, flag: &str) -> Result<Option<T>> {
    let Some(at) = words.iter().position(|word| *word == flag) else { return Ok(None) };
    let number = words.get(at + 1).and_then(|word| word.parse().ok());
    let number = number.ok_or_else(|| format!("{flag} needs a positive number in range"))?;
    words.drain(at..at + 2);
    Ok(Some(number))
}
