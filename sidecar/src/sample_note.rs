//! The samples to learn from at a start, where there is no database to keep them.

use orientstream_spec::{Description, Sample};
use serde::Deserialize;
use serde_json::{Value, json};

const VERSION: u32 = 1;

#[derive(Deserialize)]
pub struct SampleNote {
    pub topology: Description,
    pub samples: Vec<Sample>,
}

impl SampleNote {
    /// `None` for a damaged one or a later release's, which costs only a few seconds of learning.
    pub fn read(stored: &[u8]) -> Option<Self> {
        let note = serde_json::from_slice(stored).ok().filter(|note: &Value| note["version"] == VERSION)?;
        serde_json::from_value(note).ok()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        json!({"version": VERSION, "topology": self.topology, "samples": self.samples}).to_string().into()
    }
}
