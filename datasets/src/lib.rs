//! Seeded data generators. A seed gives the same bytes on every platform, because they use integer
//! arithmetic alone, and none of them allocates for a record.
//!
//! ```
//! let mut ids = orientstream_datasets::Dataset::Ids.generator(0, None);
//! let mut record = Vec::new();
//! ids.write_next(&mut record);
//! assert_eq!(record, br#"{"id":0}"#);
//! ```

mod digits;
mod ids;
mod logs;
mod random;
mod sentences;

/// An endless sequence of records.
pub trait Generator: Send {
    /// Appends one record, with no newline.
    fn write_next(&mut self, out: &mut Vec<u8>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dataset {
    /// Lines of 10 words, drawn by Zipf's law from 50,000.
    Sentences,
    /// JSON log records of about 150 bytes, with 200 codes drawn by Zipf's law.
    Logs,
    /// `{"id":N}`, counting from 0.
    Ids,
}

impl Dataset {
    pub const ALL: &[Dataset] = &[Dataset::Sentences, Dataset::Logs, Dataset::Ids];

    pub fn name(self) -> &'static str {
        match self {
            Dataset::Sentences => "sentences",
            Dataset::Logs => "logs",
            Dataset::Ids => "ids",
        }
    }

    /// The JSON fields, each with its type as a manifest writes it. `None` for plain lines.
    pub fn fields(self) -> Option<&'static [(&'static str, &'static str)]> {
        match self {
            Dataset::Sentences => None,
            Dataset::Logs => Some(logs::FIELDS),
            Dataset::Ids => Some(ids::FIELDS),
        }
    }

    /// `keys` is the number of distinct words, codes or ids to draw from. Zero counts as one.
    pub fn generator(self, seed: u64, keys: Option<u64>) -> Box<dyn Generator> {
        let keys = keys.map(|keys| keys.max(1));
        match self {
            Dataset::Sentences => Box::new(sentences::Sentences::new(seed, keys)),
            Dataset::Logs => Box::new(logs::Logs::new(seed, keys)),
            Dataset::Ids => Box::new(ids::Ids::new(keys)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn records(dataset: Dataset, seed: u64, keys: Option<u64>, count: usize) -> Vec<String> {
        let mut generator = dataset.generator(seed, keys);
        let next = |_| {
            let mut record = Vec::new();
            generator.write_next(&mut record);
            String::from_utf8(record).unwrap()
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn the_seed_alone_decides_the_records() {
        for dataset in [Dataset::Sentences, Dataset::Logs] {
            assert_eq!(records(dataset, 1, None, 50), records(dataset, 1, None, 50));
            assert_ne!(records(dataset, 1, None, 50), records(dataset, 2, None, 50));
        }
    }

    #[test]
    fn any_number_of_keys_gives_one_line_records() {
        for &dataset in Dataset::ALL {
            for keys in [0, 1, u64::MAX] {
                let records = records(dataset, u64::MAX, Some(keys), 500);
                assert!(records.iter().all(|record| !record.is_empty() && !record.contains('\n')));
            }
        }
    }

    #[test]
    fn ids_count_up_and_wrap_at_the_keys() {
        assert_eq!(records(Dataset::Ids, 9, Some(2), 3), [r#"{"id":0}"#, r#"{"id":1}"#, r#"{"id":0}"#]);
        assert_eq!(records(Dataset::Ids, 9, None, 1001)[1000], r#"{"id":1000}"#);
    }
}
