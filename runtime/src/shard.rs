//! Workers share a topology as *shards*. Each is an engine with all of the operators, some of the input and a run of
//! the key groups. Users know them as the topology's partitions.

use crate::{Failure, Position};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub number: u32,
    pub of: u32,
}

impl Shard {
    pub fn all(of: u32) -> impl Iterator<Item = Self> {
        (0..of).map(move |number| Self { number, of })
    }

    /// The one among `of` that has a key group. Stored state depends on this.
    pub fn of_group(group: usize, groups: usize, of: u32) -> Self {
        Self { number: (group * of as usize / groups) as u32, of }
    }
}

/// How an operator's state is divided among shards, and put together again.
#[derive(Clone, Copy, Debug, Default)]
pub enum Division {
    #[default]
    ByKeyGroup,
    /// The first shard has all of it.
    First,
    /// Each shard has a copy. Given a key and the shards' values, this says which of them holds. Any key but the empty
    /// one is taken to name an origin of records, and its entry may be left out.
    Copied(fn(&[u8], &[&[u8]]) -> usize),
    /// For a spout. Each shard has a copy of its position and moves a part of it. This joins them, in their order.
    Position(fn(Vec<Position>) -> Result<Position, Failure>),
    /// It exists only among shards, and leaves nothing in a savepoint.
    Transient,
}
