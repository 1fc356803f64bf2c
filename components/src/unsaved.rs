//! Notes what has changed in one key group since it was last saved. It exists only where checkpoints are
//! kept, and lives in the group, so it moves with it.

use orientstream_runtime::{Changes, Entry, Failure, GroupChanges};

use crate::stored::{ensure, unreadable};

/// A set of small numbers, which is emptied without looking at those that are not in it.
#[derive(Default)]
pub struct Marks {
    is_marked: Vec<bool>,
    marked: Vec<u32>,
}

impl Marks {
    #[inline]
    pub fn mark(&mut self, number: u32) {
        if self.is_marked.len() <= number as usize {
            self.is_marked.resize(number as usize + 1, false);
        }
        if !std::mem::replace(&mut self.is_marked[number as usize], true) {
            self.marked.push(number);
        }
    }

    pub fn count(&self) -> usize {
        self.marked.len()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = u32> {
        self.marked.drain(..).inspect(|number| self.is_marked[*number as usize] = false)
    }

    pub fn bytes(&self) -> usize {
        self.is_marked.capacity() + self.marked.capacity() * size_of::<u32>()
    }
}

/// Opens a group for its changes, or with `anew` for all that it holds.
pub fn open(changes: &mut Changes, group: usize, anew: bool) -> GroupChanges<'_> {
    if anew { changes.replace(group) } else { changes.update(group) }
}

/// For rows that take slots in the order of their arrival, and leave gaps until half of all slots are gaps.
/// A row is stored under a tag and the four little-endian bytes of its slot.
#[derive(Default)]
pub struct UnsavedSlots {
    /// The slots from this one on are new.
    saved: u32,
    changed: Marks,
}

impl UnsavedSlots {
    pub fn restored(slots: usize) -> Self {
        Self { saved: slots as u32, changed: Marks::default() }
    }

    /// The row in `slot` has changed or gone.
    #[inline]
    pub fn touch(&mut self, slot: u32) {
        if slot < self.saved {
            self.changed.mark(slot);
        }
    }

    /// Whether nothing has changed, now that this many slots are in use.
    pub fn is_empty(&self, slots: usize) -> bool {
        self.saved as usize == slots && self.changed.count() == 0
    }

    pub fn save(
        &mut self,
        (tag, slots): (u8, usize),
        changes: &mut GroupChanges,
        is_live: impl Fn(u32) -> bool,
        write: impl Fn(u32, &mut Vec<u8>),
    ) {
        let saved = std::mem::replace(&mut self.saved, slots as u32);
        for slot in self.changed.drain().chain(saved..slots as u32) {
            let [a, b, c, d] = slot.to_le_bytes();
            if is_live(slot) {
                changes.put_with(&[tag, a, b, c, d], |value| write(slot, value));
            } else if slot < saved {
                changes.remove(&[tag, a, b, c, d]);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.changed.bytes()
    }
}

/// What [`UnsavedSlots::save`] wrote under `tag`, by slot.
pub fn by_slot<'a>(tag: u8, entries: &[Entry<'a>]) -> Result<Vec<Option<&'a [u8]>>, Failure> {
    let mut slots = Vec::new();
    for (key, value) in entries {
        let Some(slot) = key.strip_prefix(&[tag]) else { continue };
        let slot = u32::from_le_bytes(slot.try_into().map_err(|_| unreadable())?) as usize;
        ensure(slot <= 2 * entries.len())?;
        slots.resize(slots.len().max(slot + 1), None);
        slots[slot] = Some(*value);
    }
    Ok(slots)
}
