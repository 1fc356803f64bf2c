//! The values and timers of one key group. A key is stored as CBOR, which names its fields: the format's number, the
//! two timers, and a list of the value if it has one.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use orientstream_runtime::{Changes, Entry, Failure};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const CLOCK: usize = 0;
pub const EVENT_TIME: usize = 1;
const FORMAT: u8 = 1;
/// What a value holds on the heap is judged by its stored size, which is taken at one change in this many.
const CHANGES_BETWEEN_WEIGHINGS: u32 = 64;

type Key = Vec<u8>;

pub struct Slot<T> {
    pub value: Option<T>,
    /// Microseconds since 1970.
    pub timers: [Option<i64>; 2],
}

impl<T: Serialize> Slot<T> {
    fn write(&self, out: &mut Vec<u8>) -> Result<(), Failure> {
        ciborium::into_writer(&(FORMAT, self.timers, self.value.as_slice()), out)
            .map_err(|error| Failure::lasting(format!("its state cannot be stored: {error}")))
    }
}

pub struct Group<T> {
    slots: HashMap<Key, Slot<T>>,
    due: [BTreeSet<(i64, Key)>; 2],
    /// `None` where no checkpoints are kept.
    unsaved: Option<HashSet<Key>>,
    changes: u32,
    bytes_per_key: usize,
}

impl<T: Serialize + DeserializeOwned> Group<T> {
    pub fn new(tracks: bool) -> Self {
        let (slots, due) = Default::default();
        Self { slots, due, unsaved: tracks.then(HashSet::new), changes: 0, bytes_per_key: 0 }
    }

    pub fn change<R>(&mut self, key: &[u8], change: impl FnOnce(&mut Slot<T>) -> R) -> R {
        let slot = self.slots.entry_ref(key).or_insert_with(|| Slot { value: None, timers: [None; 2] });
        let (before, outcome) = (slot.timers, change(slot));
        for ((due, before), after) in self.due.iter_mut().zip(before).zip(slot.timers) {
            if before != after {
                before.inspect(|time| _ = due.remove(&(*time, key.into())));
                due.extend(after.map(|time| (time, key.into())));
            }
        }
        if slot.value.is_none() && slot.timers == [None; 2] {
            self.slots.remove(key);
        } else {
            if self.changes.is_multiple_of(CHANGES_BETWEEN_WEIGHINGS) {
                let mut stored = key.to_vec();
                let _ = slot.write(&mut stored);
                self.bytes_per_key = if self.changes == 0 {
                    stored.len()
                } else {
                    (3 * self.bytes_per_key + stored.len()) / 4
                };
            }
            self.changes = self.changes.wrapping_add(1);
        }
        self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.get_or_insert_with(key, |key| key.into()));
        outcome
    }

    /// The timers of one kind up to `time`, earliest first.
    pub fn due(&self, kind: usize, time: i64) -> impl Iterator<Item = &(i64, Key)> {
        self.due[kind].iter().take_while(move |(at, _)| *at <= time)
    }

    pub fn save(&mut self, number: usize, changes: &mut Changes) -> Result<(), Failure> {
        let Some(unsaved) = self.unsaved.as_mut().filter(|unsaved| !unsaved.is_empty()) else {
            return Ok(());
        };
        let (mut changes, mut stored) = (changes.update(number), Vec::new());
        for key in unsaved.drain() {
            stored.clear();
            match self.slots.get(&key[..]) {
                Some(slot) => slot.write(&mut stored).map(|()| changes.put(&key, &stored))?,
                None => changes.remove(&key),
            }
        }
        Ok(())
    }

    pub fn restore(entries: &[Entry]) -> Result<Self, Failure> {
        let mut group = Self::new(false);
        for (key, stored) in entries {
            let read = ciborium::from_reader::<(u8, _, Vec<T>), _>(*stored).map_err(|error| match error {
                ciborium::de::Error::Semantic(_, why) => why,
                other => other.to_string(),
            });
            let (timers, mut value) = match read {
                Ok((FORMAT, timers, value)) => (timers, value),
                Ok((format, ..)) => {
                    return Err(Failure::lasting(format!("its state has format {format}; upgrade")));
                }
                Err(why) => {
                    return Err(Failure::lasting(format!(
                        "its stored state does not fit its `State` type ({why}); give new fields `#[serde(default)]`, or give the bolt another id"
                    )));
                }
            };
            group.change(key, |slot| *slot = Slot { value: value.pop(), timers });
        }
        Ok(Self { unsaved: Some(HashSet::new()), ..group })
    }

    pub fn bytes(&self) -> usize {
        let timers = self.due[CLOCK].len() + self.due[EVENT_TIME].len();
        self.slots.allocation_size()
            + self.slots.len() * self.bytes_per_key
            + timers * 2 * size_of::<(i64, Key)>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Later {
        clicks: i64,
        #[serde(default)]
        pages: Vec<String>,
    }

    /// `[1, [null, 1000], [{"clicks": 3}]]`
    const FORMAT_1: &[u8] = b"\x83\x01\x82\xf6\x19\x03\xe8\x81\xa1\x66clicks\x03";

    #[test]
    fn format_1_is_read_by_a_type_that_has_grown_and_refused_by_another() {
        let group = Group::<Later>::restore(&[(b"ada", FORMAT_1)]).unwrap();
        assert_eq!(group.slots[&b"ada"[..]].value, Some(Later { clicks: 3, pages: Vec::new() }));
        assert_eq!(Vec::from_iter(group.due(EVENT_TIME, 1000)), [&(1000, b"ada".to_vec())]);
        let refusal = Group::<String>::restore(&[(b"ada", FORMAT_1)]).err().unwrap();
        assert!(refusal.to_string().contains("does not fit its `State` type"));
    }
}
