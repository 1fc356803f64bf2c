//! Gives each distinct key a small number, its *entry*, by which columns of state are indexed.

use hashbrown::HashTable;
use orientstream_runtime::hash_key;

const INLINE_BYTES: usize = 22;

/// Most keys are short enough to need no allocation of their own.
pub enum Key {
    Inline(u8, [u8; INLINE_BYTES]),
    Boxed(Box<[u8]>),
}

impl Key {
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE_BYTES];
        let Some(start) = inline.get_mut(..bytes.len()) else { return Self::Boxed(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Self::Boxed(bytes) => bytes,
        }
    }
}

#[derive(Default)]
pub struct KeyTable {
    index: HashTable<u32>,
    keys: Vec<Key>,
    /// Entries whose keys were removed.
    free: Vec<u32>,
    boxed_bytes: usize,
}

impl KeyTable {
    /// Makes room for this many more keys.
    pub fn reserve(&mut self, more: usize) {
        self.keys.reserve(more);
        self.index.reserve(more, |entry| hash_key(self.keys[*entry as usize].bytes()));
    }

    /// The entry of `key`, which is added if it is new. `hash` is its [`hash_key`].
    #[inline]
    pub fn entry(&mut self, key: &[u8], hash: u64) -> u32 {
        self.find(key, hash).unwrap_or_else(|| self.insert(key, hash))
    }

    #[inline]
    pub fn find(&self, key: &[u8], hash: u64) -> Option<u32> {
        self.index.find(hash, |entry| self.keys[*entry as usize].bytes() == key).copied()
    }

    #[inline(never)]
    fn insert(&mut self, key: &[u8], hash: u64) -> u32 {
        let entry = self.add_unlisted(key);
        self.index.insert_unique(hash, entry, |entry| hash_key(self.keys[*entry as usize].bytes()));
        entry
    }

    /// For a key that the caller finds by other means, and never removes.
    #[inline(never)]
    pub fn add_unlisted(&mut self, key: &[u8]) -> u32 {
        let entry = self.free.pop().unwrap_or(self.keys.len() as u32);
        match self.keys.get_mut(entry as usize) {
            Some(reused) => *reused = Key::new(key),
            None => self.keys.push(Key::new(key)),
        }
        self.boxed_bytes += if key.len() > INLINE_BYTES { key.len() } else { 0 };
        entry
    }

    pub fn key(&self, entry: u32) -> &[u8] {
        self.keys[entry as usize].bytes()
    }

    /// Frees the entry for another key, so its state must be as new.
    pub fn remove(&mut self, entry: u32) {
        let key = std::mem::replace(&mut self.keys[entry as usize], Key::new(&[]));
        if let Ok(found) = self.index.find_entry(hash_key(key.bytes()), |other| *other == entry) {
            found.remove();
            self.free.push(entry);
            self.boxed_bytes -= if let Key::Boxed(bytes) = key { bytes.len() } else { 0 };
        }
    }

    /// One more than the highest entry.
    pub fn entries(&self) -> usize {
        self.keys.len()
    }

    pub fn clear(&mut self) {
        self.index.clear();
        self.keys.clear();
        self.free.clear();
        self.boxed_bytes = 0;
    }

    pub fn bytes(&self) -> usize {
        self.index.allocation_size() + self.keys.capacity() * size_of::<Key>() + self.boxed_bytes
    }
}
