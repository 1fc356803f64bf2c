//! Where records came from, packed into 64 bits so that it can travel with them.
//!
//! Places are stored inside state, so the names that they refer to are part of each checkpoint.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray, RecordBatch, UInt64Array};
use orientstream_runtime::{Changes, Entry, Failure, SharedState};
use orientstream_spec::manifest::Secrets;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::shape::{block_of, placeholder};

/// Room for a million files or partitions, each of 17 million million records.
const OFFSET_BITS: u32 = 44;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

/// The names of a topology's files and partitions.
#[derive(Clone, Default)]
pub struct Places(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    secrets: Secrets,
    prefixes: Vec<String>,
    numbers: HashMap<String, usize>,
    prefixes_saved: usize,
    /// By the reader's id and the entry's number.
    journals: BTreeMap<(String, u32), Vec<u8>>,
    unsaved_entries: Vec<(String, u32)>,
}

#[derive(Serialize, Deserialize)]
enum StoredKey {
    Prefix(u32),
    Journal(String, u32),
}

/// Numbered notes of one reader, too many for its position, which says how many of them count.
pub struct Journal {
    places: Places,
    reader: String,
}

/// One file or partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin(u64);

/// The number of the file or partition that a place is in.
#[inline]
pub fn origin_of(place: u64) -> u64 {
    place >> OFFSET_BITS
}

/// The line or the offset.
#[inline]
pub fn offset_of(place: u64) -> u64 {
    place & OFFSET_MASK
}

impl Origin {
    /// From what [`origin_of`] gives.
    pub fn numbered(number: u64) -> Self {
        Self(number << OFFSET_BITS)
    }

    pub fn of(place: u64) -> Self {
        Self(place & !OFFSET_MASK)
    }

    pub fn at(self, offset: u64) -> u64 {
        self.0 | offset & OFFSET_MASK
    }
}

impl Places {
    pub fn masking(secrets: Secrets) -> Self {
        Self(Arc::new(Mutex::new(Table { secrets, ..Table::default() })))
    }

    /// The origin whose places read as `prefix` and then a number: `events.jsonl:`. It is the same in each run.
    pub fn origin(&self, prefix: String) -> Origin {
        let mut table = self.0.lock();
        let prefix = table.secrets.mask(&prefix);
        let number = table.numbers.get(&prefix).copied().unwrap_or_else(|| table.add(prefix));
        Origin((number as u64) << OFFSET_BITS)
    }

    /// Another origin that reads the same, for a file that has taken the name of an earlier one.
    pub fn fresh_origin(&self, prefix: String) -> Origin {
        let mut table = self.0.lock();
        let prefix = table.secrets.mask(&prefix);
        Origin((table.add(prefix) as u64) << OFFSET_BITS)
    }

    pub fn show(&self, place: u64) -> String {
        let table = self.0.lock();
        let prefix = table.prefixes.get(origin_of(place) as usize).map_or("record ", String::as_str);
        format!("{prefix}{}", place & OFFSET_MASK)
    }

    pub fn journal(&self, reader: &str) -> Journal {
        Journal { places: self.clone(), reader: reader.to_owned() }
    }
}

impl Table {
    fn add(&mut self, prefix: String) -> usize {
        self.numbers.insert(prefix.clone(), self.prefixes.len());
        self.prefixes.push(prefix);
        self.prefixes.len() - 1
    }
}

impl Journal {
    pub fn get(&self, number: u32) -> Option<Vec<u8>> {
        self.places.0.lock().journals.get(&(self.reader.clone(), number)).cloned()
    }

    /// No position of this run may count `number` yet.
    pub fn put(&self, number: u32, entry: Vec<u8>) {
        let mut table = self.places.0.lock();
        table.journals.insert((self.reader.clone(), number), entry);
        table.unsaved_entries.push((self.reader.clone(), number));
    }
}

impl SharedState for Places {
    fn save(&self, changes: &mut Changes) {
        let table = &mut *self.0.lock();
        let saved = std::mem::replace(&mut table.prefixes_saved, table.prefixes.len());
        if saved == table.prefixes.len() && table.unsaved_entries.is_empty() {
            return;
        }
        let mut group = changes.update(0);
        let mut put = |key: StoredKey, value: &[u8]| {
            group.put(&postcard::to_allocvec(&key).expect("a key can be encoded"), value);
        };
        for (number, prefix) in table.prefixes.iter().enumerate().skip(saved) {
            put(StoredKey::Prefix(number as u32), prefix.as_bytes());
        }
        for key in table.unsaved_entries.drain(..) {
            let entry = &table.journals[&key];
            put(StoredKey::Journal(key.0, key.1), entry);
        }
    }

    fn restore(&self, entries: &[Entry]) -> Result<(), Failure> {
        let damaged = || Failure::lasting("the stored names of files and partitions cannot be read");
        let (mut table, mut prefixes) = (self.0.lock(), BTreeMap::new());
        for (key, value) in entries {
            match postcard::from_bytes(key).map_err(|_| damaged())? {
                StoredKey::Prefix(number) => _ = prefixes.insert(number, String::from_utf8_lossy(value)),
                StoredKey::Journal(reader, number) => {
                    _ = table.journals.insert((reader, number), value.to_vec())
                }
            }
        }
        for (number, prefix) in prefixes {
            if table.add(prefix.into_owned()) != number as usize {
                return Err(damaged());
            }
        }
        table.prefixes_saved = table.prefixes.len();
        Ok(())
    }
}

/// The block that a spout's reader cuts: undecoded records and their places. A null record is skipped.
pub fn raw_block(places: Vec<u64>, records: BinaryViewArray) -> RecordBatch {
    let rows = records.len();
    block_of(
        vec![Arc::new(UInt64Array::from(places)), Arc::new(records), placeholder(rows), placeholder(rows)],
        rows,
    )
}
