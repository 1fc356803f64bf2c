//! The memory of the standard library's B-trees, which state has one of for each key.

use std::collections::BTreeMap;

const ENTRIES_PER_NODE: usize = 11;
const NODE_HEADER_BYTES: usize = 16;

/// Even one entry takes a whole node, which is most of a key's memory where keys have few entries.
pub fn root_bytes<K, V>(tree: &BTreeMap<K, V>) -> usize {
    if tree.is_empty() { 0 } else { node_bytes::<K, V>() }
}

pub const fn node_bytes<K, V>() -> usize {
    NODE_HEADER_BYTES + ENTRIES_PER_NODE * (size_of::<K>() + size_of::<V>())
}
