//! What each slot stands for, and which have changed since the last checkpoint.
//!
//! A checkpoint has one entry for a slot: its number, and then its role, its key and its folds. The maps,
//! queues and timers that lead to the slots are rebuilt from the roles.

use orientstream_runtime::{Changes, Entry, Failure};
use serde::{Deserialize, Serialize};

use crate::aggregation::{Folds, Key, is_most};
use crate::stored::{ensure, put, take};

/// Far more than fit in memory.
const MOST_SLOTS: u32 = 1 << 30;

/// Checkpoints hold each variant by its position, and slots are restored in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// The end of the last sliding window that has closed.
    Slid {
        to: i64,
    },
    /// A key's count of records, and the end of its next count window.
    Tally {
        records: i64,
        end: i64,
    },
    /// The back of a key's queue, with the number of panes before it.
    Queue {
        front: usize,
    },
    Queued {
        start: i64,
    },
    Pane {
        start: i64,
    },
    Window {
        start: i64,
        end: i64,
        emitted: bool,
    },
    /// A span of [`Sealed`](super::sealed::Sealed).
    Seal {
        from: i64,
        to: i64,
    },
}

/// A slot as it was read back.
pub struct Restored<'a> {
    pub role: Role,
    pub key: &'a [u8],
    pub slot: u32,
}

#[derive(Default)]
struct Line {
    /// `None` for a slot that is free, or holds a result only until it is read.
    label: Option<(Role, Key)>,
    unsaved: bool,
    stored: bool,
}

#[derive(Default)]
pub struct Ledger {
    lines: Vec<Line>,
    unsaved: Vec<u32>,
    labelled: usize,
    stored: usize,
}

impl Ledger {
    pub fn label(&mut self, slot: u32, key: &[u8], role: Role) {
        if self.lines.len() <= slot as usize {
            self.lines.resize_with(slot as usize + 1, Line::default);
        }
        self.lines[slot as usize].label = Some((role, Key::new(key)));
        self.labelled += 1;
        self.touch(slot);
    }

    #[inline]
    pub fn recast(&mut self, slot: u32, role: Role) {
        if let Some((old, _)) = &mut self.lines[slot as usize].label
            && std::mem::replace(old, role) != role
        {
            self.touch(slot);
        }
    }

    #[inline]
    pub fn touch(&mut self, slot: u32) {
        if let Some(line) = self.lines.get_mut(slot as usize).filter(|it| !it.unsaved && it.label.is_some()) {
            line.unsaved = true;
            self.unsaved.push(slot);
        }
    }

    pub fn erase(&mut self, slot: u32) {
        self.touch(slot);
        if self.lines.get_mut(slot as usize).and_then(|line| line.label.take()).is_some() {
            self.labelled -= 1;
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = (Role, &[u8])> {
        self.lines.iter().flat_map(|line| &line.label).map(|(role, key)| (*role, key.bytes()))
    }

    /// Whether the last checkpoint has anything of this group.
    pub fn is_stored(&self) -> bool {
        self.stored > 0
    }

    pub fn save(&mut self, folds: &Folds, group: usize, changes: &mut Changes) {
        let mut slots = std::mem::take(&mut self.unsaved);
        slots.retain(|slot| {
            let line = &mut self.lines[*slot as usize];
            line.unsaved = false;
            line.stored || line.label.is_some()
        });
        let anew = is_most(slots.len(), self.labelled);
        if !slots.is_empty() {
            if anew {
                slots = (0..self.lines.len() as u32).collect();
            }
            let mut changes = if anew { changes.replace(group) } else { changes.update(group) };
            let mut name = Vec::new();
            for slot in slots {
                let line = &mut self.lines[slot as usize];
                line.stored = line.label.is_some();
                name.clear();
                put(&mut name, &slot);
                match &line.label {
                    Some((role, key)) => changes.put_with(&name, |out| {
                        put(out, &(role, key.bytes()));
                        folds.save(slot, out);
                    }),
                    None if anew => {}
                    None => changes.remove(&name),
                }
            }
        }
        self.stored = self.labelled;
        while self.lines.pop_if(|line| line.label.is_none()).is_some() {}
        if self.lines.capacity() > 4 * self.lines.len() + 64 {
            self.lines.shrink_to(2 * self.lines.len());
        }
    }

    /// Fills an empty ledger and its folds. The slots come back in the order of their roles.
    pub fn restore<'a>(
        &mut self,
        folds: &mut Folds,
        entries: &[Entry<'a>],
    ) -> Result<Vec<Restored<'a>>, Failure> {
        let slots: Vec<u32> = entries.iter().map(|(name, _)| take(&mut &**name)).collect::<Result<_, _>>()?;
        let last = slots.iter().copied().max().unwrap_or(0);
        ensure(last < MOST_SLOTS)?;
        folds.resize(last as usize + 1);
        self.lines.resize_with(last as usize + 1, Line::default);
        let mut restored = Vec::with_capacity(entries.len());
        for (slot, &(_, mut value)) in slots.into_iter().zip(entries) {
            let ((role, key), line) = (take(&mut value)?, &mut self.lines[slot as usize]);
            ensure(!line.stored)?;
            folds.restore(slot, &mut value)?;
            ensure(value.is_empty())?;
            *line = Line { label: Some((role, Key::new(key))), unsaved: false, stored: true };
            restored.push(Restored { role, key, slot });
        }
        (self.labelled, self.stored) = (entries.len(), entries.len());
        restored.sort_unstable_by_key(|it| (it.role, it.slot));
        Ok(restored)
    }

    pub fn bytes(&self) -> usize {
        self.lines.capacity() * size_of::<Line>() + self.unsaved.capacity() * size_of::<u32>()
    }
}
