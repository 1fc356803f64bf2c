//! One record on its way to Kafka.

use serde::{Deserialize, Serialize};

/// The lengths of a header's name and value.
const BYTES_PER_HEADER: usize = 10;

#[derive(Debug, Default, PartialEq)]
pub struct Message<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub envelope: Envelope<'a>,
}

/// What is left out is the sink's or the client's to choose. Checkpoints hold this, so its fields are fixed.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Envelope<'a> {
    pub topic: Option<&'a str>,
    pub partition: Option<i32>,
    /// Since 1970.
    pub millis: Option<i64>,
    #[serde(borrow)]
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
}

impl<'a> Message<'a> {
    pub fn bare(key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self { key, value, envelope: Envelope::default() }
    }

    pub fn bytes(&self) -> u64 {
        let length = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let headers =
            self.envelope.headers.iter().map(|(name, value)| BYTES_PER_HEADER + name.len() + length(*value));
        (length(self.key) + length(self.value) + headers.sum::<usize>()) as u64
    }
}
