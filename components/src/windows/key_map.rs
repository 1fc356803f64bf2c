//! A map from encoded keys that takes their hashes as given, and gives memory back as it empties.

use hashbrown::HashTable;
use orientstream_runtime::hash_key;

use crate::aggregation::Key;

pub struct KeyMap<V>(HashTable<(Key, V)>);

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<V> KeyMap<V> {
    /// The value of `key`, whose [`hash_key`] is `hash`. `new` makes it if there is none.
    #[inline]
    pub fn entry(&mut self, key: &[u8], hash: u64, new: impl FnOnce() -> V) -> &mut V {
        let entry = self.0.entry(hash, |it| it.0.bytes() == key, |it| hash_key(it.0.bytes()));
        &mut entry.or_insert_with(|| (Key::new(key), new())).into_mut().1
    }

    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        self.0.find_mut(hash_key(key), |it| it.0.bytes() == key).map(|it| &mut it.1)
    }

    pub fn remove(&mut self, key: &[u8]) {
        if let Ok(found) = self.0.find_entry(hash_key(key), |it| it.0.bytes() == key) {
            found.remove();
        }
        self.shrink();
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut V) -> bool) {
        self.0.retain(|it| keep(&mut it.1));
        self.shrink();
    }

    fn shrink(&mut self) {
        if self.0.capacity() > 4 * self.0.len() + 16 {
            self.0.shrink_to(2 * self.0.len(), |it| hash_key(it.0.bytes()));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.0.iter().map(|(key, value)| (key.bytes(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&[u8], &mut V)> {
        self.0.iter_mut().map(|(key, value)| (key.bytes(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.allocation_size()
    }
}
